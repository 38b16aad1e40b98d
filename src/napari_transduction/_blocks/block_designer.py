"""Each block's weights, seeds and prior, from what was measured and fitted once for all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from .._grid.boxes import Box
from .._grid.checks import Image
from .._paper.affinity import KernelGraph
from .._paper.design import Design
from .._paper.graph import NeighbourGraph
from .._paper.kernel import Kernel
from .._priors import Fitted, PreparedImage
from .._runtime.arrays import Integers

T = TypeVar("T")


@dataclass(frozen=True)
class BlockDesigner:
    """One kernel scale and one fit, for an image of `shape`."""

    shape: tuple[int, ...]
    kernel: Kernel | None
    fitted: Fitted

    def within(self, region: Box) -> "BlockDesigner":
        """Keep only what bears on a box."""
        return replace(self, fitted=self.fitted.within(on_scene_axes(region, self.shape, slice(0, 1))))

    def design(self, image: Image, seeds: Integers, answer: Integers, region: Box) -> Design:
        """Design the system of the box `region`, given the coarse `answer` there. Labels are numbered as in the job."""
        graph = None if self.kernel is None else KernelGraph(image.values, self.kernel, image.spacing, image.mask)
        if graph is not None and not self.fitted.learns:
            return Design(graph, seeds)
        prepared = PreparedImage(*image.squeezed()[:3], self.fitted.scale)
        anchors = np.where(seeds != 0, seeds, answer).reshape(prepared.shape)
        box = on_scene_axes(region, self.shape, slice(0, 1))
        links, grown, prior = self.fitted.design(prepared, box, seeds.reshape(prepared.shape), anchors)
        if graph is not None:
            return Design(graph, grown.reshape(seeds.shape), prior)
        assert isinstance(links, NeighbourGraph)
        return Design(links.on_axes(seeds.shape), grown.reshape(seeds.shape), prior)


def on_scene_axes(values: Sequence[T], shape: Sequence[int], filler: T) -> tuple[T, ...]:
    """Take one value for each axis of an image to the three of its `PreparedImage`, singleton axes first."""
    kept = [value for value, length in zip(values, shape, strict=True) if length > 1]
    return (filler,) * (3 - len(kept)) + tuple(kept)
