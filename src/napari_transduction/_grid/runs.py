"""Run-length encoding of label images, so that listing and renaming labels costs little more than a copy."""

import numpy as np

from .._runtime.arrays import Array


class Runs:
    """A copy of an array, as its runs of equal values in raster order."""

    def __init__(self, array: Array) -> None:
        flat = array.reshape(-1)
        self.shape = array.shape
        #: The flat index at which each run begins, its length and its value.
        self.starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
        self.lengths = np.diff(self.starts, append=flat.size)
        self.values: Array = flat[self.starts]

    def decode(self, values: Array | None = None) -> Array:
        """Give the array back, or one with other `values` in place of the runs' own."""
        return np.repeat(self.values if values is None else values, self.lengths).reshape(self.shape)
