"""Linear resampling between a box of an image and a grid that is fixed to the whole image."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Array, Floats, Integers
from ..filters import smooth


class Resampling(NamedTuple):
    """A grid of `shape` points over pixels of `source_shape`. Every tuple follows the axes (z, y, x)."""

    source_shape: tuple[int, ...]
    shape: tuple[int, ...]
    #: The distance between points and the place of the first, in pixels.
    steps: tuple[float, ...]
    origin: tuple[float, ...]

    @classmethod
    def over(
        cls,
        source_shape: Sequence[int],
        steps: Sequence[float],
        starts: Sequence[int] = (0, 0, 0),
        multiples: Sequence[int] = (1, 1, 1),
    ) -> "Resampling":
        """Cover a box that begins at `starts`. The grid begins and ends at `multiples` of points from the corner."""
        shape = []
        origin = []
        for count, step, start, multiple in zip(source_shape, steps, starts, multiples, strict=True):
            first = math.floor(start / step / multiple) * multiple
            shape.append(math.ceil((start + count) / step / multiple) * multiple - first)
            origin.append((first + 0.5) * step - 0.5 - start)
        return cls(tuple(source_shape), tuple(shape), tuple(steps), tuple(origin))

    def forward(self, planes: Floats) -> Floats:
        """Take planes of shape (n, *source_shape) to the grid, after a blur against aliasing."""
        for axis, step in enumerate(self.steps):
            # Interpolation itself averages two pixels.
            if step > 2:
                planes = smooth(planes, math.sqrt((step**2 - 4) / 12), np.where(np.arange(3) == axis, 1, np.inf))
            planes = _interpolated(planes, axis + 1, self.origin[axis] + step * np.arange(self.shape[axis]))
        return planes

    def back(self, planes: Floats) -> Floats:
        """Interpolate planes of shape (n, *shape) at the pixels."""
        for axis in (2, 1, 0):
            places = (np.arange(self.source_shape[axis]) - self.origin[axis]) / self.steps[axis]
            planes = _interpolated(planes, axis + 1, places)
        return planes

    def nearest_points(self, pixels: Sequence[Array]) -> tuple[Integers, ...]:
        """Index the point that is nearest to each of some pixels."""
        axes = zip(pixels, self.origin, self.steps, self.shape, strict=True)
        return tuple(_nearest((at - first) / step, count) for at, first, step, count in axes)

    def nearest_pixels(self, points: Sequence[Array]) -> tuple[Integers, ...]:
        """Index the pixel that is nearest to each of some points."""
        axes = zip(points, self.origin, self.steps, self.source_shape, strict=True)
        return tuple(_nearest(first + at * step, count) for at, first, step, count in axes)


def _nearest(places: Array, count: int) -> Integers:
    return np.floor(places + 0.5).astype(np.intp).clip(0, count - 1)


def _interpolated(planes: Floats, axis: int, places: Array) -> Floats:
    """Interpolate along one axis, repeating its ends."""
    count = planes.shape[axis]
    if np.array_equal(places, np.arange(count)):
        return planes
    places = places.clip(0, count - 1)
    before = places.astype(np.intp)
    values = planes.take(before, axis, mode="clip")
    if (shares := (places - before).astype(np.float32)).any():
        change = planes.take(before + 1, axis, mode="clip")
        change -= values
        change *= shares.reshape(-1, *[1] * (planes.ndim - 1 - axis))
        values += change
    return values
