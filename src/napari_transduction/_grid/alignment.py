"""Whether one pixel grid can be shown on another without interpolation, given the affine map between them."""

from collections.abc import Sequence

import numpy as np

from .._runtime.arrays import Array
from .lazy import AxisMap

#: How far apart, in pixels, two grids may lie and still count as one. Headers and transforms hold rounded numbers.
TOLERANCE = 0.05


def align(source_to_grid: Array, source_shape: Sequence[int], shape: Sequence[int]) -> tuple[AxisMap, ...] | None:
    """Map each axis of a grid of `shape` to an axis of a source, or give None if the two are oblique.

    `source_to_grid` is the homogeneous matrix from the source's indices to the grid's.
    """
    linear = source_to_grid[:-1, :-1]
    source_axes = np.abs(linear).argmax(axis=1)
    parallel = np.eye(len(shape), dtype=bool)[source_axes]
    # The signed size of a source pixel along each axis, and how far the other axes move it, both in grid pixels.
    sizes = linear[parallel]
    skew = np.abs(np.where(parallel, 0, linear)) @ source_shape
    if len(set(source_axes)) < len(shape) or not sizes.all() or not (skew < TOLERANCE * np.abs(sizes).clip(1)).all():
        return None
    starts = -source_to_grid[:-1, -1] / sizes
    return tuple(map(AxisMap, source_axes.tolist(), shape, starts.tolist(), (1 / sizes).tolist()))


def snap(axes: Sequence[AxisMap], source_shape: Sequence[int]) -> tuple[AxisMap, ...] | None:
    """Round what `align` gave, so that each source pixel is a whole number of grid pixels, or give None."""
    snapped = []
    for each in axes:
        assert each.axis is not None
        size = 1 / each.step
        # The first edge of the source, counted from the first edge of the grid.
        edge = (-0.5 - each.start) * size + 0.5
        drift = abs(size - round(size)) * source_shape[each.axis]
        if round(size) == 0 or drift >= TOLERANCE or abs(edge - round(edge)) > TOLERANCE:
            return None
        step = 1 / round(size)
        snapped.append(each._replace(start=(0.5 - round(edge)) * step - 0.5, step=step))
    return tuple(snapped)
