"""The centres of objects in a view, from the network's map of the depth within them."""

from typing import NamedTuple

import numpy as np
from scipy import special
from skimage import segmentation

from ..._runtime.arrays import Floats, Integers
from ..filters import smooth
from . import networks
from .classifier import softmax
from .exemplars import GROUPS, SIZE, Part
from .peaks import peaks
from .scorer import Scorer
from .view import View

LEAST_SCORE = 0.1
POSSIBLE = 0.3
_CLEAR = 0.7
# A peak counts for no more than this many times its prominence, so that a ridge is one object.
_PROMINENCE_GAIN = 4
_SMOOTHING = 1.0


class Centres(NamedTuple):
    """The chance of lying in an object, the depth within it from 0 to 1, and that map's maxima with their scores."""

    inside: Floats
    depth: Floats
    points: tuple[Integers, ...]
    scores: Floats

    @classmethod
    def of(cls, scorer: Scorer, view: View) -> "Centres":
        """Apply a classifier of `Part`s, and the network."""
        groups = [np.isin(scorer.labels, group) for group in GROUPS]
        logits = scorer.logits(view)
        planes = networks.inputs(scorer, view, logits, groups)
        inside, depth = smooth(special.expit(networks.refine("objects", *planes)), _SMOOTHING, view.spacing)
        depth *= view.covered()
        flat, prominences = peaks(depth, LEAST_SCORE)
        points = np.unravel_index(flat, depth.shape)
        scores = np.minimum(depth[points], _PROMINENCE_GAIN * prominences)
        if (rejected := scorer.labels == Part.REJECTED).any():
            # The network knows what objects look like, and only the classifier which of them are wanted.
            chances = softmax(logits.mean(0))
            scores *= 1 - view.pooled(chances[rejected][0], SIZE / 2).take(view.cells_of(points))
        kept = scores >= LEAST_SCORE
        return cls(inside, depth, tuple(line[kept] for line in points), scores[kept])

    def counts(self) -> tuple[int, int]:
        """Count the maxima that are clearly objects, and those that may be."""
        return int(np.sum(self.scores > _CLEAR)), int(np.sum(self.scores > POSSIBLE))

    def basins(self, least: float) -> Integers:
        """Share the objects' pixels among the maxima with at least this score. All maxima are numbered from 1."""
        markers = np.zeros(self.depth.shape, np.int32)
        markers[self.points] = np.arange(1, len(self.scores) + 1) * (self.scores >= least)
        basins: Integers = segmentation.watershed(-self.depth, markers, mask=(self.inside > 0.5) | (markers > 0))
        return basins
