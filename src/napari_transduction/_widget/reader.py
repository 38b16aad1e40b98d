"""The plugin's reader: the layers for a file or a folder."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Image, Layer
from napari.utils.notifications import show_info, show_warning

from .._files import formats, project
from .._files.axis_order import arrange_for_viewing, extended
from .._files.messages import naming
from .._files.overlay import overlay
from .._files.stored import ReadOptions, Stored
from .._grid.axes import UNNAMED
from .._grid.boxes import Box, whole
from .._grid.lazy import LazyArray, Sliceable
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .._runtime.memory import available_memory
from .dock_state import holds_objects
from .file_geometry import geometry_of, placement_of, spatial_count
from .legend import name_features, with_colours
from .levels import INTERACTIVE_PIXELS
from .notes import noted
from .project_reader import read_project_file
from .source_file import SourceFile, open_images, source_of
from .world_grid import WorldGrid

LayerData = tuple[Any, ...]
_Warn = Callable[[str], None]

# The pixels of a file that has more bytes than this stay on disk until they are shown.
LAZY_BYTES = 2**28
_TILE = 2048
_LABEL_WORDS = re.compile(r"(?<![a-z])(labels?|masks?|seg|segmentations?|seeds|gt|accepted)(?![a-z])")
_CHANNEL_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")
_RGB = ("red", "green", "blue")


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """Accept one local path of a known format, a project, or the files of a DICOM series."""
    paths = [Path(each) for each in ([path] if isinstance(path, str | os.PathLike) else path)]
    if len(paths) == 1 and paths[0].suffix == project.ENDING and paths[0].is_file():
        return read_project_file
    name = formats.input_format(paths[0]) if paths[0].exists() or paths[0].parent.is_file() else None
    return read_layers if name is not None and (len(paths) == 1 or name == "dicom") else None


def read_layers(path: str | list[str]) -> list[LayerData]:
    """Give a layer for each channel of each image in a file. Only the first image's are visible."""
    file = Path(path if isinstance(path, str | os.PathLike) else path[0]).absolute()
    # Dropping all files of a series calls this once for each of them.
    if any(file in source.header.get("dicom files", ()) for source in map(source_of, open_images()) if source):
        show_info("This DICOM series is open already.")
        return [(None,)]
    return layers_in(file, open_images())


def layers_in(
    path: Path, images: Sequence[Layer] = (), *, by_name: bool = True, quiet: bool = False
) -> list[LayerData]:
    """Give a file's layers. Labels go on one of the `images`, unless the file holds their own.

    With `by_name`, a file that is named like labels is taken for them. `quiet` leaves out the warnings.
    """
    with naming(path):
        return list(_layers(path, images, by_name, (lambda text: None) if quiet else show_warning))


def prediction_in(path: Path, image: Layer, name: str) -> Layer:
    """Read another tool's output for an image: whole numbers as labels, and anything else as planes of scores."""
    with naming(path):
        options = replace(_read_options(), overlap="first")
        stored = formats.read(path, options)
        if "prob" not in path.name.lower():  # probabilities may run from 0 to 255
            with suppress(InputError):
                stored = _as_labels(formats.read(path, options, labels=True), stored)
        parts = list(_split(stored, path, name, [image], show_warning))
    if stored.is_labels:
        return Layer.create(*parts[0])
    planes = [np.asarray(data) for data, _, _ in parts]
    if parts[0][1]["rgb"]:
        planes = list(np.moveaxis(planes[0], -1, 0))
    grid = WorldGrid.of(image)
    scores = np.squeeze(planes)
    long = tuple(n for n in grid.shape if n > 1)
    if scores.shape[-len(long) :] != long:
        raise InputError(f"{path} has the shape {scores.shape}, and its image {grid.shape}.")
    scores = scores.reshape(-1, *grid.shape)
    if len(scores) == 1:
        return Image(scores[0], name=name, rgb=False, colormap="magma", **grid.placement)
    return Image(scores, name=name, rgb=False, colormap="magma", **grid.stacked(len(scores)).placement)


def _read_options() -> ReadOptions:
    return ReadOptions(position=0, overlap="apart", exif="ignore", budget=3 * available_memory())


