"""A caller's prior as scores and label indices for every pixel."""

from typing import NamedTuple

import numpy as np

from .._grid.labels import LabelMap
from .._paper.design import Design, Prior, best_of
from .._runtime.arrays import Bools, Floats, Integers

#: The default weight against links of 1: outlines move about three pixels to reach an edge, and no further.
DEFAULT_WEIGHT = 0.07


class DensePrior(NamedTuple):
    """A `Prior` on all pixels of the grid, without a weight. Where it knows nothing, all of a pixel's scores are 0."""

    #: The prior's own labels and the painted ones.
    label_map: LabelMap
    scores: Floats
    labels: Integers

    def best_labels(self) -> Integers:
        """Give the index of each pixel's best label, flat, or 0 where the prior knows nothing."""
        return best_of(self.scores, self.labels)

    def reindexed(self, label_map: LabelMap) -> "DensePrior":
        """The same prior with the indices of a map that holds more labels."""
        table = np.insert(label_map.indices(self.label_map.values), 0, 0)
        return DensePrior(label_map, self.scores, table.take(self.labels))

    def added_to(self, design: Design, mask: Bools | None, active: Bools | None = None) -> Design:
        """Give a design this prior, at the default weight on the `active` pixels and with none on the others."""
        free = design.free(mask).reshape(-1)
        scores = np.stack([row[free] for row in self.scores])
        labels = np.stack([row[free] for row in self.labels]) if self.labels.shape == self.scores.shape else self.labels
        weighted = scores.any(0)
        if active is not None:
            weighted &= active.reshape(-1)[free]
        weight = np.where(weighted, np.float32(DEFAULT_WEIGHT * design.graph.stiffness), np.float32(0))
        return design._replace(prior=Prior(scores, labels, weight))
