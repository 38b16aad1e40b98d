"""The connected components (parts) of a mask, between which no label spreads."""

from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Bools, Integers
from .runs import Runs


class Parts(NamedTuple):
    """Each pixel's part, from 1 to `number`, and 0 outside the mask. Pixels connect through their faces."""

    of_pixel: Integers
    number: int

    @classmethod
    def of(cls, mask: Bools) -> "Parts":
        """Label a mask."""
        from scipy import ndimage  # slow to import

        return cls(*ndimage.label(mask))

    def reach(self, labels: Integers) -> "Reach":
        """List the parts in which each of the non-zero `labels` occurs."""
        # One number for each pair, since sorting numbers is far quicker than sorting rows.
        keys = labels.astype(np.int64) * (self.number + 1) + self.of_pixel
        keys[labels == 0] = 0
        pairs = np.unique(Runs(keys).values)
        return Reach(self, *np.divmod(pairs, self.number + 1))


class Reach(NamedTuple):
    """Pairs of a label and a part in which it occurs."""

    parts: Parts
    labels: Integers
    places: Integers

    def table(self, label: int | None = None) -> Bools:
        """Tell for each part whether `label` occurs in it, or with None whether any does."""
        table = np.zeros(self.parts.number + 1, bool)
        table[self.places if label is None else self.places[self.labels == label]] = True
        table[0] = False
        return table
