"""Writing the levels of OME-Zarr 0.4 and 0.5, through zarr-python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from .._grid.axes import SPATIAL
from .._grid.boxes import Box
from .._runtime.arrays import Array
from .legend import to_image_label
from .ngff import AXIS_TYPES, Multiscale, describe, multiscales, owner
from .stored import Stored

_SMALLEST_LEVEL = 256


class _Layout(NamedTuple):
    """How an array is stored."""

    #: The entry under "multiscales", less its name and datasets.
    entry: dict[str, Any]
    #: The stored shape and the "coordinateTransformations" of each level.
    shapes: list[tuple[int, ...]]
    transforms: list[list[dict[str, Any]]]
    #: The stored axis of each of the array's axes, and the index along each stored axis that the array lacks.
    places: list[int]
    fixed: list[int]


class OutputLevel:
    """A stored array, read and written with the axes (c)(z)yx. A box that leaves out c takes all of it."""

    def __init__(self, array: Any, places: Sequence[int], fixed: Sequence[int]) -> None:
        self._array = array
        self._places = places
        self._fixed = fixed
        self.shape: tuple[int, ...] = tuple(array.shape[axis] for axis in places)
        self.chunks: tuple[int, ...] = tuple(array.chunks[axis] for axis in places)

    def __getitem__(self, region: Box) -> Array:
        return np.transpose(self._array[self._key(region)], np.argsort(np.argsort(self._places)))

    def __setitem__(self, region: Box, values: Array) -> None:
        self._array[self._key(region)] = values.transpose(np.argsort(self._places))

    def _key(self, region: Box) -> tuple[int | slice, ...]:
        boxed = dict(zip(self._places, (slice(None),) * (len(self.shape) - len(region)) + region, strict=True))
        return tuple(boxed.get(axis, index) for axis, index in enumerate(self._fixed))


class Pyramid:
    """The levels of an image `like` this one, opened or made empty in `draft`. It is labels if it has no channels.

    Labels that are bound for a `path` inside an image take that image's version, axes and levels.
    """

    def __init__(self, draft: Path, path: Path, like: Stored, block: tuple[int, ...]) -> None:
        self._stack = "c" in like.axes
        self._legend = like.legend
        version = like.header.get("zarr_format", 3)
        image = None
        if (group := owner(path)) is not None:
            version = zarr.open_group(group, mode="r").metadata.zarr_format
            image = next(iter(multiscales(group)), None)
        count = image and len(image.entry["datasets"])
        self._layout = layout = (image and _layout_within(image, like)) or _own_layout(like, count)
        self._group = zarr.open_group(draft.resolve(), mode="a", zarr_format=version)
        naming: dict[str, Any] = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
        if version == 3:
            naming = {"dimension_names": [axis["name"] for axis in layout.entry["axes"]]}
        sides = dict(zip(layout.places, (1,) * (len(like.axes) - len(block)) + block, strict=True))
        self.levels: list[OutputLevel] = []
        for level, shape in enumerate(layout.shapes):
            chunks = tuple(min(n, sides.get(axis, 1)) for axis, n in enumerate(shape))
            array = self._group.require_array(
                str(level), shape=shape, dtype=like.pixels.dtype, chunks=chunks, fill_value=0, **naming
            )
            self.levels.append(OutputLevel(array, layout.places, layout.fixed))

    def describe(self) -> None:
        """Write the metadata, before which no program takes the draft for an image."""
        transforms = enumerate(self._layout.transforms)
        datasets = [{"path": str(level), "coordinateTransformations": steps} for level, steps in transforms]
        entry = {"name": "probabilities" if self._stack else "labels", **self._layout.entry, "datasets": datasets}
        version = "0.5" if self._group.metadata.zarr_format == 3 else "0.4"
        if version == "0.4":
            entry["version"] = version
        fields: dict[str, Any] = {"multiscales": [entry]}
        if not self._stack:
            fields["image-label"] = {"version": version} | to_image_label(self._legend)
        describe(self._group, fields)


def subsample(finer: OutputLevel, coarser: OutputLevel, region: Box) -> None:
    """Fill a box of a level with the nearest pixels of the one before: labels cannot be averaged."""
    indices = []
    for part, n, m in zip(region, finer.shape, coarser.shape, strict=True):
        step = round(n / m)
        wanted = np.arange(part.start, part.stop)
        by_whole_factor = step and m in (n // step, -(-n // step))
        indices.append(wanted * step if by_whole_factor else (2 * wanted + 1) * n // (2 * m))
    values = finer[tuple(slice(int(index[0]), int(index[-1]) + 1) for index in indices)]
    for axis, index in enumerate(indices):
        values = values.take(index - index[0], axis)
    coarser[region] = values


def _layout_within(image: Multiscale, like: Stored) -> _Layout | None:
    """Follow the image from the level that has the labels' shape, if one has.

    The channel axis is left out, since viewers split the image along it, and so is time unless a frame is named.
    """
    letters = image.letters
    datasets = image.entry["datasets"]
    if "c" in like.axes or not set(like.axes) <= set(letters):
        return None
    full = [zarr.open_array(image.path / each["path"], mode="r").shape for each in datasets]
    times = full[0][letters.index("t")] if "t" in letters else 1
    frame = like.header.get("frame")
    lengths = dict.fromkeys(SPATIAL, 1) | dict(zip(like.axes, like.pixels.shape, strict=True))
    if times > 1 and frame in range(times):
        lengths["t"] = times
    kept = [axis for axis, letter in enumerate(letters) if letter in lengths]
    stored = [letters[axis] for axis in kept]
    shapes = [tuple(shape[axis] for axis in kept) for shape in full]
    if (wanted := tuple(lengths[letter] for letter in stored)) not in shapes:
        return None
    # The specification wants as many levels as the image has, so the coarsest makes up the number.
    levels = [min(shapes.index(wanted) + step, len(full) - 1) for step in range(len(full))]
    transforms = []
    for level in levels:
        ratio = [{"type": "scale", "scale": np.divide(full[0], full[level]).tolist()}]
        transforms.append(_along(kept, datasets[level].get("coordinateTransformations", ratio)))
    entry = {"axes": [image.axes[axis] for axis in kept]}
    if shared := image.entry.get("coordinateTransformations"):
        entry["coordinateTransformations"] = _along(kept, shared)
    places = [stored.index(letter) for letter in like.axes]
    fixed = [(frame or 0) if letter == "t" else 0 for letter in stored]
    return _Layout(entry, [shapes[level] for level in levels], transforms, places, fixed)


def _along(axes: list[int], transforms: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keep only these axes of each scale and translation."""
    steps = [(step["type"], step[step["type"]]) for step in transforms if step["type"] in step]
    return [{"type": kind, kind: [values[axis] for axis in axes]} for kind, values in steps]


