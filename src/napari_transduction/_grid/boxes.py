"""Boxes of a grid, as tuples of slices with a start and a stop."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from .._runtime.arrays import Array, Bools

Box: TypeAlias = tuple[slice, ...]


def whole(shape: Sequence[int]) -> Box:
    """The box that holds everything."""
    return tuple(slice(0, n) for n in shape)


def extent(box: Box) -> tuple[int, ...]:
    """The shape of a box."""
    return tuple(part.stop - part.start for part in box)


def widen(box: Box, margin: Sequence[int], shape: Sequence[int]) -> Box:
    """Add a margin to a box, within the grid."""
    sides = zip(box, margin, shape, strict=True)
    return tuple(slice(max(0, part.start - more), min(n, part.stop + more)) for part, more, n in sides)


def within(inner: Box, outer: Box) -> Box:
    """The place of one box in an array that holds another."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def split(box: Box, block: Sequence[int]) -> Iterator[Box]:
    """Cut a box along the lines of a grid of blocks that starts at 0."""
    cuts = (
        [slice(max(at, p.start), min(at + side, p.stop)) for at in range(p.start // side * side, p.stop, side)]
        for p, side in zip(box, block, strict=True)
    )
    return itertools.product(*cuts)


def enclosing(first: Box, second: Box) -> Box:
    """The smallest box that holds both."""
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def overlap(first: Box, second: Box) -> Box | None:
    """The box that both hold, unless it is empty."""
    box = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))
    return box if min(extent(box)) > 0 else None


def bounding_box(marked: Bools) -> Box:
    """The smallest box round the marked pixels, of which there must be one."""
    axes = range(marked.ndim)
    lines = (np.flatnonzero(marked.any(tuple(other for other in axes if other != axis))) for axis in axes)
    return tuple(slice(int(line[0]), int(line[-1]) + 1) for line in lines)


def spanning(places: Array) -> Box:
    """The smallest box round pixels whose coordinates are the columns of `places`."""
    return tuple(map(slice, places.min(1).tolist(), (places.max(1) + 1).tolist()))


def padded(values: Array, box: Box, outer: Box) -> Array:
    """Surround the values of a box with zeros, out to a larger box."""
    larger = np.zeros(extent(outer), values.dtype)
    larger[within(box, outer)] = values
    return larger
