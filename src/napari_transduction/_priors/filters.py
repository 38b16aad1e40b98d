"""Filters on a grid of shape (z, y, x); `planes` have one more axis in front."""

import math

import numpy as np

from .._runtime.arrays import Array, Bools, Floats
from .._runtime.compile import compiled
from .._runtime.threads import in_parallel
from .intensity import THICK

_MOST_TAPS = 60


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
            inner = math.prod(planes.shape[axis + 1 :])
            lines = planes.reshape(-1, size * inner)
            out = np.empty_like(lines)
            count = len(lines) * size
            in_parallel(_convolve, count, lines, taps.astype(np.float32), inner, out, work=planes.size * reach // 4)
            planes = out.reshape(planes.shape)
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


def squared_slope(planes: Floats, spacing: Array) -> Floats:
    """Sum the squared gradients of the planes, along the axes that are finely sampled."""
    total = np.zeros(planes.shape[1:], np.float32)
    for axis in np.flatnonzero(np.greater(total.shape, 2) & (spacing < THICK)):
        out = np.moveaxis(total, axis, 0)[1:-1]
        for plane in np.moveaxis(planes, axis + 1, 1):
            change = plane[2:] - plane[:-2]
            change *= np.float32(0.5 / spacing[axis])
            out += np.square(change, out=change)
    return total


@compiled
def _convolve(first: int, last: int, lines: Floats, taps: Floats, inner: int, out: Floats) -> None:
    """Filter along an axis whose entries are runs of `inner` values, repeating its ends."""
    size = lines.shape[1] // inner
    reach = len(taps) - 1
    while first < last:
        line, at = divmod(first, size)
        # Away from the ends, many runs are one stretch of memory.
        count = max(1, min(size - reach - at, last - first, 4096 // inner)) if at >= reach else 1
        source = lines[line]
        target = out[line, at * inner : (at + count) * inner]
        middle = source[at * inner :]
        for i in range(len(target)):
            target[i] = taps[0] * middle[i]
        for tap in range(1, reach + 1):
            before = source[max(at - tap, 0) * inner :]
            after = source[min(at + tap, size - 1) * inner :]
            weight = taps[tap]
            for i in range(len(target)):
                target[i] += weight * (before[i] + after[i])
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
