"""An image in memory, as the sample from which a method learns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._grid.boxes import whole
from .._runtime.arrays import Array, Floats, Integers
from .intensity import IntensityScale
from .method import Reduced
from .prepared import PreparedImage


class WholeImage(NamedTuple):
    """See `Sample`. `seeds` has the prepared image's shape."""

    prepared: PreparedImage
    seeds: Integers

    @property
    def scale(self) -> IntensityScale:
        """The prepared image's own."""
        return self.prepared.scale

    @property
    def reduced(self) -> Reduced:
        """The image as it is."""
        return Reduced(self.prepared, self.seeds, whole(self.prepared.shape), (1, 1, 1))

    def seeded(self, describe: Callable[[PreparedImage], list[Floats]]) -> tuple[Array, Integers]:
        """Describe every seed."""
        where = np.flatnonzero(self.seeds != 0)
        return np.array([plane.take(where) for plane in describe(self.prepared)]), self.seeds.take(where)
