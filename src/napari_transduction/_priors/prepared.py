"""What the automatic design knows of an image before any seed is painted."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from .._grid.parts import Parts
from .._paper.graph import FLOOR, NeighbourGraph
from .._runtime.arrays import Array, Bools, Integers
from .._runtime.threads import in_parallel
from .filters import denoise
from .intensity import IntensityScale
from .learnt.view import View
from .trained.features import Features
from .trained.searcher import Searcher


class PreparedImage:
    """An image of shape (channels, *shape) as features on a (z, y, x) grid, and what follows from them.

    Blocks of one large image agree with each other when they are given the same `scale`.
    """

    def __init__(
        self, image: Array, spacing: tuple[float, ...], mask: Bools | None, scale: IntensityScale | None = None
    ) -> None:
        self.scale = scale or IntensityScale.measure(image, spacing, mask)
        self.ndim = image.ndim - 1
        self.shape = (1,) * (3 - self.ndim) + image.shape[1:]
        self.spacing = np.array((1.0,) * (3 - self.ndim) + tuple(spacing))
        self.mask = None if mask is None else np.ascontiguousarray(mask).reshape(self.shape)
        self.features = self.scale.features(image, mask).reshape(-1, *self.shape)
        #: The latest descriptions of the image by the filter bank; see `Viewpoint`.
        self.views: dict[Hashable, View] = {}
        #: See `Sample`.
        self.adaptations: dict[str, Any] = {}
        self._graph: tuple[float, NeighbourGraph] | None = None

    def free(self, seeds: Integers) -> Bools:
        """The pixels that are inside the mask and hold no seed."""
        free: Bools = seeds == 0
        return free if self.mask is None else free & self.mask

    @cached_property
    def parts(self) -> Parts:
        """The connected parts of the mask, if there is one."""
        assert self.mask is not None
        return Parts.of(self.mask)

    @cached_property
    def searcher(self) -> Searcher:
        """The network's view of the image, which remembers its latest predictions."""
        return Searcher(Features(self.scale.leading(self.features), tuple(self.spacing.tolist()), self.mask))

    def graph(self, contrast: float) -> NeighbourGraph:
        """Link neighbours by ``exp(-contrast * difference / usual difference)``, over their squared distance."""
        if self._graph is None or self._graph[0] != contrast:
            self._graph = contrast, self._link(contrast)
        return self._graph[1]

    def _link(self, contrast: float) -> NeighbourGraph:
        weights = np.zeros((self.ndim, *self.shape), np.float32)
        denoised = denoise(self.features, self.scale.noise, self.spacing, self.mask)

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
        return NeighbourGraph(weights)
