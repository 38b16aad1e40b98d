"""The one coarser grid: downsampling of intensities, labels and seeds by whole factors, and the way back."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._runtime.arrays import Array, Floats, Integers
from .boxes import Box, extent, whole

#: The coarse level of an image in blocks has at most this many pixels, which is more than the network looks at.
WORKING_PIXELS = 1 << 21


def coarse_factors(shape: Sequence[int], spacing: Sequence[float], most: int = WORKING_PIXELS) -> tuple[int, ...]:
    """Choose the size of a coarse pixel, as near to a cube as may be, so that there are at most `most`."""
    sides = np.array(shape)
    factors = np.ones(len(shape), int)
    while math.prod((-(-sides // factors)).tolist()) > most:
        grown = np.where(factors < sides, (factors + 1) * np.array(spacing), np.inf)
        factors += grown <= 1.05 * grown.min()
    return tuple(factors.tolist())


@dataclass(frozen=True)
class CoarseGrid:
    """A grid whose pixels are each `factors` of a fine grid's wide. A `box` is always one of the fine grid.

    `shape` may be rounded down, as in some stored pyramids. The last coarse pixels then stand for the remainder too.
    """

    fine_shape: tuple[int, ...]
    factors: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def by(cls, fine_shape: Sequence[int], factors: Sequence[int]) -> Self:
        """The grid with these factors, its shape rounded up."""
        return cls(tuple(fine_shape), tuple(factors), extent(_touched(whole(fine_shape), factors)))

    @classmethod
    def at_most(cls, pixels: int, fine_shape: Sequence[int], spacing: Sequence[float]) -> Self:
        """The finest grid of at most so many pixels."""
        return cls.by(fine_shape, coarse_factors(fine_shape, spacing, pixels))

    def stretch(self, spacing: Sequence[float]) -> float:
        """The finest step of this grid, in finest steps of the fine one.

        A coarse pixel stands for more pixels than its links stand for links, by the square of this. So does its prior.
        """
        # An axis of length 1 cannot be coarsened, and must not count as a fine one.
        sides = zip(self.fine_shape, self.factors, strict=True)
        factors = [factor if length > 1 else max(self.factors) for length, factor in sides]
        return float(min(np.multiply(factors, spacing)) / min(spacing))

    def under(self, box: Box) -> Box:
        """Give the coarse pixels under a box."""
        sides = zip(_touched(box, self.factors), self.shape, strict=True)
        return tuple(slice(min(part.start, n - 1), min(part.stop, n)) for part, n in sides)

    def over(self, coarse_box: Box) -> Box:
        """Give the fine pixels of a box of this grid."""
        sides = zip(coarse_box, self.factors, self.fine_shape, strict=True)
        return tuple(slice(part.start * factor, min(part.stop * factor, n)) for part, factor, n in sides)

    def indices(self, box: Box | None = None) -> list[Integers]:
        """Give, for each axis, the coarse index of each fine one."""
        sides = zip(box or whole(self.fine_shape), self.factors, self.shape, strict=True)
        return [np.minimum(np.arange(part.start, part.stop) // factor, n - 1) for part, factor, n in sides]

    def centres(self) -> list[Integers]:
        """Give, for each axis, the fine index in the middle of each coarse pixel."""
        return [run_middles(indices, n) for indices, n in zip(self.indices(), self.shape, strict=True)]

    def sums(self, values: Array, box: Box) -> Array:
        """Sum a box, whose axes come last, over each coarse pixel that it touches. `shape` is taken as rounded up."""
        for axis, (part, factor) in enumerate(zip(box, self.factors, strict=True), values.ndim - len(box)):
            values = _sums_along(values, axis, part, factor)
        return values

    def counts(self, box: Box) -> Array:
        """Count a box's pixels in each coarse pixel that it touches."""
        sides = zip(box, self.factors, strict=True)
        counts = [_sums_along(np.ones(part.stop - part.start, bool), 0, part, factor) for part, factor in sides]
        return functools.reduce(np.multiply.outer, counts)

    def mean(self, values: Array) -> Array:
        """Average a fine array, whose spatial axes come last, over each coarse pixel."""
        box = whole(self.fine_shape)
        mean: Array = self.sums(values, box) / self.counts(box)
        return mean

    def sample(self, values: Array) -> Array:
        """Take the middle pixel of each coarse one, from an array whose spatial axes come first."""
        return values[np.ix_(*self.centres())]

    def seeds(self, seeds: Array) -> Array:
        """Downsample seeds so that no stroke, however thin, is lost. See `paint_seeds`."""
        coarse = np.zeros(self.shape, seeds.dtype)
        if seeds.any():
            paint_seeds(coarse, *seed_pairs(seeds, self.indices(), self.shape))
        return coarse

    def enlarge(self, coarse: Array, box: Box | None = None, covered: Box | None = None) -> Array:
        """Upsample by repetition, over a box. `coarse` may hold only the coarse pixels `covered`."""
        indices = self.indices(box)
        for axis in reversed(range(len(indices))):
            coarse = coarse.take(indices[axis] - (covered[axis].start if covered else 0), axis)
        return coarse


