"""Telling opacity from data in a last sample that is tagged as alpha. tifffile and VIGRA tag data so by default."""

import numpy as np

from .._grid.boxes import split, whole
from .._grid.lazy import Sliceable

_SIDE = 1024


def is_piecewise_constant(pixels: Sliceable) -> bool:
    """Tell whether the last sample of (..., y, x, samples) has no noise, by a box in the middle of the array."""
    *planes, rows, columns, samples = pixels.shape
    box = [slice(n // 2, n // 2 + 1) for n in planes]
    box += [slice(max(0, (n - _SIDE) // 2), (n + _SIDE) // 2) for n in (rows, columns)]
    values = np.asarray(pixels[*box, slice(samples - 1, samples)])[(0,) * len(planes)][..., 0]
    inner = values[1:, 1:]
    repeated = (inner == values[:-1, 1:]) | (inner == values[1:, :-1])
    return bool(np.count_nonzero(repeated & (inner != 0)) > 0.9 * np.count_nonzero(inner))


def sums_to_one(pixels: Sliceable) -> bool:
    """Tell whether the samples of (..., y, x, samples) add up to 1, or to the top of their integer type, everywhere."""
    *planes, _, _, samples = pixels.shape
    full = np.iinfo(pixels.dtype).max if np.dtype(pixels.dtype).kind == "u" else 1
    boxes = split(whole(pixels.shape), (*[1] * len(planes), _SIDE, _SIDE, samples))
    return all(np.allclose(np.sum(pixels[box], -1, np.float32), full, rtol=0.02) for box in boxes)
