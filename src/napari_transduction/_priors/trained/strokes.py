"""The connected pieces of the seeds."""

from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Bools, Integers
from ..._runtime.compile import compiled


class Strokes(NamedTuple):
    """Pieces of one label each, whose pixels touch at least at a corner."""

    #: Flat indices, stroke after stroke.
    pixels: Integers
    sizes: Integers
    labels: Integers

    @classmethod
    def of(cls, seeds: Integers) -> "Strokes":
        """Find the strokes of a (z, y, x) array, at a cost that follows the painted pixels."""
        pixels, sizes = _flood(seeds, np.flatnonzero(seeds != 0), np.zeros(seeds.shape, bool))
        return cls(pixels, sizes, seeds.take(pixels[np.cumsum(sizes) - 1]))

    def split(self) -> list[Integers]:
        """Give each stroke's pixels."""
        return np.split(self.pixels, np.cumsum(self.sizes))[:-1]

    def specks(self) -> Bools:
        """Mark the strokes with fewer pixels than the square root of their label's largest."""
        largest = np.zeros(int(self.labels.max(initial=0)) + 1, self.sizes.dtype)
        np.maximum.at(largest, self.labels, self.sizes)
        small: Bools = self.sizes**2 < largest[self.labels]
        return small

    def differ_from(self, labels: Integers) -> Bools:
        """Mark the strokes of which some pixel has another label in an array of the seeds' shape."""
        wrong = labels.take(self.pixels) != np.repeat(self.labels, self.sizes)
        differ: Bools = np.logical_or.reduceat(wrong, np.cumsum(self.sizes) - self.sizes)
        return differ


@compiled
def _flood(seeds: Integers, painted: Integers, seen: Bools) -> tuple[Integers, Integers]:
    depth, height, width = seeds.shape
    pixels = np.empty(len(painted), np.int64)
    sizes = np.empty(len(painted), np.int64)
    strokes = 0
    listed = 0
    for source in painted:
        if seen.flat[source]:
            continue
        seen.flat[source] = True
        label = seeds.flat[source]
        start = listed
        pixels[listed] = source
        listed += 1
        done = start
        while done < listed:
            row, x = divmod(pixels[done], width)
            z, y = divmod(row, height)
            done += 1
            for k in range(max(z - 1, 0), min(z + 2, depth)):
                for j in range(max(y - 1, 0), min(y + 2, height)):
                    for i in range(max(x - 1, 0), min(x + 2, width)):
                        if seeds[k, j, i] == label and not seen[k, j, i]:
                            seen[k, j, i] = True
                            pixels[listed] = (k * height + j) * width + i
                            listed += 1
        sizes[strokes] = listed - start
        strokes += 1
    return pixels, sizes[:strokes]
