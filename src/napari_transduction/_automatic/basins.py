"""What a plain, closed edge leaves in no doubt, however the brightness drifts on either side of it.

Think of the image's slope as a landscape that is slowly flooded. A place that joins one label's seeds while the water
is far below the level at which it joins any other's lies in that label's basin.
"""

import functools

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._coarse import coarse_factors, enlarge, touched_cells
from .._compile import compiled
from .filters import dilate, smooth, squared_slope

# How many times higher the water must stand to bring in another label.
_PLAIN = 2.5
# Slopes are measured on an averaged copy of so many pixels, or of a seventh of all. The steepest of them are flooded on
# a coarser grid, which keeps this quick and still loses no edge.
_MOST_MEASURED, _MOST_FLOODED = 130_000, 35_000
# The blur before slopes are measured: narrow for small things, and wide for noise.
_NARROW, _WIDE = 0.6, 1.6
# An edge covers up to so many pixels of the flooded grid.
_EDGE = 4
# In place of a label, where there are several.
_MIXED = -1


class Basins:
    """The landscape of `features`, which lie on a (z, y, x) grid."""

    def __init__(self, features: Floats, spacing: Array, mask: Bools | None) -> None:
        shape = features.shape[1:]
        measured = _places(shape, spacing, max(_MOST_MEASURED, features[0].size // 7))
        self._features, self._inside = _mean(features, mask, measured)
        self._steps = _steps(spacing * shape, self._features.shape[1:])
        self._flooded = _places(self._features.shape[1:], self._steps, _MOST_FLOODED)
        self._places = [outer[inner] for outer, inner in zip(self._flooded, measured, strict=True)]
        self._shape = tuple(int(place[-1]) + 1 for place in self._places)
        self._flooded_steps = _steps(spacing * shape, self._shape)
        self._walls = np.zeros(self._shape, bool) if mask is None else _walls(mask, self._places)
        self._narrow = self._flood(_NARROW)

    @functools.cached_property
    def _wide(self) -> "_Flood":
        return self._flood(_WIDE)

    def _flood(self, sigma: float) -> "_Flood":
        slope = squared_slope(smooth(self._features, sigma, self._steps, self._inside), np.ones(3))
        return _Flood(np.sqrt(_highest(slope, self._flooded)), self._walls)

    def fill(self, seeds: Integers) -> Integers | None:
        """Give the label of each pixel's basin, with all that it encloses, and 0 elsewhere; None if there is none.

        What it encloses may lie beyond the mask, so the caller has to see that the label can reach it.
        """
        where, what = touched_cells(seeds, self._places, self._shape)
        painted = np.zeros(self._shape, np.int32)
        painted.put(where, what)
        painted.put(where[painted.take(where) != what], _MIXED)
        basins = self._narrow.basins(painted)
        if 2 * np.count_nonzero(basins) < basins.size:
            basins = max(basins, self._wide.basins(painted), key=np.count_nonzero)
        if not basins[painted == 0].any():
            return None
        return enlarge(_with_islands(basins, painted).astype(seeds.dtype), self._places)

    def near(self, pixels: Bools) -> Bools:
        """Mark all that an edge beside these pixels may cover."""
        return enlarge(dilate(_highest(pixels, self._places), _EDGE, self._flooded_steps), self._places)


class _Flood:
    """The order in which the parts of a landscape join as the water rises. It never passes the `walls`."""

    def __init__(self, height: Floats, walls: Bools) -> None:
        self._height = height.ravel()
        order = np.argsort(self._height)
        self._order = order[~walls.take(order)]
        self._parents = _tree(self._order, *height.shape)

    def basins(self, painted: Integers) -> Integers:
        tree = self._order, self._parents
        held = _gather(*tree, painted.flatten())
        own, rival = _first(*tree, held != 0), _first(*tree, held == _MIXED)
        plain = (held[rival] == _MIXED) & (self._height[rival] > _PLAIN * self._height[own] + 1e-3)
        basins: Integers = (held[own] * plain).reshape(painted.shape)
        return basins


def _with_islands(basins: Integers, marks: Integers) -> Integers:
    """Add each piece of the rest that touches one label alone, counting those `marks` that lie in it."""
    for axis in range(3):
        beside, out = basins.swapaxes(0, axis), marks.swapaxes(0, axis)
        for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
            known, new = out[here], beside[there]
            np.copyto(known, np.where(known == 0, new, _MIXED), where=(new != 0) & (new != known))
    rest = np.flatnonzero(basins == 0)
    tree = rest, _tree(rest, *basins.shape)
    around = _gather(*tree, marks.ravel())[_first(*tree, np.zeros(marks.size, bool))]
    return np.where(basins != 0, basins, around.clip(0).reshape(basins.shape))


def _places(shape: tuple[int, ...], spacing: Array, most: int) -> list[Integers]:
    """Map each axis to one of a grid of at most `most` pixels. Odd lengths make the map the same from either end."""
    factors = coarse_factors(shape, spacing.tolist(), most)
    lengths = [n if factor == 1 else (n // factor - 1) | 1 for n, factor in zip(shape, factors, strict=True)]
    return [(2 * np.arange(n) + 1) * length // (2 * n) for n, length in zip(shape, lengths, strict=True)]


def _steps(sides: Array, shape: tuple[int, ...]) -> Array:
    """The spacing of a grid that spans these `sides`, with a finest step of 1."""
    steps: Array = sides / shape
    steps /= steps.min(where=np.greater(shape, 1), initial=steps.max())
    return steps


def _walls(mask: Bools, places: list[Integers]) -> Bools:
    """Mark the coarse pixels that the mask cuts into. Specks, which are quickly walked round, do not count."""
    from scipy import ndimage  # slow to import

    gaps = ndimage.label(~mask, np.ones((3, 3, 3)))[0]
    wide = np.bincount(gaps.ravel()) >= 8 * max(np.bincount(place).max() for place in places)
    return _highest(wide[gaps] & ~mask, places)


def _mean(features: Floats, mask: Bools | None, places: list[Integers]) -> tuple[Floats, Bools | None]:
    """Average features that are 0 outside the mask, and give the coarse mask."""
    counts = functools.reduce(np.multiply.outer, [np.bincount(place).astype(np.float32) for place in places])
    if mask is not None:
        counts[...] = 0
        _pool(mask.astype(np.float32), counts, False, *places)
    sums = np.zeros((len(features), *counts.shape), np.float32)
    for plane, out in zip(features, sums, strict=True):
        _pool(plane, out, False, *places)
    sums /= np.maximum(counts, 1)
    return sums, None if mask is None else counts > 0


def _highest(values: Floats | Bools, places: list[Integers]) -> Array:
    highest = np.zeros([place[-1] + 1 for place in places], np.float32)
    _pool(np.asarray(values, np.float32), highest, True, *places)
    return highest.astype(values.dtype)


@compiled
def _pool(values: Floats, out: Floats, highest: bool, planes: Integers, rows: Integers, columns: Integers) -> None:
    """Sum the values that fall in each pixel of `out`, or keep the `highest`."""
    line, depth, height = np.zeros(len(columns), np.float32), len(planes), len(rows)
    for z in range(depth):
        for y in range(height):
            source = values[z, y]
            for x in range(len(line)):
                line[x] = max(line[x], source[x]) if highest else line[x] + source[x]
            if y + 1 == height or rows[y + 1] != rows[y]:
                target = out[planes[z], rows[y]]
                for x in range(len(line)):
                    at = np.uint32(columns[x])
                    target[at], line[x] = max(target[at], line[x]) if highest else target[at] + line[x], 0


@compiled
def _tree(order: Integers, depth: int, height: int, width: int) -> Integers:
    """Add pixels in `order`. Each stands for the piece that it makes, and is the parent of the pieces that it joins."""
    parents, latest = np.arange(depth * height * width), np.full(depth * height * width, -1, np.int32)
    for pixel in order:
        latest[pixel] = pixel
        row, x = divmod(np.uint32(pixel), np.uint32(width))
        z, y = divmod(row, np.uint32(height))
        for stride, at, length in ((1, x, width), (width, y, height), (height * width, z, depth)):
            for step in (-1, 1):
                other = pixel + step * stride
                if 0 <= at + step < length and latest[other] >= 0:
                    while latest[other] != other:
                        latest[other] = latest[latest[other]]
                        other = latest[other]
                    parents[other] = latest[other] = pixel
    return parents


@compiled
def _gather(order: Integers, parents: Integers, labels: Integers) -> Integers:
    """Give each piece the one label that lies anywhere in it."""
    for pixel in order:
        label, above = labels[pixel], labels[parents[pixel]]
        if label and label != above:
            labels[parents[pixel]] = _MIXED if above else label
    return labels


@compiled
def _first(order: Integers, parents: Integers, chosen: Bools) -> Integers:
    """Find the first of each pixel's pieces that is `chosen`, or else its last."""
    found = np.arange(len(parents))
    for pixel in order[::-1]:
        if not chosen[pixel]:
            found[pixel] = found[parents[pixel]]
    return found
