"""Where a layer's pixels lie in napari's world space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from .._grid.alignment import TOLERANCE, align, snap
from .._grid.axes import Axes, possible_axes, role_of
from .._grid.boxes import Box, extent
from .._grid.lazy import AxisMap
from .._runtime.arrays import Array

_POWERS = {2: "²", 3: "³"}
_TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine")


@dataclass(frozen=True, eq=False)
class WorldGrid:
    """A shape, and the transforms that put it in the world."""

    shape: tuple[int, ...]
    scale: Array
    translate: Array
    rotate: Array
    shear: Array
    affine: Array
    units: tuple[Any, ...]
    axis_labels: tuple[str, ...]

    @classmethod
    def of(cls, layer: Layer) -> Self:
        """Copy a layer's grid: that of its finest level, less any colour axis. Points and shapes have no shape."""
        shape = tuple(int(size) for size in layer.level_shapes[0]) if hasattr(layer, "level_shapes") else ()
        parts = layer.scale, layer.translate, layer.rotate, layer.shear, layer.affine.affine_matrix
        scale, translate, rotate, shear, affine = (np.array(part, dtype=float) for part in parts)
        return cls(shape, scale, translate, rotate, shear, affine, tuple(layer.units), tuple(layer.axis_labels))

    @classmethod
    def from_state(cls, shape: Sequence[int], state: Mapping[str, Any]) -> Self:
        """Copy the grid from a layer's state, which is what napari gives a writer."""
        scale, translate, rotate, shear, affine = (np.array(state[name], dtype=float) for name in _TRANSFORMS)
        return cls(
            tuple(shape), scale, translate, rotate, shear, affine, tuple(state["units"]), tuple(state["axis_labels"])
        )

    @property
    def placement(self) -> dict[str, Any]:
        """The keywords that put a new layer on this grid."""
        arrays = {name: getattr(self, name).copy() for name in _TRANSFORMS}
        return arrays | {"units": self.units, "axis_labels": self.axis_labels}

    def put(self, layer: Layer) -> None:
        """Move a layer onto this grid. Each assignment redraws it, so only what differs is assigned."""
        now = self.of(layer).placement
        for name, value in self.placement.items():
            if not np.array_equal(now[name], value):
                setattr(layer, name, value)

    @property
    def _physical(self) -> Array:
        return _composed(*(tuple(part.ravel()) for part in (self.scale, self.translate, self.rotate, self.shear)))

    def to_world(self, units: Sequence[Any] | None = None) -> Array:
        """Return the homogeneous matrix from pixels to the world, in `units` wherever this grid's convert to them."""
        factors = np.ones(len(self.scale) + 1)
        for axis, (own, wanted) in enumerate(zip(self.units[::-1], (units or ())[::-1], strict=False)):
            factors[-2 - axis] = _ratio(own, wanted)
        return np.asarray(factors[:, None] * (self.affine @ self._physical))

    def part(self, start: ArrayLike, shape: Sequence[int], steps: ArrayLike = 1) -> Self:
        """Return the grid that begins at the pixel `start`, and whose pixels are each `steps` of these."""
        centre = np.add(start, (np.asarray(steps) - 1) / 2)
        return replace(self, shape=tuple(shape), scale=self.scale * steps, translate=_apply(self._physical, centre))

    def stacked(self, count: int) -> Self:
        """Return the grid of so many planes on this one, along a new first axis."""
        square = len(self.scale), len(self.scale)
        shear = self.shear if self.shear.ndim == 2 else np.eye(*square)
        if self.shear.ndim == 1:
            shear[np.triu_indices(len(shear), 1)] = self.shear
        rotate, shear, affine = (block_diag(1, matrix) for matrix in (self.rotate, shear, self.affine))
        return type(self)(
            (count, *self.shape),
            np.r_[1, self.scale],
            np.r_[0, self.translate],
            rotate,
            shear,
            affine,
            ("pixel", *self.units),
            ("label", *self.axis_labels),
        )

    def crop(self, box: Box) -> Self:
        """Return the grid of a box."""
        return self.part([side.start for side in box], extent(box))

    def pixels_to(self, other: Self) -> Array:
        """Return the homogeneous matrix from these pixels to another grid's, on the last axes that both have."""
        shared = min(len(self.scale), len(other.scale)) + 1
        mine = self.to_world()[-shared:, -shared:]
        theirs = other.to_world(self.units)[-shared:, -shared:]
        return np.asarray(np.linalg.solve(theirs, mine))

    def identical_to(self, other: Self) -> bool:
        """Tell whether both have the very same shape, transforms, units and names."""
        return all(np.array_equal(getattr(self, field.name), getattr(other, field.name)) for field in fields(self))

    def same_as(self, other: Self, within: float = TOLERANCE) -> bool:
        """Tell whether both have one shape, and their corners lie `within` so many pixels of each other."""
        if self.shape != other.shape:
            return False
        corners = np.vstack([np.zeros(len(self.shape)), np.diag(self.shape)])
        return bool(np.abs(_apply(self.pixels_to(other), corners) - corners).max() <= within)

    def axes_into(self, source: Self, *, exact: bool) -> tuple[AxisMap, ...] | None:
        """Map these axes to the last ones of `source`, which is repeated along first axes that it lacks.

        Return None if the two are oblique or, with `exact`, unless each of its pixels is a whole number of these.
        """
        matrix = source.pixels_to(self)
        shared = len(matrix) - 1
        axes = align(matrix, source.shape[-shared:], self.shape[-shared:])
        if axes is not None and exact:
            axes = snap(axes, source.shape[-shared:])
        if axes is None:
            return None
        lead = len(source.shape) - shared
        repeated = tuple(AxisMap(None, length) for length in self.shape[:-shared])
        return repeated + tuple(each._replace(axis=lead + each.axis) for each in axes if each.axis is not None)

    def pixels_of(self, positions: ArrayLike, layer: Layer) -> Array:
        """Convert positions in a layer's own coordinates to these pixels, on the last axes that both have."""
        matrix = WorldGrid.of(layer).pixels_to(self)
        return _apply(matrix, np.asarray(positions, dtype=float)[..., 1 - len(matrix) :])

    def from_viewer(self, position: Sequence[float], viewer: Any) -> Array:
        """Convert a position in the viewer's world to pixels."""
        return _apply(np.linalg.inv(self.to_world(viewer.dims.units)), position[-len(self.shape) :])

    def to_viewer(self, pixel: ArrayLike, viewer: Any) -> Array:
        """Convert a position in pixels to the viewer's world."""
        return _apply(self.to_world(viewer.dims.units), pixel)

    def spacing(self, axes: Axes) -> tuple[float, ...]:
        """Return the length of a step along each spatial axis, in the last one's unit."""
        return tuple(np.linalg.norm(self._steps(axes), axis=0).tolist())

    def pixel_size(self, axes: Axes) -> tuple[float, str]:
        """Return the area or volume of a pixel, which may be sheared, and its unit."""
        size = np.linalg.svdvals(self._steps(axes)).prod()
        return float(size), f"{self.units[axes.space[-1]]:~P}{_POWERS[len(axes.space)]}"

    def _steps(self, axes: Axes) -> Array:
        return self.to_world([self.units[axes.space[-1]]] * len(self.shape))[:-1, list(axes.space)]

    def possible_axes(self, other_names: Sequence[str] = ()) -> list[str]:
        """List what the axes can be, going by their names and units, then by `other_names` such as the viewer's."""
        names = ([""] * len(self.shape) + list(other_names))[-len(self.shape) :]
        roles = []
        for own, other, unit in zip(self.axis_labels, names, self.units, strict=True):
            by_unit = {"[time]": "t", "[length]": "z"}.get(str(unit.dimensionality))
            # One length unit for all axes is often set without a thought for time, so a name outranks it.
            roles.append(role_of(own) or role_of(other) or by_unit)
        if sum(role == "z" and size > 1 for role, size in zip(roles, self.shape, strict=True)) > 3:
            roles = [role_of(own) or role_of(other) for own, other in zip(self.axis_labels, names, strict=True)]
        return possible_axes(self.shape, roles)


@lru_cache(maxsize=64)
def _composed(*parts: tuple[float, ...]) -> Array:
    """Compose a layer's own transforms. napari takes half a millisecond for it, and each stroke asks a dozen times."""
    scale, translate, rotate, shear = map(np.array, parts)
    square = len(scale), len(scale)
    shear = shear.reshape(square) if shear.size == rotate.size else shear
    return np.array(CompositeAffine(scale, translate, rotate=rotate.reshape(square), shear=shear).affine_matrix)


def _ratio(own: Any, wanted: Any) -> float:
    if own == wanted or own.dimensionality != wanted.dimensionality:
        return 1.0
    return float((1 * own).to(wanted).magnitude)


def _apply(matrix: Array, positions: ArrayLike) -> Array:
    return np.asarray(np.asarray(positions, dtype=float) @ matrix[:-1, :-1].T + matrix[:-1, -1])
