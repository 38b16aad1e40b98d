"""Going down to a coarser grid, and bringing a design that was made there back up."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._arrays import Array, Bools, Floats, Integers
from ._design import Design, Prior

Region: TypeAlias = tuple[slice, ...]

#: Regions are weighed on a grid of at most this many pixels, so an image in blocks has the same design as in memory.
WORKING_PIXELS = 1 << 21
# Of a coarse prior, each pixel keeps this many labels. The rest would cost memory and decide nothing.
_ROWS = 3
# A coarse pixel on an outline mixes both sides, so it keeps only this share of its weight against the fine image.
_MIXED = 0.1


def coarse_factors(shape: Sequence[int], spacing: Sequence[float], most: int = WORKING_PIXELS) -> tuple[int, ...]:
    """Choose the size of a coarse pixel, as near to a cube as may be, so that there are at most `most`."""
    sides, factors = np.array(shape), np.ones(len(shape), int)
    while math.prod((-(-sides // factors)).tolist()) > most:
        grown = np.where(factors < sides, (factors + 1) * np.array(spacing), np.inf)
        factors += grown <= 1.05 * grown.min()
    return tuple(factors.tolist())


def whole(shape: Sequence[int]) -> Region:
    """The box that holds everything."""
    return tuple(slice(0, n) for n in shape)


def widen(region: Region, margin: Sequence[int], shape: Sequence[int]) -> Region:
    """Add a margin to a box, within the grid."""
    sides = zip(region, margin, shape, strict=True)
    return tuple(slice(max(0, part.start - more), min(n, part.stop + more)) for part, more, n in sides)


def cells(region: Region, factors: Sequence[int]) -> Region:
    """The coarse pixels that a box touches."""
    return tuple(slice(part.start // f, -(-part.stop // f)) for part, f in zip(region, factors, strict=True))


def cell_sums(values: Array, region: Region, factors: Sequence[int]) -> Array:
    """Sum a box, whose axes come last, over each coarse pixel that it touches."""
    kind: Any = np.float32 if values.dtype.itemsize <= 2 else np.float64
    for axis, (part, factor) in enumerate(zip(region, factors, strict=True), values.ndim - len(region)):
        (touched,) = cells((part,), (factor,))
        sums = np.zeros((*values.shape[:axis], touched.stop - touched.start, *values.shape[axis + 1 :]), kind)
        for offset in range(min(factor, values.shape[axis])):
            some = values[(slice(None),) * axis + (slice(offset, None, factor),)]
            first = (part.start + offset) // factor - touched.start
            sums[(slice(None),) * axis + (slice(first, first + some.shape[axis]),)] += some
        values = sums
    return values


def cell_counts(region: Region, factors: Sequence[int]) -> Array:
    """Count a box's pixels in each coarse pixel that it touches."""
    sides = [cell_sums(np.ones(p.stop - p.start, bool), (p,), (f,)) for p, f in zip(region, factors, strict=True)]
    return functools.reduce(np.multiply.outer, sides)


def touched_cells(labels: Array, places: Sequence[Integers], shape: Sequence[int]) -> tuple[Integers, Array]:
    """List each pair of a coarse pixel, by flat index, and a label in it. `places` maps each axis to the coarse one."""
    # A pixel like the one before it in the same coarse pixel adds nothing.
    fresh = labels != 0
    fresh[..., 1:] &= (labels[..., 1:] != labels[..., :-1]) | (np.diff(places[-1]) != 0)
    found = np.unravel_index(np.flatnonzero(fresh), labels.shape)
    where = np.ravel_multi_index([place[index] for place, index in zip(places, found, strict=True)], shape)
    values, touched, which = _distinct_pairs(where, labels[found])
    return touched, values[which]


def _distinct_pairs(where: Integers, what: Array) -> tuple[Array, Integers, Integers]:
    """Give the labels that occur, and the distinct pairs in order, each label as its place among those."""
    values = np.unique(np.append(what[1:][what[1:] != what[:-1]], what[:1]))
    # Sorted by hand, since np.unique hashes, which is slow where nearly all keys differ.
    keys = np.sort(where * len(values) + np.searchsorted(values, what))
    where, which = np.divmod(keys[np.diff(keys, prepend=-1) != 0], max(len(values), 1))
    return values, where, which


def settle_cells(out: Array, where: Integers, what: Array) -> None:
    """Paint the pairs of `touched_cells`, so that no stroke is too thin to survive.

    A pixel that several labels touch goes to the rarest, and a label that loses all its own takes the nearest free.
    """
    values, where, which = _distinct_pairs(where, what)
    rarest = np.argsort(np.bincount(which), kind="stable")
    first = np.flatnonzero(np.diff(where, prepend=-1))
    winners = rarest[np.minimum.reduceat(np.argsort(rarest)[which], first)]
    out.put(where[first], values[winners])
    for lost in np.flatnonzero(np.bincount(winners, minlength=len(values)) == 0):
        centre = np.array(np.unravel_index(where[which == lost].min(), out.shape))
        low = np.maximum(centre - 2, 0)
        free = np.argwhere(out[tuple(map(slice, low, centre + 3))] == 0) + low
        if len(free):
            out[tuple(free[np.square(free - centre).sum(1).argmin()])] = values[lost]


def enlarge(coarse: Array, places: Sequence[Integers]) -> Array:
    """Repeat a coarse array over a finer grid."""
    for axis in reversed(range(len(places))):
        coarse = coarse.take(places[axis], axis)
    return coarse


