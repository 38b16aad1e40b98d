"""Carrying labels through a time-lapse."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernel import Kernel
from .._result import Segmentation
from .._segmenter import Segmenter
from .._user_prior import SurePrior


def propagate(
    images: Any,
    seeds: Any,
    *,
    frames: Iterable[int] | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    kernel: Kernel | None = None,
    **options: Any,
) -> Iterator[tuple[int, Segmentation]]:
    """Segment one frame from its seeds, and each later frame with the one before as its prior.

    Parameters
    ----------
    images, seeds : array
        NumPy, Dask or Zarr arrays with time as their first axis. One frame of each is read at a time. Seeds in
        later frames outrank what is carried there.
    frames : iterable of int, optional
        The frames in the order to visit them, which may run backwards. By default, all.
    channel_axis, spacing, mask, kernel, **options
        As for `segment` on one frame.

    Yields
    ------
    frame : int
        The frame's index.
    result : Segmentation
        Its result.
    """
    previous = None
    for frame in range(len(images)) if frames is None else frames:
        image, painted = np.asarray(images[frame]), np.asarray(seeds[frame])
        segmenter = Segmenter(image, channel_axis=channel_axis, spacing=spacing, mask=mask, kernel=kernel)
        if previous is None:
            result = segmenter.segment(painted, **options)
        else:
            result = carry(segmenter, previous, painted, spacing, options)
        previous = result.labels
        yield frame, result


def carry(
    segmenter: Segmenter,
    previous: NDArray[Any],
    seeds: NDArray[Any],
    spacing: Sequence[float] | None,
    options: dict[str, Any],
) -> Segmentation:
    """Segment a frame with its neighbour's labels as the prior."""
    options = options | {"prior": SurePrior(previous)}
    return segmenter.segment(seeds, **options)
