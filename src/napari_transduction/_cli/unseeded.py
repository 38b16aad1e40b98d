"""Opening an image that has no seeds. A model tells its spatial axes where the file does not."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from .._api.model import Model
from .._files import formats
from .._files.axis_order import arrange, axes_of_image, layout_of
from .._files.case import Case
from .._files.messages import naming
from .._files.stored import ReadOptions, Stored
from .._grid.axes import UNNAMED
from .._runtime.errors import InputError


def open_unseeded(path: Path, model: Model, read_options: ReadOptions) -> Case:
    """Open an image, with seeds that are all 0."""
    with naming(path):
        image = formats.read(path, read_options)
        if formats.input_format(path) == "slices" and read_options.axes is None and model.ndim == 2:
            raise InputError("it is a folder. To segment each image in it, give a folder for the outputs too.")
        image = replace(image, axes=_axes(image, model, read_options.axes))
        layout = layout_of(image)
        if read_options.frame and "t" not in layout:
            raise InputError(f"it is no time series, so it has no `frame={read_options.frame}`. Leave that out.")
        if read_options.position and image.positions == 1:
            raise InputError(f"it holds one image, so it has no `position={read_options.position}`. Leave that out.")
        image = arrange(image, read_options.frame)
    axes = image.axes.removeprefix("c")
    return Case(image, _blank(image.pixels.shape[-len(axes) :], axes), read_options, layout)


def _axes(image: Stored, model: Model, given: str | None) -> str:
    """Take the image's axes as if it had seeds of the shape that the model calls for."""
    lengths = [n for n, letter in zip(image.pixels.shape, image.axes, strict=True) if n > 1 and letter not in "ct"]
    if given is None and UNNAMED in image.axes and "c" not in image.axes and len(lengths) > model.ndim:
        if len(lengths) > model.ndim + 1 or lengths.count(model.channels) != 1:
            raise InputError(
                f"it does not name its axes {image.pixels.shape}, and the model takes {model.ndim}D images of "
                f"{model.channels} channel(s). If it is one, name them with `axes`."
            )
        lengths.remove(model.channels)
    return axes_of_image(image, _blank(tuple(lengths), UNNAMED * len(lengths)), given)


def _blank(shape: tuple[int, ...], axes: str) -> Stored:
    return Stored(np.broadcast_to(np.uint8(0), shape), axes, in_blocks=True)
