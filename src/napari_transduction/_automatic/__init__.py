"""Weights, seeds and a prior chosen from the data."""

import numpy as np

from .._arrays import Array, Bools, Integers
from .._design import Design
from .._graph import NeighbourGraph
from .classes import classes
from .objects import objects
from .regions import regions
from .scale import IntensityScale
from .scene import Scene

__all__ = ["Automatic", "IntensityScale"]

# So many labels are cells, whatever the target says, and the design for regions costs in proportion to them.
_MOST_REGIONS = 24
C = {"plain": 3.0, "regions": 2.0, "objects": 0.5, "classes": 1.0}


class Automatic:
    """What the automatic design keeps of an image of shape (channels, ...).

    Blocks of one large image agree with each other when they are given the same `scale`.
    """

    def __init__(
        self, image: Array, spacing: tuple[float, ...], mask: Bools | None, scale: IntensityScale | None = None
    ) -> None:
        self.scene = Scene(image, spacing, mask, scale)
        self._graphs: dict[float, NeighbourGraph] = {}

    def design(self, seeds: Integers, label_count: int, *, target: str, background: int | None, learn: bool) -> Design:
        """Design the system for seeds numbered 1 to `label_count`."""
        mask = self.scene.mask
        grid = np.ascontiguousarray(seeds).reshape(self.scene.shape)
        if not learn or (grid.all() if mask is None else grid[mask].all()):
            return Design(self._graph(C["plain"]), seeds)
        if target == "regions" and label_count > _MOST_REGIONS:
            target = "objects"
            if background is None:
                painted = np.bincount(grid[grid > 0])
                background = int(painted.argmax()) if painted.max() > 10 * np.median(painted[1:]) else None
        method = {"regions": regions, "objects": objects, "classes": classes}[target]
        grown, prior = method(self.scene, grid, label_count, background)
        return Design(self._graph(C[target]), grown.reshape(seeds.shape), prior)

    def _graph(self, contrast: float) -> NeighbourGraph:
        if contrast not in self._graphs:
            self._graphs = {contrast: self.scene.graph(contrast)}
        return self._graphs[contrast]
