"""The method for regions and objects: a trained network gives the prior and the edge weights."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box
from ..._grid.enclosure import Enclosure
from ..._paper.design import Design
from ..._runtime.arrays import Integers
from ..intensity import IntensityScale
from ..method import Sample
from ..prepared import PreparedImage
from .cues import Task
from .fusion import fuse
from .interpolation import interpolated
from .prediction import Prediction, place
from .prompts import Prompts


class Trained(NamedTuple):
    """See `Method`."""

    many_objects: bool
    scores_every_label: bool = False
    finds_background: bool = True
    #: Boxes and loops by label index, on the reduced image's grid.
    enclosures: Mapping[int, Enclosure] = MappingProxyType({})

    def fit(self, sample: Sample, background: int) -> "FittedNetwork":
        """Predict each label on the reduced image."""
        prepared, seeds, box, factors, stretch, margin = sample.reduced
        task = Task(has_background=background > 0, objects=self.many_objects)
        rough = interpolated(seeds, background, prepared.spacing.tolist(), prepared.mask)
        prompts = Prompts(seeds, background, self.enclosures, rough)
        predictions = prepared.searcher.find(prompts, task._replace(stretch=stretch))
        if max(factors) == 1 and not any(part.start for part in box):
            return FittedNetwork(prepared.scale, predictions, background, task, None, dict(self.enclosures))
        if prepared.mask is not None:  # a box that holds no wall of the mask cannot tell on which side it lies
            reach = prepared.parts.reach(seeds)
            predictions = [each.confined(reach) for each in predictions]
        predictions = [each.enlarged(box, factors, stretch) for each in predictions]
        large = frozenset(each.label for each in predictions if max(each.size) > 2 * margin)
        return FittedNetwork(prepared.scale, predictions, background, task, large, {})


class FittedNetwork(NamedTuple):
    """See `Fitted`."""

    scale: IntensityScale
    predictions: list[Prediction]
    background: int
    task: Task
    #: After a fit on a coarser grid, the labels too large for a box to predict again from its own pixels.
    large: frozenset[int] | None
    enclosures: dict[int, Enclosure]
    learns: bool = True
    smooth: bool = True

    @property
    def varies(self) -> bool:
        """More than one label is in reach."""
        return len(self.predictions) + (self.background > 0) > 1

    def within(self, region: Box) -> "FittedNetwork":
        """Keep the predictions that reach into a box."""
        inside, *_ = place(self.predictions, region)
        return self._replace(predictions=[self.predictions[index] for index in inside])

    def design(self, prepared: PreparedImage, region: Box, seeds: Integers, anchors: Integers) -> Design:
        """Apply the predictions to the box's own pixels."""
        predictions = {each.label: each for each in self.predictions}
        if self.large is not None:
            for each in prepared.searcher.find(Prompts(seeds, self.background), self.task, without=self.large):
                predictions[each.label] = each.enlarged(region, (1, 1, 1), 1)
        reach = None if prepared.mask is None else prepared.parts.reach(self._with_enclosures(anchors))
        return fuse(list(predictions.values()), prepared.searcher.features, region, seeds, self.background, reach)

    def _with_enclosures(self, anchors: Integers) -> Integers:
        """Mark each enclosure with its label, a small one over a large, wherever there is no anchor."""
        if not self.enclosures:
            return anchors
        marked = np.zeros_like(anchors)
        for label, (box, inside) in sorted(self.enclosures.items(), key=lambda item: -item[1].inside.size):
            marked[box][inside] = label
        return np.where(anchors != 0, anchors, marked)
