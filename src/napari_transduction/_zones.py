"""Sections 3.1 and 3.2: one score for each zone, and the two best at each pixel."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ._arrays import Array, Floats, Integers
from ._compile import compiled
from ._runs import index_type
from ._sharing import separate, share_solves
from ._solver import Solver
from ._system import System
from ._threads import in_parallel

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
        self.unknown, self.unreached, self.count, self.iterations = system.unknown, system.unreached, count, 0
        self._size = size = int(np.count_nonzero(system.moving))
        self._system: System | None = system
        # With more than two zones, dividing by the total adds the others' errors to each.
        self._tolerance = tolerance if count <= 2 else tolerance / 2
        #: The best and second-best label of each pixel, and their scores before division by `total`.
        self.labels = np.zeros((2, size), index_type(count))
        self.scores, self.total = np.zeros((2, size), np.float32), np.zeros(size, np.float32)
        # For each solve: the labels in it, those that it settled, and their scores if there was room.
        self._solves: list[tuple[Integers, Integers, _Plane | None]] = []
        if size:
            self._solve_all(system, report)
        self.labels[:, self.unreached] = self.scores[:, self.unreached] = 0
        self.total[self.unreached] = np.inf
        if all(plane for *_, plane in self._solves):
            self._system = None

    def _solve_all(self, system: System, report: Callable[[float], None]) -> None:
        solver, room, done = Solver(system.hierarchy), _KEPT_BYTES * self._size, 0
        waiting = np.ones(self.count + 1, bool)
        waiting[0] = False
        for group in share_solves(system, waiting):
            last = len(group) == 1 and done == self.count - 1
            if last and self.count <= 2:
                plane, settled = _Plane(_EVERY, group, 1 - self.total), group
            else:
                plane, settled = self._solve(
                    solver,
                    group,
                    1 - self.total if last else None,
                    lambda part: report((done + part * len(group)) / self.count),  # noqa: B023
                )
            in_parallel(_rank, len(plane.scores), *plane, self.labels, self.scores, self.total, work=len(plane.scores))
            room -= sum(each.nbytes for each in plane if len(each) > 1)
            self._solves.append((group, settled, plane if room >= 0 or last else None))
            waiting[settled] = False
            done += len(settled)
            report(done / self.count)

    def _solve(
        self, solver: Solver, group: Integers, start: Floats | None, report: Callable[[float], None]
    ) -> tuple[_Plane, Integers]:
        system = self._system
        assert system is not None
        chosen = np.zeros(self.count + 1, bool)
        chosen[group] = True
        guess = (1 / self.count if len(group) == 1 else 0.0) if start is None else start
        x, iterations = system.solve(solver, chosen, guess, self._tolerance, report)
        self.iterations = max(self.iterations, iterations)
        if len(group) == 1:
            scores = x[system.moving]
            return _Plane(_EVERY, group, scores.clip(0, 1, out=scores)), group
        owners, settled = separate(system, chosen, x, self._tolerance / 3)
        owners = owners[system.moving]
        pixels = np.flatnonzero(owners).astype(np.int32)
        return _Plane(pixels, owners[pixels], x[system.moving][pixels].clip(0, 1)), settled

    def probabilities(self, wanted: Array) -> Iterator[tuple[int, Floats]]:
        """Yield each of the `wanted` labels with its probability on the unknown pixels."""
        solver = None
        for group, settled, kept in self._solves:
            if not len(labels := np.intersect1d(settled, wanted)):
                continue
            if (plane := kept) is None:  # the same solve gives the same scores
                assert self._system is not None
                solver = solver or Solver(self._system.hierarchy)
                plane, _ = self._solve(solver, group, None, lambda _: None)
            for label in labels:
                scores = plane.scores
                if len(group) > 1:
                    scores, own = np.zeros(self._size, np.float32), plane.labels == label
                    scores[plane.pixels[own]] = plane.scores[own]
                yield int(label), scores / self.total


_EVERY = np.empty(0, np.int32)


@compiled
def _rank(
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
        label, score = labels[entry] if len(pixels) else labels[0], scores[entry]
        total[pixel] += score
        if score > best[0, pixel] or (score == best[0, pixel] and label > leaders[0, pixel]):
            leaders[1, pixel], best[1, pixel] = leaders[0, pixel], best[0, pixel]
            leaders[0, pixel], best[0, pixel] = label, score
        elif score >= best[1, pixel]:
            leaders[1, pixel], best[1, pixel] = label, score
