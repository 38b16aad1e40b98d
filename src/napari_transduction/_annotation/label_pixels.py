"""Statistics over the pixels of each label, in a time that does not grow with the number of labels."""

import numpy as np

from .._grid.runs import Runs
from .._runtime.arrays import Array, Integers


class LabelPixels:
    """The pixels of each label above 0. Every method returns one row for each of `values`."""

    def __init__(self, labels: Array) -> None:
        runs = Runs(labels)
        kept = runs.values > 0
        self._shape = labels.shape
        self._labelled = runs.decode(kept)
        self._starts = runs.starts[kept]
        self._lengths = runs.lengths[kept]
        #: The labels, ascending, and how many pixels each has.
        self.values, self._rows = np.unique(runs.values[kept], return_inverse=True)
        self.counts = np.bincount(self._rows, self._lengths).astype(np.int64)

    def mean(self, image: Array) -> Array:
        """Average an array of the labels' shape."""
        return self._mean(image[self._labelled])

    def statistics(self, image: Array) -> dict[str, Array]:
        """Give the mean, standard deviation, minimum and maximum of an array of the labels' shape."""
        samples = image[self._labelled].astype(np.float64)
        mean = self._mean(samples)
        deviations = samples - np.repeat(mean[self._rows], self._lengths)
        return {
            "mean": mean,
            "std": np.sqrt(self._mean(np.square(deviations))),
            "min": self._reduce(np.minimum, samples, np.inf),
            "max": self._reduce(np.maximum, samples, -np.inf),
        }

    def centroids(self) -> Array:
        """Give the mean index along each axis, as (N, ndim)."""
        indices: tuple[Array, ...] = np.indices(self._shape, np.int32, sparse=True)
        return np.column_stack([self.mean(np.broadcast_to(index, self._shape)) for index in indices])

    def middles(self) -> Integers:
        """Give a pixel within each label, as (N, ndim): the middle of the run that holds its median pixel."""
        order = np.argsort(self._rows, kind="stable")
        medians = np.cumsum(self.counts) - (self.counts + 1) // 2
        runs = order[np.searchsorted(np.cumsum(self._lengths[order]), medians, side="right")]
        return np.column_stack(np.unravel_index(self._starts[runs] + self._lengths[runs] // 2, self._shape))

    def _mean(self, samples: Array) -> Array:
        return np.asarray(self._reduce(np.add, samples, 0) / self.counts)

    def _reduce(self, operation: np.ufunc, samples: Array, initial: float) -> Array:
        """Reduce the labelled pixels' `samples` within each run, and then over each label's runs."""
        reduced = np.full(len(self.values), initial, np.float64)
        with np.errstate(invalid="ignore"):  # a NaN pixel makes its label's value NaN
            by_run = operation.reduceat(samples, np.cumsum(self._lengths) - self._lengths, dtype=np.float64)
            operation.at(reduced, self._rows, by_run)
        return reduced
