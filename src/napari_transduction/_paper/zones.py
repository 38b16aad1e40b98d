"""Sections 3.1 and 3.2: one score for each zone, and the two best at each pixel."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._grid.labels import index_type
from .._runtime.arrays import Array, Bools, Floats, Integers
from .._runtime.compile import compiled
from .._runtime.threads import in_parallel
from .._solver import Solver
from .label_groups import separate, share_solves
from .system import System

# Scores are kept up to this many bytes for each unknown pixel. The rest are solved again when someone asks.
_KEPT_BYTES = 36


class _Plane(NamedTuple):
    """The outcome of one solve, on the unknown pixels."""

    #: The pixels that `scores` belong to; empty for all of them.
    pixels: Integers
    #: The label of each score, or one for all.
    labels: Integers
    scores: Floats


class Zones:
    """The scores of labels 1 to `count` on the unknown pixels of a system."""

    def __init__(self, system: System, count: int, tolerance: float, report: Callable[[float], None]) -> None:
        self.unknown = system.unknown
        self.unreached = system.unreached
        self.count = count
        self.iterations = 0
        self._size = size = int(np.count_nonzero(system.moving))
        self._system: System | None = system
        # With more than two zones, dividing by the total adds the others' errors to each.
        self._tolerance = tolerance if count <= 2 else tolerance / 2
        #: The best and second-best label of each pixel, and their scores before division by `total`.
        self.labels = np.zeros((2, size), index_type(count))
        self.scores = np.zeros((2, size), np.float32)
        self.total = np.zeros(size, np.float32)
        # For each solve: the labels in it, those that it settled, the cut-off, and their scores if they were kept.
        self._solves: list[tuple[Integers, Integers, float, _Plane | None]] = []
        if size:
            self._solve_all(system, report)
        self.labels[:, self.unreached] = self.scores[:, self.unreached] = 0
        self.total[self.unreached] = np.inf
        if all(plane for *_, plane in self._solves):
            self._system = None

    def _solve_all(self, system: System, report: Callable[[float], None]) -> None:
        solver = Solver(system.hierarchy)
        budget = _KEPT_BYTES * self._size
        done = 0
        waiting = np.ones(self.count + 1, bool)
        waiting[0] = False
        # Sharing drops scores too small to trace to a label. The cutoff falls as their sum at any pixel rises.
        dropped = np.zeros(self._size, np.float32)
        for group in share_solves(system, waiting):
            cutoff = max((self._tolerance - float(dropped.max())) / 3, self._tolerance / 30) if len(group) > 1 else 0.0
            last = len(group) == 1 and done == self.count - 1
            if last and self.count <= 2:
                plane = _Plane(_EVERY, group, 1 - self.total)
                settled = group
            else:
                start = 1 - self.total if last else None
                x = self._solve(solver, group, start, lambda part: report((done + part) / self.count))  # noqa: B023
                plane, settled = self._split(group, x, cutoff)
                if len(group) > 1 and len(settled):
                    small = x[system.moving]
                    dropped += np.where(small <= cutoff, small, 0)
            in_parallel(
                _keep_two_best, len(plane.scores), *plane, self.labels, self.scores, self.total, work=len(plane.scores)
            )
            budget -= sum(each.nbytes for each in plane if len(each) > 1)
            self._solves.append((group, settled, cutoff, plane if budget >= 0 or last else None))
            waiting[settled] = False
            done += len(settled)
            report(done / self.count)

    def _solve(self, solver: Solver, group: Integers, start: Floats | None, report: Callable[[float], None]) -> Floats:
        """The group's summed score on the stored pixels."""
        assert self._system is not None
        guess = (1 / self.count if len(group) == 1 else 0.0) if start is None else start
        x, iterations = self._system.solve(solver, self._table(group), guess, self._tolerance, report)
        self.iterations = max(self.iterations, iterations)
        return x

    def _split(self, group: Integers, x: Floats, cutoff: float) -> tuple[_Plane, Integers]:
        """Share a group's score out among its labels, and list those for which that could be done."""
        assert self._system is not None
        scores = x[self._system.moving]
        scores.clip(0, 1, out=scores)
        if len(group) == 1:
            return _Plane(_EVERY, group, scores), group
        owners, settled = separate(self._system, self._table(group), x, cutoff)
        owners = owners[self._system.moving]
        pixels = np.flatnonzero(owners).astype(np.int32)
        return _Plane(pixels, owners[pixels], scores[pixels]), settled

    def _table(self, group: Integers) -> Bools:
        return np.isin(np.arange(self.count + 1), group)

    def probabilities(self, wanted: Array) -> Iterator[tuple[int, Floats]]:
        """Yield each of the `wanted` labels with its probability on the unknown pixels."""
        solver = None
        for group, settled, cutoff, kept in self._solves:
            if not len(labels := np.intersect1d(settled, wanted)):
                continue
            if (plane := kept) is None:  # the same solve gives the same scores
                assert self._system is not None
                solver = solver or Solver(self._system.hierarchy)
                plane, _ = self._split(group, self._solve(solver, group, None, lambda _: None), cutoff)
            for label in labels:
                scores = plane.scores
                if len(group) > 1:
                    scores = np.zeros(self._size, np.float32)
                    own = plane.labels == label
                    scores[plane.pixels[own]] = plane.scores[own]
                yield int(label), scores / self.total


_EVERY = np.empty(0, np.int32)


@compiled
def _keep_two_best(
    first: int,
    last: int,
    pixels: Integers,
    labels: Integers,
    scores: Floats,
    leaders: Integers,
    best: Floats,
    total: Floats,
) -> None:
    """Enter scores in each pixel's best two and its total. Ties go to the higher label."""
    for entry in range(np.uint32(first), np.uint32(last)):
        pixel = np.uint32(pixels[entry]) if len(pixels) else entry
        label = labels[entry] if len(pixels) else labels[0]
        score = scores[entry]
        total[pixel] += score
        if score > best[0, pixel] or (score == best[0, pixel] and label > leaders[0, pixel]):
            leaders[1, pixel] = leaders[0, pixel]
            best[1, pixel] = best[0, pixel]
            leaders[0, pixel] = label
            best[0, pixel] = score
        elif score >= best[1, pixel]:
            leaders[1, pixel] = label
            best[1, pixel] = score
