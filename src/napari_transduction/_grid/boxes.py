"""Boxes of a grid, as tuples of slices with a start and a stop."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

Box: TypeAlias = tuple[slice, ...]


def whole(shape: Sequence[int]) -> Box:
    """The box that holds everything."""
    return tuple(slice(0, n) for n in shape)


def extent(region: Box) -> tuple[int, ...]:
    """The shape of a box."""
    return tuple(part.stop - part.start for part in region)


def widen(region: Box, margin: Sequence[int], shape: Sequence[int]) -> Box:
    """Add a margin to a box, within the grid."""
    sides = zip(region, margin, shape, strict=True)
    return tuple(slice(max(0, part.start - more), min(n, part.stop + more)) for part, more, n in sides)


def within(inner: Box, outer: Box) -> Box:
    """The place of one box in an array that holds another."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def split(region: Box, block: Sequence[int]) -> Iterator[Box]:
    """Cut a box along the lines of a grid of blocks that starts at 0."""
    cuts = (
        [slice(max(at, p.start), min(at + side, p.stop)) for at in range(p.start // side * side, p.stop, side)]
        for p, side in zip(region, block, strict=True)
    )
    return itertools.product(*cuts)
