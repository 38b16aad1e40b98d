"""One instance of the paper's linear system, as it passes from choosing to solving."""

from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Array, Bools, Floats, Integers
from .graph import Graph

#: A weight this large already holds a score in place, and its products stay within float32.
HEAVIEST = 1e12


class Prior(NamedTuple):
    """The term of section 3.3 on the free pixels (unseeded, inside the mask), in raster order."""

    #: Shape (rows, free pixels); each pixel's scores sum to 1, unless its weight is 0.
    scores: Floats
    #: The label index of each score: of the same shape, or (rows, 1). Labels that a pixel leaves out score 0.
    labels: Integers
    weight: float | Floats

    def total(self, chosen: Bools) -> Floats:
        """Sum each pixel's scores over the labels at which the table `chosen` is true."""
        total = np.zeros(self.scores.shape[1], np.float32)
        for scores, labels in zip(self.scores, self.labels, strict=True):
            if (counted := chosen.take(labels)).any():
                total += scores * counted
        return total


def best_of(scores: Floats, labels: Integers) -> Integers:
    """Give the label of each pixel's highest score, or 0 if all are 0. The arrays are as in `Prior`."""
    highest = np.zeros(scores.shape[1], np.float32)
    best = np.zeros(scores.shape[1], labels.dtype)
    for row, own in zip(scores, labels, strict=True):
        np.copyto(best, own, where=row > highest)
        np.maximum(highest, row, out=highest)
    return best


def top_scores(scores: Floats, labels: Integers, rows: int) -> tuple[Floats, Integers]:
    """Keep each pixel's `rows` best scores, scaled to the same sum, and their labels."""
    if len(scores) <= rows:
        return scores, labels
    left = scores.copy()
    order = np.empty((rows, *scores.shape[1:]), np.intp)
    for row in order:
        np.put_along_axis(left, left.argmax(0, out=row)[None], -1, 0)
    kept = np.take_along_axis(scores, order, 0)
    kept *= scores.sum(0) / np.maximum(kept.sum(0), np.finfo(np.float32).tiny)
    return kept, np.take_along_axis(np.broadcast_to(labels, scores.shape), order, 0)


class Design(NamedTuple):
    """A graph, seeds as label indices (0 where unmarked or masked), and perhaps a prior."""

    graph: Graph
    seeds: Integers
    prior: Prior | None = None

    def free(self, mask: Bools | None) -> Bools:
        """The pixels that are inside the mask and hold no seed."""
        free: Bools = self.seeds == 0
        return free if mask is None else free & mask.reshape(free.shape)

    def best_labels(self, mask: Bools | None) -> Integers:
        """Give each pixel's seed, or else the label that the prior scores highest, or else 0."""
        best = self.seeds.copy()
        if self.prior is not None:
            best[self.free(mask)] = best_of(self.prior.scores, self.prior.labels)
        return best

    def reweighted(self, mask: Bools | None, weight: float | Array | None, trust: float) -> "Design":
        """Apply the options `prior_weight`, which may hold a number for each pixel of the grid, and `trust`."""
        if self.prior is None:
            return self
        weights = self.prior.weight
        if weight is not None:
            wanted = np.minimum(weight, np.float64(HEAVIEST)).astype(np.float32)
            if wanted.ndim:
                wanted = wanted.reshape(-1)[self.free(mask).reshape(-1)]
            # Where a prior has no weight it may have no scores either.
            scored = np.broadcast_to(weights, self.prior.scores.shape[1]) > 0
            weights = np.where(scored, wanted, np.float32(0))
        if trust != 1:
            weights = weights * trust
        return self._replace(prior=self.prior._replace(weight=weights))
