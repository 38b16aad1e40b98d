"""Kernel density estimates of the guide's values, by blurred histograms."""

import numpy as np

from ..._runtime.arrays import Array, Floats
from ..._runtime.compile import compiled

# The bins along each axis by the number of channels, between minus and plus this guide value.
_BINS = (64, 32, 20)
_RANGE = 3.0


@compiled
def bin_numbers(guides: Floats) -> Array:
    """Give each cell's place in a flat histogram of `guides`, which have shape (channels, cells)."""
    bins = _BINS[len(guides) - 1]
    index = np.zeros(guides.shape[1], np.uint32)
    for guide in guides:
        for cell in range(len(index)):
            place = (guide[cell] + np.float32(_RANGE)) * np.float32(bins / 2 / _RANGE)
            index[cell] = index[cell] * bins + np.int32(min(max(place, np.float32(1)), np.float32(bins - 2)))
    return index


@compiled
def histogram(index: Array, weights: Floats, channels: int) -> Floats:
    """Sum the cells' `weights` by their bin numbers, and add half of each bin to its neighbours along each channel."""
    bins = _BINS[channels - 1]
    counts = np.zeros(bins**channels, np.float32)
    for cell in range(len(index)):
        if weights[cell] > 0:
            counts[index[cell]] += weights[cell]
    for blur in range(max(channels, 2)):
        stride = bins ** (blur % channels)
        before = counts * np.float32(0.5)
        above = counts[stride:]
        for place in range(len(above)):
            above[place] += before[place]
        higher = before[stride:]
        for place in range(len(higher)):
            counts[place] += higher[place]
    return counts


@compiled
def look_up(table: Floats, index: Array, inside: Floats, out: Floats) -> None:
    """Give each cell its bin's value, or 0 if none of it is `inside`."""
    for cell in range(len(index)):
        out[cell] = table[index[cell]] * (inside[cell] > 0)
