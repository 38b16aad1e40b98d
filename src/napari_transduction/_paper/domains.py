"""Estimate where each label's score matters, so that it can be solved there alone.

Away from a label's seeds and prior, its score falls at each link of weight w by a factor that depends on c / w, as it
would along a chain of such links. The largest product of these factors over all paths, an Agmon estimate, is found by
the Bellman-Ford algorithm, a chunk at a time. `local_system` checks the estimate afterwards.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from .._runtime.arrays import Bools, Floats, Integers
from .._runtime.cancel import check_cancelled
from .._runtime.compile import compiled
from .._solver.chunks import Links
from .._solver.lanes import LANES, any_above, load, maximum, repeat, root, store
from .system import System
from .targets import Targets, chunks_by_label, read_targets

# The share of the tolerance that a pixel's priors may sum to, and be left out.
_NEGLIGIBLE = 1 / 8
# A domain reaches to where the estimate is this share of the tolerance. Halving it adds a few percent to a
# domain, and with twice as much some have to grow and be solved again.
_LEAST = 1 / 128
# An estimate that rises by less than this factor is not passed on.
_SLACK = 1.5


class Domains:
    """Finds each label's domain: the chunks with unknown pixels where its score, or a neighbour's, may matter."""

    def __init__(self, system: System, count: int, tolerance: float) -> None:
        self._system = system
        self._least = _LEAST * tolerance
        #: A prior this small is no source.
        self.negligible = _NEGLIGIBLE * tolerance / max(2, len(system.targets.scores))
        #: For each label index, the chunks with its seeds or prior.
        self.sources = chunks_by_label(system.targets, count, self.negligible)
        #: The system's `moving`, as 0 and 1.
        self.moving = system.moving.astype(np.float32)
        self._spare: list[Floats] = []
        self._neighbours = system.chunks.neighbours()
        self._active = np.diff(system.links.indptr) > 0
        # A domain needs a copy of its equations, so a label with a large share of the chunks takes the whole system.
        self._most = int(_power_of_two(np.count_nonzero(self._active) / 2))
        # Even without a prior, a score is absorbed by the other labels' seeds. Spread evenly, they are this much of c.
        self._screening = _power_of_two(count / np.count_nonzero(system.moving))
        #: What a domain depends on, beside the equations in it. Rounding keeps these the same from click to click.
        self.settings = (self.negligible, self._most, self._screening)

    def is_widespread(self, label: int) -> bool:
        """Whether a label's sources alone are too many for a domain."""
        sources = self.sources[label]
        return len(sources) > self._most and int(np.count_nonzero(self._active[sources])) > self._most

    def find(self, labels: Sequence[int], stretch: float, read: Bools) -> dict[int, Integers]:
        """Give the chunks, ascending, of each label that does not need the whole system.

        `stretch` lengthens the decay. The chunks that were looked at are marked in `read`.
        """
        system = self._system
        graph = (system.links, self._neighbours, system.ground, self.moving)
        # A domain that has had to grow may well fail again, so it is given up sooner.
        most = int(self._most / stretch**2)
        limits = (self._screening, stretch**-2, self._least / stretch, most)
        lists = (np.zeros((3, len(read)), bool), np.empty((2, len(read)), np.int32))
        domains = {}
        with self.zeros() as estimate:
            for label in labels:
                check_cancelled()
                chunks = _spread(system.targets, label, self.sources[label], *graph, *limits, read, estimate, *lists)
                if len(chunks) <= most:
                    domains[label] = np.sort(chunks)
        return domains

    @contextmanager
    def zeros(self) -> Iterator[Floats]:
        """Lend a vector of stored pixels that is 0 and must be left so. A new one costs more than a domain."""
        try:
            vector = self._spare.pop()
        except IndexError:
            vector = np.zeros_like(self.moving)
        yield vector
        self._spare.append(vector)


def _power_of_two(value: float) -> float:
    """Round down to a power of two."""
    return 2.0 ** math.floor(math.log2(value))


@compiled
def _spread(
    targets: Targets,
    label: int,
    sources: Integers,
    links: Links,
    neighbours: Integers,
    ground: Floats,
    moving: Floats,
    screening: float,
    scale: float,
    least: float,
    most: int,
    read: Bools,
    estimate: Floats,
    marks: Bools,
    lists: Integers,
) -> Integers:
    """List a label's domain in any order, but stop once it has over `most` chunks.

    The last three arrays are scratch. `estimate` and `marks` are 0 before and after.
    """
    indptr, columns, places, weights, _ = links
    seen = marks[0]
    queued = marks[1]
    taken = marks[2]
    visited = lists[0]
    queue = lists[1]
    one = repeat(1)
    floor = repeat(least)
    target = read_targets(targets, label, sources)
    count = head = waiting = size = 0
    for index, chunk in enumerate(sources):
        at = chunk * LANES
        # A prior without weight is no source.
        held = maximum(one - load(moving, at), load(ground, at) / maximum(load(ground, at), repeat(1e-30)))
        store(estimate, at, load(target, index * LANES) * held)
        taken[chunk] = any_above(load(estimate, at) * load(moving, at), repeat(0))
        size += taken[chunk]
        seen[chunk] = queued[chunk] = True
        visited[index] = queue[index] = chunk
        count += 1
        waiting += 1
    fresh = len(sources)
    while waiting and size <= most:
        chunk = queue[head]
        head = head + 1 if head + 1 < len(queue) else 0
        waiting -= 1
        queued[chunk] = False
        risen = fresh > 0
        fresh -= 1
        at = chunk * LANES
        absorbed = (load(ground, at) + repeat(screening)) * repeat(scale)
        first = np.int64(indptr[chunk])
        half = (indptr[chunk + 1] - first) // 2
        while True:  # along the chunk itself
            offered = repeat(0)
            beside = repeat(0)
            for entry in range(first, first + 2 * half):
                other = load(estimate, columns[entry])
                weight = load(weights, places[entry])
                onward = load(weights, places[entry + half if entry < first + half else entry - half])
                offered = maximum(other * weight / (weight + root(absorbed * onward) + repeat(0.5) * absorbed), offered)
                beside = maximum(other, beside)
            if not taken[chunk] and any_above(beside * load(moving, at), floor):
                taken[chunk] = True
                size += 1
            old = load(estimate, at)
            offered = offered * load(moving, at)
            if not any_above(offered, maximum(old * repeat(_SLACK), floor)):
                break
            store(estimate, at, maximum(offered, old))
            risen = True
        for column in range(neighbours.shape[1] if risen else 0):
            near = neighbours[chunk, column]
            if near >= 0 and not queued[near]:
                queued[near] = True
                tail = head + waiting
                queue[tail if tail < len(queue) else tail - len(queue)] = near
                waiting += 1
                if not seen[near]:
                    seen[near] = True
                    visited[count] = near
                    count += 1
    domain = np.empty(size, np.int32)
    for index in range(count):
        chunk = visited[index]
        if taken[chunk]:
            size -= 1
            domain[size] = chunk
        store(estimate, chunk * LANES, repeat(0))
        seen[chunk] = queued[chunk] = taken[chunk] = False
        read[chunk] = True
    return domain
