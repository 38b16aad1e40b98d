"""Solve nearby labels together, each in its domain, and reuse the scores of groups whose equations have not changed."""

import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Integers
from .._solver.lanes import LANES
from .digests import chunk_digests
from .domains import Domains
from .local_system import LocalScores, solve_locally
from .system import System

# A group has at most this many labels. Fewer cost more calls, and more are solved again after each click.
_GROUP = 24
# Labels share a system until their domains have this many chunks, whose vectors fit in a processor's cache.
_BATCH = 8192


class SolvedGroup(NamedTuple):
    """The scores of a group's labels."""

    parts: list[LocalScores]
    #: The labels that turned out to need the whole system.
    widespread: list[int]
    iterations: int
    #: The positions of the chunks that had a part in this, and the sum of their digests.
    read: Integers
    digest: int


#: Solved groups, by `LabelGroups.key`.
Solved = dict[Hashable, SolvedGroup]


class LabelGroups:
    """The labels of a system in groups. A group's scores depend on the equations round it alone, to the last bit."""

    def __init__(self, system: System, count: int, tolerance: float) -> None:
        self._system = system
        self._tolerance = tolerance
        self._domains = Domains(system, count, tolerance)
        sources = self._domains.sources
        #: The labels whose seeds and prior alone need the whole system.
        self.widespread = [label for label in range(1, count + 1) if self._domains.is_widespread(label)]
        self._local = [label for label in range(1, count + 1) if len(sources[label]) and label not in self.widespread]

    def __iter__(self) -> Iterator[Sequence[int]]:
        chunks = self._system.chunks
        sources = self._domains.sources
        middles = chunks.starts[[sources[label][len(sources[label]) // 2] for label in self._local]]
        pixels = np.ravel_multi_index(np.subtract(chunks.shape, 1), chunks.shape)
        places = np.array(np.unravel_index(middles.clip(0, pixels), chunks.shape))
        order = np.argsort(middles, kind="stable")
        return _bisect(np.array(self._local, int)[order], places[:, order], np.array(chunks.shape))

    def sources(self, label: int) -> Integers:
        """List the chunks with a label's seeds or prior."""
        return self._domains.sources[label]

    def key(self, labels: Sequence[int]) -> Hashable:
        """Name all that a group's scores depend on, but for the chunks that were read."""
        sources = np.concatenate([self._domains.sources[label] for label in labels])
        return (*labels, self._tolerance, *self._domains.settings, self._digest(self._system.chunks.positions[sources]))

    def solve(self, labels: Sequence[int], known: SolvedGroup | None = None) -> SolvedGroup:
        """Solve each label in a domain that grows until it holds the score, unless the `known` result still stands."""
        if known is not None and known.digest == self._digest(known.read):
            return known
        read = np.zeros(self._system.chunks.size // LANES, bool)
        parts = []
        widespread = []
        iterations = 0
        stretch = 1.0
        while labels:
            domains = self._domains.find(labels, stretch, read)
            widespread += [label for label in labels if label not in domains]
            labels = []
            for batch in _batches(domains):
                scores, failed, steps = solve_locally(self._system, self._domains, batch, self._tolerance)
                parts.append(scores)
                labels += failed
                iterations = max(iterations, steps)
            stretch *= 2
        positions = self._system.chunks.positions[read]
        return SolvedGroup(parts, widespread, iterations, positions, self._digest(positions))

    @functools.cached_property
    def _digests(self) -> Integers:
        return chunk_digests(self._system)

    def _digest(self, positions: Integers) -> int:
        return int(self._digests.take(positions).sum())


def _bisect(labels: Integers, places: Integers, shape: Integers) -> Iterator[Sequence[int]]:
    """Group labels by halving the box that holds their `places`, as in a k-d trie. A new label moves no distant one."""
    if len(labels) <= _GROUP or shape.max() == 1:
        yield from (labels[start : start + _GROUP].tolist() for start in range(0, len(labels), _GROUP))
        return
    half = np.where(np.arange(len(shape)) == shape.argmax(), shape // 2, 0)
    beyond = (places >= half[:, None]).all(0)
    yield from _bisect(labels[~beyond], places[:, ~beyond], np.where(half, half, shape))
    yield from _bisect(labels[beyond], places[:, beyond] - half[:, None], shape - half)


def _batches(domains: dict[int, Integers]) -> Iterator[dict[int, Integers]]:
    batch = {}
    size = 0
    for label, chunks in domains.items():
        if len(chunks):
            batch[label] = chunks
            size += len(chunks)
        if size >= _BATCH:
            yield batch
            batch = {}
            size = 0
    if batch:
        yield batch
