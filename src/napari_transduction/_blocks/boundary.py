"""A block's Dirichlet boundary: its design solved on the free pixels alone, with the rest at the coarse scores."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from .._api.labelled_design import LabelledDesign
from .._api.options import Options
from .._grid.boxes import Box, extent
from .._grid.image import CheckedImage
from .._grid.labels import LabelMap
from .._grid.runs import Runs
from .._paper.design import Design, Prior, top_scores
from .._paper.result import Segmentation
from .._runtime.arrays import Bools
from .coarse_result import CoarseResult

# A prior this heavy holds a pixel at the coarse score, against links that weigh at most about 1. Under a far
# heavier one, rounding at the held pixels would drown the weak links in the solver's sums.
_HOLD = 10


def with_boundary(
    design: Design, image: CheckedImage, free: Bools, coarse: CoarseResult, box: Box, options: Options
) -> Design:
    """Hold all but the `free` pixels of a box at the coarse result."""
    mask = image.mask
    best = coarse.enlarge(coarse.best, box)
    if mask is not None:
        best[~mask] = 0
    reach = np.abs(design.graph.offsets).max(0, initial=0).tolist()
    moving = free & ~(rim(box, coarse.plan.grid.fine_shape, reach) & (best > 0))
    # Pixels that no moving one is linked to become hard seeds, which cost nothing.
    linked = ndimage.maximum_filter(moving, [2 * depth + 1 for depth in reach])
    soft = linked & (design.seeds != 0) & math.isfinite(options.seed_weight)
    seeds = np.where(linked, np.where(soft, 0, design.seeds), best)
    unknown = Design(design.graph, seeds).free(mask)

    coarse_scores, coarse_labels = top_scores(coarse.scores, coarse.labels, 3)
    rows = max(len(coarse_scores), 0 if design.prior is None else len(design.prior.scores))
    count = np.count_nonzero(unknown)
    scores = np.zeros((rows, count), np.float32)
    labels = np.ones((rows, count), seeds.dtype)
    weight = np.zeros(count, np.float32)
    if (own := design.prior) is not None:
        was_free = design.free(mask)
        # The pixels that are in both sets, by their position in the old one and in the new.
        old = np.flatnonzero(unknown[was_free])
        new = np.flatnonzero(was_free[unknown])
        for row, (plane, label) in enumerate(zip(own.scores, own.labels, strict=True)):
            scores[row, new] = plane[old]
            labels[row, new] = np.broadcast_to(label, plane.shape)[old]
        weight[new] = np.broadcast_to(own.weight, own.scores.shape[1])[old]

    # Equation 7: a soft seed is a sure prior of finite weight.
    marked = np.flatnonzero(soft[unknown])
    scores[:, marked] = 0
    scores[0, marked] = 1
    labels[0, marked] = design.seeds[soft]
    weight[marked] = options.seed_weight

    boundary = unknown & ~moving & (best > 0)
    held = np.flatnonzero(boundary[unknown])
    under: Any = coarse.pixels_under(boundary, box)
    scores[:, held] = 0
    scores[: len(coarse_scores), held] = coarse_scores[:, *under]
    labels[: len(coarse_scores), held] = coarse_labels[:, *under]
    weight[held] = _HOLD
    return Design(design.graph, seeds, Prior(scores, labels, weight))


def rim(box: Box, shape: tuple[int, ...], depths: Sequence[int]) -> Bools:
    """Mark the pixels of a box that lie within `depths` of a side beyond which the grid goes on."""
    marked = np.zeros(extent(box), bool)
    for axis, (part, length, depth) in enumerate(zip(box, shape, depths, strict=True)):
        along = np.moveaxis(marked, axis, 0)
        if part.start > 0:
            along[:depth] = True
        if part.stop < length:
            along[::-1][:depth] = True
    return marked


def solve_block(design: Design, image: CheckedImage, tolerance: float) -> Segmentation:
    """Solve for only those labels that have a seed or a score in the block, since each costs a solve.

    The result's label values are the design's indices, and the design's arrays are overwritten.
    """
    assert design.prior is not None
    scores, labels, weight = design.prior
    runs = Runs(design.seeds)
    scored = (row[(each > 0) & (weight > 0)] for each, row in zip(scores, labels, strict=True))
    counts = np.bincount(np.concatenate([runs.values, *scored]))
    present = LabelMap((np.flatnonzero(counts[1:]) + 1).astype(design.seeds.dtype))
    seeds = design.seeds
    seeds[...] = present.seed_indices(runs)
    labels[...] = present.indices(np.arange(int(labels.max(initial=0)) + 1)).take(labels)
    return LabelledDesign(image, Options(tolerance=tolerance), design, seeds, present, present.values).solve()
