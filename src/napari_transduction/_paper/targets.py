"""The right-hand side Y of equation 7, one label at a time, on the solver's stored pixels."""

from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Bools, Floats, Integers
from .._runtime.compile import compiled
from .._solver.lanes import LANES
from .design import Prior


class Targets(NamedTuple):
    """The seeds and the prior, arranged so that any chunk can be read."""

    #: These two are vectors of stored pixels.
    seeds: Integers
    free: Bools
    #: The number of free pixels before each chunk.
    before: Integers
    #: As in `Prior`, and with no rows if there is none.
    scores: Floats
    labels: Integers

    @classmethod
    def of(cls, seeds: Integers, free: Bools, prior: Prior | None) -> "Targets":
        """Join the stored pixels' seeds to a prior."""
        scores, labels = prior[:2] if prior else (np.empty((0, 1)), np.empty((0, 1)))
        rows = (np.require(scores, np.float32, ["C", "W"]), np.require(labels, seeds.dtype, ["C", "W"]))
        return cls(seeds, free, count_before(free), *rows)


@compiled
def count_before(marked: Bools) -> Integers:
    """Count the marked pixels before each chunk of a vector of stored pixels, and last all of them."""
    counts = np.empty(len(marked) // LANES + 1, np.int64)
    count = 0
    for chunk in range(len(counts) - 1):
        counts[chunk] = count
        for lane in range(LANES):
            count += marked[np.uint64(chunk * LANES + lane)]
    counts[-1] = count
    return counts


@compiled
def read_targets(targets: Targets, label: int, chunks: Integers) -> Floats:
    """Give a label's Y in some chunks, one after another."""
    seeds, free, before, scores, labels = targets
    out = np.empty(len(chunks) * LANES, np.float32)
    sums = np.empty(LANES + 1, np.float32)
    for index, chunk in enumerate(chunks):
        start = before[chunk]
        count = before[chunk + 1] - start
        for place in range(LANES + 1):
            sums[place] = 0
        for row in range(len(scores)):
            for place in range(count):
                at = np.uint64(start + place)
                sums[place] += scores[row, at] * (labels[row, min(at, np.uint64(labels.shape[1] - 1))] == label)
        place = 0
        for lane in range(LANES):
            node = np.uint64(chunk * LANES + lane)
            out[np.uint64(index * LANES + lane)] = sums[np.uint64(place)] * free[node] + (seeds[node] == label)
            place += free[node]
    return out


def chunks_by_label(targets: Targets, count: int, least: float) -> list[Integers]:
    """For each label index up to `count`, list the chunks in which its Y exceeds `least`, ascending."""
    labels, chunks = _list_labels(targets, count, least)
    ends = np.cumsum(np.bincount(labels, minlength=count + 1)).tolist()
    chunks = chunks[np.argsort(labels, kind="stable")]
    return [chunks[start:stop] for start, stop in zip([0, *ends], ends, strict=False)]


@compiled
def _list_labels(targets: Targets, count: int, least: float) -> tuple[Integers, Integers]:
    """List each pair of a label and a chunk in which its Y exceeds `least`."""
    seeds, _, before, scores, labels = targets
    most = (len(before) - 1) * min(count, LANES * max(len(scores), 1))
    found = np.empty(most + 1, seeds.dtype)
    chunks = np.empty(most + 1, np.int32)
    latest = np.empty(count + 1, np.int32)
    latest.fill(-1)
    size = 0
    for chunk in range(len(before) - 1):
        latest[0] = chunk
        start = before[chunk]
        free = before[chunk + 1] - start
        # The seeds come first, as row -1.
        for row in range(-1 if free < LANES else 0, len(scores)):
            for place in range(LANES if row < 0 else free):
                at = np.uint64(start + place)
                if row < 0:
                    label = seeds[np.uint64(chunk * LANES + place)]
                else:
                    label = labels[row, min(at, np.uint64(labels.shape[1] - 1))]
                if latest[label] != chunk and (row < 0 or scores[row, at] > least):
                    latest[label] = chunk
                    found[size] = label
                    chunks[size] = chunk
                    size += 1
    return found[:size], chunks[:size]
