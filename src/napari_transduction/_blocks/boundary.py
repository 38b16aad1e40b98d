"""Solve a block's design on its free pixels alone, with what surrounds them held at the coarse scores."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from .._api.designer import LabelledDesign
from .._api.options import Options
from .._api.solve import solve
from .._grid.boxes import Box, extent
from .._grid.checks import Image
from .._grid.runs import Runs, index_type
from .._paper.design import Design, Prior, leading
from .._paper.result import Segmentation
from .._runtime.arrays import Bools, Integers
from .coarse_result import CoarseResult

# A prior this heavy holds a pixel at the coarse score, against links that weigh at most about 1. Under a far
# heavier one, rounding at the held pixels would drown the weak links in the solver's sums.
_HOLD = 10


def solve_held(
    design: Design,
    image: Image,
    free: Bools,
    guide: CoarseResult,
    region: Box,
    shape: tuple[int, ...],
    options: Options,
) -> Segmentation:
    """Solve in the box `region` of a grid of `shape`. Only the `free` pixels of the result mean anything."""
    answer = guide.enlarge(guide.answer, region)
    mask = image.mask
    seed_weight = options.seed_weight
    if mask is not None:
        answer *= mask
    reach = np.abs(design.graph.offsets).max(0, initial=0).tolist()
    moving = free & ~(rim(region, shape, reach) & (answer > 0))
    # Pixels that no moving one is linked to become hard seeds, which cost nothing.
    linked = ndimage.maximum_filter(moving, [2 * depth + 1 for depth in reach])
    soft = linked & (design.seeds != 0) & math.isfinite(seed_weight)
    seeds = np.where(linked, design.seeds * ~soft, answer)
    unknown = Design(design.graph, seeds).free(mask)

    coarse_scores, coarse_labels = leading(guide.scores, guide.labels, 3)
    rows = max(len(coarse_scores), 0 if design.prior is None else len(design.prior.scores))
    count = np.count_nonzero(unknown)
    scores = np.zeros((rows, count), np.float32)
    labels = np.ones((rows, count), seeds.dtype)
    weight = np.zeros(count, np.float32)
    if design.prior is not None:
        before = design.free(mask)
        own = design.prior
        kept = np.flatnonzero(unknown[before])
        had = np.flatnonzero(before[unknown])
        for row, (plane, label) in enumerate(zip(own.scores, own.labels, strict=True)):
            scores[row, had] = plane[kept]
            labels[row, had] = np.broadcast_to(label, plane.shape)[kept]
        weight[had] = np.broadcast_to(own.weight, own.scores.shape[1])[kept]
    # Equation 7: a soft seed is a sure prior of finite weight.
    marked = np.flatnonzero(soft[unknown])
    scores[:, marked] = 0
    scores[0, marked] = 1
    labels[0, marked] = design.seeds[soft]
    weight[marked] = seed_weight
    holding = unknown & ~moving & (answer > 0)
    held = np.flatnonzero(holding[unknown])
    source: Any = guide.cells_of(holding, region)
    scores[:, held] = 0
    weight[held] = _HOLD
    scores[: len(coarse_scores), held] = coarse_scores[:, *source]
    labels[: len(coarse_scores), held] = coarse_labels[:, *source]
    return _solve(Design(design.graph, seeds, Prior(scores, labels, weight)), image, options.tolerance)


def rim(region: Box, shape: tuple[int, ...], depths: Sequence[int]) -> Bools:
    """Mark the pixels of a box that lie within `depths` of a side beyond which the grid goes on."""
    marked = np.zeros(extent(region), bool)
    for axis, (part, n, depth) in enumerate(zip(region, shape, depths, strict=True)):
        np.moveaxis(marked, axis, 0)[: depth * (part.start > 0)] = True
        np.moveaxis(marked, axis, 0)[::-1][: depth * (part.stop < n)] = True
    return marked


def _solve(design: Design, image: Image, tolerance: float) -> Segmentation:
    """Number afresh the labels that pull on the block, since each costs a solve."""
    assert design.prior is not None
    scores, labels, weight = design.prior
    runs = Runs(design.seeds)
    pulls = np.bincount(
        np.concatenate([runs.values, *(row[(s > 0) & (weight > 0)] for s, row in zip(scores, labels, strict=True))])
    )
    used: Integers = (np.flatnonzero(pulls[1:]) + 1).astype(design.seeds.dtype)
    local = np.zeros(max(len(pulls), int(labels.max(initial=0)) + 1), index_type(len(used)))
    local[used] = np.arange(1, len(used) + 1)
    seeds = runs.paint(local[runs.values])
    design = Design(design.graph, seeds, Prior(scores, np.maximum(local.take(labels), 1), weight))
    return solve(LabelledDesign(image, Options(tolerance=tolerance), design, seeds, used, used))
