"""Each block's weights, seeds and prior, from what was measured and fitted once for all of them."""

from dataclasses import dataclass, replace

import numpy as np

from .._grid.boxes import Box
from .._grid.image import CheckedImage
from .._grid.volume import VolumeAxes
from .._paper.affinity import KernelGraph
from .._paper.design import Design
from .._paper.graph import NeighbourGraph
from .._paper.kernel import Kernel
from .._priors import Fitted, PreparedImage
from .._runtime.arrays import Integers


@dataclass(frozen=True)
class BlockDesigner:
    """One kernel scale and one fit, for an image of `shape`."""

    shape: tuple[int, ...]
    kernel: Kernel | None
    fitted: Fitted

    def within(self, box: Box) -> "BlockDesigner":
        """Keep only what a box needs."""
        return replace(self, fitted=self.fitted.within(VolumeAxes(self.shape).to_volume(box)))

    def design(self, image: CheckedImage, seeds: Integers, coarse_best: Integers, box: Box) -> Design:
        """Design the system of a box, given the coarse result's label indices there."""
        graph = None if self.kernel is None else KernelGraph(image.values, self.kernel, image.spacing, image.mask)
        if graph is not None and not self.fitted.learns:
            return Design(graph, seeds)
        prepared = PreparedImage(*image.squeezed()[:3], self.fitted.scale)
        anchors = np.where(seeds != 0, seeds, coarse_best).reshape(prepared.shape)
        box = VolumeAxes(self.shape).to_volume(box)
        links, grown, prior = self.fitted.design(prepared, box, seeds.reshape(prepared.shape), anchors)
        if graph is not None:
            return Design(graph, grown.reshape(seeds.shape), prior)
        assert isinstance(links, NeighbourGraph)
        return Design(links.on_axes(seeds.shape), grown.reshape(seeds.shape), prior)
