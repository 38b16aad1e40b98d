"""What a solve returns."""

import functools

import numpy as np

from .._grid.labels import LabelMap
from .._runtime.arrays import Array, Floats, Integers
from .._runtime.errors import InputError
from .._runtime.memory import require_memory
from .zones import Zones


class Segmentation:
    """The labels and probabilities from one solve. Later solves and edits of the inputs leave it as it is.

    Attributes
    ----------
    labels : ndarray
        The most probable label of each pixel, with the seeds' shape, dtype and values. It is 0 for the background,
        outside the mask, and where nothing reaches.
    label_values : ndarray
        The labels, ascending, the background among them.
    iterations : int
        The most steps that the solver took for one label.
    invalid_pixels : int
        How many pixels were left out for being NaN, infinite or hidden by a masked array.
    unreached_pixels : int
        How many pixels the mask cuts off from every seed and prior.
    """

    def __init__(
        self,
        labels: Array,
        label_values: Array,
        label_map: LabelMap,
        seeds: Integers,
        zones: Zones,
        invalid_pixels: int,
    ) -> None:
        self.labels = labels
        self.label_values = label_values
        self.invalid_pixels = invalid_pixels
        self.iterations = zones.iterations
        self.unreached_pixels = len(zones.unreached)
        # For the indices in `seeds` and `zones`. It lacks labels that are painted only outside the mask.
        self._label_map = label_map
        self._zones = zones
        self._seeds = seeds.reshape(labels.shape)
        self._unknown = zones.unknown.reshape(labels.shape)

    def __repr__(self) -> str:
        return f"<Segmentation of shape {self.labels.shape} with {len(self.label_values)} labels>"

    def probability(self, label: int) -> Floats:
        """One label's probability at each pixel. It measures doubt, inside an object too."""
        if label not in self.label_values.tolist():
            raise InputError(f"There is no label {label!r}: label_values is {self.label_values}.")
        plane: Floats = self._planes(np.array([label], self.label_values.dtype))[0]
        return plane

    @functools.cached_property
    def probabilities(self) -> Floats:
        """One plane for each of `label_values`. They sum to 1, except that all are 0 where no label applies."""
        require_memory(4 * len(self.label_values) * self.labels.size, "Ask for one label at a time with probability().")
        return self._planes(self.label_values)

    @functools.cached_property
    def confidence(self) -> Floats:
        """The best probability minus the second best."""
        confidence: Floats = (self._seeds != 0).astype(np.float32)
        confidence[self._unknown] = (self._zones.scores[0] - self._zones.scores[1]) / self._zones.total
        return confidence

    def _planes(self, values: Array) -> Floats:
        planes = np.zeros((len(values), *self.labels.shape), np.float32)
        indices = np.flatnonzero(np.isin(self._label_map.values, values, kind="sort")) + 1
        rows = np.searchsorted(values, self._label_map.to_values(indices))
        row_of = dict(zip(indices.tolist(), rows, strict=True))
        for index, row in row_of.items():
            np.equal(self._seeds, index, out=planes[row])
        for index, probability in self._zones.probabilities(indices):
            planes[row_of[index]][self._unknown] = probability
        return planes


def two_best(result: Segmentation) -> tuple[LabelMap, Integers, Floats]:
    """Give a result's labels, and the indices and scores of each pixel's two best, both of shape (2, *shape).

    The two scores sum to 1. Where there is no such label, the index is 1 and the score 0.
    """
    seeds = result._seeds
    zones = result._zones
    indices = np.zeros((2, *seeds.shape), seeds.dtype)
    scores = np.zeros((2, *seeds.shape), np.float32)
    indices[0] = seeds
    scores[0] = seeds != 0
    both = np.maximum(zones.scores.sum(0), np.finfo(np.float32).tiny)
    for rank in range(2):
        indices[rank][result._unknown] = zones.labels[rank]
        scores[rank][result._unknown] = zones.scores[rank] / both
    return result._label_map, np.maximum(indices, 1), scores
