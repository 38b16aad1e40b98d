"""Moving images and seeds between a grid and one whose pixels are a whole number of times as wide."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._runtime.arrays import Array, Integers
from .boxes import Box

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


def cells(region: Box, factors: Sequence[int]) -> Box:
    """The coarse pixels that a box touches."""
    return tuple(slice(part.start // f, -(-part.stop // f)) for part, f in zip(region, factors, strict=True))


def cell_sums(values: Array, region: Box, factors: Sequence[int]) -> Array:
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


def cell_counts(region: Box, factors: Sequence[int]) -> Array:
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
