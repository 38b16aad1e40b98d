"""One instance of the paper's linear system, as the package holds it and as users see it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._arrays import Array, Bools, Floats, Integers
from ._graph import Graph, weight_matrix
from ._inputs import Image

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Prior(NamedTuple):
    """The term of section 3.3 on the free pixels (unseeded, inside the mask), in raster order."""

    #: Shape (rows, free pixels); each pixel's scores sum to 1, unless its weight is 0.
    scores: Floats
    #: The label, from 1, of each score: of the same shape, or (rows, 1). Labels that a pixel leaves out score 0.
    labels: Integers
    weight: float | Floats

    def total(self, chosen: Bools) -> Floats:
        """Sum each pixel's scores over the labels at which the table `chosen` is true."""
        total = np.zeros(self.scores.shape[1], np.float32)
        for scores, labels in zip(self.scores, self.labels, strict=True):
            if (counted := chosen.take(labels)).any():
                total += scores * counted
        return total


class Design(NamedTuple):
    """A graph, seeds numbered from 1 (0 where unmarked or masked), and perhaps a prior."""

    graph: Graph
    seeds: Integers
    prior: Prior | None = None

    def free(self, mask: Bools | None) -> Bools:
        """The pixels that are inside the mask and hold no seed."""
        free: Bools = self.seeds == 0
        return free if mask is None else free & mask.reshape(free.shape)


@dataclass(frozen=True, eq=False)
class Problem:
    """The system that a call of `Segmenter.segment` solves.

    With L the Laplacian of `weights`, each label's scores F minimise ``F' L F + sum(c (Y - F) ** 2)``. On seeds, c is
    `seed_weight` and Y is 1 or 0; elsewhere c is `prior_weight` and Y is the label's plane of `prior`.

    Attributes
    ----------
    weights : scipy.sparse.csr_array
        The symmetric matrix W, over the pixels in raster order.
    seeds : ndarray
        The painted seeds, and any that the automatic kernel grew from them.
    label_values : ndarray
        The labels, ascending.
    prior : ndarray or None
        One plane for each of `label_values`.
    prior_weight : ndarray or float
        The weight of the prior at each pixel, or 0 without one.
    seed_weight : float
        Infinite for hard seeds.
    """

    weights: "csr_array"
    seeds: Array
    label_values: Array
    prior: Floats | None
    prior_weight: Floats | float
    seed_weight: float


def spell_out(design: Design, image: Image, used: Array, label_values: Array, seed_weight: float) -> Problem:
    """Turn a design whose labels 1, 2, ... stand for the values `used` into whole matrices and planes."""
    shape, mask = image.shape, image.mask
    weights = weight_matrix(design.graph, design.seeds.shape)
    seeds = np.insert(used, 0, 0)[design.seeds].reshape(shape)
    if design.prior is None:
        return Problem(weights, seeds, label_values, None, 0.0, seed_weight)
    free = design.free(mask).reshape(shape)
    prior, prior_weight = np.zeros((len(label_values), *shape), np.float32), np.zeros(shape, np.float32)
    for index, plane in enumerate(np.searchsorted(label_values, used), 1):
        prior[plane][free] = design.prior.total(np.arange(len(used) + 1) == index)
    prior_weight[free] = design.prior.weight
    return Problem(weights, seeds, label_values, prior, prior_weight, seed_weight)
