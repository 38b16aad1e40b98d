"""The result on the coarse grid, or the part of it that one block needs."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .._api.options import Threshold
from .._grid.boxes import Box, whole, widen
from .._grid.coarse import interpolate
from .._grid.labels import LabelMap
from .._grid.outlines import outline
from .._paper.result import Segmentation, two_best
from .._runtime.arrays import Array, Bools, Floats, Integers
from .plan import Plan

# With more labels than this, only each pixel's best two scores are kept.
_MOST_PLANES = 6


@dataclass(frozen=True)
class CoarseResult:
    """The coarse pixels `covered`, with the job's label indices. A `box` is always one of the fine grid."""

    covered: Box
    plan: Plan
    #: The label of each pixel, or 0 where nothing reached.
    best: Integers
    #: Rows of scores that sum to 1 where there is a label, and the label of each score.
    scores: Floats
    labels: Integers
    #: The best label of a caller's prior.
    prior_best: Integers | None

    @classmethod
    def of(
        cls, coarse: Segmentation, label_map: LabelMap, plan: Plan, threshold: Threshold, prior_best: Integers | None
    ) -> "CoarseResult":
        """Take the whole of a coarse segmentation."""
        everything = whole(plan.shape)
        own_map, labels, scores = two_best(coarse)
        labels = label_map.indices(own_map.values)[labels - 1]
        # An adaptive threshold may have chosen the second best.
        best = np.where(label_map.to_labels(labels[0]) == coarse.labels, labels[0], labels[1])
        best[scores[0] <= 0] = 0
        if threshold == "adaptive" and not plan.whole:
            # The outline is not where the scores cross, so the labels themselves hold the blocks.
            return cls(everything, plan, best, (best > 0)[None].astype(np.float32), best[None], prior_best)
        if 2 < len(coarse.label_values) <= _MOST_PLANES:
            scores = np.stack([coarse.probability(label) for label in coarse.label_values.tolist()])
            labels = np.broadcast_to(label_map.indices(coarse.label_values).reshape(-1, *[1] * best.ndim), scores.shape)
        return cls(everything, plan, best, scores, labels, prior_best)

    def around(self, box: Box) -> "CoarseResult":
        """Cut out, from the whole, what a box needs."""
        part = widen(self.plan.grid.under(box), [self.plan.band + 1] * len(box), self.plan.shape)
        prior_best = None if self.prior_best is None else self.prior_best[part]
        return CoarseResult(part, self.plan, self.best[part], self.scores[:, *part], self.labels[:, *part], prior_best)

    def enlarge(self, coarse: Array, box: Box) -> Array:
        """Repeat an array of these coarse pixels over a box."""
        return self.plan.grid.enlarge(coarse, box, self.covered)

    def band(self, disputed: Bools, box: Box) -> Bools:
        """Mark the pixels of a box that are near a coarse outline, or near one of its pixels that is `disputed`."""
        unsure = outline(self.best, among=self.best > 0)
        unsure[self.pixels_under(disputed, box)] = True
        return self.enlarge(ndimage.maximum_filter(unsure, 2 * self.plan.band - 1), box)

    def pixels_under(self, marked: Bools, box: Box) -> tuple[Integers, ...]:
        """Index these coarse pixels at each marked pixel of a box."""
        found = np.unravel_index(np.flatnonzero(marked), marked.shape)  # far quicker than nonzero
        sides = zip(self.plan.grid.indices(box), self.covered, found, strict=True)
        return tuple((coarse - part.start)[fine] for coarse, part, fine in sides)

    def probability(self, index: int, box: Box) -> Floats:
        """Interpolate one label's probability over a box, from the coarse pixels that have a label."""
        plane = interpolate(self.scores.sum(0, where=self.labels == index), self.covered, box, self.plan.factors)
        if not self.best.all():
            known = interpolate((self.best > 0).astype(np.float32), self.covered, box, self.plan.factors)
            np.divide(plane, known, out=plane, where=known > 0)
        return plane.clip(0, 1, out=plane)
