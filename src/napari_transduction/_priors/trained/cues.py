"""The network's input planes, from an image and the prompts for one label on a grid of cells."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..._grid.boxes import bounding_box, extent
from ..._runtime.arrays import Array, Bools, Floats, Single
from ..._runtime.compile import compiled
from .geodesic import COSTS, DARK, EDGES, LENGTH, UNLIKE, distances, path_costs
from .grid import Grid
from .histograms import bin_numbers, histogram, look_up

#: The image has at most this many channels.
CHANNELS = 3
#: The guide comes first. Then the first channel against the box and against the whole image, twice the guide's
#: standard deviation within the cell, its slope, and the share of the cell that takes part.
RELATIVE, ABSOLUTE, DETAIL, SLOPE, INSIDE = range(3, 8)
PROMPTS = slice(8, 13)
DENSITY = slice(13, 17)
DISTANCE = slice(17, 25)
#: Which seeds are nearer by a path that avoids dark walls, and by one that avoids bright walls.
WALLS = slice(25, 27)
#: Whether the cell's value is commoner near the label's seeds or near the rest.
REGIONAL = 27
CONTEXT = slice(28, 32)
PLANES = 32
#: Within `PROMPTS`: seeds of this label, other objects and the background; an enclosure and rough labels, as 1 and -1.
OWN, OTHERS, BACKGROUND, BOX, MASK = range(8, 13)

# numba cannot read a global slice.
_FIRST_DENSITY = DENSITY.start
_FIRST_DISTANCE = DISTANCE.start
_FIRST_WALL = WALLS.start
_CHUNK = 240
_CORE = 0.75
_DEEPER = 2.5


class Task(NamedTuple):
    """What the network is told beside the image and the prompts."""

    #: How far pixels may belong to no label, from 0 to 1.
    has_background: float
    #: Each label is one of many like objects.
    objects: bool
    #: The image is a coarser copy, whose pixels are this many of those that the result is for.
    stretch: float = 1.0
    #: The label's seeds point at a mistake in the rough labels.
    corrects: bool = False
    #: The label is the background of those rough labels.
    erases: bool = False


def fill(planes: Floats, averages: Floats, grid: Grid, spacing: Sequence[float], task: Task) -> Floats:
    """Fill `planes`, which hold the prompts, from the result of `average`.

    Returns the guide's normalisation: a centre for each channel, and last the inverse of a scale.
    """
    lengths = np.divide(np.multiply(grid.step, spacing), grid.cell_size(spacing), dtype=np.float32)
    flat = planes.reshape(PLANES, -1)
    sources = flat[OWN] if flat[OWN].any() else _core((planes[BOX] > 0) | (planes[MASK] > 0)).ravel()
    rest = np.minimum(flat[OTHERS] + flat[BACKGROUND] + np.maximum(-flat[BOX], 0), 1)
    if task.corrects:
        rest[_deeper(planes[MASK] == -1, planes[OWN] > 0, lengths).ravel()] = 1
    normalisation = _fill(flat, averages.reshape(len(averages), -1), sources, rest, grid.shape, lengths)
    coarseness = min(math.log2(max(grid.step) * task.stretch) / 3, 1)
    anisotropy = min(math.log2(lengths[np.greater(grid.shape, 1)].max()) / 3, 1.2)
    # If no other seeds are in sight, labels that lie out of sight are as good as an unpainted background.
    has_background = max(task.has_background, not flat[OTHERS].any())
    context = (-1 if task.erases else has_background, -1 if task.corrects else task.objects, coarseness, anisotropy)
    flat[CONTEXT] = np.array(context, np.float32)[:, None]
    return normalisation


def _core(region: Bools) -> Floats:
    """Mark the cells that lie deepest in a region. They stand in for seeds if there are none."""
    core = np.zeros(region.shape, np.float32)
    if region.any():
        box = bounding_box(region)
        inside = region[box].squeeze()
        depth = ndimage.distance_transform_cdt(np.pad(np.atleast_1d(inside), 1))
        depth = depth[(slice(1, -1),) * depth.ndim].reshape(extent(box))
        core[box] = depth >= _CORE * depth.max()
    return core


def _deeper(struck: Bools, stroke: Bools, lengths: Array) -> Bools:
    """Mark the cells that lie much deeper in a region than a stroke does, and so are likely right."""
    if struck.all():
        return ~struck
    depth = ndimage.distance_transform_edt(struck, lengths)
    deeper: Bools = depth > _DEEPER * depth[stroke].max(initial=0) + 1
    return deeper


@compiled
def guide(value: Single, centre: Single, gain: Single) -> Single:
    """Normalise one channel's value, linearly near `centre` and as a square root far from it."""
    scaled = (value - centre) * gain
    return scaled / np.sqrt(np.float32(1) + abs(scaled))  # type: ignore[no-any-return]


