"""What a solve returns."""

import functools

import numpy as np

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
        self, labels: Array, label_values: Array, used: Array, seeds: Integers, zones: Zones, invalid_pixels: int
    ) -> None:
        self.labels = labels
        self.label_values = label_values
        self.invalid_pixels = invalid_pixels
        self.iterations = zones.iterations
        self.unreached_pixels = len(zones.unreached)
        # The numbers 1, 2, ... in `seeds` and `zones` stand for the values `used`.
        self._used = used
        self._zones = zones
        self._seeds = seeds.reshape(labels.shape)
        self._unknown = zones.unknown.reshape(labels.shape)

    def __repr__(self) -> str:
        return f"<Segmentation of shape {self.labels.shape} with {len(self.label_values)} labels>"

    def probability(self, label: int) -> Floats:
        """One label's probability at each pixel. With two zones this is the alpha matte."""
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
        numbers = np.flatnonzero(np.isin(self._used, values, kind="sort")) + 1
        plane_of = dict(zip(numbers.tolist(), np.searchsorted(values, self._used[numbers - 1]), strict=True))
        for number, plane in plane_of.items():
            np.equal(self._seeds, number, out=planes[plane])
        for number, probability in self._zones.probabilities(numbers):
            planes[plane_of[number]][self._unknown] = probability
        return planes


def leaders(result: Segmentation) -> tuple[Array, Integers, Floats]:
    """A result as a prior: label values, each pixel's two best as places among them, and their shares of 1."""
    seeds = result._seeds
    unknown = result._unknown
    zones = result._zones
    labels = np.zeros((2, *seeds.shape), seeds.dtype)
    scores = np.zeros((2, *seeds.shape), np.float32)
    labels[0] = seeds
    scores[0] = seeds != 0
    both = np.maximum(zones.scores.sum(0), np.finfo(np.float32).tiny)
    for rank in range(2):
        labels[rank][unknown] = zones.labels[rank]
        scores[rank][unknown] = zones.scores[rank] / both
    return result._used.astype(np.uint64), np.maximum(labels, 1).reshape(2, -1) - 1, scores.reshape(2, -1)
