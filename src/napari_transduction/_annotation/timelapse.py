"""Carrying labels through a time-lapse."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import ndimage
from skimage.registration import optical_flow_ilk

from .._api.segmenter import Segmenter
from .._grid.boxes import whole
from .._grid.checks import numbers
from .._grid.coarse import cell_counts, cell_sums, coarse_factors, enlarge
from .._grid.outlines import outline
from .._paper.kernel import Kernel
from .._paper.result import Segmentation
from .._priors.user import SurePrior
from .._runtime.arrays import Array, Floats

# Motion is estimated on at most this many pixels. The solve puts the outlines right afterwards.
_THUMBNAIL_PIXELS = 80_000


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

    The labels are moved along the optical flow between the two frames first.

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
        segmenter = Segmenter(image, channel_axis=channel_axis, spacing=spacing, mask=mask, kernel=kernel)
        thumbnail = Thumbnail.of(image, channel_axis, spacing)
        painted = numbers("seeds", seeds[frame])
        if before is not None:
            carried = thumbnail.follow(*before)
            painted = anchored(painted, carried)
            options["prior"] = SurePrior(carried)
        result = segmenter.segment(painted, **options)
        before = thumbnail, result.labels
        yield frame, result


def anchored(seeds: Array, carried: Array) -> Array:
    """Add a seed in the middle of each carried object, or a small and faint one would fade out of the prior.

    An object gets none if the user has painted on it or with its label.
    """
    inside = np.flatnonzero(carried)
    labels = carried.ravel()[inside]
    depth = ndimage.distance_transform_cdt(~outline(carried) & (carried != 0)).ravel()[inside]
    order = np.lexsort((-depth, labels))
    values, first = np.unique(labels[order], return_index=True)
    painted = seeds != 0
    free = ~np.isin(values, carried[painted]) & ~np.isin(values, seeds[painted])
    marked = seeds.astype(np.promote_types(seeds.dtype, carried.dtype))
    marked.flat[inside[order[first[free]]]] = values[free]
    return marked


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """A small grey copy of a frame, which is enough to see what has moved."""

    grey: Floats
    factors: tuple[int, ...]

    @classmethod
    def of(cls, image: Array, channel_axis: int | None, spacing: Sequence[float] | None) -> Self:
        """Average a frame down. Every channel gets the same say, and bleaching none."""
        channels = image[None] if channel_axis is None else np.moveaxis(image, channel_axis, 0)
        shape = channels.shape[1:]
        factors = coarse_factors(shape, [1.0] * len(shape) if spacing is None else spacing, _THUMBNAIL_PIXELS)
        grey = np.zeros(-(-np.array(shape) // factors), np.float32)
        for channel in channels:
            values = np.nan_to_num(channel.astype(np.float32), copy=False, posinf=0, neginf=0)
            small = cell_sums(values, whole(shape), factors) / cell_counts(whole(shape), factors)
            small = small.clip(*np.quantile(small, [0.0005, 0.9995]))
            grey += (small - small.mean()) / (small.std() or 1)
        return cls(grey, factors)

    def follow(self, before: Self, labels: Array) -> Array:
        """Move the labels of the frame `before` to where their pixels are in this one."""
        index: list[Any] = list(np.indices(labels.shape, np.int32, sparse=True))
        moving = [axis for axis, size in enumerate(self.grey.shape) if size > 1]
        if len(moving) < 2:
            return labels  # optical flow needs a plane
        flow = optical_flow_ilk(self.grey.squeeze(), before.grey.squeeze(), radius=7, num_warp=3)
        places = [np.arange(size) // factor for size, factor in zip(labels.shape, self.factors, strict=True)]
        for axis, shifts in zip(moving, flow, strict=True):
            size = labels.shape[axis]
            steps = np.rint(np.clip(shifts * self.factors[axis], -size, size)).astype(np.int32).reshape(self.grey.shape)
            index[axis] = np.clip(index[axis] + enlarge(steps, places), 0, size - 1)
        return np.asarray(labels[tuple(index)])
