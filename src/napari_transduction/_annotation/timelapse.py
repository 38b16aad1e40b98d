"""Carrying labels through a time-lapse."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Unpack

import numpy as np

from .._api.options import SolveKeywords
from .._grid.checks import checked_indices, numbers
from .._paper.kernel import Kernel
from .._paper.result import Segmentation
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .frame_solver import FrameSolver
from .motion import CentredFrame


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
        Lists, or NumPy, Dask or Zarr arrays with time first. One frame of each is read at a time. Seeds in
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
    before: tuple[CentredFrame, Array] | None = None
    for frame in _checked_frames(images, seeds, frames):
        image = numbers("images", images[frame], hidden=np.nan)
        solver = FrameSolver(image, channel_axis, spacing, mask, kernel)
        painted = numbers("seeds", seeds[frame])
        if before is None and not painted.any() and isinstance(options.get("prior", "auto"), str | None):
            raise InputError(f"There are no seeds in frame {frame}. Start `frames` at the one that is painted.")
        if before is not None:
            painted, options["prior"] = solver.carry(*before, painted)
        result = solver.segment(painted, options)
        before = solver.centred, result.labels
        yield frame, result


def _checked_frames(images: Any, seeds: Any, frames: Iterable[int] | None) -> Iterable[int]:
    if seeds is None or _length(seeds) != _length(images):
        raise InputError(f"seeds must have time as its first axis, with the {_length(images)} frames of images.")
    return range(_length(images)) if frames is None else checked_indices("frames", frames, _length(images))


def _length(frames: Any) -> int:
    return int(frames.shape[0]) if hasattr(frames, "shape") else len(frames)
