"""The method for ``prior=None`` and for the caller's own prior: edge weights from intensity differences alone."""

from typing import NamedTuple

from .._grid.boxes import Box
from .._paper.design import Design
from .._runtime.arrays import Integers
from .intensity import IntensityScale
from .method import Sample
from .prepared import PreparedImage

# Links fall sharply at edges, since no learnt prior helps.
_CONTRAST = 3.0


class WeightsOnly:
    """See `Method`."""

    scores_every_label = False
    many_objects = False
    finds_background = False

    def fit(self, sample: Sample, background_index: int) -> "FittedWeights":
        """Take the intensity scale."""
        return FittedWeights(sample.scale)


class FittedWeights(NamedTuple):
    """See `Fitted`."""

    scale: IntensityScale
    learns: bool = False
    varies: bool = False
    smooth: bool = False

    def within(self, box: Box) -> "FittedWeights":
        """The same everywhere."""
        return self

    def design(self, prepared: PreparedImage, box: Box, seeds: Integers, anchors: Integers) -> Design:
        """Link neighbours, and leave the seeds as they are."""
        return Design(prepared.graph(_CONTRAST), seeds)
