"""Filters on a grid of shape (z, y, x); `planes` have one more axis in front."""

import math
from collections.abc import Callable

import numpy as np

from .._runtime.arrays import Array, Bools, Floats
from .._runtime.compile import compiled
from .._runtime.threads import in_parallel
from .intensity import THICK

_MOST_TAPS = 60
_B3_SPLINE = np.array([6, 4, 1], np.float32) / 16


def smooth(planes: Floats, sigma: float, spacing: Array, mask: Bools | None = None) -> Floats:
    """Blur each plane with a Gaussian of `sigma` finest steps, ignoring what lies outside `mask`.

    Unlike SciPy's filter, this one uses vector instructions and all cores.
    """
    if mask is not None:
        share = smooth(mask[None].astype(np.float32), sigma, spacing)
        blurred: Array = smooth(planes * mask, sigma, spacing) / np.maximum(share, np.float32(1e-12)) * mask
        return blurred
    for axis, step in enumerate(spacing, 1):
        size = planes.shape[axis]
        reach = int(2.5 * sigma / step + 0.25)
        if size > 1 and reach > _MOST_TAPS:
            from scipy import ndimage  # slow to import

            # Three boxes come close to a Gaussian, and cost the same however wide they are.
            for _ in range(3):
                planes = ndimage.uniform_filter1d(planes, 2 * round(sigma / step) + 1, axis, mode="nearest")
        elif size > 1 and reach:
            taps = np.exp(-0.5 * (np.arange(reach + 1) * step / sigma) ** 2)
            taps /= 2 * taps.sum() - taps[0]
            if reach == 1:
                # Sixteenths leave quantised features exact, so the order of the axes cannot matter.
                taps[1] = round(16 * taps[1]) / 16
                taps[0] = 1 - 2 * taps[1]
            planes = _along(_convolve, planes, axis, taps.astype(np.float32), 1, work=planes.size * reach // 4)
    return planes


def denoise(planes: Floats, limit: float, spacing: Array, mask: Bools | None) -> Floats:
    """Take one step of edge-preserving (Huber) diffusion, in which no difference counts as more than `limit`.

    The arithmetic is exact on quantised features.
    """
    out = np.empty(planes.shape, np.float32)
    inside = np.ones(planes.shape[1:], bool) if mask is None else mask
    fine = (spacing < THICK) & np.greater(inside.shape, 1)
    rate = np.float32(0.1875 if fine.sum() < 3 else 0.125)
    rows = inside.shape[0] * inside.shape[1]
    in_parallel(_denoise, rows, planes, inside, fine, np.float32(limit), rate, out, work=planes.size)
    return out


def dilated_blur(planes: Floats, gaps: tuple[int, ...]) -> Floats:
    """Blur with the taps 1, 4, 6, 4, 1, set so many pixels apart along each axis. A gap of 0 leaves an axis alone."""
    for axis, gap in enumerate(gaps, 1):
        if gap and planes.shape[axis] > 1:
            planes = _along(_convolve, planes, axis, _B3_SPLINE, gap, work=planes.size // 2)
    return planes


def dilated_extreme(planes: Floats, gaps: tuple[int, ...]) -> Floats:
    """Take the maximum of three pixels, set so many apart along each axis."""
    for axis, gap in enumerate(gaps, 1):
        if gap and planes.shape[axis] > 1:
            planes = _along(_maximum, planes, axis, gap, work=planes.size // 2)
    return planes


def _along(kernel: Callable[..., None], planes: Floats, axis: int, *arguments: object, work: int) -> Floats:
    """Run a filter along an axis, whose entries are runs of the values on the later axes."""
    inner = math.prod(planes.shape[axis + 1 :])
    lines = np.ascontiguousarray(planes).reshape(-1, planes.shape[axis] * inner)
    out = np.empty_like(lines)
    in_parallel(kernel, len(lines) * planes.shape[axis], lines, *arguments, inner, out, work=work)
    return out.reshape(planes.shape)


@compiled
def _stretch(at: int, size: int, reach: int, left: int, inner: int) -> int:
    """Count the runs from `at` that a filter can take as one stretch of memory: many, away from the ends."""
    return max(1, min(size - reach - at, left, 4096 // inner)) if at >= reach else 1


@compiled
def _convolve(first: int, last: int, lines: Floats, taps: Floats, gap: int, inner: int, out: Floats) -> None:
    """Apply symmetric taps that lie `gap` runs apart, repeating the ends."""
    size = lines.shape[1] // inner
    while first < last:
        line, at = divmod(first, size)
        count = _stretch(at, size, gap * (len(taps) - 1), last - first, inner)
        source = lines[line]
        target = out[line, at * inner : (at + count) * inner]
        middle = source[at * inner :]
        for i in range(len(target)):
            target[i] = taps[0] * middle[i]
        for tap in range(1, len(taps)):
            before = source[max(at - gap * tap, 0) * inner :]
            after = source[min(at + gap * tap, size - 1) * inner :]
            weight = taps[tap]
            for i in range(len(target)):
                target[i] += weight * (before[i] + after[i])
        first += count


@compiled
def _maximum(first: int, last: int, lines: Floats, gap: int, inner: int, out: Floats) -> None:
    size = lines.shape[1] // inner
    while first < last:
        line, at = divmod(first, size)
        count = _stretch(at, size, gap, last - first, inner)
        target = out[line, at * inner : (at + count) * inner]
        middle = lines[line, at * inner :]
        before = lines[line, max(at - gap, 0) * inner :]
        after = lines[line, min(at + gap, size - 1) * inner :]
        for i in range(len(target)):
            target[i] = max(middle[i], max(before[i], after[i]))
        first += count


@compiled
def _denoise(
    first: int, last: int, planes: Floats, inside: Bools, fine: Bools, limit: float, rate: float, out: Floats
) -> None:
    depth, height, width = inside.shape
    move = np.empty(width, np.float32)
    for row in range(first, last):
        z, y = divmod(row, height)
        open_here = inside[z, y]
        for plane in range(len(planes)):
            for x in range(width):
                move[x] = 0
            for side in range(6):
                axis = side // 2
                sign = side % 2 * 2 - 1
                to_z = z + sign if axis == 0 else z
                to_y = y + sign if axis == 1 else y
                to_x = sign if axis == 2 else 0
                if fine[axis] and 0 <= to_z < depth and 0 <= to_y < height:
                    here = max(0, -to_x)
                    there = max(0, to_x)
                    near = planes[plane, z, y, here:]
                    far = planes[plane, to_z, to_y, there:]
                    open_there = inside[to_z, to_y, there:]
                    total = move[here:]
                    for x in range(width - abs(to_x)):
                        total[x] += min(max(far[x] - near[x], -limit), limit) * np.float32(open_there[x])
            source = planes[plane, z, y]
            target = out[plane, z, y]
            for x in range(width):
                target[x] = source[x] + rate * move[x] * np.float32(open_here[x])
