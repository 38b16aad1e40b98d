"""The paper's linear system, written out for users."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._runtime.arrays import Array, Floats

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
