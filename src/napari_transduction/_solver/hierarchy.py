"""The set-up of the solver: ever smaller graphs, each made of aggregates of the one before."""

from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Array, Bools, Floats, Integers
from .._runtime.compile import compiled
from .._runtime.threads import in_parallel
from .aggregation import aggregate, contract, place_rows, renumber, sort_rows, weigh
from .chunks import Links
from .elimination import eliminate, substitute
from .lanes import LANES, any_above, load, repeat, store

#: A level with at most this many nodes is solved exactly.
_COARSEST = 320
# If ground is at least this share of every diagonal, the condition number is at most 2 over it.
_DOMINANCE = 1 / 400
_BLOCK = 30_000
_MOST_BLOCKS = 16


class Level(NamedTuple):
    """The matrix ``diag(links summed + ground) - links``, and the way down from it.

    The diagonal is never formed: in float32 it would lose the weak links that decide the answer.
    """

    links: Links
    ground: Floats
    #: One over the diagonal; 0 at fixed nodes, which therefore never move.
    inverse: Floats
    #: Each node's node on the next level, or -1.
    aggregates: Integers
    #: Blocks of nodes for threads to share. They depend on the graph alone, so the answer does too.
    bounds: Integers
    #: The same blocks on the next level.
    coarse_bounds: Integers


class Hierarchy(NamedTuple):
    """Levels from fine to coarse, and the factors and ground of the graph below the last."""

    levels: list[Level]
    factors: Array
    ground: Floats


def build_hierarchy(links: Links, ground: Floats, free: Bools) -> Hierarchy:
    """Coarsen a graph whose nodes are fixed unless `free`. One that is well conditioned needs no coarser level."""
    inverse = free.astype(np.float32)
    if _invert_if_dominant(links, ground, _DOMINANCE, inverse):
        bounds = _bounds(links, _block_count(len(ground), _MOST_BLOCKS))
        level = Level(links, ground, inverse, np.empty(0, np.int32), bounds, np.zeros_like(bounds))
        return Hierarchy([level], np.empty((0, 0)), np.empty(0, np.float32))
    del inverse
    levels: list[Level] = []
    blocks = _MOST_BLOCKS
    while not levels or len(ground) > _COARSEST:
        blocks = _block_count(len(ground), blocks)
        level = _aggregate(links, ground, free, blocks)
        levels.append(level)
        links, ground = _contract(level)
        free = np.ones(len(ground), bool)
        if len(ground) > 0.7 * len(level.ground):  # the strong links run between blocks
            blocks = max(1, blocks // 4)
    return Hierarchy(levels, eliminate(links, ground), ground)


def find_floating(hierarchy: Hierarchy) -> Bools:
    """Mark the nodes that a solve leaves alone: those fixed, and those that no path joins to them or to ground."""
    levels, factors, ground = hierarchy
    if factors.diagonal().all() and all(level.inverse.all() for level in levels[1:]):  # no island, as is usual
        alone: Bools = levels[0].inverse == 0
        return alone
    held = np.empty_like(ground)
    substitute(factors, ground, np.empty(len(ground)), held)
    floating = held < 0.5
    for level in reversed(levels):
        floating = np.append(floating, False)[level.aggregates] | (level.inverse == 0)
    return floating


@compiled
def _invert_if_dominant(links: Links, ground: Floats, least: float, inverse: Floats) -> bool:
    """Divide `inverse`, 1 at free nodes and 0 at fixed ones, by the diagonal, unless ground is under `least` of it."""
    indptr, _, places, weights, _ = links
    for chunk in range(len(indptr) - 1):
        at = chunk * LANES
        diagonal = load(ground, at) + repeat(1e-37)
        for entry in range(indptr[chunk], indptr[chunk + 1]):
            diagonal = diagonal + load(weights, places[entry])
        if any_above(load(inverse, at) * diagonal * repeat(least), load(ground, at)):
            return False
        store(inverse, at, load(inverse, at) / diagonal)
    return True


def _block_count(size: int, most: int) -> int:
    while most > 1 and size < most * _BLOCK:
        most //= 2
    return most


def _bounds(links: Links, blocks: int) -> Integers:
    return (np.arange(blocks + 1) * (len(links.indptr) - 1) // blocks) << links.shift


def _aggregate(links: Links, ground: Floats, free: Bools, blocks: int) -> Level:
    bounds = _bounds(links, blocks)
    inverse = np.empty_like(ground)
    threshold = np.empty_like(ground)
    aggregates = np.empty(len(ground), np.int32)
    starts = np.zeros(blocks + 1, np.int64)

    def share(first: int, last: int) -> None:
        for block in range(first, last):
            weigh(block, block + 1, bounds, links, ground, free, inverse, threshold)
            aggregate(block, block + 1, bounds, links, threshold, aggregates, starts[1:])

    in_parallel(share, blocks, work=10 * len(ground))
    starts = np.cumsum(starts)
    in_parallel(renumber, blocks, bounds, starts, aggregates, work=len(ground) // 2)
    return Level(links, ground, inverse, aggregates, bounds, starts)


def _contract(level: Level) -> tuple[Links, Floats]:
    links = level.links
    bounds = level.bounds
    starts = level.coarse_bounds
    size = starts[-1]
    blocks = len(bounds) - 1
    ground = np.empty(size, np.float32)
    ranks = np.empty(size, np.uint32)
    indptr = np.zeros(size + 1, np.uint32)
    parts: dict[int, Links] = {}

    def sum_links(first: int, last: int) -> None:
        for block in range(first, last):
            (low, high) = bounds[block : block + 2]
            (start, stop) = starts[block : block + 2]
            capacity = int(links.indptr[high >> links.shift] - links.indptr[low >> links.shift]) << links.shift
            part = _rows(np.empty(stop - start, np.uint32), capacity)
            heads = np.full(stop - start, -1, np.int32)
            slots = np.full(size, -1, np.int32)
            following = np.empty(high - low, np.int32)
            contract(low, high, start, links, level.ground, level.aggregates, heads, following, slots, part, ground)
            sort_rows(start, part.indptr, ranks, indptr[1:])
            ground[ranks[start:stop]] = ground[start:stop].copy()
            used = part.indptr.sum()
            parts[block] = part._replace(columns=part.columns[:used].copy(), weights=part.weights[:used].copy())

    def place(first: int, last: int) -> None:
        for block in range(first, last):
            members = level.aggregates[bounds[block] : bounds[block + 1]]
            place_rows(starts[block], parts.pop(block), ranks, coarse, members)

    in_parallel(sum_links, blocks, work=10 * len(level.ground))
    coarse = _rows(np.cumsum(indptr, dtype=np.uint32), int(indptr.sum()))
    in_parallel(place, blocks, work=2 * len(level.ground))
    return coarse, ground


def _rows(indptr: Integers, entries: int) -> Links:
    return Links(indptr, np.empty(entries, np.uint32), np.empty(0, np.int64), np.empty(entries, np.float32), 0)
