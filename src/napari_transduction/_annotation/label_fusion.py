"""Patch-based label fusion (Coupé et al., 2011): a pixel takes the label of those like it in the frame before."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import measure

from .._priors.filters import smooth
from .._runtime.arrays import Array, Floats, Integers, Single
from .._runtime.compile import compiled
from .._runtime.threads import in_parallel

# A candidate this many of the finest pixels from where the flow points counts as twice as unlike.
_STRAY = 8.0
# A vote falls by a factor of e for each such share by which its patch is more unlike than the best.
_BANDWIDTH = 0.3
# Votes below exp(-this) are not counted.
_NEGLIGIBLE = 5.0
# Candidates lie on rings, whose radii grow by this factor.
_RING_RATIO = 1.5
# A patch is its middle and two rings, at these distances in the finest pixels. Their squared differences weigh so much.
_NEAR, _FAR = 2, 5
_MIDDLE_WEIGHT, _NEAR_WEIGHT, _FAR_WEIGHT = 4.0, 8.0, 4.0


class Patches(NamedTuple):
    """Planes from which a patch is read at any pixel: each channel smoothed, their roughness, and smoothed further."""

    #: Shape (z, y, x, planes).
    planes: Floats

    @classmethod
    def of(cls, channels: Floats, spacing: Sequence[float]) -> "Patches":
        """Describe channels of shape (channels, z, y, x)."""
        steps = np.array(spacing)
        fine = smooth(channels, 0.7, steps)
        coarse = smooth(channels, 1.5, steps)
        roughness = np.sqrt(smooth(np.square(channels - coarse).sum(0, keepdims=True), 1.5, steps))
        return cls(np.stack([1.5 * roughness[0], *fine, *coarse], -1))


def fused(before: Patches, labels: Integers, now: Patches, sources: Integers, spacing: Sequence[float]) -> Integers:
    """Label a frame from the (z, y, x) indices `labels` of the one before, of which 0 is the background.

    `sources` has each pixel's flat index there, by the optical flow. Candidates reach across the largest object, so
    that one which has gone is outvoted by the background round it.
    """
    shape = labels.shape
    moved = labels.take(sources)
    ndim = max(1, sum(length > 1 for length in shape))
    largest = np.bincount(labels.ravel())[1:].max(initial=0) * math.prod(spacing)
    width = max(4 * _FAR, largest ** (1 / ndim))
    pixels = np.flatnonzero(
        ndimage.maximum_filter(moved != 0, [2 * math.ceil(width / 4 / each) + 1 for each in spacing])
    )
    voted = moved.copy()
    patches = _flattened(before, now, spacing)
    candidates = (labels, sources.reshape(-1), *_candidates(width, shape, spacing))
    in_parallel(_vote, len(pixels), pixels, *patches, *candidates, voted.reshape(-1), work=100 * len(pixels))
    return _joined(voted, moved)


def _candidates(reach: float, shape: tuple[int, ...], spacing: Sequence[float]) -> tuple[Integers, Floats]:
    """Give the offsets of the pixels that vote, nearest first, and the factor on each one's unlikeness."""
    radii = _RING_RATIO ** np.arange(math.ceil(math.log(reach, _RING_RATIO)) + 1)
    offsets = np.unique(np.vstack([(0, 0, 0), *(_ring(radius, shape, spacing) for radius in radii)]), axis=0)
    distances = np.linalg.norm(offsets * np.array(spacing), axis=1)
    order = np.argsort(distances, kind="stable")
    return offsets[order], (1 + distances[order] / _STRAY).astype(np.float32)


