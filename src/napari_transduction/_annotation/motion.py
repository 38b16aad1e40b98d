"""Moving labels from one frame to the next: along the optical flow, and then by what each pixel looks like."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import ndimage
from skimage.registration import optical_flow_ilk

from .._grid.checks import checked_spacing
from .._grid.coarse import CoarseGrid
from .._grid.labels import LabelMap
from .._grid.outlines import outline
from .._grid.runs import Runs
from .._grid.volume import VolumeAxes
from .._runtime.arrays import Array, Floats, Integers
from .label_fusion import Patches, fused

# Motion is estimated on at most this many pixels. Label fusion puts the outlines right afterwards.
_FLOW_PIXELS = 80_000
# A frame's contrast is matched to that of the one before by at most this factor, or a vanished object would come back
# as amplified noise.
_MOST_GAIN = 1.5


@dataclass(frozen=True, eq=False)
class CentredFrame:
    """A frame as a volume, for comparing with the next."""

    #: Shape (channels, z, y, x), less each channel's median, and the standard deviation of each.
    channels: Floats
    deviations: Floats
    spacing: tuple[float, ...]
    #: A downsampled grey copy, for optical flow.
    grey: Floats
    grid: CoarseGrid

    @classmethod
    def of(cls, image: Array, channel_axis: int | None, spacing: Sequence[float] | None) -> Self:
        """The grey sums the channels, each standardised, so that all count alike and bleaching does not."""
        channels = image[None] if channel_axis is None else np.moveaxis(image, channel_axis, 0)
        axes = VolumeAxes.of(channels.shape[1:])
        steps = axes.spacing(checked_spacing(spacing, channels.ndim - 1))
        channels = np.nan_to_num(channels.astype(np.float32, "C"), copy=False, posinf=0, neginf=0).reshape(
            -1, *axes.shape
        )
        grid = CoarseGrid.at_most(_FLOW_PIXELS, axes.shape, steps)
        grey = np.zeros(grid.shape, np.float32)
        deviations = np.empty((len(channels), 1, 1, 1), np.float32)
        for channel, deviation in zip(channels, deviations, strict=True):
            small = grid.mean(channel)
            low, middle, high = np.quantile(small, [0.0005, 0.5, 0.9995])
            small = small.clip(low, high)
            deviation[...] = small.std() or 1
            grey += (small - small.mean()) / deviation
            channel -= middle
        return cls(channels, deviations, steps, grey, grid)

    def warp(self, before: Self, labels: Array) -> Array:
        """Give this frame the labels of the frame `before`."""
        runs = Runs(labels.reshape(self.grid.fine_shape))
        label_map = LabelMap(np.unique(runs.values[runs.values != 0]))
        if not len(label_map):
            return labels
        deviations = self.deviations.clip(before.deviations / _MOST_GAIN, before.deviations * _MOST_GAIN)
        earlier = Patches.of(before.channels / before.deviations, self.spacing)
        present = Patches.of(self.channels / deviations, self.spacing)
        indices = fused(earlier, label_map.seed_indices(runs), present, self._sources(before), self.spacing)
        return label_map.to_values(indices).reshape(labels.shape)

    def _sources(self, before: Self) -> Integers:
        """Give each pixel's flat index in the frame `before`, by iterative Lucas-Kanade."""
        shape = self.grid.fine_shape
        index: list[Any] = list(np.indices(shape, np.int32, sparse=True))
        moving = [axis for axis, size in enumerate(self.grey.shape) if size > 1]
        if len(moving) > 1:  # optical flow needs a plane
            flow = optical_flow_ilk(self.grey.squeeze(), before.grey.squeeze(), radius=7, num_warp=3)
            for axis, shifts in zip(moving, flow, strict=True):
                steps = np.rint(np.clip(shifts * self.grid.factors[axis], -shape[axis], shape[axis])).astype(np.int32)
                index[axis] = index[axis] + self.grid.enlarge(steps.reshape(self.grid.shape))
        return np.asarray(np.ravel_multi_index(index, shape, "clip"))


def anchored(seeds: Array, carried: Array) -> Array:
    """Add a seed in the middle of each carried object, or a small and faint one would fade out of the prior.

    An object gets none if it is only a speck, or if the user has painted on it or with its label.
    """
    inside = np.flatnonzero(carried)
    labels = carried.ravel()[inside]
    depth = ndimage.distance_transform_cdt(~outline(carried) & (carried != 0)).ravel()[inside]
    order = np.lexsort((-depth, labels))
    values, first = np.unique(labels[order], return_index=True)
    painted = seeds != 0
    free = ~np.isin(values, carried[painted]) & ~np.isin(values, seeds[painted])
    free &= depth[order[first]] != 0
    marked = seeds.astype(np.promote_types(seeds.dtype, carried.dtype))
    marked.flat[inside[order[first[free]]]] = values[free]
    return marked
