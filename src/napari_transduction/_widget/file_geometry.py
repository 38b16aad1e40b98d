"""Between a file's `Geometry` and a layer's transforms.

A layer's scale, rotate and translate map its pixels to the file's own coordinates, z first; for a patient those are
superior, posterior and left. napari cannot slice an oblique volume, so the layer's affine turns the picture back onto
the viewer's axes. Any layer that copies the transforms thus carries the whole geometry.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._files.geometry import LPS_TO_RAS, Geometry, unit_name
from .._runtime.arrays import Array
from .world_grid import WorldGrid


def spatial_count(axes: str) -> int:
    """Count the last axes that a geometry describes."""
    return min(3, len(axes.lstrip("ct")))


def placement_of(geometry: Geometry, axes: str) -> dict[str, Any]:
    """Give the keywords that place a layer with the axes (t)(?)(z)yx."""
    ndim = spatial_count(axes)
    lead = len(axes) - ndim
    own = _in_array_order(geometry, ndim)
    steps = np.linalg.norm(own[:-1, :-1], axis=0)
    rotate = np.eye(len(axes))
    rotate[lead:, lead:] = own[:-1, :-1] / steps
    affine = np.eye(len(axes) + 1)
    affine[lead:-1, lead:-1] = _upright(rotate[lead:, lead:])
    return {
        "scale": [1.0] * lead + steps.tolist(),
        "translate": [0.0] * lead + own[:-1, -1].tolist(),
        "rotate": rotate,
        "affine": affine,
        "units": ("pixel",) * lead + (geometry.unit or "pixel",) * ndim,
        "axis_labels": tuple(letter if letter.isalpha() else str(at - len(axes)) for at, letter in enumerate(axes)),
    }


def geometry_of(grid: WorldGrid, space: tuple[int, ...]) -> Geometry:
    """Give the geometry of a grid's two or three spatial axes."""
    unit = grid.units[space[-1]]
    units = [unit if unit_name(str(unit)) or not unit.is_compatible_with("m") else type(unit)("um")] * len(grid.shape)
    kept = np.ix_([*space, -1], [*space, -1])
    matrix = grid.to_world(units)[kept]
    unturned = replace(grid, affine=np.eye(len(grid.affine))).to_world(units)[kept]
    if _is_diagonal(matrix) and not _is_diagonal(unturned):
        matrix = unturned
    spacing = tuple(np.linalg.norm(matrix[:-1, :-1], axis=0).tolist())
    name = unit_name(str(units[0]))
    if _is_diagonal(matrix) and (np.diag(matrix) > 0).all():
        origin = tuple(matrix[:-1, -1].tolist()) if matrix[:-1, -1].any() else None
        return Geometry(spacing, name, origin) if name or origin or set(spacing) != {1} else Geometry()
    affine = np.eye(4)
    affine[_reversed_axes(len(space))] = matrix
    return Geometry(spacing, name, patient=LPS_TO_RAS @ affine)


def same_place(one: Geometry, other: Geometry, ndim: int) -> bool:
    """Tell whether two geometries put each pixel in one place, in one unit."""
    mine = _in_array_order(one, ndim)
    slack = 1e-6 * np.abs(mine[:-1, :-1]).max()
    return one.unit == other.unit and np.allclose(mine, _in_array_order(other, ndim), rtol=1e-6, atol=slack)


def _in_array_order(geometry: Geometry, ndim: int) -> Array:
    return np.asarray((LPS_TO_RAS @ geometry.affine())[_reversed_axes(ndim)])


def _reversed_axes(ndim: int) -> tuple[Array, ...]:
    order = [*reversed(range(ndim)), 3]
    return np.ix_(order, order)


def _is_diagonal(matrix: Array) -> bool:
    linear = matrix[:-1, :-1]
    return bool(np.allclose(linear / np.linalg.norm(linear, axis=0), np.diag(np.sign(np.diag(linear))), atol=1e-7))


def _upright(directions: Array) -> Array:
    """Give the map that turns these unit columns onto the axes, as radiologists view slices.

    The patient's left is on the right, and the head, or else the front, is at the top.
    """
    ndim = len(directions)
    nearest = np.abs(directions).argmax(axis=0)
    signs = np.sign(directions[nearest, range(ndim)])
    if ndim == 3:
        signs[1:] *= np.where(nearest[1:] == 0, -1, 1)  # the screen's y runs downwards
        # Across the slices, whichever way makes this no reflection, and so far that a sheared voxel keeps its volume.
        signs[0] = np.linalg.det(directions) * signs[1] * signs[2]
    return np.asarray(signs[:, None] * np.linalg.inv(directions))
