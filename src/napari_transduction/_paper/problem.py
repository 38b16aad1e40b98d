"""The paper's linear system, written out for users."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._api.designer import LabelledDesign
from .._runtime.arrays import Array, Floats
from .graph import weight_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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


def spell_out(request: LabelledDesign) -> Problem:
    """Turn a design into whole matrices and planes, with the caller's label values."""
    image, options, design, _, used, label_values = request
    shape = image.shape
    seed_weight = options.seed_weight
    weights = weight_matrix(design.graph, design.seeds.shape)
    seeds = np.insert(used, 0, 0)[design.seeds].reshape(shape)
    if design.prior is None:
        return Problem(weights, seeds, label_values, None, 0.0, seed_weight)
    free = design.free(image.mask).reshape(shape)
    prior = np.zeros((len(label_values), *shape), np.float32)
    prior_weight = np.zeros(shape, np.float32)
    for index, plane in enumerate(np.searchsorted(label_values, used), 1):
        prior[plane][free] = design.prior.total(np.arange(len(used) + 1) == index)
    prior_weight[free] = design.prior.weight
    return Problem(weights, seeds, label_values, prior, prior_weight, seed_weight)
