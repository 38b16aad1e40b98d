"""The grid of cells on which the network sees a box, and area averaging of an image onto it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box, extent
from ..._runtime.arrays import Array, Bools, Floats, Integers
from ..._runtime.compile import compiled

# Steps are powers of this, and cells lie on a lattice from the image's corner, so like boxes get the same cells.
_STEP_RATIO = 2**0.25


class Grid(NamedTuple):
    """Cell ``i`` along an axis covers the pixel coordinates from ``(first + i) * step`` to one step further."""

    first: tuple[float, ...]
    #: In pixels, and at least 1.
    step: tuple[float, ...]
    shape: tuple[int, ...]

    @classmethod
    def over(cls, box: Box, spacing: Sequence[float], cells: float, multiples: Sequence[int]) -> "Grid":
        """Cover a box with about `cells` cells or fewer, as near to cubes as the pixels allow.

        Each side is a multiple of one of `multiples`. Cells may reach beyond the box, and beyond the image.
        """
        cells = max(cells, 2 * math.prod(multiples))
        # No smaller cell can do, even if all pixels are cubes.
        pixels = math.prod(extent(box))
        least = (pixels / cells) ** (1 / max(1, sum(count > 1 for count in extent(box))))
        size = _STEP_RATIO ** max(0, math.floor(math.log(least, _STEP_RATIO)))
        while True:
            step = tuple(max(1.0, round(size / each, 6)) for each in spacing)
            needed = [math.ceil((part.stop - part.start) / each) for part, each in zip(box, step, strict=True)]
            shape = tuple(-(-count // unit) * unit for count, unit in zip(needed, multiples, strict=True))
            if math.prod(shape) <= cells:
                break
            size *= _STEP_RATIO
        middles = [(part.start + part.stop) / 2 / each for part, each in zip(box, step, strict=True)]
        first = tuple(round(middle - count / 2) for middle, count in zip(middles, shape, strict=True))
        return cls(first, step, shape)

    def moved_into(self, shape: Sequence[int]) -> "Grid":
        """Slide the grid until as few cells as possible lie outside an image."""
        sides = zip(self.first, self.step, self.shape, shape, strict=True)
        first = tuple(max(0, min(start, math.ceil(pixels / step) - count)) for start, step, count, pixels in sides)
        return self._replace(first=first)

    def cropped(self, cells: Box) -> "Grid":
        """Keep a box of the cells."""
        first = tuple(start + part.start for start, part in zip(self.first, cells, strict=True))
        return Grid(first, self.step, extent(cells))

    def cell_size(self, spacing: Sequence[float]) -> float:
        """A cell's shortest side, in the units of `spacing`, along the axes with more than one cell."""
        return min(step * each for step, each, count in zip(self.step, spacing, self.shape, strict=True) if count > 1)

    def map_to(self, other: "Grid") -> tuple[Array, Array]:
        """Give offsets and steps such that ``i / step + offset`` is the place of this grid's cell ``i`` in another."""
        steps = np.divide(other.step, self.step)
        return np.add(self.first, 0.5) / steps - other.first - 0.5, steps

    def centres(self, shape: Sequence[int]) -> tuple[Array, ...]:
        """Index an image at the pixel nearest to each cell's centre."""
        sides = zip(self.first, self.step, self.shape, shape, strict=True)
        lines = [((start + np.arange(count) + 0.5) * step).clip(max=pixels - 1) for start, step, count, pixels in sides]
        return np.ix_(*(line.astype(int) for line in lines))

    def pixels(self, shape: Sequence[int]) -> Box:
        """The pixels of an image whose centres lie in the grid."""
        sides = zip(self.first, self.step, self.shape, shape, strict=True)
        return tuple(
            slice(math.ceil(start * step - 0.5), min(pixels, math.ceil((start + count) * step - 0.5)))
            for start, step, count, pixels in sides
        )


