"""Carrying labels through a time-lapse."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Unpack

import numpy as np

from .._api.options import SolveKeywords
from .._grid.checks import numbers
from .._paper.kernel import Kernel
from .._paper.result import Segmentation
from .._runtime.arrays import Array
from .frame_solver import FrameSolver
from .motion import Thumbnail


def propagate(
    images: Any,
    seeds: Any,
    *,
    frames: Iterable[int] | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    kernel: Kernel | None = None,
    **options: Unpack[SolveKeywords],
) -> Iterator[tuple[int, Segmentation]]:
    """Segment one frame from its seeds, and each later frame with the one before as its prior.

    The labels are first moved along the optical flow, and each pixel then takes the label of those near it in the frame
    before that look like it. So an object that has gone ends, and both halves of one that divides keep its label.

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
    before: tuple[Thumbnail, Array] | None = None
    for frame in range(images.shape[0]) if frames is None else frames:
        image = numbers("images", images[frame], hidden=np.nan)
        solver = FrameSolver(image, channel_axis, spacing, mask, kernel)
        painted = numbers("seeds", seeds[frame])
        if before is not None:
            painted, options["prior"] = solver.carry(*before, painted)
        result = solver.segment(painted, options)
        before = solver.thumbnail, result.labels
        yield frame, result
