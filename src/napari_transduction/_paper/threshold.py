"""Section 5: a threshold that adapts to a band between the seeds.

The paper gives no formula. Such a band is laid about the outline, so each stretch of it should fall about evenly to the
two labels, and each side to the seeds beside it. The threshold follows the local mean of the scores to the first end,
and the position across the band to the second.
"""

import math

import numpy as np
from scipy import ndimage

from .._runtime.arrays import Array, Bools, Integers
from .zones import Zones

_POSITION = 2.0
_LOCAL_MEAN = 2.5
# A best label that leads by this much always stands, so a clear edge wins wherever in the band it lies.
_SURE = 0.9


def adapt(labels: Integers, painted: Integers, zones: Zones, spacing: tuple[float, ...]) -> None:
    """Swap in the second-best label where the adaptive threshold prefers it. Labels are indices."""
    band = (painted == 0) & (labels != 0)
    if not (width := _width(band, painted != 0, spacing)):
        return
    unknown = np.flatnonzero(zones.unknown)
    lead = np.ones(labels.shape, np.float32)
    lead.flat[unknown] = margin = (zones.scores[0] - zones.scores[1]) / zones.total
    doubtful = (margin < _SURE) & band.flat[unknown]
    unknown = unknown[doubtful]
    pairs = np.sort(zones.labels[:, doubtful], axis=0).astype(np.int64)
    keys = pairs[0] * (zones.count + 1) + pairs[1]
    order = np.argsort(keys, kind="stable")
    best = labels.copy()
    for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []:
        lower, higher = pairs[:, group[0]]
        pixels = np.array(np.unravel_index(unknown[group], labels.shape))
        reach = np.ceil(1.5 * width / np.array(spacing)).astype(int)
        corner = np.maximum(pixels.min(1) - reach, 0)
        box = tuple(map(slice, corner, pixels.max(1) + reach + 1))
        sides = [painted[box] != label for label in (lower, higher)]
        if lower and not any(side.all() for side in sides):
            inner = pixels - corner[:, None]
            to_lower, to_higher = (ndimage.distance_transform_edt(side, spacing)[*inner] for side in sides)
            sign = np.select([best[box] == higher, best[box] == lower], np.array([1, -1], np.float32))
            score = sign * lead[box]
            mean = _local_mean(score, band[box] & (sign != 0), inner, width / np.array(spacing))
            shift = _POSITION * (to_lower - to_higher) / (to_lower + to_higher) - _LOCAL_MEAN * mean
            labels[*pixels] = np.where(score[*inner] + shift.clip(-_SURE, _SURE) >= 0, higher, lower)


def _width(band: Bools, seeded: Bools, spacing: tuple[float, ...]) -> float:
    """The band's volume over half the area of its sides; 0 if it has none."""
    faces = []
    for axis, step in enumerate(spacing):
        inside = band.swapaxes(0, axis)
        outside = seeded.swapaxes(0, axis)
        faces.append(np.count_nonzero(inside[1:] & outside[:-1] | inside[:-1] & outside[1:]) / step)
    # Faces of pixels overstate a curved side.
    return 2 * np.count_nonzero(band) * (0.75 + 0.25 * len(faces)) / sum(faces) if any(faces) else 0.0


def _local_mean(values: Array, counted: Bools, pixels: Integers, sigma: Array) -> Array:
    """The Gaussian mean of the counted values about some `pixels`, taken on a grid of a few cells to each `sigma`."""
    where = np.argwhere(counted)
    shape = np.minimum(np.ceil(4 * (values.shape / sigma)), values.shape).astype(int)
    density = shape / values.shape
    cells = np.ravel_multi_index(tuple(((where + 0.5) * density).astype(int).T), shape)
    total, count = (
        ndimage.map_coordinates(
            ndimage.gaussian_filter(
                np.bincount(cells, each, math.prod(shape)).reshape(shape), sigma * density, mode="constant"
            ),
            (pixels + 0.5) * density[:, None] - 0.5,
            order=1,
            mode="nearest",
        )
        for each in (values[counted], np.ones(len(cells)))
    )
    mean: Array = total / count
    return mean
