"""Local maxima and their prominence."""

import numpy as np

from ..._runtime.arrays import Array, Floats, Integers
from ..._runtime.compile import compiled


def peaks(heights: Floats, floor: float) -> tuple[Integers, Floats]:
    """Give the flat index of each maximum above `floor`, and how far it stands above the saddle to a higher one.

    A maximum that no path above the floor joins to a higher one stands above 0. Pixels connect through their faces.
    """
    padded = np.pad(heights, 1)
    flat = padded.ravel()
    above = np.flatnonzero(flat > floor)
    order = above[np.argsort(-flat[above], kind="stable")]
    strides = np.array(padded.strides) // padded.itemsize
    prominences = _prominences(flat, order, np.concatenate([strides, -strides]))
    found = np.flatnonzero(prominences)
    places = np.subtract(np.unravel_index(found, padded.shape), 1)
    return np.asarray(np.ravel_multi_index(tuple(places), heights.shape)), prominences[found]


@compiled
def _prominences(heights: Floats, order: Integers, offsets: Array) -> Floats:
    """Add pixels from the highest down, by union-find. Each set's root is its summit."""
    parents = np.full(len(heights), -1, np.int64)
    prominences = np.zeros(len(heights), np.float32)
    for pixel in order:
        parents[pixel] = pixel
        prominences[pixel] = heights[pixel]
        summit = pixel
        for offset in offsets:
            other = pixel + offset
            if parents[other] < 0:
                continue
            while parents[other] != other:
                parents[other] = parents[parents[other]]
                other = parents[other]
            if other != summit:
                lower = summit if heights[summit] <= heights[other] else other
                summit += other - lower
                parents[lower] = summit
                prominences[lower] = heights[lower] - heights[pixel]
    return prominences
