"""Shape-based interpolation (Raya and Udupa, 1990) between the slices of a volume that are painted all over."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..._grid.boxes import enclosing, widen
from ..._runtime.arrays import Array, Bools, Integers
from .boxes import label_boxes


def interpolated(seeds: Integers, background: int, spacing: Sequence[float], mask: Bools | None) -> Integers | None:
    """Give labels between complete slices, and 0 elsewhere; None if no two such slices have an outline to carry.

    Only the axis with the most complete slices is followed.
    """
    if min(seeds.shape) == 1:
        return None
    pairs = [_pairs(seeds.swapaxes(0, axis), None if mask is None else mask.swapaxes(0, axis)) for axis in range(3)]
    axis = max(range(3), key=lambda each: len(pairs[each]))
    if not pairs[axis]:
        return None
    rough = np.zeros_like(seeds)
    steps = np.delete(spacing, axis)
    for first, last in pairs[axis]:
        ends = np.moveaxis(seeds, axis, 0)[[first, last]]
        _fill(ends, background, steps, np.moveaxis(rough, axis, 0)[first : last + 1])
    return rough


def _pairs(stack: Integers, mask: Bools | None) -> list[tuple[int, int]]:
    """List the successive complete slices that have others between them, and more than one label."""
    probe = (slice(None), slice(None, None, 7), slice(None, None, 7))
    masked = np.broadcast_to(False, stack.shape) if mask is None else ~mask
    candidates = np.flatnonzero(((stack[probe] != 0) | masked[probe]).all((1, 2))).tolist()
    complete = [index for index in candidates if stack[index].any() and ((stack[index] != 0) | masked[index]).all()]
    pairs = [(first, last) for first, last in itertools.pairwise(complete) if last > first + 1]
    return [pair for pair in pairs if np.count_nonzero(np.bincount(stack[list(pair)].ravel())[1:]) > 1]


def _fill(ends: Integers, background: int, steps: Array, out: Integers) -> None:
    """Fill a stack of slices from the labels of its two `ends`: each pixel takes the label it lies deepest in."""
    out[...] = background
    deepest = np.zeros(out.shape, np.float32)
    first, last = (label_boxes(end) for end in ends)
    for label in (first.keys() | last.keys()) - {background}:
        box = widen(enclosing(first.get(label) or last[label], last.get(label) or first[label]), [2, 2], out.shape[1:])
        before, after = ends[:, *box] == label
        depths = _depths(before, after, steps)
        shift = _shift(before, after)
        for index, share in enumerate(np.linspace(0, 1, len(out))):
            depth = (1 - share) * _moved(depths[0], share * shift) + share * _moved(depths[1], (share - 1) * shift)
            out[index][box][depth > deepest[index][box]] = label
            np.maximum(deepest[index][box], depth, out=deepest[index][box])


def _depths(before: Bools, after: Bools, steps: Array) -> list[Array]:
    """Give both shapes' signed distances. If one is empty, the other shrinks to nothing half-way."""
    depths = [_signed_distance(each, steps) for each in (before, after) if each.any()]
    if len(depths) == 1:
        depths.insert(int(before.any()), depths[0] - 2 * depths[0].max())
    return depths


def _signed_distance(shape: Bools, steps: Array) -> Array:
    signed: Array = ndimage.distance_transform_edt(shape, steps) - ndimage.distance_transform_edt(~shape, steps)
    return signed


def _shift(before: Bools, after: Bools) -> Array:
    """How far a shape has moved, in pixels: its centroid's move, times the share by which the two fail to overlap."""
    if not (smaller := min(before.sum(), after.sum())):
        return np.zeros(2)
    move: Array = np.argwhere(after).mean(0) - np.argwhere(before).mean(0)
    return move * float(1 - (before & after).sum() / smaller)


def _moved(depth: Array, shift: Array) -> Array:
    lines = (np.arange(count) - round(by) for count, by in zip(depth.shape, shift, strict=True))
    for axis, line in enumerate(lines):
        depth = depth.take(line, axis, mode="clip")
    return depth
