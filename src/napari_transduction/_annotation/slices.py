"""Slices that are fully labelled, and the slices between them."""

from collections.abc import Iterable, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._api.options import SegmentKeywords
from .._api.segmenter import segment
from .._grid.checks import checked_indices, checked_labels, numbers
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

    The network is shown the outlines interpolated between those slices, and moves them to where the image has them.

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
    checked_labels("seeds", painted, painted.shape)
    (axis,) = checked_indices("axis", [axis], painted.ndim)
    complete = [(axis, index) for index in checked_indices("slices", slices, painted.shape[axis])]
    completed, options["background"] = complete_slices(painted, complete, options.get("background"))
    return segment(image, completed, **options)


def complete_slices(seeds: Array, slices: Sequence[tuple[int, int]], background: int | None) -> tuple[Array, int]:
    """Return the seeds that complete slices, each an (axis, index), imply, and the background's label."""
    if background is None:
        background = int(seeds.max()) + 1
    completed = seeds.astype(np.promote_types(seeds.dtype, np.min_scalar_type(background)))
    for axis, index in slices:
        if not (0 <= axis < seeds.ndim and 0 <= index < seeds.shape[axis]):
            raise InputError(f"Seeds of shape {seeds.shape} have no slice {index} along axis {axis}.")
        plane = np.moveaxis(completed, axis, 0)[index : index + 1]
        plane[plane == 0] = background
    return completed, background