def _own_layout(like: Stored, count: int | None) -> _Layout:
    geometry = like.geometry
    ndim = len(like.axes.lstrip("tc"))
    lead = len(like.axes) - ndim
    scale = [1.0] * lead + list(geometry.spacing or [1.0] * ndim)
    shift = [0.0] * lead + list(geometry.translation() or [0.0] * ndim)
    space = {"type": "space"} | ({"unit": geometry.unit} if geometry.unit else {})
    axes = [{"name": letter} | (space if letter in SPATIAL else {"type": AXIS_TYPES[letter]}) for letter in like.axes]
    shapes = []
    transforms: list[list[dict[str, Any]]] = []
    for factors in _level_factors(like, count):
        shapes.append(tuple((-(-np.array(like.pixels.shape) // factors)).tolist()))
        steps = np.multiply(scale, factors).tolist()
        transforms.append([{"type": "scale", "scale": steps}, {"type": "translation", "translation": shift}])
    return _Layout({"axes": axes}, shapes, transforms, list(range(len(axes))), [0] * len(axes))


def _level_factors(like: Stored, count: int | None) -> list[Array]:
    """Halve the finest axes, so that thick slices come last, until there are `count` levels or the last is small."""
    spatial = np.array([letter in SPATIAL for letter in like.axes])
    shape = np.array(like.pixels.shape)
    spacing = np.ones(len(spatial))
    spacing[spatial] = like.geometry.spacing or 1
    levels = [np.ones(len(shape), int)]
    while len(levels) < count if count else (shape / levels[-1])[spatial].max() > _SMALLEST_LEVEL:
        steps = np.where(spatial & (shape > levels[-1]), spacing * levels[-1], np.inf)
        levels.append(levels[-1] * np.where(steps < 1.5 * steps.min(), 2, 1))
    return levels