def interpolate(coarse: Floats, covered: Box, box: Box, factors: Sequence[int]) -> Floats:
    """Upsample the coarse pixels `covered` linearly, over a box of the fine grid."""
    for axis in reversed(range(len(box))):
        fine = np.arange(box[axis].start, box[axis].stop)
        last = coarse.shape[axis] - 1
        position = ((fine + 0.5) / factors[axis] - 0.5 - covered[axis].start).clip(0, last)
        low = position.astype(int)
        share = (position - low).astype(np.float32).reshape(-1, *[1] * (len(box) - 1 - axis))
        below = coarse.take(low, axis)
        coarse = below + share * (coarse.take(np.minimum(low + 1, last), axis) - below)
    return coarse


def run_middles(ascending: Integers, count: int) -> Integers:
    """Give the position of the middle of the run of each value below `count`."""
    ends = np.searchsorted(ascending, np.arange(count + 1))
    middles: Integers = np.minimum((ends[:-1] + ends[1:]) // 2, len(ascending) - 1)
    return middles


def seed_pairs(seeds: Array, indices: Sequence[Integers], shape: Sequence[int]) -> tuple[Integers, Array]:
    """List each pair of a coarse pixel, by flat index, and a label in it. `indices` are as in `CoarseGrid`."""
    # A pixel like the one before it in the same coarse pixel adds nothing.
    fresh = seeds != 0
    fresh[..., 1:] &= (seeds[..., 1:] != seeds[..., :-1]) | (np.diff(indices[-1]) != 0)
    found = np.unravel_index(np.flatnonzero(fresh), seeds.shape)
    flat = np.ravel_multi_index([coarse[fine] for coarse, fine in zip(indices, found, strict=True)], shape)
    values, pixels, ranks = _distinct_pairs(flat, seeds[found])
    return pixels, values[ranks]


def paint_seeds(out: Array, pixels: Integers, labels: Array) -> None:
    """Paint the pairs of `seed_pairs` into a coarse array.

    A pixel that several labels touch goes to the rarest, and a label that loses all its own takes the nearest free.
    """
    values, pixels, ranks = _distinct_pairs(pixels, labels)
    rarest = np.argsort(np.bincount(ranks), kind="stable")
    first = np.flatnonzero(np.diff(pixels, prepend=-1))
    winners = rarest[np.minimum.reduceat(np.argsort(rarest)[ranks], first)]
    out.put(pixels[first], values[winners])
    for lost in np.flatnonzero(np.bincount(winners, minlength=len(values)) == 0):
        centre = np.array(np.unravel_index(pixels[ranks == lost].min(), out.shape))
        low = np.maximum(centre - 2, 0)
        free = np.argwhere(out[tuple(map(slice, low, centre + 3))] == 0) + low
        if len(free):
            out[tuple(free[np.square(free - centre).sum(1).argmin()])] = values[lost]


def _distinct_pairs(pixels: Integers, labels: Array) -> tuple[Array, Integers, Integers]:
    """Give the label values that occur, and the distinct pairs in order, each label as its rank among those."""
    values = np.unique(np.append(labels[1:][labels[1:] != labels[:-1]], labels[:1]))
    # Sorted by hand, since np.unique hashes, which is slow where nearly all keys differ.
    keys = np.sort(pixels * len(values) + np.searchsorted(values, labels))
    pixels, ranks = np.divmod(keys[np.diff(keys, prepend=-1) != 0], max(len(values), 1))
    return values, pixels, ranks


def _touched(box: Box, factors: Sequence[int]) -> Box:
    return tuple(slice(part.start // f, -(-part.stop // f)) for part, f in zip(box, factors, strict=True))


def _sums_along(values: Array, axis: int, part: slice, factor: int) -> Array:
    """Sum groups of `factor` pixels along one axis, of which `values` holds the stretch `part`."""
    (touched,) = _touched((part,), (factor,))
    before = (slice(None),) * axis
    shape = (*values.shape[:axis], touched.stop - touched.start, *values.shape[axis + 1 :])
    sums: Array = np.zeros(shape, np.float32 if values.dtype.itemsize <= 2 else np.float64)
    for offset in range(min(factor, values.shape[axis])):
        some = values[*before, offset::factor]
        first = (part.start + offset) // factor - touched.start
        sums[*before, first : first + some.shape[axis]] += some
    return sums
