"""From a class to separate objects."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage import segmentation

from .._grid.checks import step_ratios
from .._priors.learnt.peaks import peaks
from .._runtime.arrays import Array, Bools
from .label_pixels import LabelPixels

# Two parts are two objects if the neck between them is narrower than the smaller by this share, and by a pixel.
_NECK = 0.15


def objects_of(inside: Bools, spacing: Sequence[float], *, at_necks: bool) -> Array:
    """Number a mask's connected parts from 1. With `at_necks`, a watershed of its distance transform cuts them too."""
    parts, _ = ndimage.label(inside)
    if not at_necks or inside.all():
        return np.asarray(parts)
    depth = ndimage.distance_transform_edt(inside, step_ratios(spacing)).astype(np.float32)
    summits, prominences = peaks(depth, 0)
    summits = summits[prominences >= np.maximum(_NECK * depth.take(summits), 1)]
    markers = np.zeros_like(parts)
    markers.put(summits, np.arange(1, len(summits) + 1))
    return np.asarray(segmentation.watershed(-depth, markers, mask=inside))


def without_small(labels: Array, least_pixels: float, *, renumber: bool) -> Array:
    """Set the labels with fewer pixels than this to 0, and perhaps number the others from 1."""
    pixels = LabelPixels(labels)
    kept = pixels.counts >= least_pixels
    values = np.where(kept, np.cumsum(kept).astype(np.uint64) if renumber else pixels.values.astype(np.uint64), 0)
    table = np.insert(values, 0, 0).astype(np.min_scalar_type(int(values.max(initial=0))))
    return table.take(np.searchsorted(pixels.values, labels, side="right"))
