"""The method for classes: a classifier of colour and texture, refined by a network, gives every pixel its prior."""

import functools
from typing import NamedTuple

import numpy as np

from .._grid.boxes import Box
from .._grid.labels import LabelMap
from .._paper.design import Design, Prior
from .._paper.graph import NeighbourGraph
from .._runtime.arrays import Bools, Floats, Integers
from .intensity import IntensityScale
from .learnt.networks import class_probabilities
from .learnt.scorer import Scorer
from .learnt.self_training import adapted_to_classes, self_trained
from .learnt.standard import Standard
from .learnt.strokes import Strokes
from .learnt.teaching import Teaching
from .learnt.viewpoint import Viewpoint
from .method import Piece, Sample
from .prepared import PreparedImage

_PRIOR_WEIGHT = np.float32(1)
_CONTRAST = 1.0
_PRIOR_CONTRAST = 10
# A pixel becomes a seed if it has this probability, which is a confidence of 0.99.
_SURE = 0.995
# Strokes that correct a model weigh at least this share of all that it was taught.
_CORRECTING_SHARE = 0.25


class Classes(NamedTuple):
    """See `Method`. The seeds are examples of textures that may occur anywhere, and a background is one more."""

    #: A model whose examples count beside the seeds, and the job's labels, which include the model's.
    teaching: Teaching | None = None
    label_map: LabelMap | None = None
    scores_every_label: bool = True
    many_objects: bool = False
    finds_background: bool = False

    def fit(self, sample: Sample, background_index: int) -> "FittedClasses":
        """Fit a classifier to the responses under the seeds, and to a model's."""
        if self.teaching is None or self.label_map is None:
            strokes = strokes_of(sample, Viewpoint())
            layout, *_, rows = strokes.examples
            standard = Standard.of(rows)
            scorer = Scorer.fit([strokes.lesson(standard)], layout, rows, standard)
            return FittedClasses(sample.scale, Viewpoint(), scorer, everywhere=False)
        adaptation = adapted_to_classes(self.teaching, sample)
        strokes = strokes_of(sample, adaptation.viewpoint)
        taught = self.teaching.lesson
        lessons = [taught._replace(labels=self.label_map.indices(taught.labels))]
        if len(strokes.examples.labels):
            lessons.append(strokes.lesson(adaptation.standard).weighing(_CORRECTING_SHARE * taught.weights.sum()))
        scorer = self_trained(self.teaching, sample, adaptation, lessons, strokes.examples)
        return FittedClasses(sample.scale, adaptation.viewpoint, scorer, everywhere=True)


class FittedClasses(NamedTuple):
    """See `Fitted`."""

    scale: IntensityScale
    viewpoint: Viewpoint
    scorer: Scorer
    #: The prior also covers the parts of a mask that hold no label.
    everywhere: bool
    learns: bool = True
    varies: bool = True
    smooth: bool = False

    def within(self, box: Box) -> "FittedClasses":
        """The same everywhere."""
        return self

    def design(self, prepared: PreparedImage, box: Box, seeds: Integers, anchors: Integers) -> Design:
        """Classify every free pixel. A class may appear in any part of the mask that holds some label."""
        view = self.viewpoint.view(Piece(prepared, seeds, tuple(part.start for part in box)))
        scores = class_probabilities(self.scorer, view)
        labels = self.scorer.labels.astype(seeds.dtype)
        reached = prepared.mask
        if reached is not None and not self.everywhere:
            reached = prepared.parts.reach(anchors).table()[prepared.parts.of_pixel]
        grown = _grown(seeds, scores, labels, reached)
        graph = _weakened(prepared.graph(_CONTRAST), scores)
        free = prepared.free(grown).ravel()
        scores = scores.reshape(len(labels), -1).compress(free, 1)
        # Where the prior is in doubt it weighs little, and the neighbours decide.
        weight = _PRIOR_WEIGHT * (scores.max(0) - np.float32(1 / len(labels)) + np.float32(1e-4))
        if reached is not None:
            weight *= reached.ravel()[free]
        return Design(graph, grown, Prior(scores, labels[:, None], weight))


def strokes_of(sample: Sample, viewpoint: Viewpoint) -> Strokes:
    """Describe the seeds of a sample."""
    return Strokes.joined(sample.survey(functools.partial(Strokes.under, viewpoint)))


def _weakened(graph: NeighbourGraph, scores: Floats) -> NeighbourGraph:
    """Weaken the links across which the prior changes, so that scores stay within a thin structure."""
    weights = graph.planes.copy()
    for axis, plane in zip(range(3 - len(weights), 3), weights, strict=True):
        out = np.moveaxis(plane, axis, 0)[:-1]
        change = np.zeros_like(out)
        # Of two classes, one tells the change.
        for score in np.moveaxis(scores[len(scores) == 2 :], axis + 1, 1):
            np.maximum(change, np.abs(score[1:] - score[:-1]), out=change)
        change *= np.float32(-_PRIOR_CONTRAST)
        out *= np.exp(change, out=change)
    return NeighbourGraph(weights)


def _grown(seeds: Integers, scores: Floats, labels: Integers, reached: Bools | None) -> Integers:
    """Add seeds where the prior is sure."""
    sure = np.zeros_like(seeds)
    for label, plane in zip(labels, scores, strict=True):
        sure += label * (plane > _SURE)
    if reached is not None:
        sure *= reached
    return np.where(seeds != 0, seeds, sure)
