"""The network's input planes, from an image and the prompts for one label on a grid of cells."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Array, Floats, Single
from ..._runtime.compile import compiled
from .geodesic import raster_scan
from .grid import Grid

#: The image has at most this many channels.
CHANNELS = 3
#: The guide comes first. Then the first channel against the box and against the whole image, twice the guide's
#: standard deviation within the cell, its slope, and the share of the cell that takes part.
RELATIVE, ABSOLUTE, DETAIL, SLOPE, INSIDE = range(3, 8)
PROMPTS = slice(8, 13)
DENSITY = slice(13, 16)
DISTANCE = slice(16, 24)
CONTEXT = slice(24, 28)
PLANES = 28
#: Within `PROMPTS`: seeds of this label, other objects and the background; a box; a mask to correct, as 1 and -1.
OWN, OTHERS, BACKGROUND, BOX, MASK = range(8, 13)

# numba cannot read a global slice.
_FIRST_DENSITY = DENSITY.start
_FIRST_DISTANCE = DISTANCE.start
# Histogram bins along each axis by the number of channels, between these guide values.
_BINS = (64, 32, 20)
_RANGE = 3.0
_UNREACHED = 1e4


class Task(NamedTuple):
    """What the network is told beside the image and the prompts."""

    #: Pixels may belong to no label.
    has_background: bool
    #: Each label is one of many like objects.
    objects: bool


def blank(grid: Grid) -> Floats:
    """Make the planes for a grid, with no prompts yet."""
    return np.zeros((PLANES, *grid.shape), np.float32)


def fill(planes: Floats, averages: Floats, grid: Grid, spacing: Sequence[float], task: Task) -> Floats:
    """Fill `planes`, which hold the prompts, from the result of `average`.

    Returns the guide's normalisation: a centre for each channel, and last the inverse of a scale.
    """
    sizes = [step * each for step, each in zip(grid.step, spacing, strict=True)]
    used = [size for size, count in zip(sizes, grid.shape, strict=True) if count > 1]
    lengths = np.divide(sizes, min(used), dtype=np.float32)
    channels = len(averages) - 2
    flat = planes.reshape(PLANES, -1)
    normalisation = _normalise(averages.reshape(channels + 2, -1), flat)
    _densities(flat, channels, _BINS[channels - 1])
    _distances(planes, channels, lengths, 2 ** (5 - len(used)))
    coarseness = min(math.log2(max(grid.step)) / 3, 1)
    anisotropy = min(math.log2(max(used) / min(used)) / 3, 1.2)
    flat[CONTEXT] = np.array([[task.has_background], [task.objects], [coarseness], [anisotropy]], np.float32)
    return normalisation


@compiled
def guide(value: Single, centre: Single, gain: Single) -> Single:
    """Normalise one channel's value, linearly near `centre` and as a square root far from it."""
    scaled = (value - centre) * gain
    return scaled / np.sqrt(np.float32(1) + abs(scaled))  # type: ignore[no-any-return]


@compiled
def _example_weight(planes: Floats, cell: int) -> float:
    """How much a cell shows of the label's appearance: a mask counts only without seeds, and a box without either."""
    return planes[OWN, cell] + 1e-7 * (planes[MASK, cell] > 0) + 1e-14 * planes[BOX, cell]  # type: ignore[no-any-return]


