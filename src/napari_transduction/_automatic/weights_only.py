"""The method for ``prior=None`` and for the caller's own prior: edge weights from intensity differences alone."""

from typing import NamedTuple

from .._arrays import Integers
from .._boxes import Region
from .._design import Design
from .._intensity import IntensityScale
from .method import Sample
from .scene import Scene

# Links fall sharply at edges, since no learnt prior helps.
_CONTRAST = 3.0


class WeightsOnly:
    """See `Method`."""

    scores_every_label = False
    many_objects = False
    finds_background = False

    def fit(self, sample: Sample, background: int) -> "FittedWeights":
        """Take the intensity scale."""
        return FittedWeights(sample.scale)


class FittedWeights(NamedTuple):
    """See `Fitted`."""

    scale: IntensityScale
    learns: bool = False
    varies: bool = False

    def within(self, region: Region) -> "FittedWeights":
        """The same everywhere."""
        return self

    def design(self, scene: Scene, region: Region, seeds: Integers, anchors: Integers) -> Design:
        """Link neighbours, and leave the seeds as they are."""
        return Design(scene.graph(_CONTRAST), seeds)