def stretch(factors: Sequence[int], spacing: Sequence[float]) -> float:
    """The coarse grid's finest step, in the fine grid's.

    A coarse pixel stands for more pixels than its links stand for links, by the square of this. So does its prior.
    """
    return float(min(np.multiply(factors, spacing)) / min(spacing))


def changes(labels: Integers, axes: Iterable[int], among: Bools | None = None) -> Bools:
    """Mark the pixels whose label differs from a neighbour's along one of `axes`, where both are `among` some."""
    marked = np.zeros(labels.shape, bool)
    for axis in axes:
        values, marks = labels.swapaxes(0, axis), marked.swapaxes(0, axis)
        differs = values[1:] != values[:-1]
        if among is not None:
            differs &= among.swapaxes(0, axis)[1:] & among.swapaxes(0, axis)[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    return marked


def leading(scores: Floats, labels: Integers, rows: int) -> tuple[Floats, Integers]:
    """Keep each pixel's `rows` best scores, scaled to the same sum, and their labels."""
    if len(scores) <= rows:
        return scores, labels
    left, order = scores.copy(), np.empty((rows, *scores.shape[1:]), np.intp)
    for row in order:
        np.put_along_axis(left, left.argmax(0, out=row)[None], -1, 0)
    kept = np.take_along_axis(scores, order, 0)
    kept *= scores.sum(0) / np.maximum(kept.sum(0), np.finfo(np.float32).tiny)
    return kept, np.take_along_axis(np.broadcast_to(labels, scores.shape), order, 0)


class Sketch(NamedTuple):
    """The seeds and prior of a design on a coarse grid, ready for a finer one."""

    grown: Integers
    #: Each pixel's column in `prior`, of which the last has no weight.
    columns: Integers
    prior: Prior

    @classmethod
    def of(
        cls, design: Design, painted: Integers, mask: Bools | None, factors: Sequence[int], spacing: Sequence[float]
    ) -> "Sketch":
        """Take a design made from the seeds `painted`, on pixels that are `factors` times the fine `spacing`."""
        grown, free = design.seeds.reshape(painted.shape), design.free(mask).reshape(painted.shape)
        count = np.count_nonzero(free)
        prior = design.prior or Prior(np.zeros((1, count), np.float32), np.ones((1, 1), grown.dtype), 0.0)
        scores, labels = leading(prior.scores, prior.labels, _ROWS)
        best, columns = grown.copy(), np.full(grown.shape, count, np.int32)
        best[free], columns[free] = leading(scores, labels, 1)[1][0], np.arange(count)
        mixed = changes(best, np.flatnonzero(np.greater(factors, 1)).tolist())[free]
        weight = prior.weight * np.where(mixed, _MIXED, 1) / stretch(factors, spacing) ** 2
        labels = (
            labels if labels.shape[1] == 1 < count else np.pad(labels[:, :count], [(0, 0), (0, 1)], constant_values=1)
        )
        # A coarse pixel that a stroke only touches may hold an outline too, so the fine stroke speaks for it.
        sure = grown * ~(changes(grown, range(grown.ndim)) & (painted != 0))
        return cls(
            sure, columns, Prior(np.pad(scores, [(0, 0), (0, 1)]), labels, np.append(weight, 0).astype(np.float32))
        )

    def crop(self, box: Region) -> "Sketch":
        """Keep one box, and no more of the prior than it uses."""
        used, columns = np.unique(self.columns[box], return_inverse=True)
        return Sketch(self.grown[box], columns.reshape(self.grown[box].shape).astype(np.int32), self._take(used))

    def enlarge(self, places: Sequence[Integers], seeds: Integers, mask: Bools | None) -> tuple[Integers, Prior]:
        """Give the seeds and prior of a finer grid, whose own `seeds` outrank these. `places` maps its axes here."""
        grown = np.where(seeds != 0, seeds, enlarge(self.grown, places))
        if mask is not None:
            grown *= mask
        return grown, self._take(enlarge(self.columns, places)[grown == 0 if mask is None else (grown == 0) & mask])

    def _take(self, columns: Integers) -> Prior:
        scores, labels, weight = self.prior
        labels = labels if labels.shape[1] == 1 else labels.take(columns, 1)
        return Prior(scores.take(columns, 1), labels, np.take(weight, columns))


class WorkingGrid:
    """An image of shape (channels, ...) averaged down to at most `WORKING_PIXELS`."""

    def __init__(self, image: Array, spacing: tuple[float, ...]) -> None:
        shape = image.shape[1:]
        self._factors = factors = coarse_factors(shape, spacing)
        self._places = [np.arange(n) // factor for n, factor in zip(shape, factors, strict=True)]
        self._fine_spacing, finest = spacing, min(np.multiply(spacing, factors))
        self.spacing = tuple(float(f"{step / finest:.6g}") for step in np.multiply(spacing, factors))
        self.image = cell_sums(image, whole(shape), factors) / cell_counts(whole(shape), factors)

    def shrink(self, seeds: Integers) -> Integers:
        """Bring seeds to this grid."""
        coarse = np.zeros(self.image.shape[1:], seeds.dtype)
        settle_cells(coarse, *touched_cells(seeds, self._places, coarse.shape))
        return coarse

    def enlarge(self, design: Design, shrunk: Integers, seeds: Integers) -> tuple[Integers, Prior]:
        """Give the seeds and prior at full resolution, from a design made here of the `shrunk` seeds."""
        return Sketch.of(design, shrunk, None, self._factors, self._fine_spacing).enlarge(self._places, seeds, None)
