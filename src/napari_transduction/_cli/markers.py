"""Numbering markers that all have one value, as Fiji's Find Maxima saves them."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from .._files.stored import Stored
from .._grid.boxes import split, whole
from .._grid.lazy import Sliceable
from .._runtime.errors import InputError

_BOX = {2: 4096, 3: 256}
# The seeds, their mask, and 32-bit labels.
_BYTES_PER_PIXEL = 16


def numbered(seeds: Stored, background: int | None, budget: float) -> Stored | None:
    """Give each connected marker its own label, or None if the seeds hold any second value or only the background."""
    value = _only_value(seeds.pixels)
    if value is None or value == background:
        return None
    shape = seeds.pixels.shape
    if _BYTES_PER_PIXEL * math.prod(shape) > budget:
        raise InputError(
            f"all its markers are {value}, and it is too large to number them in the memory allowed. "
            "Give each connected marker its own label, or raise --memory."
        )
    labels, count = ndimage.label(seeds.pixels[whole(shape)], np.ones((3,) * len(shape)))
    if count < 2:
        return None
    if background:
        labels[labels >= background] += 1  # which would be written as 0
    labels = labels.astype(np.min_scalar_type(count + 1))
    return replace(seeds, pixels=labels, in_blocks=False, resident=labels.nbytes, legend={})


def _only_value(pixels: Sliceable) -> int | None:
    """Give the one value other than 0, if there is exactly one and it is a label."""
    found: set[float] = set()
    for box in split(whole(pixels.shape), (_BOX[len(pixels.shape)],) * len(pixels.shape)):
        values = np.asarray(pixels[box])
        found.update(np.unique(values[values != 0]).tolist())
        if len(found) > 1:
            return None
    return next((int(value) for value in found if value > 0 and float(value).is_integer()), None)
