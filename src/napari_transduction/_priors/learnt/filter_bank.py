"""Describe each cell of a (z, y, x) grid by colour, edges, ridges, texture, direction and morphology.

The scale space is that of the à trous algorithm: each level doubles the gaps between the taps of one small filter, so
all levels cost the same. A saved model holds these responses, so changing them needs a new version of its file.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Array, Floats
from ..._runtime.cancel import check_cancelled
from ..filters import dilated_blur, dilated_extreme

_LEVELS = 5
# Differences below this share of the image's range are taken for noise, where a response is a ratio.
_FAINT = np.float32(0.02)


class Response(NamedTuple):
    """One plane of the filter bank."""

    kind: str
    #: It sees about ``2 ** level`` cells.
    level: int
    values: Floats


def responses(channels: Floats, leading: Floats, detail: Floats, spacing: Array, ndim: int) -> Iterator[Response]:
    """Filter cells whose `spacing` is in cells, and is infinite along an axis that the image lacks.

    Every one of `channels` gives its colour and contrast, and the rest comes from their `leading` mixtures, of which
    there are at most three. `detail` is the first mixture's variation within each cell.
    """
    gaps = [tuple(np.floor(2.0**level / spacing + 0.5).astype(int).tolist()) for level in range(_LEVELS + 1)]

    def blurred(planes: Floats, first: int, last: int) -> Floats:
        return functools.reduce(dilated_blur, gaps[first:last], planes)

    levels = list(itertools.accumulate(gaps[:_LEVELS], dilated_blur, initial=leading))
    colour = levels[1] if channels is leading else blurred(channels, 0, 1)
    surround = levels[3] if channels is leading else blurred(colour, 1, 3)
    yield from (Response("contrast", 0, plane) for plane in channels - surround)
    yield from (Response("colour", 1, plane) for plane in colour)
    for level in (0, *range(2, _LEVELS + 1)):
        yield from (Response("mean", level, plane) for plane in levels[level])
    yield Response("energy", 1, blurred(detail[None], 0, 2)[0])
    for level in range(_LEVELS):
        check_cancelled()
        steps = gaps[max(level - 1, 0)]
        gradient, curvatures = _derivatives(levels[level][0], steps, ndim)
        yield Response("slope", level, np.sqrt(sum(np.square(each) for each in gradient)))
        yield from (Response("curvature", level, each) for each in curvatures)
        if level < 3:
            band = np.abs(levels[level] - levels[level + 1]).sum(0, keepdims=True)
            energy = blurred(band, level, level + 2)
            yield Response("energy", level + 1, energy[0])
            yield Response("energy", level + 3, blurred(energy, level + 2, level + 4)[0])
        if level in (0, 2):
            tensor = np.stack([a * b for a, b in itertools.combinations_with_replacement(gradient, 2)])
            yield from _direction(blurred(tensor, level // 2, level // 2 + 3), level // 2 + 3, ndim)
    yield from _morphology(leading[0], gaps[:4])


def _derivatives(plane: Floats, gaps: tuple[int, ...], ndim: int) -> tuple[list[Array], list[Array]]:
    """Give the gradient and invariants of the Hessian, by central differences across `gaps`.

    In 2D the invariants are its eigenvalues. A third in 3D tells tubes from sheets.
    """
    padded = np.pad(plane, [(gap, gap) for gap in gaps], "edge")

    def at(*moves: tuple[int, int]) -> Floats:
        starts = [gap * (1 + dict(moves).get(axis, 0)) for axis, gap in enumerate(gaps)]
        return padded[tuple(slice(start, start + count) for start, count in zip(starts, plane.shape, strict=True))]

    axes = range(3 - ndim, 3)
    gradient = [at((axis, 1)) - at((axis, -1)) for axis in axes]
    diagonal = [at((axis, 1)) + at((axis, -1)) - 2 * plane for axis in axes]
    mixed = [
        (at((a, 1), (b, 1)) + at((a, -1), (b, -1)) - at((a, 1), (b, -1)) - at((a, -1), (b, 1))) / 4
        for a, b in itertools.combinations(axes, 2)
    ]
    mean = functools.reduce(np.add, diagonal) / ndim
    deviator = [each - mean for each in diagonal]
    variance = sum(np.square(each) for each in deviator) / 2 + sum(np.square(each) for each in mixed)
    spread = np.sqrt(variance)
    curvatures = [mean + spread, mean - spread]
    if ndim == 3:
        zz, yy, xx = deviator
        zy, zx, yx = mixed
        determinant = zz * yy * xx + 2 * zy * zx * yx - zz * yx**2 - yy * zx**2 - xx * zy**2
        curvatures.append(determinant / (variance + np.float32(1e-12)))
    return gradient, curvatures


def _direction(tensor: Floats, level: int, ndim: int) -> Iterator[Response]:
    """Give a structure tensor's anisotropic part over its trace, and the size of that part."""
    pairs = list(itertools.combinations_with_replacement(range(ndim), 2))
    squares = [plane for plane, (a, b) in zip(tensor, pairs, strict=True) if a == b]
    trace = functools.reduce(np.add, squares, _FAINT**2 / 16)
    parts = [(a - b) / trace for a, b in itertools.combinations(squares, 2)]
    parts += [2 * plane / trace for plane, (a, b) in zip(tensor, pairs, strict=True) if a != b]
    yield from (Response("direction", level, part) for part in parts)
    yield Response("coherence", level, np.sqrt(sum(np.square(part) for part in parts)))


def _morphology(plane: Floats, gaps: list[tuple[int, ...]]) -> Iterator[Response]:
    """Compare each cell with the dilation, erosion, closing and opening by ever larger boxes."""
    # The dilation of the negative is the negative of the erosion.
    signed = np.stack([plane, -plane])
    dilated = signed
    for level, gap in enumerate(gaps, 1):
        dilated = dilated_extreme(dilated, gap)
        above, below = dilated - signed
        yield Response("rank", level, (below - above) / (above + below + _FAINT))
        closed = functools.reduce(dilated_extreme, gaps[:level], -dilated)
        yield from (Response("top-hat", level, each) for each in -closed - signed)
