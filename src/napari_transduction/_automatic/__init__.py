"""Weights, seeds and a prior chosen from the data."""

from functools import cached_property

import numpy as np

from .._arrays import Array, Bools, Integers
from .._coarse import WORKING_PIXELS
from .._design import Design
from .._graph import NeighbourGraph
from .._intensity import IntensityScale
from .classes import classes
from .objects import objects
from .regions import regions
from .scene import Scene
from .working import WorkingGrid

__all__ = ["MOST_REGIONS", "Automatic", "IntensityScale", "resolve_target"]

# So many labels are cells, whatever the target says, and the design for regions costs in proportion to them.
MOST_REGIONS, MOST_WITHOUT_BACKGROUND = 24, 64
# How sharply links fall at edges: most where no learnt prior helps.
_CONTRAST = {None: 3.0, "regions": 1.4, "objects": 0.5, "classes": 1.0}


def resolve_target(seeds: Integers, label_count: int, target: str, background: int | None) -> tuple[str, int | None]:
    """Take very many regions for cells, and a label painted far more than the cells for their background."""
    if target == "classes" or label_count < 2 or (target == "regions" and label_count <= MOST_REGIONS):
        return target, background
    if background is None:
        painted = np.bincount(seeds[seeds != 0], minlength=label_count + 1)[1:]
        if painted.max() > 10 * np.median(np.sort(painted)[:-1]):
            background = int(painted.argmax()) + 1
    if target == "regions" and background is None and label_count <= MOST_WITHOUT_BACKGROUND:
        return target, None
    return "objects", background


class Automatic:
    """What the automatic design keeps of an image of shape (channels, ...).

    Blocks of one large image agree with each other when they are given the same `scale`.
    """

    def __init__(
        self, image: Array, spacing: tuple[float, ...], mask: Bools | None, scale: IntensityScale | None = None
    ) -> None:
        self.scene = Scene(image, spacing, mask, scale)
        self._source = image, spacing, mask
        self._graphs: dict[float, NeighbourGraph] = {}

    def design(self, seeds: Integers, label_count: int, *, target: str, background: int | None, learn: bool) -> Design:
        """Design the system for seeds numbered 1 to `label_count`."""
        grid = np.ascontiguousarray(seeds).reshape(self.scene.shape)
        if not learn or label_count < 2 or not self.scene.free(grid).any():
            return Design(self.graph(target, learn=False), seeds)
        if self.scene.statistics is None:  # a block has been told what holds for the whole
            target, background = resolve_target(seeds, label_count, target, background)
        large = target == "regions" and seeds.size > WORKING_PIXELS
        if large and (shrunk := self._working.shrink(seeds, label_count)) is not None:
            scene = self._working.scene
            verdict = regions(scene, shrunk.reshape(scene.shape), label_count, background)
            grown, prior = self._working.enlarge(Design(self.graph(target, learn), *verdict), shrunk, seeds)
        else:
            method = {"regions": regions, "objects": objects, "classes": classes}[target]
            grown, prior = method(self.scene, grid, label_count, background)
        return Design(self.graph(target, learn), grown.reshape(seeds.shape), prior)

    def graph(self, target: str, learn: bool) -> NeighbourGraph:
        """The links between pixels, which depend on the image only through its pixels and `scale`."""
        contrast = _CONTRAST[target if learn else None]
        if contrast not in self._graphs:
            self._graphs = {contrast: self.scene.graph(contrast)}
        return self._graphs[contrast]

    @cached_property
    def _working(self) -> WorkingGrid:
        return WorkingGrid(*self._source)
