"""An image in memory, as the sample from which a method learns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats, Integers
from .._boxes import whole
from .._intensity import IntensityScale
from .method import Reduced
from .scene import Scene


class WholeImage(NamedTuple):
    """See `Sample`. `seeds` has the scene's shape."""

    scene: Scene
    seeds: Integers

    @property
    def scale(self) -> IntensityScale:
        """The scene's own."""
        return self.scene.scale

    @property
    def reduced(self) -> Reduced:
        """The image as it is."""
        return Reduced(self.scene, self.seeds, whole(self.scene.shape), (1, 1, 1))

    def seeded(self, describe: Callable[[Scene], list[Floats]]) -> tuple[Array, Integers]:
        """Describe every seed."""
        where = np.flatnonzero(self.seeds != 0)
        return np.array([plane.take(where) for plane in describe(self.scene)]), self.seeds.take(where)
