"""What every block takes from the image as a whole, so that no block judges by its own contents."""

import math
from dataclasses import dataclass, replace

from .._affinity import KernelGraph, _typical_difference
from .._automatic import Automatic, IntensityScale
from .._graph import Graph
from .._inputs import Image
from .._kernel import Kernel

X = dict(contrast=1.0, pull=0.3, band=2)


@dataclass(frozen=True)
class Shared:
    """One kernel scale for all blocks."""

    kernel: Kernel | None
    scale: IntensityScale
    learnt: bool

    @classmethod
    def measure(cls, mosaic: Image, kernel: Kernel | None, learnt: bool) -> "Shared":
        """Measure on patches of the image at full resolution."""
        if kernel is not None and kernel.sigma_c is None:
            values = len(mosaic.values) * (2 * (kernel.patch_radius or 0) + 1) ** len(mosaic.shape)
            kernel = replace(kernel, sigma_c=_typical_difference(mosaic.values, mosaic.mask) * math.sqrt(values))
        return cls(kernel, IntensityScale.measure(mosaic.values, mosaic.spacing, mosaic.mask), learnt)

    def design(self, image, seeds, guide, region):
        from .._design import Design
        graph = self.graph(image)
        if guide.sketch is None:
            return Design(graph, seeds)
        return Design(graph, *guide.sketch.enlarge(guide.places(region), seeds, image.mask))

    def graph(self, image: Image) -> Graph:
        """Weigh one block's links."""
        if self.kernel is not None:
            return KernelGraph(image.values, self.kernel, image.spacing, image.mask)
        return Automatic(image.values, image.spacing, image.mask, self.scale)._graph(
            X["contrast"] if self.learnt else 3.0
        )
