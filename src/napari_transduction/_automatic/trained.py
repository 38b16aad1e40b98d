"""The method for regions and objects: a trained network gives the prior and the edge weights."""

from typing import NamedTuple

from .._arrays import Integers
from .._boxes import Region
from .._design import Design
from .._intensity import IntensityScale
from .._trained.cues import Task
from .._trained.fusion import fuse
from .._trained.prediction import Prediction
from .method import Sample
from .scene import Scene


class Trained(NamedTuple):
    """See `Method`."""

    many_objects: bool
    scores_every_label: bool = False
    finds_background: bool = True

    def fit(self, sample: Sample, background: int) -> "FittedNetwork":
        """Predict each label on the reduced image."""
        scene, seeds, box, factors, stretch, margin = sample.reduced
        task = Task(has_background=background > 0, objects=self.many_objects)
        predictions = scene.searcher.find(seeds, background, task)
        if max(factors) == 1 and not any(part.start for part in box):
            return FittedNetwork(scene.scale, predictions, background, task, None)
        if scene.mask is not None:  # a box that holds no wall of the mask cannot tell on which side it lies
            reach = scene.parts.reach(seeds)
            predictions = [each.confined(reach) for each in predictions]
        predictions = [each.enlarged(box, factors, stretch) for each in predictions]
        large = frozenset(each.label for each in predictions if max(each.size) > 2 * margin)
        return FittedNetwork(scene.scale, predictions, background, task, large)


class FittedNetwork(NamedTuple):
    """See `Fitted`."""

    scale: IntensityScale
    predictions: list[Prediction]
    background: int
    task: Task
    #: After a fit on a coarser grid, the labels too large for a box to predict again from its own pixels.
    large: frozenset[int] | None
    learns: bool = True

    @property
    def varies(self) -> bool:
        """More than one label is in reach."""
        return len(self.predictions) + (self.background > 0) > 1

    def within(self, region: Region) -> "FittedNetwork":
        """Keep the predictions that reach into a box."""
        return self._replace(predictions=[each for each in self.predictions if each.placed(region)])

    def design(self, scene: Scene, region: Region, seeds: Integers, anchors: Integers) -> Design:
        """Apply the predictions to the box's own pixels."""
        predictions = {each.label: each for each in self.predictions}
        if self.large is not None:
            for each in scene.searcher.find(seeds, self.background, self.task, without=self.large):
                predictions[each.label] = each.enlarged(region, (1, 1, 1), 1)
        reach = None if scene.mask is None else scene.parts.reach(anchors)
        return fuse(list(predictions.values()), scene.searcher.features, region, seeds, self.background, reach)
