"""A design that was made on a coarse grid, brought up to a finer one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._arrays import Bools, Integers
from ._boxes import Region
from ._coarse import enlarge, stretch
from ._design import Design, Prior, leading
from ._outlines import outline

# Of a coarse prior, each pixel keeps this many labels. The rest would cost memory and decide nothing.
_ROWS = 3
# A coarse pixel on an outline mixes both sides, so it keeps only this share of its weight against the fine image.
_MIXED = 0.1


class Sketch(NamedTuple):
    """The seeds and prior of a design on a coarse grid, ready for a finer one."""

    grown: Integers
    #: Each pixel's column in `prior`, of which the last has no weight.
    columns: Integers
    prior: Prior

    @classmethod
    def of(
        cls, design: Design, painted: Integers, mask: Bools | None, factors: Sequence[int], spacing: Sequence[float]
    ) -> "Sketch":
        """Take a design made from the seeds `painted`, on pixels that are `factors` times the fine `spacing`."""
        grown, free = design.seeds.reshape(painted.shape), design.free(mask).reshape(painted.shape)
        count = np.count_nonzero(free)
        prior = design.prior or Prior(np.zeros((1, count), np.float32), np.ones((1, 1), grown.dtype), 0.0)
        scores, labels = leading(prior.scores, prior.labels, _ROWS)
        best, columns = grown.copy(), np.full(grown.shape, count, np.int32)
        best[free], columns[free] = leading(scores, labels, 1)[1][0], np.arange(count)
        mixed = outline(best, np.flatnonzero(np.greater(factors, 1)).tolist())[free]
        weight = prior.weight * np.where(mixed, _MIXED, 1) / stretch(factors, spacing) ** 2
        labels = (
            labels if labels.shape[1] == 1 < count else np.pad(labels[:, :count], [(0, 0), (0, 1)], constant_values=1)
        )
        # A coarse pixel that a stroke only touches may hold an outline too, so the fine stroke speaks for it.
        sure = grown * ~(outline(grown) & (painted != 0))
        return cls(
            sure, columns, Prior(np.pad(scores, [(0, 0), (0, 1)]), labels, np.append(weight, 0).astype(np.float32))
        )

    def crop(self, box: Region) -> "Sketch":
        """Keep one box, and no more of the prior than it uses."""
        used, columns = np.unique(self.columns[box], return_inverse=True)
        return Sketch(self.grown[box], columns.reshape(self.grown[box].shape).astype(np.int32), self._take(used))

    def enlarge(
        self, places: Sequence[Integers], seeds: Integers, mask: Bools | None, islands: Bools | None = None
    ) -> tuple[Integers, Prior]:
        """Give the seeds and prior of a finer grid, whose own `seeds` outrank these, and whose `islands` get neither.

        `places` maps its axes here.
        """
        grown, columns = np.where(seeds != 0, seeds, enlarge(self.grown, places)), enlarge(self.columns, places)
        if mask is not None:
            grown *= mask
        if islands is not None:
            grown[islands], columns[islands] = 0, -1
        return grown, self._take(columns[grown == 0 if mask is None else (grown == 0) & mask])

    def _take(self, columns: Integers) -> Prior:
        scores, labels, weight = self.prior
        labels = labels if labels.shape[1] == 1 else labels.take(columns, 1)
        return Prior(scores.take(columns, 1), labels, np.take(weight, columns))
