"""The coarse answer, as far as one block needs it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .._api.options import Options
from .._grid.boxes import Box, whole, widen
from .._grid.coarse import cells, enlarge
from .._grid.outlines import outline
from .._grid.runs import index_type
from .._paper.result import Segmentation, leaders
from .._runtime.arrays import Array, Bools, Floats, Integers
from .plan import Plan

#: With more labels than this, only each pixel's best two are kept.
MOST_PLANES = 6


@dataclass(frozen=True)
class CoarseResult:
    """A box of the coarse grid. Labels are numbered from 1 by their place in the job's values; 0 is no answer."""

    covered: Box
    plan: Plan
    answer: Integers
    #: Rows of scores that sum to 1 where there is an answer, and the label of each.
    scores: Floats
    labels: Integers
    #: The label that a prior of the user's favours.
    favoured: Integers | None

    @classmethod
    def of(
        cls,
        coarse: Segmentation,
        values: Array,
        plan: Plan,
        options: Options,
        favoured: Integers | None,
    ) -> "CoarseResult":
        """Take the whole of a coarse answer, for a job with the ascending label `values`."""
        shape = coarse.labels.shape
        used, places, scores = leaders(coarse)
        numbers = number(used, values)
        labels = numbers[places].reshape(2, *shape)
        scores = scores.reshape(2, *shape)
        # An adaptive threshold may have chosen the second best.
        shown = (values * (values != options.background))[labels[0] - 1]
        answer = np.where(shown == coarse.labels, labels[0], labels[1]) * (scores[0] > 0)
        if options.threshold == "adaptive" and not plan.whole:
            # The outline is not where the scores cross, so the labels themselves hold the blocks.
            return cls(whole(shape), plan, answer, (answer > 0)[None] * np.float32(1), answer[None], favoured)
        if 2 < len(coarse.label_values) <= MOST_PLANES:
            scores = np.stack([coarse.probability(label) for label in coarse.label_values.tolist()])
            labels = np.broadcast_to(number(coarse.label_values, values).reshape(-1, *[1] * len(shape)), scores.shape)
        return cls(whole(shape), plan, answer, scores, labels, favoured)

    def under(self, region: Box) -> Box:
        """Give the coarse pixels under a box of the full grid. The last ones also stand for any remainder."""
        sides = zip(cells(region, self.plan.factors), self.answer.shape, strict=True)
        return tuple(slice(min(part.start, n - 1), part.stop) for part, n in sides)

    def around(self, region: Box) -> "CoarseResult":
        """Cut out, from the whole, what bears on a box of the full grid."""
        part = widen(self.under(region), [self.plan.band + 1] * len(region), self.answer.shape)
        favoured = None if self.favoured is None else self.favoured[part]
        return CoarseResult(part, self.plan, self.answer[part], self.scores[:, *part], self.labels[:, *part], favoured)

    def places(self, region: Box) -> list[Integers]:
        """Give, for each axis, the index here of each pixel of a box of the full grid."""
        return [
            np.minimum(np.arange(part.start, part.stop) // factor, covered.stop - 1) - covered.start
            for part, factor, covered in zip(region, self.plan.factors, self.covered, strict=True)
        ]

    def enlarge(self, coarse: Array, region: Box) -> Array:
        """Repeat an array on this grid over a box of the full one."""
        return enlarge(coarse, self.places(region))

    def band(self, disputed: Bools, region: Box) -> Bools:
        """Mark the coarse pixels near an outline, or near a pixel of `region` that is `disputed`."""
        unsure = outline(self.answer, among=self.answer > 0)
        unsure[self.cells_of(disputed, region)] = True
        band: Bools = ndimage.maximum_filter(unsure, 2 * self.plan.band - 1)
        return band

    def cells_of(self, marked: Bools, region: Box) -> tuple[Integers, ...]:
        """Index this grid at each marked pixel of a box of the full one."""
        found = np.unravel_index(np.flatnonzero(marked), marked.shape)  # far quicker than nonzero
        return tuple(place[index] for place, index in zip(self.places(region), found, strict=True))

    def probability(self, label: int, region: Box) -> Floats:
        """Interpolate one label's probability over a box of the full grid, from the pixels that have an answer."""
        plane = interpolate((self.scores * (self.labels == label)).sum(0), self.covered, region, self.plan.factors)
        if not self.answer.all():
            known = interpolate((self.answer > 0).astype(np.float32), self.covered, region, self.plan.factors)
            np.divide(plane, known, out=plane, where=known > 0)
        return plane.clip(0, 1, out=plane)


def number(labels: Array, values: Array) -> Integers:
    """Number labels by their place in the ascending `values`, from 1."""
    places = np.searchsorted(values, labels.astype(values.dtype))
    return np.minimum(places + 1, len(values)).astype(index_type(len(values)))


def interpolate(coarse: Floats, covered: Box, region: Box, factors: Sequence[int]) -> Floats:
    """Enlarge the coarse pixels `covered` linearly, over a box of the full grid."""
    for axis in reversed(range(len(region))):
        fine = np.arange(region[axis].start, region[axis].stop)
        last = coarse.shape[axis] - 1
        place = ((fine + 0.5) / factors[axis] - 0.5 - covered[axis].start).clip(0, last)
        low = place.astype(int)
        share = (place - low).astype(np.float32).reshape(-1, *[1] * (len(region) - 1 - axis))
        below = coarse.take(low, axis)
        coarse = below + share * (coarse.take(np.minimum(low + 1, last), axis) - below)
    return coarse
