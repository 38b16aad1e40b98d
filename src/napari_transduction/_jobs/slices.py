"""Slices that are fully labelled, and the slices between them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._result import Segmentation
from .._segmenter import segment


def fill_between_slices(
    image: ArrayLike,
    seeds: ArrayLike,
    slices: Iterable[int],
    *,
    axis: int = 0,
    background: int | None = None,
    **options: Any,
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
    background, **options
        As for `segment`. Without a `background`, an unused label stands for it.

    Returns
    -------
    Segmentation
        The whole volume, with the background as 0.
    """
    painted = np.asarray(seeds)
    completed, background = complete_slices(painted, [(axis, index) for index in slices], background)
    return segment(image, completed, background=background, **options)


def complete_slices(
    seeds: NDArray[Any], slices: Sequence[tuple[int, int]], background: int | None
) -> tuple[NDArray[Any], int]:
    """Return the seeds that complete slices, each an (axis, index), imply, and the background's label."""
    if background is None:
        background = int(seeds.max()) + 1
    completed = seeds.astype(np.promote_types(seeds.dtype, np.min_scalar_type(background)))
    for axis, index in slices:
        if not 0 <= index < seeds.shape[axis]:
            raise ValueError(f"Slice {index} is not among the {seeds.shape[axis]} along axis {axis}.")
        plane = np.moveaxis(completed, axis, 0)[index]
        plane[plane == 0] = background
    return completed, background
