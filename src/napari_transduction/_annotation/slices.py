"""Slices that are fully labelled, and the slices between them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Unpack

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.segmentation import find_boundaries

from .._api.options import SegmentKeywords
from .._api.segmenter import segment
from .._grid.checks import checked_spacing, numbers
from .._paper.result import Segmentation
from .._runtime.arrays import Array
from .._runtime.errors import InputError


def fill_between_slices(
    image: ArrayLike,
    seeds: ArrayLike,
    slices: Iterable[int],
    *,
    axis: int = 0,
    **options: Unpack[SegmentKeywords],
) -> Segmentation:
    """Segment a volume in which some slices are fully labelled.

    Parameters
    ----------
    image, seeds : array
        As for `segment`. Strokes on other slices count as usual.
    slices : iterable of int
        The slices of `seeds` that are complete: whatever is not painted there is background.
    axis : int
        The spatial axis that those indices count along.
    **options
        As for `segment`. Without a `background`, an unused label stands for it.

    Returns
    -------
    Segmentation
        The whole volume, with the background as 0.
    """
    painted = numbers("seeds", seeds)
    axis = normalize_axis_index(axis, painted.ndim)
    spacing = options.get("spacing")
    checked_spacing(spacing, painted.ndim)
    steps = None if spacing is None else np.asarray(spacing, float).tolist()
    complete = [(axis, index) for index in slices]
    completed, options["background"] = complete_slices(painted, complete, options.get("background"), steps)
    return segment(image, completed, **options)


def complete_slices(
    seeds: Array, slices: Sequence[tuple[int, int]], background: int | None, spacing: Sequence[float] | None
) -> tuple[Array, int]:
    """Return the seeds that complete slices, each an (axis, index), imply, and the background's label."""
    if background is None:
        background = int(seeds.max()) + 1
    completed = seeds.astype(np.promote_types(seeds.dtype, np.min_scalar_type(background)))
    for axis, index in slices:
        if not (0 <= axis < seeds.ndim and 0 <= index < seeds.shape[axis]):
            raise InputError(f"Seeds of shape {seeds.shape} have no slice {index} along axis {axis}.")
        plane = np.moveaxis(completed, axis, 0)[index : index + 1]
        plane[plane == 0] = background
    for axis in sorted({axis for axis, _ in slices}):
        steps = [1.0] * seeds.ndim if spacing is None else list(spacing)
        thickness = steps.pop(axis)
        indices = sorted({index for other, index in slices if other == axis})
        _seed_between(np.moveaxis(completed, axis, 0), indices, thickness, steps)
    return completed, background


def _seed_between(stack: Array, indices: list[int], thickness: float, steps: list[float]) -> None:
    """Seed the pixels that lie well within one label in the complete slices on both sides. The image decides the rest.

    An outline may move by half the distance to the nearer of those slices.
    """
    depths = {index: _depth(stack[index], steps) for index in indices}
    for first, last in pairwise(indices):
        same = stack[first] == stack[last]
        values, rows = np.unique(stack[first], return_inverse=True)
        for index in range(first + 1, last):
            share = (index - first) / (last - first)
            plane = stack[index]
            depth = np.where(same, (1 - share) * depths[first] + share * depths[last], 0)
            deepest = np.zeros(len(values))
            np.maximum.at(deepest, rows.ravel(), depth.ravel())
            # A small object keeps its middle, however far apart the slices are.
            margin = np.minimum(min(index - first, last - index) * thickness, deepest)[rows] / 2
            sure = (depth > 0) & (depth >= margin)
            if (overruled := sure & (plane != 0) & (plane != stack[first])).any():
                sure &= ndimage.distance_transform_edt(~overruled, steps) > (last - first) * thickness
            np.copyto(plane, stack[first], where=sure & (plane == 0))


def _depth(plane: Array, steps: list[float]) -> Array:
    """Return each pixel's distance from the nearest outline."""
    outline = find_boundaries(plane, connectivity=plane.ndim)
    if not outline.any():
        return np.zeros(plane.shape)
    return np.asarray(ndimage.distance_transform_edt(~outline, steps))