def average(features: Floats, mask: Bools | None, grid: Grid) -> Floats:
    """Average `features`, of shape (channels, z, y, x) and 0 outside `mask`, over each cell.

    Two planes follow the channels: the first channel's standard deviation, and the share of the cell that takes part.
    """
    planes = np.empty((len(features) + 2, *grid.shape), np.float32)
    inside = np.empty((0, 0, 0), bool) if mask is None else mask
    _average(features, inside, np.array(grid.first), np.array(grid.step), planes)
    return planes


def mark(seeds: Integers, label: int, background: int, grid: Grid, planes: Floats) -> None:
    """Set three `planes` to 1 in the cells that hold a seed of `label`, of another object, and of `background`."""
    box = np.array([(part.start, part.stop) for part in grid.pixels(seeds.shape)])
    _mark(seeds, label, background, box, np.array(grid.first, int), np.array(grid.step), planes)


@compiled
def _overlap(pixel: int, low: float, high: float) -> float:
    return min(pixel + 1, high) - max(pixel, low)


@compiled
def _average(features: Floats, mask: Bools, first: Array, step: Array, planes: Floats) -> None:
    channels, depth, height, width = features.shape
    left = min(int(first[2] * step[2]), width)
    length = min(math.ceil((first[2] + planes.shape[3]) * step[2]), width) - left
    sums = np.empty((channels + 2, length), np.float32)
    cell = np.empty(channels + 2, np.float32)
    volume = np.float32(step[0] * step[1] * step[2])
    for k in range(planes.shape[1]):
        front = (first[0] + k) * step[0]
        for j in range(planes.shape[2]):
            top = (first[1] + j) * step[1]
            sums[:] = 0
            for z in range(int(front), min(math.ceil(front + step[0]), depth)):
                for y in range(int(top), min(math.ceil(top + step[1]), height)):
                    share = np.float32(_overlap(z, front, front + step[0]) * _overlap(y, top, top + step[1]))
                    for channel in range(channels):
                        row = features[channel, z, y, left:]
                        for x in range(length):
                            sums[channel, x] += share * row[x]
                    row = features[0, z, y, left:]
                    for x in range(length):
                        sums[channels, x] += share * row[x] * row[x]
                    if mask.size:
                        inside = mask[z, y, left:]
                        for x in range(length):
                            sums[channels + 1, x] += share * inside[x]
                    else:
                        for x in range(length):
                            sums[channels + 1, x] += share
            for i in range(planes.shape[3]):
                start = (first[2] + i) * step[2] - left
                for plane in range(channels + 2):
                    cell[plane] = 0
                for x in range(int(start), min(math.ceil(start + step[2]), length)):
                    share = np.float32(_overlap(x, start, start + step[2]))
                    for plane in range(channels + 2):
                        cell[plane] += share * sums[plane, x]
                inverse = np.float32(1) / max(cell[channels + 1], np.float32(1e-12))
                for channel in range(channels):
                    planes[channel, k, j, i] = cell[channel] * inverse
                variance = cell[channels] * inverse - (cell[0] * inverse) ** 2
                planes[channels, k, j, i] = np.sqrt(max(variance, np.float32(0)))
                planes[channels + 1, k, j, i] = cell[channels + 1] / volume


@compiled
def _mark(seeds: Integers, label: int, background: int, box: Array, first: Array, step: Array, planes: Floats) -> None:
    for z in range(box[0, 0], box[0, 1]):
        k = min(max(int((z + 0.5) / step[0]) - first[0], 0), planes.shape[1] - 1)
        for y in range(box[1, 0], box[1, 1]):
            j = min(max(int((y + 0.5) / step[1]) - first[1], 0), planes.shape[2] - 1)
            row = seeds[z, y, box[2, 0] : box[2, 1]]
            painted = False
            for x in range(len(row)):
                painted |= row[x] != 0
            for x in range(len(row) if painted else 0):
                if row[x]:
                    i = min(max(int((x + box[2, 0] + 0.5) / step[2]) - first[2], 0), planes.shape[3] - 1)
                    planes[0 if row[x] == label else 2 if row[x] == background else 1, k, j, i] = 1
