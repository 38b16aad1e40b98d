"""Clean-up of a (z)yx label image. Each function returns a new array, in which `locked` labels are as they were."""

from collections.abc import Collection, Sequence

import numpy as np
from skimage import filters, measure, segmentation

from .._grid.boxes import Box, widen
from .._grid.label_masks import label_masks
from .._runtime.arrays import Array
from .accept import breaks_lock

# The Gaussian is cut off at this many standard deviations.
_TRUNCATE = 4


def split_objects(labels: Array, first_free: int, locked: Collection[int] = ()) -> Array:
    """Give each connected part its own label, from `first_free` on. A label's largest part keeps its number."""
    parts = measure.label(np.where(np.isin(labels, list(locked)), 0, labels))
    sizes = np.bincount(parts.ravel())
    numbers = np.zeros(len(sizes), np.promote_types(labels.dtype, np.min_scalar_type(first_free + len(sizes))))
    numbers[parts] = labels
    largest_first = 1 + np.argsort(-sizes[1:], kind="stable")
    further = np.sort(np.delete(largest_first, np.unique(numbers[largest_first], return_index=True)[1]))
    numbers[further] = first_free + np.arange(len(further))
    return np.where(parts == 0, labels, numbers[parts])


def drop_small(labels: Array, fewest_pixels: int, locked: Collection[int] = ()) -> Array:
    """Remove each connected part that has fewer pixels than this."""
    parts = measure.label(labels)
    small = np.bincount(parts.ravel()) < fewest_pixels
    return _keeping(locked, labels, np.where(small[parts], 0, labels))


def fill_holes(labels: Array, locked: Collection[int] = ()) -> Array:
    """Give each label the unlabelled pixels that it encloses. Of nested labels, the inner one gets them."""
    filled = labels.copy()
    inner = (slice(1, -1),) * labels.ndim
    for label, corner, mask in sorted(label_masks(labels), key=lambda each: each[2].size):
        outside = segmentation.flood(mask, (0,) * labels.ndim, connectivity=1)
        block = filled[_box_of(corner, mask)]
        block[~outside[inner] & (block == 0)] = label
    return _keeping(locked, labels, filled)


def smooth(labels: Array, sigma: float, spacing: Sequence[float], locked: Collection[int] = ()) -> Array:
    """Blur each label's mask and the background's, and give each pixel to the highest.

    `sigma` is in pixels along the finest axis. A connected part that would vanish stays as it is.
    """
    sigmas = sigma * min(spacing) / np.array(spacing)
    margin = np.ceil(_TRUNCATE * sigmas).astype(int).tolist()
    smoothed = np.zeros_like(labels)
    best = np.zeros(labels.shape, np.float32)
    background = np.ones(labels.shape, np.float32)
    for label, corner, mask in label_masks(labels):
        box = widen(_box_of(corner, mask), margin, labels.shape)
        score = filters.gaussian((labels[box] == label).astype(np.float32), sigmas, truncate=_TRUNCATE)
        smoothed[box][score > best[box]] = label
        np.maximum(best[box], score, out=best[box])
        background[box] -= score
    smoothed[background > best] = 0
    parts = measure.label(labels)
    vanished = (parts != 0) & ~np.isin(parts, parts[(smoothed == labels) & (parts != 0)])
    return _keeping(locked, labels, np.where(vanished, labels, smoothed))


def _box_of(corner: Array, mask: Array) -> Box:
    """Give the box of one of `label_masks`, less its margin."""
    return tuple(slice(start + 1, start + size - 1) for start, size in zip(corner.tolist(), mask.shape, strict=True))


def _keeping(locked: Collection[int], before: Array, after: Array) -> Array:
    return np.where(breaks_lock(before, after, locked), before, after)
