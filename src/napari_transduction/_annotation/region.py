"""A region of interest: fitted round the seeds, and grown when an object reaches its edge."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from .._api.segmenter import segment
from .._grid.boxes import Box, extent, within
from .._grid.checks import numbers, same_shape
from .._paper.result import Segmentation
from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError

# Sides move in steps of about this many of the finest pixels, so that most strokes leave the box as it was.
_STEP = 8


def segment_region(
    image: Any,
    seeds: ArrayLike,
    *,
    region: Box | None = None,
    grow: bool = True,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    **options: Any,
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
    channel_axis, spacing, mask, **options
        As for `segment`. The mask lies on the whole image's grid.

    Returns
    -------
    region : tuple of slices
        The final box.
    result : Segmentation
        The result inside it.
    """
    painted = numbers("seeds", seeds)
    space = list(image.shape)
    if channel_axis is not None:
        del space[normalize_axis_index(channel_axis, len(space), "channel_axis")]
    same_shape("seeds", painted, tuple(space))
    if mask is not None:
        same_shape("mask", mask, painted.shape)
    box = fit_region(painted, spacing) if region is None else clip_region(region, painted.shape)
    while True:
        index = list(box)
        if channel_axis is not None:
            index.insert(channel_axis % image.ndim, slice(None))
        result = segment(
            image[tuple(index)],
            painted[box],
            channel_axis=channel_axis,
            spacing=spacing,
            mask=None if mask is None else mask[box],
            **options,
        )
        larger = grown_region(box, result.labels, painted.shape, options.get("background")) if grow else box
        if larger == box:
            return box, result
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
    ends = [_ends(painted, axis) for axis in range(seeds.ndim)]
    margin = 0.1 * max((stop - start) * step for (start, stop), step in zip(ends, steps, strict=True))
    box = []
    for (start, stop), step, size in zip(ends, steps, seeds.shape, strict=True):
        pad = max(1, round(margin / step))
        unit = max(1, round(_STEP / step))
        box.append(slice(max(0, (start - pad) // unit * unit), min(size, -(-(stop + pad) // unit) * unit)))
    return tuple(box)


def grown_region(box: Box, labels: Array, shape: tuple[int, ...], background: int | None) -> Box:
    """Move outwards each side of the box that an object touches.

    Without a background, the label that covers most of the box's surface is taken for the surroundings.
    """
    faces = [(labels.take(0, axis), labels.take(-1, axis)) for axis in range(labels.ndim)]
    outside = 0
    if background is None:
        values, counts = np.unique(np.concatenate([f.ravel() for pair in faces for f in pair]), return_counts=True)
        outside = values[counts.argmax()]
    grown = []
    for side, pair, size in zip(box, faces, shape, strict=True):
        step = max(2, (side.stop - side.start) // 2)
        low, high = (step * bool(np.any((face != 0) & (face != outside))) for face in pair)
        grown.append(slice(max(0, side.start - low), min(size, side.stop + high)))
    return tuple(grown)


def enclosing(first: Box, second: Box) -> Box:
    """Return the smallest box that holds both."""
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def padded(labels: Array, box: Box, outer: Box) -> Array:
    """Surround the labels of a box with zeros, out to a larger box."""
    larger = np.zeros(extent(outer), labels.dtype)
    larger[within(box, outer)] = labels
    return larger


def _ends(painted: Bools, axis: int) -> tuple[int, int]:
    found = np.flatnonzero(painted.any(axis=tuple(other for other in range(painted.ndim) if other != axis)))
    return int(found[0]), int(found[-1]) + 1
