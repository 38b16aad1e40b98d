"""Label values, which are the caller's, and label indices, which the solver uses."""

from dataclasses import dataclass

import numpy as np

from .._runtime.arrays import Array, Integers
from .runs import Runs


@dataclass(frozen=True, eq=False)
class LabelMap:
    """The label values of one job. Index ``i``, from 1, stands for ``values[i - 1]``, and index 0 for no label.

    A prior may have a label whose value is 0. It has an index like any other.
    """

    #: Ascending, in the type that results will have.
    values: Array
    #: The value that is written as 0 in results. It need not be among `values`.
    background: int | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def background_index(self) -> int:
        """The index of the background or, if none is named, of a label 0. It is 0 if that is not among the labels."""
        values = self.values.tolist()
        background = self.background or 0
        return values.index(background) + 1 if background in values else 0

    def indices(self, values: Array) -> Integers:
        """Give the index of each value. One that is not in the map gets that of a neighbouring value."""
        positions = np.searchsorted(self.values, values.astype(self.values.dtype))
        return np.minimum(positions + 1, len(self)).astype(index_type(len(self)))

    def seed_indices(self, seeds: Runs) -> Integers:
        """Turn an image of seeds into indices. Unmarked pixels stay 0."""
        return seeds.decode(np.where(seeds.values == 0, 0, self.indices(seeds.values)))

    def to_values(self, indices: Integers) -> Array:
        """Give the value of each index, and 0 for index 0."""
        return np.insert(self.values, 0, 0).take(indices)

    def to_labels(self, indices: Integers) -> Array:
        """Give the values as results show them, with the background as 0."""
        table = np.insert(self.values, 0, 0)
        table[self.background_index] = 0
        return table.take(indices)


def index_type(label_count: int) -> np.dtype[np.integer]:
    """The type of label indices. There are only two, since numba compiles once for each."""
    return np.dtype(np.uint16 if label_count < 1 << 16 else np.int32)


def holding(dtype: np.dtype[np.generic], highest: int) -> np.dtype[np.generic]:
    """The type of a caller's labels, in the machine's byte order, unless it cannot hold the value `highest`."""
    fits = dtype.kind != "b" and int(np.array(highest, np.uint64).astype(dtype)) == highest
    return dtype.newbyteorder("=") if fits else np.min_scalar_type(highest)
