"""Solve labels on the whole system, several at a time where their scores turn out not to meet.

The summed score of some labels falls into patches: the connected chunks in which it exceeds a small cut-off. If a patch
holds seeds or prior of one label alone, the maximum principle bounds the other labels' scores in it by the cut-off.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Floats, Integers
from .._solver import Solver
from .._solver.lanes import LANES
from .local_system import LocalScores
from .system import System, tightened

# At most one label in this many joins a solve.
_SPARSENESS = 4


class Settled(NamedTuple):
    """The labels that one solve settled, their scores, and a way to have the same again."""

    labels: list[int]
    parts: list[LocalScores]
    again: Callable[[], list[LocalScores]]
    iterations: int


def solve_widespread(
    system: System, sources: Mapping[int, Integers], start: float, tolerance: float, report: Callable[[float], None]
) -> Iterator[Settled]:
    """Solve each label of `sources`, which gives the chunks with its seeds or prior.

    `start` is as in `System.solve`, and `report` gets the number of labels done.
    """
    waiting = list(sources)
    if not waiting:
        return
    solver = Solver(system.hierarchy)
    # The solves' errors add up in the total, as independent ones would.
    each = tightened(tolerance, len(sources) ** -0.5)
    # What the cut-offs leave out adds up, so they fall as its sum in any chunk rises.
    dropped = np.zeros(system.chunks.size // LANES, np.float32)
    size = max(1, len(waiting) // _SPARSENESS)
    while waiting:
        group = {label: sources[label] for label in waiting[:: -(-len(waiting) // size)]}
        cutoff = max((tolerance - float(dropped.max())) / 3, tolerance / 30)
        done = len(sources) - len(waiting)
        x, iterations = system.solve(solver, group, start, each, lambda part: report(done + part))  # noqa: B023
        labels, scores, left_out = _separate(system, group, x, cutoff)
        if labels:
            dropped += left_out
            again = functools.partial(_solve_again, system, group, start, each, cutoff)
            yield Settled(labels, [scores], again, iterations)
        if 2 * len(labels) < len(group):
            size = len(group) // 2
        waiting = [label for label in waiting if label not in group] + [label for label in group if label not in labels]


def everywhere(system: System, label: int, x: Floats) -> LocalScores:
    """Make one label's scores of a vector of stored pixels."""
    positions = system.chunks.positions
    return LocalScores(positions, np.full(len(positions), label, system.targets.seeds.dtype), x.reshape(-1, LANES))


def _solve_again(
    system: System, group: Mapping[int, Integers], start: float, tolerance: float, cutoff: float
) -> list[LocalScores]:
    x, _ = system.solve(Solver(system.hierarchy), group, start, tolerance, lambda _: None)
    return [_separate(system, group, x, cutoff)[1]]


def _separate(
    system: System, group: Mapping[int, Integers], x: Floats, cutoff: float
) -> tuple[list[int], LocalScores, Floats | float]:
    """List the labels that have their patches to themselves, their scores, and the most left out of each chunk."""
    if len(group) == 1:
        return list(group), everywhere(system, next(iter(group)), x), 0.0
    from scipy.sparse import coo_array, csgraph  # slow to import

    scores = x.reshape(-1, LANES)
    highest = functools.reduce(np.maximum, scores.T)
    marked = highest > cutoff
    marked[np.concatenate(list(group.values()))] = True
    neighbours = system.chunks.neighbours()
    rows, entries = np.nonzero(marked[:, None] & marked[neighbours] & (neighbours >= 0))
    touching = coo_array((np.ones(len(rows), bool), (rows, neighbours[rows, entries])), (len(marked),) * 2)
    count, patches = csgraph.connected_components(touching, directed=False)
    held = {label: np.unique(patches[chunks]) for label, chunks in group.items()}
    holders = np.bincount(np.concatenate(list(held.values())), minlength=count)
    labels = [label for label, own in held.items() if (holders[own] == 1).all()]
    owners = np.zeros(count, system.targets.seeds.dtype)
    for label in labels:
        owners[held[label]] = label
    chunks = np.flatnonzero(owners[patches])
    kept = LocalScores(system.chunks.positions[chunks], owners[patches[chunks]], scores[chunks])
    return labels, kept, np.where(marked, 0, highest)
