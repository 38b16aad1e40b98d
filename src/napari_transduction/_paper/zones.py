"""Sections 3.1 and 3.2: one score for each zone, and the two best at each pixel."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._grid.labels import index_type
from .._runtime.arrays import Array, Bools, Floats, Integers
from .._runtime.compile import compiled
from .._runtime.threads import in_parallel, map_in_parallel, thread_limit
from .._solver.lanes import LANES
from .label_groups import LabelGroups, Solved, SolvedGroup
from .local_system import LocalScores
from .system import System
from .targets import count_before
from .widespread import everywhere, solve_widespread

# Scores are kept up to this many bytes for each stored pixel. The rest are solved again when someone asks.
_KEPT_BYTES = 36
# The groups of labels that each thread is given at a time, and about what one costs, in `in_parallel`'s pixels.
_WAVE = 8
_WORK = 100_000


class _Solve(NamedTuple):
    """Some labels, and their scores or else the way to solve for the same again."""

    labels: Sequence[int]
    parts: list[LocalScores] | Callable[[], list[LocalScores]]


class Zones:
    """The scores of labels 1 to `count` on the unknown pixels of a system."""

    def __init__(
        self, system: System, count: int, tolerance: float, report: Callable[[float], None], known: Solved | None = None
    ) -> None:
        """`known` holds groups of labels from an earlier system on the same grid, and is left holding this one's."""
        self.unknown = system.unknown
        self.count = count
        self.iterations = 0
        self._moving = system.moving
        self._before = count_before(system.moving)
        self._numbers = system.chunks.numbers()
        size = int(self._before[-1])
        # With more than two zones, dividing by the total adds the others' errors to each.
        self._tolerance = tolerance if count <= 2 else tolerance / 2
        #: The best and second-best label of each pixel, and their scores before division by `total`.
        self.labels = np.zeros((2, size), index_type(count))
        self.scores = np.zeros((2, size), np.float32)
        self.total = np.zeros(size, np.float32)
        self._solves: list[_Solve] = []
        self._budget = _KEPT_BYTES * system.chunks.size
        # Sources only tell apart labels that share a solve, which two never do.
        widespread: dict[int, Integers] = dict.fromkeys(range(1, count + 1) if size else (), np.empty(0, np.int32))
        if size and count > 2:  # two zones need one solve in any case
            widespread = self._solve_in_domains(system, {} if known is None else known, report)
        #: The unknown pixels that no seed or prior reaches, by their place among the unknown ones.
        self.unreached = system.unreached() if widespread else np.flatnonzero(self.total == 0)
        if widespread:
            self._solve_everywhere(system, widespread, report)
        self.labels[:, self.unreached] = self.scores[:, self.unreached] = 0
        self.total[self.unreached] = np.inf

    def _solve_in_domains(self, system: System, known: Solved, report: Callable[[float], None]) -> dict[int, Integers]:
        """Solve the labels whose scores stay near their sources. Give the others' sources, the largest last."""
        groups = LabelGroups(system, self.count, self._tolerance)
        waiting = ((labels, groups.key(labels)) for labels in groups)
        widespread = list(groups.widespread)
        kept: Solved = {}
        done = 0

        def solve(group: tuple[Sequence[int], Hashable]) -> SolvedGroup:
            labels, key = group
            return groups.solve(labels, known.get(key))

        # A few groups at a time, since their scores may be too many to keep.
        while wave := list(itertools.islice(waiting, _WAVE * thread_limit())):
            for (labels, key), solved in zip(wave, map_in_parallel(solve, wave, work=_WORK * len(wave)), strict=True):
                if self._enter(labels, solved.parts, functools.partial(_solve_group, groups, labels)):
                    kept[key] = solved
                widespread += solved.widespread
                self.iterations = max(self.iterations, solved.iterations)
                done += len(labels) - len(solved.widespread)
            report(done / self.count)
        known.clear()
        known.update(kept)
        widespread.sort(key=lambda label: len(groups.sources(label)))
        return {label: groups.sources(label) for label in widespread}

    def _solve_everywhere(self, system: System, sources: dict[int, Integers], report: Callable[[float], None]) -> None:
        """Solve labels on the whole system. The last has what all the others leave."""
        before = self.count - len(sources)
        last, _ = sources.popitem()
        # What is left of a start above 0 would add up over many labels.
        settings = (0.5 if self.count <= 2 else 0.0, self._tolerance)
        for settled in solve_widespread(system, sources, *settings, lambda done: report((before + done) / self.count)):
            self.iterations = max(self.iterations, settled.iterations)
            self._enter(settled.labels, settled.parts, settled.again)
        rest = np.zeros(len(self._moving), np.float32)
        rest[self._moving] = 1 - self.total
        self._enter([last], [everywhere(system, last, rest)], None)
        report(1)

    def _enter(
        self, labels: Sequence[int], parts: list[LocalScores], again: Callable[[], list[LocalScores]] | None
    ) -> bool:
        """Rank some scores. Keep them if there is room or no way to have them `again`, and say whether it did."""
        ranks = (self._moving, self._before, self.labels, self.scores, self.total)
        for positions, owners, scores in parts:
            chunks = self._numbers.take(positions)
            in_parallel(_keep_two_best, len(self._before) - 1, chunks, owners, scores, *ranks, work=scores.size // 2)
            self._budget -= scores.nbytes
        self._solves.append(_Solve(labels, parts if again is None or self._budget >= 0 else again))
        return self._budget >= 0

    def probabilities(self, wanted: Array) -> Iterator[tuple[int, Floats]]:
        """Yield the `wanted` labels with their probabilities on the unknown pixels, unless those are all 0."""
        waiting = set(wanted.tolist())
        # A group lists its widespread labels too, but they come again later.
        for labels, kept in reversed(self._solves):
            if not (own := waiting.intersection(labels)):
                continue
            waiting -= own
            parts = kept() if callable(kept) else kept
            for label in own:
                stored = np.zeros((len(self._before) - 1, LANES), np.float32)
                for positions, owners, scores in parts:
                    rows = owners == label
                    stored[self._numbers.take(positions[rows])] = scores[rows]
                probability = stored.reshape(-1)[self._moving]
                probability.clip(0, 1, out=probability)
                probability /= self.total
                yield label, probability


def _solve_group(groups: LabelGroups, labels: Sequence[int]) -> list[LocalScores]:
    return groups.solve(labels).parts


@compiled
def _keep_two_best(
    first: int,
    last: int,
    chunks: Integers,
    labels: Integers,
    scores: Floats,
    moving: Bools,
    before: Integers,
    leaders: Integers,
    best: Floats,
    total: Floats,
) -> None:
    """Enter the scores of chunks `first` to `last` in each pixel's best two and total. Ties go to the higher label."""
    for index, chunk in enumerate(chunks):
        if not first <= chunk < last:
            continue
        label = labels[index]
        pixel = np.uint64(before[chunk])
        for lane in range(LANES):
            if not moving[np.uint64(chunk * LANES + lane)]:
                continue
            score = min(max(scores[index, lane], np.float32(0)), np.float32(1))
            total[pixel] += score
            if score > best[0, pixel] or (score == best[0, pixel] and label > leaders[0, pixel]):
                leaders[1, pixel] = leaders[0, pixel]
                best[1, pixel] = best[0, pixel]
                leaders[0, pixel] = label
                best[0, pixel] = score
            elif score >= best[1, pixel]:
                leaders[1, pixel] = label
                best[1, pixel] = score
            pixel += np.uint64(1)