@compiled
def _normalise(averages: Floats, planes: Floats) -> Floats:
    """Centre the channels on the label's seeds, and scale them by the geometric mean of the deviations."""
    channels = len(averages) - 2
    cells = averages.shape[1]
    inside = averages[channels + 1]
    sums = np.zeros(channels)
    examples = 1e-30
    taking_part = 1e-30
    mean = 0.0
    square = 0.0
    for cell in range(cells):
        weight = _example_weight(planes, cell) * inside[cell]
        if weight > 0:
            examples += weight
            for channel in range(channels):
                sums[channel] += weight * averages[channel, cell]
    for cell in range(cells):
        taking_part += inside[cell]
        mean += inside[cell] * averages[0, cell]
        square += inside[cell] * averages[0, cell] ** 2
    mean /= taking_part
    inverse_spread = np.float32(1 / np.sqrt(max(square / taking_part - mean**2, 0) + 1e-6))
    normalisation = np.empty(channels + 1, np.float32)
    normalisation[:channels] = sums / examples
    deviation = np.zeros(cells, np.float32)
    for channel in range(channels):
        for cell in range(cells):
            deviation[cell] += abs(averages[channel, cell] - normalisation[channel])
    floor = 1e-3
    for cell in range(cells):
        floor += 0.04 * inside[cell] * deviation[cell] / taking_part
    logarithms = 0.0
    sampled = 1e-30
    for cell in range(0, cells, 7):
        logarithms += inside[cell] * np.log(deviation[cell] + floor)
        sampled += inside[cell]
    gain = np.float32(np.exp(-logarithms / sampled))
    normalisation[channels] = gain
    for channel in range(channels):
        for cell in range(cells):
            planes[channel, cell] = guide(averages[channel, cell], normalisation[channel], gain) * (inside[cell] > 0)
    for cell in range(cells):
        planes[RELATIVE, cell] = guide(averages[0, cell], np.float32(mean), inverse_spread) * (inside[cell] > 0)
        planes[ABSOLUTE, cell] = guide(averages[0, cell], np.float32(0.5), np.float32(2)) * (inside[cell] > 0)
        planes[DETAIL, cell] = guide(averages[channels, cell], np.float32(0), 2 * gain)
        planes[INSIDE, cell] = inside[cell]
    return normalisation


@compiled
def _densities(planes: Floats, channels: int, bins: int) -> None:
    """Look each cell's guide up in histograms of the label's seeds, of the other seeds and of all cells."""
    cells = planes.shape[1]
    index = np.zeros(cells, np.uint32)
    for channel in range(channels):
        for cell in range(cells):
            place = (planes[channel, cell] + np.float32(_RANGE)) * np.float32(bins / 2 / _RANGE)
            index[cell] = index[cell] * bins + np.int32(min(max(place, np.float32(1)), np.float32(bins - 2)))
    counts = np.zeros((3, bins**channels), np.float32)
    for cell in range(cells):
        counts[0, index[cell]] += _example_weight(planes, cell)
        counts[1, index[cell]] += planes[OTHERS, cell] + planes[BACKGROUND, cell]
        counts[2, index[cell]] += planes[INSIDE, cell]
    for which in range(3):
        histogram = counts[which]
        for blur in range(max(channels, 2)):
            stride = bins ** (blur % channels)
            before = histogram * np.float32(0.5)
            above = histogram[stride:]
            for place in range(len(above)):
                above[place] += before[place]
            higher = before[stride:]
            for place in range(len(higher)):
                histogram[place] += higher[place]
        inverse = np.float32(1) / max(histogram.max(), np.float32(1e-30))
        for cell in range(cells):
            planes[_FIRST_DENSITY + which, cell] = np.sqrt(histogram[index[cell]] * inverse) * (
                planes[INSIDE, cell] > 0
            )


@compiled
def _smoothed(plane: Floats, lengths: Array) -> Floats:
    """Blur over three cells along each axis, less along those whose cells are long."""
    blurred = plane.copy().reshape(-1)
    stride = 1
    for axis in (2, 1, 0):
        if plane.shape[axis] > 1:
            share = np.float32(0.25) / lengths[axis] ** 2
            lines = blurred.reshape(-1, plane.shape[axis] * stride)
            flow = np.empty(lines.shape[1] - stride, np.float32)
            for line in lines:
                ahead = line[stride:]
                for i in range(len(flow)):
                    flow[i] = share * (ahead[i] - line[i])
                for i in range(len(flow)):
                    line[i] += flow[i]
                for i in range(len(flow)):
                    ahead[i] -= flow[i]
        stride *= plane.shape[axis]
    return blurred


