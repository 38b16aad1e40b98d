"""Where to look for a label: first round its seeds' Voronoi cell, then round its last answer."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..._grid.boxes import Box, enclosing, extent, whole, widen
from ..._grid.coarse import coarse_factors
from ..._runtime.arrays import Integers

# The Voronoi diagram has this many cells, and as many more for each label.
_VORONOI_CELLS = 4096
_VORONOI_CELLS_PER_LABEL = 32
# A margin is this share of the box's own side plus the same of its longest side, and some of the finest pixels.
_MARGIN = 0.125
_MARGIN_PIXELS = 4


def with_margin(box: Box, spacing: Sequence[float], shape: Sequence[int]) -> Box:
    """Widen a box so that it shows the surroundings of what fills it."""
    sides = [count * step for count, step in zip(extent(box), spacing, strict=True)]
    longest = max(side for side, count in zip(sides, shape, strict=True) if count > 1 or max(shape) == 1)
    margins = [_MARGIN * (side + longest) + _MARGIN_PIXELS for side in sides]
    return widen(box, [math.ceil(margin / step) for margin, step in zip(margins, spacing, strict=True)], shape)


def seed_boxes(seeds: Integers, spacing: Sequence[float]) -> dict[int, tuple[Box, Box]]:
    """Give for each painted label the box of its seeds, and that of the pixels nearer to them than to other seeds."""
    painted = np.flatnonzero(seeds != 0)
    if not len(painted):
        return {}
    labels = seeds.take(painted)
    places = np.unravel_index(painted, seeds.shape)
    tight = _boxes(labels, places)
    cells = _VORONOI_CELLS + _VORONOI_CELLS_PER_LABEL * len(tight)
    factors = coarse_factors(seeds.shape, spacing, 2 ** math.ceil(math.log2(cells)))
    coarse = np.zeros([-(-count // factor) for count, factor in zip(seeds.shape, factors, strict=True)], seeds.dtype)
    coarse[tuple(place // factor for place, factor in zip(places, factors, strict=True))] = labels
    steps = np.multiply(factors, spacing)
    nearest = ndimage.distance_transform_edt(coarse == 0, steps, return_distances=False, return_indices=True)
    voronoi = ndimage.find_objects(coarse[tuple(nearest)], max(tight))
    boxes = {}
    for label, box in tight.items():
        near = box
        if cell := voronoi[label - 1]:
            sides = zip(cell, factors, whole(seeds.shape), strict=True)
            near = enclosing(box, tuple(slice(at.start * f, min(at.stop * f, image.stop)) for at, f, image in sides))
        boxes[label] = box, near
    return boxes


def label_boxes(labels: Integers) -> dict[int, Box]:
    """Bound each label of a label image."""
    return {label: box for label, box in enumerate(ndimage.find_objects(labels), 1) if box}


def _boxes(labels: Integers, places: Sequence[Integers]) -> dict[int, Box]:
    """Bound the pixels of each label, given as coordinates. Seeds are too sparse to repay a scan of the image."""
    order = np.argsort(labels, kind="stable")
    values, starts = np.unique(labels[order], return_index=True)
    lows = np.transpose([np.minimum.reduceat(place[order], starts) for place in places]).tolist()
    highs = np.transpose([np.maximum.reduceat(place[order], starts) + 1 for place in places]).tolist()
    return {label: tuple(map(slice, low, high)) for label, low, high in zip(values.tolist(), lows, highs, strict=True)}
