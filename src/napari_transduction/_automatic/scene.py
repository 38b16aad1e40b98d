"""What the automatic design knows of an image before any seed is painted."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._graph import FLOOR, NeighbourGraph
from .._intensity import IntensityScale
from .._threads import in_parallel
from .basins import Basins
from .filters import denoise, smooth
from .geodesic import nearest
from .merging import Hierarchy

T = TypeVar("T")


class Scene:
    """An image of shape (channels, *shape) as features on a (z, y, x) grid, and what follows from them.

    Blocks of one large image agree with each other when they are given the same `scale`.
    """

    def __init__(
        self, image: Array, spacing: tuple[float, ...], mask: Bools | None, scale: IntensityScale | None = None
    ) -> None:
        self.scale = scale or IntensityScale.measure(image, spacing, mask)
        #: Give the blocks of one image the same dictionary, and they share what `agreed` measures.
        self.statistics: dict[str, Any] | None = None
        self.ndim = image.ndim - 1
        self.shape = (1,) * (3 - self.ndim) + image.shape[1:]
        self.spacing = np.array((1.0,) * (3 - self.ndim) + tuple(spacing))
        self.mask = None if mask is None else np.ascontiguousarray(mask).reshape(self.shape)
        self.features = self.scale.features(image, mask).reshape(-1, *self.shape)

    def agreed(self, name: str, measure: Callable[[], T]) -> T:
        """Measure something of the whole image, unless `statistics` has it from another part of that image."""
        if self.statistics is None:
            return measure()
        if name not in self.statistics:
            self.statistics[name] = measure()
        value: T = self.statistics[name]
        return value

    def free(self, seeds: Integers) -> Bools:
        """The pixels that are inside the mask and hold no seed."""
        free: Bools = seeds == 0
        return free if self.mask is None else free & self.mask

    def brightness(self, where: Bools) -> float:
        """The mean over some pixels of the sum of the channels, each in units of its usual range."""
        return float(np.linalg.pinv(self.scale.mixing).sum(0) @ self.features[:, where].mean(1))

    def smooth(self, planes: Floats, sigma: float) -> Floats:
        """Blur one plane or a stack of them, within the mask."""
        return smooth(planes.reshape(-1, *self.shape), sigma, self.spacing, self.mask).reshape(planes.shape)

    def spread(self, labels: Array, cost: Floats | None = None) -> tuple[Integers, Floats]:
        """Give each pixel the nearest of `labels` within the mask, and the distance to it; see `nearest`."""
        return nearest(labels, self._even if cost is None else cost * self._even, self.spacing, self.mask)

    @cached_property
    def _even(self) -> Floats:
        """A cost of 1, but for a trace of the image that settles ties in the same way however it is turned."""
        even: Floats = 1 + np.float32(2**-7) * self.denoised[0]
        return even

    @cached_property
    def detail(self) -> Floats:
        """The denoised features, and last a plane of how much was taken away."""
        return denoise(self.features, self.scale.noise, self.spacing, self.mask)

    @property
    def denoised(self) -> Floats:
        """The features with less noise, and edges as sharp as before."""
        return self.detail[:-1]

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """Nested superpixels of the whole image."""
        return Hierarchy(self.denoised, self.spacing, self.mask)

    @cached_property
    def basins(self) -> Basins:
        """What plain edges enclose."""
        return Basins(self.features, self.spacing, self.mask)

    def graph(self, contrast: float) -> NeighbourGraph:
        """Link neighbours by ``exp(-contrast * difference / usual difference)``, over their squared distance."""
        weights = np.zeros((self.ndim, *self.shape), np.float32)
        denoised = self.denoised

        def link(first: int, last: int) -> None:
            for axis in range(3 - self.ndim + first, 3 - self.ndim + last):
                out = np.moveaxis(weights[axis - 3], axis, 0)[:-1]
                for feature in np.moveaxis(denoised, axis + 1, 1):
                    change = feature[1:] - feature[:-1]
                    out += np.square(change, out=change)
                np.sqrt(out, out=out)
                # Between thick slices a larger difference is usual.
                out *= np.float32(-contrast / (self.scale.difference * self.spacing[axis] ** 0.5))
                np.exp(np.maximum(out, -30, out=out), out=out)
                out += np.float32(FLOOR)
                out *= np.float32(self.spacing[axis] ** -2)
                if self.mask is not None:
                    inside = np.moveaxis(self.mask, axis, 0)
                    out *= inside[1:] & inside[:-1]

        in_parallel(link, self.ndim, work=weights.size)
        return NeighbourGraph(weights.reshape(self.ndim, *self.shape[3 - self.ndim :]))