@compiled
def _fill(
    planes: Floats, averages: Floats, examples: Floats, rest: Floats, shape: tuple[int, ...], lengths: Array
) -> Floats:
    channels = len(averages) - 2
    normalisation = _normalise(averages, examples, planes)
    index = bin_numbers(planes[:channels])
    # Rough labels show what the rest looks like only where nothing surer does.
    others = rest + np.float32(1e-7) * np.maximum(-planes[MASK], np.float32(0))
    for number, weights in enumerate((examples, others, planes[INSIDE], planes[BACKGROUND])):
        counts = histogram(index, weights, channels)
        table = np.sqrt(counts / max(counts.max(), np.float32(1e-30)))
        look_up(table, index, planes[INSIDE], planes[_FIRST_DENSITY + number])
    _fill_distances(planes, channels, examples, rest, shape, lengths)
    _fill_regional(planes, index, channels)
    return normalisation


@compiled
def _normalise(averages: Floats, examples: Floats, planes: Floats) -> Floats:
    """Centre the channels on the label's seeds, and scale them by the geometric mean of the deviations."""
    channels = len(averages) - 2
    cells = averages.shape[1]
    inside = averages[channels + 1]
    sums = np.zeros(channels)
    total = 1e-30
    taking_part = 1e-30
    mean = 0.0
    square = 0.0
    for cell in range(cells):
        weight = examples[cell] * inside[cell]
        if weight > 0:
            total += weight
            for channel in range(channels):
                sums[channel] += weight * averages[channel, cell]
    for cell in range(cells):
        taking_part += inside[cell]
        mean += inside[cell] * averages[0, cell]
        square += inside[cell] * averages[0, cell] ** 2
    mean /= taking_part
    inverse_spread = np.float32(1 / np.sqrt(max(square / taking_part - mean**2, 0) + 1e-6))
    normalisation = np.empty(channels + 1, np.float32)
    normalisation[:channels] = sums / total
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
def _fill_distances(
    planes: Floats, channels: int, examples: Floats, rest: Floats, shape: tuple[int, ...], lengths: Array
) -> None:
    """For each cost, give the label's lead over the rest from -1 to 1, and but for the walls its closeness too."""
    inside = planes[INSIDE]
    cost = path_costs(planes[:channels], planes[RELATIVE], planes[_FIRST_DENSITY:], rest, inside, shape, lengths)
    distance = distances(cost, examples, rest, shape, lengths)
    for cell in range(len(rest)):
        planes[SLOPE, cell] = cost[cell, 2 * EDGES] - np.float32(1e-3) if inside[cell] > 0 else np.float32(0)
    planes[SLOPE] = np.sqrt(np.sqrt(planes[SLOPE]))
    # Lanes are copied into planes a cache's worth at a time, since only planes are vectorised.
    lanes = np.empty((2 * COSTS, _CHUNK), np.float32)
    for start in range(0, len(rest), _CHUNK):
        count = min(_CHUNK, len(rest) - start)
        for cell in range(count):
            for lane in range(2 * COSTS):
                lanes[lane, cell] = distance[start + cell, lane]
        for kind in range(COSTS):
            unit = np.float32(1 if kind == LENGTH else 4)
            own = lanes[2 * kind]
            other = lanes[2 * kind + 1]
            lead = planes[_FIRST_DISTANCE + 2 * kind + 1 if kind < DARK else _FIRST_WALL + kind - DARK, start:]
            for cell in range(count):
                lead[cell] = (other[cell] - own[cell]) / (other[cell] + own[cell] + np.float32(2) / unit)
            if kind < DARK:
                closeness = planes[_FIRST_DISTANCE + 2 * kind, start:]
                for cell in range(count):
                    closeness[cell] = np.float32(2) / np.sqrt(np.sqrt(np.float32(1) + unit * own[cell]))


@compiled
def _fill_regional(planes: Floats, index: Array, channels: int) -> None:
    """Compare histograms of the cells that the geodesic distances give to the label and to the rest, from -1 to 1."""
    lead = planes[_FIRST_DISTANCE + 2 * EDGES + 1] + planes[_FIRST_DISTANCE + 2 * UNLIKE + 1]
    weights = lead * np.abs(lead) * planes[INSIDE]
    own = histogram(index, weights, channels)
    rest = histogram(index, -weights, channels)
    own /= max(own.sum(), np.float32(1e-30))
    rest /= max(rest.sum(), np.float32(1e-30))
    look_up((own - rest) / (own + rest + np.float32(1e-4)), index, planes[INSIDE], planes[REGIONAL])
