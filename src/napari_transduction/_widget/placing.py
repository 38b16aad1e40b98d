"""Putting each kind of input layer on the grid that is worked on, or saying why it does not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Shapes

from .._annotation.lazy_image import Channels
from .._annotation.loops import Loop
from .._annotation.request import Incomplete
from .._grid.alignment import TOLERANCE
from .._grid.axes import Axes
from .._grid.boxes import Box
from .._grid.checks import numbers
from .._grid.lazy import AxisMap, LazyArray
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .levels import PyramidLevel, level_on, levels, stored_levels
from .notes import notes_of
from .world_grid import WorldGrid


def place_as_is(data: Any, ndim: int, *, hidden: float = 0) -> LazyArray:
    """Place a layer's data whose `ndim` axes are those of the grid already."""
    return _lazy(data, ndim, LazyArray.of(data).axes[:ndim], hidden)


def place_channels(layer: Image, level: PyramidLevel, axes: Axes, window: tuple[float, float] | None) -> Channels:
    """Place the image, or a further channel."""
    own = level_on(level.grid, levels(layer, axes.letters)) if layer.ndim == len(axes.shape) else None
    if own is not None:
        return Channels(place_as_is(own.data, layer.ndim, hidden=np.nan), (_Same(own.stored), own.grid.shape), window)
    pixels = place_nearest(layer, level.grid, hidden=np.nan)
    return Channels(pixels, _Same(pixels.source), window)


def place_seeds(layer: Labels, level: PyramidLevel, axes: Axes) -> LazyArray:
    """Place strokes, of which each pixel must be a whole number of the level's."""
    data = layer.data[0] if layer.multiscale else layer.data
    source = WorldGrid.of(layer)
    if level_on(source, [level]):
        return place_as_is(data, layer.ndim)
    mapped = level.grid.axes_into(source, exact=True) if _lacks_only_channels(layer, axes) else None
    if mapped is None or not all(high > -0.5 and low < size - 0.5 for low, high, size in _ends(mapped, source)):
        raise InputError(
            f"The pixels of '{layer.name}' do not line up with the image's. Give both layers the same shape, scale "
            "and position, or press New for seeds that match."
        )
    return _lazy(data, layer.ndim, mapped)


def place_nearest(layer: Image | Labels, grid: WorldGrid, *, hidden: float = 0) -> LazyArray:
    """Place a layer that covers the grid. One on another grid gives its nearest pixel."""
    if np.prod(WorldGrid.of(layer).shape[: -len(grid.shape)]) > 1:
        raise InputError(f"'{layer.name}' has more axes than the image. Split it into one layer for each plane.")
    return _nearest(layer, grid, hidden)


def place_scores(layer: Image, grid: WorldGrid, axes: Axes) -> tuple[LazyArray, ...]:
    """Place a plane of scores, or each of a stack with labels first."""
    if layer.rgb or layer.ndim > len(grid.shape) + 1:
        raise InputError(f"The prior '{layer.name}' must be one plane of scores, or a stack with labels first.")
    placed = _nearest(layer, grid)
    if layer.ndim > len(grid.shape):
        return tuple(replace(placed, fixed={0: index}) for index in range(layer.data.shape[0]))
    if axes.channel is not None and placed.native_shape[axes.channel] > 1 and not notes_of(layer).get("output"):
        raise InputError(
            f"The prior '{layer.name}' has several planes where the image has its channels. "
            "Split the image into one layer for each channel."
        )
    return (placed,)


def place_frame(layer: Labels, time_axis: int, frame: int) -> LazyArray:
    """Show one frame of labels that lie on the grid at every time."""
    axes = list(LazyArray.of(layer.data).axes)
    axes[time_axis] = axes[time_axis]._replace(start=frame, step=0)
    return _lazy(layer.data, layer.ndim, tuple(axes))


def place_points(layer: Points, grid: WorldGrid, axes: Axes) -> Array:
    """Return the points' positions, with all the grid's axes."""
    return _positions(layer.data, layer, grid, axes)


