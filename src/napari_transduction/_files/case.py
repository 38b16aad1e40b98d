"""An image file with its axes settled, and other files laid on its grid."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._grid.axes import UNNAMED
from .._grid.lazy import LazyArray, Sliceable
from .._runtime.errors import InputError
from . import formats
from .axis_order import Layout, arrange, axes_of_auxiliary, axes_of_image, extended, layout_of
from .geometry import Geometry
from .messages import naming
from .opacity import sums_to_one
from .overlay import overlay
from .stored import ReadOptions, Stored


@dataclass(frozen=True)
class Case:
    """An image with axes (c)(z)yx, and its seeds with axes (z)yx on the same grid or a coarser one."""

    image: Stored
    seeds: Stored
    read_options: ReadOptions
    layout: Layout

    @property
    def axes(self) -> str:
        """The spatial axes."""
        return self.image.axes.removeprefix("c")

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each spatial axis."""
        return self.image.pixels.shape[-len(self.axes) :]

    def output(self, pixels: Sliceable) -> Stored:
        """Give labels, or a stack of probabilities, the metadata that lays them over the image."""
        axes = f"c{self.axes}" if len(pixels.shape) > len(self.axes) else self.axes
        header = {**self.image.header, "frame": self.read_options.frame}
        return Stored(pixels, axes, self.image.geometry, header=header, legend=self.seeds.legend)


def open_case(image_path: Path, seeds_path: Path, read_options: ReadOptions) -> Case:
    """Open an image and its seeds, which tell the spatial axes of an image that names none."""
    with naming(seeds_path):
        seeds = _grey(formats.read(seeds_path, read_options, labels=True))
    with naming(image_path):
        image = formats.read(image_path, read_options)
        if formats.input_format(image_path) == "slices" and read_options.axes is None:
            image = _as_volume(image, seeds)
        image = replace(image, axes=axes_of_image(image, seeds, read_options.axes))
        if read_options.frame and "t" not in layout_of(image) | layout_of(seeds):
            raise InputError(
                f"it is no time series, so it has no `frame={read_options.frame}`. If an axis of its shape "
                f"{image.pixels.shape} is time, name it with `axes`."
            )
        if read_options.position and image.positions == seeds.positions == 1:
            raise InputError(f"it holds one image, so it has no `position={read_options.position}`. Leave that out.")
        case = Case(arrange(image, read_options.frame), seeds, read_options, layout_of(image))
    with naming(seeds_path):
        return replace(case, seeds=_lay(seeds, case))


def open_auxiliary(path: Path, case: Case, *, scores: bool = False) -> Stored:
    """Open a mask or labels on the case's grid; with `scores`, a plane or a stack of planes, the stack's axis first."""
    with naming(path):
        stored = formats.read(path, case.read_options, labels=not scores)
        if scores and stored.alpha and sums_to_one(stored.pixels):
            stored = replace(stored, alpha=False)  # ilastik tags its last class as opacity
        return _lay(_grey(stored, stack=scores), case, stack=scores)


def _as_volume(image: Stored, seeds: Stored) -> Stored:
    """Take the files of a folder for slices, unless their names say otherwise or the seeds leave a doubt."""
    if image.axes[0] != "t" and len(seeds.pixels.shape) < 3:
        raise InputError(
            "its files could be slices or separate images, and the seeds are one plane. For slices, give seeds of the "
            "whole volume. For separate images, give a folder of seeds with the same names, and one for the outputs."
        )
    return replace(image, axes=image.axes.replace(UNNAMED, "z"))


def _grey(stored: Stored, *, stack: bool = False) -> Stored:
    """Take the one value of a grey picture that was saved with colour or opacity. Only a `stack` may have more."""
    if stored.axes != "yxc" or stored.in_blocks:
        return stored
    pixels = np.asarray(stored.pixels[:, :, :])
    if stored.alpha:
        pixels = np.where(pixels[..., -1:] > 0, pixels[..., :-1], pixels.dtype.type(0))
    if (pixels == pixels[..., :1]).all():
        return replace(stored, pixels=pixels[..., 0], axes="yx", alpha=False)
    if stack and not stored.alpha:
        return stored
    raise InputError("it holds colours, not label values. Save it as an indexed (palette) or grey image.")


def _lay(stored: Stored, case: Case, *, stack: bool = False) -> Stored:
    """Show a file with the case's axes, on its grid or on a coarser grid of the same extent."""
    if stored.open_ended:
        stored = extended(stored, case.layout)
    arranged = arrange(
        replace(stored, axes=axes_of_auxiliary(stored, case.layout, case.axes, stack)), case.read_options.frame
    )
    lengths = dict(zip(arranged.axes, arranged.pixels.shape, strict=True))
    if "c" in lengths and not stack:
        raise InputError(f"it has {lengths['c']} channels, where one label image is needed.")
    if "z" not in case.axes and lengths.get("z", 1) > 1:
        raise InputError(f"it is a volume {stored.pixels.shape}, but the image is a plane {case.shape}. See `axes`.")
    axes = f"c{case.axes}" if "c" in lengths else case.axes
    order = [arranged.axes.index(letter) if letter in lengths else None for letter in axes]
    shown = replace(arranged, axes=axes, pixels=LazyArray.of(arranged.pixels, order))
    pixels, placement = overlay(shown, case.shape, case.image.geometry, case.read_options)
    legend = dict(stored.legend)
    if "segments" in legend and placement is not None and case.image.geometry.patient is None:
        legend["placement"] = Geometry(patient=placement)
    return replace(shown, pixels=pixels, legend=legend)