def _flattened(before: Patches, now: Patches, spacing: Sequence[float]) -> tuple[Array, ...]:
    """Give both frames padded and flat, their strides, and the offsets and weights of a patch's values in them."""
    *shape, planes = before.planes.shape
    taps, weights = _taps(planes // 2, tuple(shape), spacing)
    margins = np.abs(taps).max(0) * (1, 1, 1, 0)
    padded = [np.pad(each.planes, margins[:, None], "edge") for each in (before, now)]
    strides = np.array([math.prod(padded[0].shape[axis:]) for axis in range(1, 5)])
    return padded[0].ravel(), padded[1].ravel(), strides, (taps + margins) @ strides, weights


def _joined(voted: Integers, moved: Integers) -> Integers:
    """Undo the pieces that lie apart from where the flow put their label, since like objects vote for each other.

    A label that has no other piece keeps those on the background: it has moved further than the flow could follow.
    """
    pieces = measure.label(voted)
    kept = np.zeros(pieces.max() + 1, bool)
    kept[pieces[voted == moved]] = kept[0] = True
    followed = np.zeros(max(voted.max(), moved.max()) + 1, bool)
    followed[voted[voted == moved]] = True
    return np.where(kept[pieces] | (~followed[voted] & (moved == 0)), voted, moved)


def _ring(radius: float, shape: tuple[int, ...], spacing: Sequence[float]) -> Integers:
    """Give the offsets at about `radius` along the axes and the diagonals between two of them."""
    moves = itertools.product(*((-1, 0, 1) if length > 1 else (0,) for length in shape))
    directions = np.array([move for move in moves if 0 < np.count_nonzero(move) <= 2], int).reshape(-1, 3)
    offsets = np.rint(radius * directions / np.linalg.norm(directions, axis=1, keepdims=True) / spacing).astype(int)
    ring: Integers = np.unique(offsets[offsets.any(1)], axis=0)
    return ring


def _taps(channels: int, shape: tuple[int, ...], spacing: Sequence[float]) -> tuple[Integers, Floats]:
    """List a patch's values as (z, y, x, plane), and the weights of their squared differences."""
    taps: list[tuple[int, ...]] = [(0, 0, 0, plane) for plane in range(1 + channels)]
    weights = [_MIDDLE_WEIGHT] * len(taps)
    for radius, first, weight in ((_NEAR, 1, _NEAR_WEIGHT), (_FAR, 1 + channels, _FAR_WEIGHT)):
        ring = _ring(radius, shape, spacing).tolist()
        taps += [(*offset, first + channel) for offset in ring for channel in range(channels)]
        weights += [weight / len(ring) for _ in ring for _ in range(channels)]
    return np.array(taps), np.array(weights, np.float32)


@compiled
def _vote(
    first: int,
    last: int,
    pixels: Integers,
    before: Floats,
    now: Floats,
    strides: Integers,
    taps: Integers,
    weights: Floats,
    labels: Integers,
    sources: Integers,
    offsets: Array,
    penalties: Floats,
    out: Integers,
) -> None:
    depth, height, width = labels.shape
    patch = np.empty(len(taps), np.float32)
    unlike = np.empty(len(offsets), np.float32)
    voted = np.empty(len(offsets), labels.dtype)
    for pixel in pixels[first:last]:
        row, x = divmod(pixel, width)
        z, y = divmod(row, height)
        for tap in range(len(taps)):
            patch[tap] = now[z * strides[0] + y * strides[1] + x * strides[2] + taps[tap]]
        row, x = divmod(sources[pixel], width)
        z, y = divmod(row, height)
        count = 0
        least = np.float32(np.inf)
        for candidate in range(len(offsets)):
            k = z + offsets[candidate, 0]
            j = y + offsets[candidate, 1]
            i = x + offsets[candidate, 2]
            if not (0 <= k < depth and 0 <= j < height and 0 <= i < width):
                continue
            start = k * strides[0] + j * strides[1] + i * strides[2]
            limit = least * (1 + _NEGLIGIBLE * _BANDWIDTH) / penalties[candidate]
            total = np.float32(1e-4)
            for tap in range(len(taps)):
                total += weights[tap] * (patch[tap] - before[start + taps[tap]]) ** 2
                if total > limit:
                    break
            else:
                unlike[count] = total * penalties[candidate]
                voted[count] = labels[k, j, i]
                least = min(least, unlike[count])
                count += 1
        out[pixel] = _winner(voted[:count], unlike[:count], least)


@compiled
def _winner(labels: Integers, unlike: Floats, least: Single) -> int:
    """Give the label with the most votes. The votes that are counted are set to infinitely unlike."""
    best = labels[0]
    most = 0.0
    if (labels == best).all():
        return best  # type: ignore[no-any-return]
    for first in range(len(labels)):
        total = 0.0
        for other in range(first, len(labels) if unlike[first] < np.inf else 0):
            if labels[other] == labels[first]:
                total += np.exp((1 - unlike[other] / least) / _BANDWIDTH)
                unlike[other] = np.inf
        if total > most:
            best = labels[first]
            most = total
    return best  # type: ignore[no-any-return]