def place_loops(layer: Shapes, labels: Sequence[int], grid: WorldGrid, axes: Axes) -> tuple[Loop, ...]:
    """Return each shape as a loop with its label."""
    loops = []
    for shape, label in zip(layer.data, labels, strict=False):  # one that is being drawn may have no label yet
        corners = np.floor(_positions(shape, layer, grid, axes) + 0.5).astype(int)
        frame = 0 if axes.time is None else int(corners[0, axes.time])
        loops.append(Loop(label, frame, tuple(map(tuple, corners[:, axes.space].tolist()))))
    return tuple(loops)


def _positions(positions: Array, layer: Points | Shapes, grid: WorldGrid, axes: Axes) -> Array:
    if not _lacks_only_channels(layer, axes):
        kind = type(layer).__name__.lower()
        raise InputError(
            f"'{layer.name}' has {layer.ndim} axes and the image {len(axes.shape)}. Use {kind} that match."
        )
    return np.pad(grid.pixels_of(positions, layer), [(0, 0), (len(axes.shape) - layer.ndim, 0)])


def place_shapes(layer: Shapes, grid: WorldGrid, axes: Axes) -> Box:
    """Return the box round all shapes. It has no ends along an axis that they were drawn across."""
    if not layer.data:
        raise Incomplete(f"Drag a rectangle round the object in '{layer.name}'.")
    corners = grid.pixels_of(np.concatenate(layer.data), layer)
    box = [slice(None)] * len(grid.shape)
    for axis in range(-corners.shape[1], 0):
        if np.ptp(corners[:, axis]) >= 0.5:
            low, high = np.floor(corners[:, axis].min() + 0.5), np.floor(corners[:, axis].max() + 1.5)
            box[axis] = slice(max(0, int(low)), max(0, int(high)))
    return tuple(box[axis] for axis in axes.space)


def _lazy(data: Any, ndim: int, axes: tuple[AxisMap, ...], hidden: float = 0) -> LazyArray:
    """Show a layer's data along `axes`, then any colours without alpha. What a masked array hides reads as `hidden`."""
    colour = (AxisMap(ndim, 3),) if len(data.shape) > ndim else ()
    return LazyArray(data, axes + colour, load=partial(numbers, "A layer", hidden=hidden))


def _nearest(layer: Image | Labels, grid: WorldGrid, hidden: float = 0) -> LazyArray:
    """Place the coarsest level that is fine enough, and the first plane along any axes that the grid lacks."""
    shared = min(layer.ndim, len(grid.shape))
    *_, level = (
        level
        for level in stored_levels(layer)
        if not level.number or np.all(np.greater_equal(level.grid.shape[-shared:], grid.shape[-shared:]))
    )
    mapped = grid.axes_into(level.grid, exact=False)
    reach = 0.5 + TOLERANCE
    if mapped and all(low > -reach and high < size - 1 + reach for low, high, size in _ends(mapped, level.grid)):
        return _lazy(level.data, layer.ndim, mapped, hidden)
    raise InputError(f"'{layer.name}' does not lie on the image. Give both layers the same shape, scale and position.")


def _ends(axes: tuple[AxisMap, ...], source: WorldGrid) -> Iterator[tuple[float, float, int]]:
    """Along each axis: where the first and last pixels fall in the source, and the source's length."""
    for axis, length, start, step in axes:
        if axis is not None:
            low, high = sorted((start, start + step * (length - 1)))
            yield low, high, source.shape[axis]


def _lacks_only_channels(layer: Layer, axes: Axes) -> bool:
    lacking = len(axes.shape) - layer.ndim
    return lacking >= 0 and all(axis == axes.channel or axes.shape[axis] == 1 for axis in range(lacking))


class _Same:
    """Equal for one and the same array, which it keeps alive so that no other can take its id."""

    def __init__(self, array: object) -> None:
        self.array = array

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.array is self.array

    def __hash__(self) -> int:
        return id(self.array)
