"""A region of interest: fitted round the seeds, and grown when an object reaches its edge."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._api.options import SolveKeywords
from .._api.segmenter import segment
from .._grid.boxes import Box, bounding_box, extent
from .._grid.checks import checked_channel_axis, numbers, same_shape
from .._paper.kernel import Kernel
from .._paper.result import Segmentation
from .._runtime.arrays import Array
from .._runtime.errors import InputError

# Sides move in steps of about this many of the finest pixels, so that most strokes leave the box as it was.
_STEP = 8


class _HasLabels(Protocol):
    @property
    def labels(self) -> Array: ...


T = TypeVar("T", bound=_HasLabels)


def segment_region(
    image: Any,
    seeds: ArrayLike,
    *,
    region: Box | None = None,
    grow: bool = True,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    kernel: Kernel | None = None,
    **options: Unpack[SolveKeywords],
) -> tuple[Box, Segmentation]:
    """Segment a box of a large image, and read nothing else of it.

    Parameters
    ----------
    image : array
        Any sliceable array: NumPy, Dask or Zarr.
    seeds : array of int
        On the whole image's grid.
    region : tuple of slices, optional
        The box, one slice for each spatial axis. By default it is fitted round the seeds.
    grow : bool
        Move each side that an object reaches outwards, and solve again.
    channel_axis, spacing, mask, kernel, **options
        As for `segment`. The mask lies on the whole image's grid.

    Returns
    -------
    region : tuple of slices
        The final box.
    result : Segmentation
        The result inside it.
    """
    painted = numbers("seeds", seeds)
    channel_axis = checked_channel_axis(channel_axis, image.shape)
    same_shape("seeds", painted, tuple(n for axis, n in enumerate(image.shape) if axis != channel_axis))
    if mask is not None:
        same_shape("mask", mask, painted.shape)

    def solve(box: Box) -> Segmentation:
        index = box if channel_axis is None else (*box[:channel_axis], slice(None), *box[channel_axis:])
        return segment(
            image[index],
            painted[box],
            channel_axis=channel_axis,
            spacing=spacing,
            mask=None if mask is None else mask[box],
            kernel=kernel,
            **options,
        )

    start = fit_region(painted, spacing) if region is None else clip_region(region, painted.shape)
    return solve_growing(solve, start, painted.shape, grow=grow, has_background=options.get("background") is not None)


def solve_growing(
    solve: Callable[[Box], T], box: Box, shape: tuple[int, ...], *, grow: bool, has_background: bool
) -> tuple[Box, T]:
    """Solve in a box of a grid of `shape`, and if it may `grow`, in larger ones until no object touches a side."""
    while True:
        solved = solve(box)
        if not grow or (larger := _grown(box, solved.labels, shape, has_background)) == box:
            return box, solved
        box = larger


def clip_region(region: Box, shape: tuple[int, ...]) -> Box:
    """Give every side of a box its two ends, inside the image."""
    if len(region) != len(shape) or not all(isinstance(side, slice) and side.step in (None, 1) for side in region):
        raise InputError(f"region must be one slice, without a step, for each of the {len(shape)} spatial axes.")
    box = tuple(slice(*side.indices(size)[:2]) for side, size in zip(region, shape, strict=True))
    if min(extent(box)) <= 0:
        raise InputError("The region of interest lies outside the image. Draw it on the image.")
    return box


def fit_region(seeds: Array, spacing: Sequence[float] | None = None) -> Box:
    """Return a box round all seeds, with a margin that is about the same length in every direction."""
    painted = seeds != 0
    if not painted.any():
        raise InputError("There are no seeds to fit the region round. Paint the object and its surroundings.")
    steps = np.ones(seeds.ndim) if spacing is None else np.array(spacing) / min(spacing)
    tight = bounding_box(painted)
    margin = 0.1 * (extent(tight) * steps).max()
    box = []
    for side, step, size in zip(tight, steps, seeds.shape, strict=True):
        pad = max(1, round(margin / step))
        unit = max(1, round(_STEP / step))
        box.append(slice(max(0, (side.start - pad) // unit * unit), min(size, -(-(side.stop + pad) // unit) * unit)))
    return tuple(box)


def _grown(box: Box, labels: Array, shape: tuple[int, ...], has_background: bool) -> Box:
    """Move outwards each side of the box that an object touches.

    Without a background, the label that covers most of the box's surface is taken for the surroundings.
    """
    faces = [(labels.take(0, axis), labels.take(-1, axis)) for axis in range(labels.ndim)]
    outside = 0
    if not has_background:
        values, counts = np.unique(np.concatenate([f.ravel() for pair in faces for f in pair]), return_counts=True)
        outside = values[counts.argmax()]
    grown = []
    for side, pair, size in zip(box, faces, shape, strict=True):
        step = max(2, (side.stop - side.start) // 2)
        low, high = (step if np.any((face != 0) & (face != outside)) else 0 for face in pair)
        grown.append(slice(max(0, side.start - low), min(size, side.stop + high)))
    return tuple(grown)
