"""Putting each kind of input layer on the grid that is worked on, or saying why it does not fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Shapes

from .._annotation.lazy_image import Channels
from .._annotation.placed import Placed
from .._annotation.request import Incomplete
from .._grid.axes import Axes
from .._grid.boxes import Box
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .levels import PyramidLevel, level_on, levels, stored_levels
from .notes import notes_of
from .world_grid import WorldGrid


def place_channels(layer: Image, level: PyramidLevel, axes: Axes, window: tuple[float, float] | None) -> Channels:
    """Place the image, or a further channel."""
    own = level_on(level.grid, levels(layer, axes.letters)) if layer.ndim == len(axes.shape) else None
    if own is not None:
        return Channels(Placed.as_is(own.data, layer.ndim), (_Same(own.stored), own.grid.shape), window)
    pixels = place_nearest(layer, level.grid)
    return Channels(pixels, _Same(pixels.data), window)


def place_seeds(layer: Labels, level: PyramidLevel, axes: Axes) -> Placed:
    """Place strokes, of which each pixel must be a whole number of the level's."""
    data = layer.data[0] if layer.multiscale else layer.data
    source = WorldGrid.of(layer)
    grid = level.grid
    if level_on(source, [level]):
        return Placed.as_is(data, layer.ndim)
    placed = grid.place(data, source, exact=True) if _lacks_only_channels(layer, axes) else None
    if placed is None or not all(high > -0.5 and low < size - 0.5 for low, high, size in _ends(placed, grid)):
        raise InputError(
            f"The pixels of '{layer.name}' do not line up with the image's. Give both layers the same shape, scale "
            "and position, or press New for seeds that match."
        )
    return placed


def place_nearest(layer: Image | Labels, grid: WorldGrid) -> Placed:
    """Place a layer that covers the grid. One on another grid gives its nearest pixel."""
    if np.prod(WorldGrid.of(layer).shape[: -len(grid.shape)]) > 1:
        raise InputError(f"'{layer.name}' has more axes than the image. Split it into one layer for each plane.")
    return _nearest(layer, grid)


def place_scores(layer: Image, grid: WorldGrid, axes: Axes) -> tuple[Placed, ...]:
    """Place a plane of scores, or each of a stack with labels first."""
    if layer.rgb or layer.ndim > len(grid.shape) + 1:
        raise InputError(f"The prior '{layer.name}' must be one plane of scores, or a stack with labels first.")
    placed = _nearest(layer, grid)
    if placed.lead:
        return tuple(replace(placed, lead=(index,)) for index in range(layer.data.shape[0]))
    across = None if axes.channel is None else placed.steps[axes.channel][0]
    if across is not None and placed.data.shape[across] > 1 and not notes_of(layer).get("output"):
        raise InputError(
            f"The prior '{layer.name}' has several planes where the image has its channels. "
            "Split the image into one layer for each channel."
        )
    return (placed,)


def place_points(layer: Points, grid: WorldGrid, axes: Axes) -> Array:
    """Return the points' positions, with all the grid's axes."""
    if not _lacks_only_channels(layer, axes):
        raise InputError(
            f"'{layer.name}' has {layer.ndim} axes and the image {len(axes.shape)}. Use points that match."
        )
    return np.pad(grid.pixels_of(layer.data, layer), [(0, 0), (len(axes.shape) - layer.ndim, 0)])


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


def _nearest(layer: Image | Labels, grid: WorldGrid) -> Placed:
    """Place the coarsest level that is fine enough, and the first plane along any axes that the grid lacks."""
    shared = min(layer.ndim, len(grid.shape))
    *_, level = (
        level
        for level in stored_levels(layer)
        if not level.number or np.all(np.greater_equal(level.grid.shape[-shared:], grid.shape[-shared:]))
    )
    if placed := grid.place(level.data, level.grid, exact=False):
        placed = replace(placed, lead=(0,) * (layer.ndim - shared))
        if all(low > -0.52 and high < size - 0.48 for low, high, size in _ends(placed, grid)):
            return placed
    raise InputError(f"'{layer.name}' does not lie on the image. Give both layers the same shape, scale and position.")


def _ends(placed: Placed, grid: WorldGrid) -> Iterator[tuple[float, float, int]]:
    """Along each axis: where the grid's first and last pixels fall in the data, and the data's length."""
    sizes = placed.data.shape[len(placed.lead) :]
    for (source, slope, offset), size in zip(placed.steps, grid.shape, strict=True):
        if source is not None:
            low, high = sorted((offset, offset + slope * (size - 1)))
            yield low, high, sizes[source]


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
