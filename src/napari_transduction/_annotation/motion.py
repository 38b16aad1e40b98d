"""Moving labels from one frame to the next, along the optical flow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import ndimage
from skimage.registration import optical_flow_ilk

from .._grid.coarse import CoarseGrid
from .._grid.outlines import outline
from .._runtime.arrays import Array, Floats

# Motion is estimated on at most this many pixels. The solve puts the outlines right afterwards.
_THUMBNAIL_PIXELS = 80_000


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """A downsampled grey copy of a frame, for optical flow."""

    grey: Floats
    grid: CoarseGrid

    @classmethod
    def of(cls, image: Array, channel_axis: int | None, spacing: Sequence[float] | None) -> Self:
        """Sum the channels, each standardised, so that all count alike and bleaching does not."""
        channels = image[None] if channel_axis is None else np.moveaxis(image, channel_axis, 0)
        shape = channels.shape[1:]
        grid = CoarseGrid.at_most(_THUMBNAIL_PIXELS, shape, [1.0] * len(shape) if spacing is None else spacing)
        grey = np.zeros(grid.shape, np.float32)
        for channel in channels:
            small = grid.mean(np.nan_to_num(channel.astype(np.float32), copy=False, posinf=0, neginf=0))
            small = small.clip(*np.quantile(small, [0.0005, 0.9995]))
            grey += (small - small.mean()) / (small.std() or 1)
        return cls(grey, grid)

    def warp(self, before: Self, labels: Array) -> Array:
        """Move the labels of the frame `before` to where their pixels are in this one, by iterative Lucas-Kanade."""
        index: list[Any] = list(np.indices(labels.shape, np.int32, sparse=True))
        moving = [axis for axis, size in enumerate(self.grey.shape) if size > 1]
        if len(moving) < 2:
            return labels  # optical flow needs a plane
        flow = optical_flow_ilk(self.grey.squeeze(), before.grey.squeeze(), radius=7, num_warp=3)
        for axis, shifts in zip(moving, flow, strict=True):
            size = labels.shape[axis]
            steps = np.rint(np.clip(shifts * self.grid.factors[axis], -size, size)).astype(np.int32)
            index[axis] = np.clip(index[axis] + self.grid.enlarge(steps.reshape(self.grid.shape)), 0, size - 1)
        return np.asarray(labels[tuple(index)])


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