@compiled
def _add_squared_slope(values: Floats, shape: tuple[int, ...], lengths: Array, total: Floats) -> None:
    stride = 1
    for axis in (2, 1, 0):
        if shape[axis] > 1:
            share = np.float32(0.5) / lengths[axis] ** 2
            lines = values.reshape(-1, shape[axis] * stride)
            totals = total.reshape(lines.shape)
            for number in range(len(lines)):
                line = lines[number]
                ahead = line[stride:]
                for sums in (totals[number], totals[number][stride:]):
                    for i in range(len(ahead)):
                        sums[i] += share * (ahead[i] - line[i]) ** 2
        stride *= shape[axis]


@compiled
def _distances(planes: Floats, channels: int, lengths: Array, scans: int) -> None:
    """Geodesic distances from the label's seeds and from the rest, at four costs.

    The costs are length, squared slope, unlikeness by the histograms, and squared deviation from the seeds' mean.
    """
    depth, height, width = planes.shape[1:]
    flat = planes.reshape(len(planes), -1)
    cells = flat.shape[1]
    rest = np.minimum(flat[OTHERS] + flat[BACKGROUND], np.float32(1))
    slope = np.zeros(cells, np.float32)
    deviations = np.zeros((2, cells), np.float32)
    for channel in range(channels):
        smooth = _smoothed(planes[channel], lengths)
        _add_squared_slope(smooth, (depth, height, width), lengths, slope)
        total = np.float32(0)
        count = np.float32(0)
        for cell in range(cells):
            total += smooth[cell] * rest[cell]
            count += rest[cell]
        mean = total / max(count, np.float32(1))
        for cell in range(cells):
            deviations[0, cell] += smooth[cell] ** 2
            deviations[1, cell] += (smooth[cell] - mean) ** 2
    inverse_slope = np.float32(1 / (slope.mean() + 1e-6))
    cost = np.empty((cells, 8), np.float32)
    distance = np.empty((cells, 8), np.float32)
    for cell in range(cells):
        flat[SLOPE, cell] = np.sqrt(np.sqrt(slope[cell] * inverse_slope)) * (flat[INSIDE, cell] > 0)
        least = np.float32(1e-3) if flat[INSIDE, cell] > 0 else np.float32(_UNREACHED)
        densities = flat[_FIRST_DENSITY, cell] + flat[_FIRST_DENSITY + 1, cell] + np.float32(0.1)
        for side in range(2):
            unlike = np.float32(1) - flat[_FIRST_DENSITY + side, cell] / densities
            cost[cell, side] = least + np.float32(1)
            cost[cell, 2 + side] = least + slope[cell] * inverse_slope
            cost[cell, 4 + side] = least + unlike * unlike * unlike * unlike
            cost[cell, 6 + side] = least + deviations[side, cell] ** 2
        for kind in range(4):
            distance[cell, 2 * kind] = np.float32(0) if flat[OWN, cell] else np.float32(_UNREACHED)
            distance[cell, 2 * kind + 1] = np.float32(0) if rest[cell] else np.float32(_UNREACHED)
    raster_scan(distance.reshape(depth, height, width, 8), cost.reshape(depth, height, width, 8), lengths, scans)
    for kind in range(4):
        unit = np.float32(4 if kind else 1)
        for cell in range(cells):
            own = np.float32(1) + unit * distance[cell, 2 * kind]
            other = np.float32(1) + unit * distance[cell, 2 * kind + 1]
            flat[_FIRST_DISTANCE + 2 * kind, cell] = np.float32(2) / np.sqrt(np.sqrt(own))
            flat[_FIRST_DISTANCE + 2 * kind + 1, cell] = (other - own) / (other + own)
