"""Label images as runs of equal values, so that listing and renaming labels costs little more than a copy."""

import numpy as np

from .._runtime.arrays import Array, Integers


class Runs:
    """The runs of an array in raster order."""

    def __init__(self, array: Array) -> None:
        flat = array.reshape(-1)
        self._shape = array.shape
        starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
        self._lengths = np.diff(starts, append=flat.size)
        #: The value of each run.
        self.values: Array = flat[starts]

    def paint(self, values: Array) -> Array:
        """Make an array with one of `values` in place of each run."""
        return np.repeat(values, self._lengths).reshape(self._shape)

    def number(self, labels: Array) -> Integers:
        """Number the values by their place in the ascending `labels`, from 1; zeros stay 0."""
        numbers = np.where(self.values == 0, 0, np.searchsorted(labels, self.values.astype(labels.dtype)) + 1)
        return self.paint(numbers.astype(index_type(len(labels))))


def index_type(label_count: int) -> np.dtype[np.integer]:
    """The type of labels numbered from 1. There are only two, since kernels compile once for each."""
    return np.dtype(np.uint16 if label_count < 1 << 16 else np.int32)