def _layers(path: Path, images: Sequence[Layer], by_name: bool, warn: _Warn) -> Iterator[LayerData]:
    options = _read_options()
    first = formats.read(path, options)
    for position in range(first.positions):
        chosen = replace(options, position=position)
        stored = formats.read(path, chosen) if position else first
        name = formats.stem(path)
        if first.positions > 1 or "dicom files" in stored.header:
            name = f"{name} {stored.name or (position if first.positions > 1 else '')}".strip()
        if by_name and not stored.is_labels and _named_as_labels(path, stored):
            with suppress(InputError):  # it stays an image if it cannot be labels, as a JPEG cannot
                stored = _as_labels(formats.read(path, chosen, labels=True), stored)
        layers = [*_split(stored, path, name, images if first.positions == 1 else [], warn)]
        for inside in stored.attached:
            layers += _layers(inside, [], True, warn)
        for data, keywords, kind in layers:
            yield data, keywords | {"visible": position == 0}, kind


def _named_as_labels(path: Path, stored: Stored) -> bool:
    return bool(_LABEL_WORDS.search((stored.name if stored.positions > 1 else formats.stem(path)).lower()))


def _as_labels(stored: Stored, otherwise: Stored) -> Stored:
    """Take whole numbers without channels for labels."""
    if "c" in arrange_for_viewing(stored).axes:
        return otherwise
    if np.dtype(stored.pixels.dtype).kind in "biu":
        return replace(stored, is_labels=True)
    if _is_large(stored):
        return otherwise
    values = np.asarray(stored.pixels[whole(stored.pixels.shape)])
    if not ((values >= 0) & (values < 2**32) & (values == np.rint(values))).all():
        return otherwise
    return replace(stored, pixels=values.astype(np.min_scalar_type(int(values.max()))), is_labels=True)


def _split(stored: Stored, path: Path, name: str, images: Sequence[Layer], warn: _Warn) -> Iterator[LayerData]:
    """Give the layers of one image: one for a colour picture, or else one for each channel."""
    has_samples = stored.axes.endswith(("c", UNNAMED * 3))
    stored = _with_depth(arrange_for_viewing(stored), name, warn)
    levels = _load(stored, path)
    axes = stored.axes.removeprefix("c")
    source = SourceFile(path, axes, levels[0].shape[-len(axes) :], stored.geometry, stored.header)
    channels = [levels] if axes == stored.axes else [[level[at] for level in levels] for at in range(len(levels[0]))]
    if stored.is_labels:
        for at, (data, *_) in enumerate(channels):
            own = stored if len(channels) == 1 else _with_own_names(stored, data)
            yield _labels(data, own, source, f"{name} {at + 1}" if at else name, images, warn)
        return
    keywords = placement_of(stored.geometry, axes) | {"name": name, "multiscale": len(levels) > 1, "rgb": False}
    styles: list[dict[str, Any]] = [{}]
    is_rgb = has_samples and len(channels) == len(_RGB)
    if is_rgb and levels[0].dtype == np.uint8:
        channels = [[np.moveaxis(level, 0, -1) for level in levels]]
        styles = [{"rgb": True}]
    elif len(channels) > 1:
        colours = _RGB if is_rgb else _CHANNEL_COLOURS
        names = stored.channel_names if len(stored.channel_names) == len(channels) else [""] * len(channels)
        styles = [
            {
                "name": f"{name} {given or f'channel {at}'}",
                "colormap": colours[at % len(colours)],
                "blending": "additive",
            }
            for at, given in enumerate(names)
        ]
    for data, style in zip(channels, styles, strict=True):
        yield data if len(data) > 1 else data[0], keywords | style | {"metadata": noted(source=source)}, "image"


def _with_own_names(stored: Stored, data: Array) -> Stored:
    """Keep the names of only those labels that one of several label images holds."""
    present = set(np.unique(data).tolist())
    names = {label: name for label, name in stored.legend.get("names", {}).items() if label in present}
    return replace(stored, legend={**stored.legend, "names": names})


def _with_depth(stored: Stored, name: str, warn: _Warn) -> Stored:
    """Tell the user what the file leaves open, where the command would ask. An unknown depth becomes a pixel's size."""
    geometry = stored.geometry
    remedy = "Set the layer's scale before you segment or measure."
    if geometry.doubt:
        warn(f"'{name}': {geometry.doubt}. {remedy}")
    if not geometry.unknown_depth or geometry.spacing is None:
        return stored
    warn(f"'{name}' does not give the distance between slices. {remedy}")
    return replace(stored, geometry=replace(geometry, spacing=(geometry.spacing[-1], *geometry.spacing[1:])))


def _is_large(stored: Stored, limit: float | None = None) -> bool:
    size = math.prod(stored.pixels.shape) * np.dtype(stored.pixels.dtype).itemsize
    return bool(size * stored.positions > (LAZY_BYTES if limit is None else limit))


def _load(stored: Stored, path: Path) -> list[Any]:
    """Give the pixels in memory, or else each level as a Dask array."""
    pixels = LazyArray.of(stored.pixels)
    if stored.levels and not stored.is_labels and math.prod(pixels.shape[-3:]) > INTERACTIVE_PIXELS:
        return [_lazy(level, stored) for level in (pixels, *stored.levels)]
    # Labels are to be edited, and gzip would start again for each earlier slice.
    better_whole = stored.is_labels or formats.ending(path) == ".nii.gz"
    if not stored.resident and _is_large(stored, available_memory() / 4 if better_whole else None):
        return [_lazy(pixels, stored)]
    return [np.require(pixels.read(), requirements=["C", "W"] if stored.is_labels else [])]


def _lazy(level: Sliceable, stored: Stored) -> Any:
    pixels = LazyArray.of(level)
    plane = (_TILE, _TILE) if stored.in_blocks else pixels.shape[-2:]
    chunks = (1,) * (len(pixels.shape) - 2) + plane
    meta = np.empty((0,) * len(chunks), pixels.dtype)
    return da.from_array(pixels, chunks, name=False, getitem=_read_box, meta=meta)  # type: ignore[no-untyped-call]


def _read_box(pixels: LazyArray, box: Box) -> Array:
    """Read a chunk. With its own getter, Dask would pass integers too."""
    return pixels[box]


def _labels(
    data: Any, stored: Stored, source: SourceFile, name: str, images: Sequence[Layer], warn: _Warn
) -> LayerData:
    """Give a Labels layer, on the grid of an open image if it fits on one without loss."""
    stored = replace(stored, pixels=data, axes=source.axes)
    placement = placement_of(source.geometry, source.axes)
    for image in images if isinstance(data, np.ndarray) else ():
        with suppress(InputError):
            found = _described(image)
            data = _laid_on(found, stored)
            source = found
            placement = WorldGrid.of(image).placement
            break
    else:
        if stored.open_ended:
            warn(f"'{name}' lies on no image. Open the ROIs' image first. On a stack, each needs a position.")
    legend = stored.legend
    finished = holds_objects(name, data, spatial_count(source.axes))
    keywords = {
        "name": name,
        "features": name_features(legend.get("names", {})),
        "colormap": with_colours(legend.get("colours", {})),
        "metadata": noted(source=source, segments=legend.get("segments", {}), finished=finished),
    }
    return data, placement | keywords, "labels"


def _described(image: Layer) -> SourceFile:
    """Give an image's file. One that another reader opened is described by its layer."""
    if (source := source_of(image)) is not None:
        return source
    grid = WorldGrid.of(image)
    axes = (UNNAMED * len(grid.shape) + "yx")[-len(grid.shape) :]
    space = tuple(range(len(axes)))[-spatial_count(axes) :]
    return SourceFile(Path(image.source.path or ""), axes, grid.shape, geometry_of(grid, space), {})


def _laid_on(image: SourceFile, labels: Stored) -> Array:
    """Crop, pad, flip and transpose labels to an image's grid, as the command does with seeds."""
    painted = np.count_nonzero(np.asarray(labels.pixels))
    if labels.open_ended:
        axes = image.axes.replace(UNNAMED, "z") if "z" not in image.axes else image.axes
        shown = extended(labels, {letter: n for letter, n in zip(axes, image.shape, strict=True) if n > 1}).pixels
    elif len(labels.axes) == len(image.axes):
        shown = overlay(labels, image.shape[-spatial_count(image.axes) :], image.geometry, ReadOptions()).pixels
    else:
        shown = labels.pixels
    data = np.ascontiguousarray(LazyArray.of(shown).read())
    long = [[n for n in shape if n > 1] for shape in (data.shape, image.shape)]
    if long[0] != long[1] or (np.count_nonzero(data) != painted and not labels.open_ended):
        raise InputError("The labels do not fit on this image.")
    return data.reshape(image.shape)
