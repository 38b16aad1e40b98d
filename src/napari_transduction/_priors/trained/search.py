"""Find one label: run the network in a box, fit the box to the answer, and run it again."""

import math
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box, extent, widen
from ..._runtime.arrays import Array, Bools, Floats, Integers
from ..._runtime.cancel import check_cancelled
from . import cues
from .boxes import union, with_margin
from .features import Features
from .geodesic import raster_scan
from .grid import Grid, average, mark
from .network import NETWORKS
from .prediction import Prediction

#: The first pass has this share of the usual cells.
FIRST_EFFORT = 0.35
#: The next box holds the cells with these log-odds.
LIKELY = -1.0
#: A pass is not repeated for the sake of fewer than this many times the cells to a pixel.
WORTH_REPEATING = 1.56
#: A path from the seeds costs this much for each cell's negative log-odds, and lowers the log-odds allowed at its end.
CROSSING_COST = 1.0
# Those allowed log-odds. The lowest leaves doubt, since a label may have a part that is not joined to its seeds.
_HIGHEST_CEILING = 10.0
_LOWEST_CEILING = -4.5
_MOST_PASSES = 5
# Beyond the last cell with these log-odds, the label is not offered.
_POSSIBLE = -7.0


class Found(NamedTuple):
    """A label's prediction, and the box outside which no seed had a part in it."""

    prediction: Prediction
    seen: Box


def search(
    features: Features, seeds: Integers, label: int, background: int, task: cues.Task, tight: Box, near: Box
) -> Found:
    """Look for `label`, whose seeds fill the box `tight`, starting round the box `near`."""
    shape = features.shape
    grid = _grid(features, near, FIRST_EFFORT)
    seen = tight
    for _ in range(_MOST_PASSES):
        check_cancelled()
        prediction, odds = _predict(features, seeds, label, background, task, grid)
        covered = grid.pixels(shape)
        seen = union(seen, covered)
        box = tight
        if cells := _bounds(odds > LIKELY):
            box = union(box, prediction.cropped(cells).grid.pixels(shape))
        grown = _past_sides(box, covered, shape)
        next_grid = _grid(features, grown, 1)
        if next_grid == grid or (grown == box and math.prod(grid.step) <= WORTH_REPEATING * math.prod(next_grid.step)):
            break
        grid = next_grid
    cells = _bounds(odds > _POSSIBLE) or (slice(0, 1),) * 3
    on_image = [
        math.ceil(count / step) - int(first) for count, first, step in zip(shape, *prediction.grid[:2], strict=True)
    ]
    cells = widen(cells, [1, 1, 1], np.minimum(on_image, odds.shape).tolist())
    return Found(prediction.cropped(cells)._replace(size=extent(box)), seen)


def _grid(features: Features, box: Box, effort: float) -> Grid:
    network = NETWORKS[2 + (features.shape[0] > 1)]
    box = with_margin(box, features.spacing, features.shape)
    cells = effort * network.cells(math.prod(extent(box)))
    return Grid.over(box, features.spacing, cells, network.multiples).moved_into(features.shape)


def _predict(
    features: Features, seeds: Integers, label: int, background: int, task: cues.Task, grid: Grid
) -> tuple[Prediction, Floats]:
    """Run the network on a grid. Also returns each cell's log-odds."""
    planes = cues.blank(grid)
    mark(seeds, label, background, grid, planes[cues.PROMPTS])
    normalisation = cues.fill(planes, average(features.values, features.mask, grid), grid, features.spacing, task)
    network = NETWORKS[2 + (features.shape[0] > 1)]
    # The network has learnt thick slices along z only.
    thickest = int(np.argmax(features.spacing)) if network.ndim == 3 else 0
    coefficients = network(planes.swapaxes(1, 1 + thickest)).swapaxes(1, 1 + thickest)
    odds = coefficients[0].copy()
    for channel in range(len(features.values)):
        odds += coefficients[1 + channel] * planes[channel]
    # A part thinner than a cell shows in the cell's standard deviation, and may be likely where the mean is not.
    odds += np.abs(coefficients[1]) * planes[cues.DETAIL]
    excess = np.maximum(odds - _ceiling(odds, planes[cues.OWN] > 0, np.multiply(grid.step, features.spacing)), 0)
    coefficients[0] -= excess
    odds -= excess
    odds[planes[cues.INSIDE] == 0] = -np.inf
    sides = zip(grid.step, features.spacing, grid.shape, strict=True)
    cell_size = min(step * spacing for step, spacing, count in sides if count > 1)
    return Prediction(label, grid, coefficients, normalisation, cell_size), odds


def _ceiling(odds: Floats, seeded: Bools, sizes: Array) -> Floats:
    """The highest log-odds that each cell may have, which fall with the unlikely ground between it and the seeds."""
    distance = np.where(seeded, np.float32(0), np.float32(_HIGHEST_CEILING - _LOWEST_CEILING))[..., None]
    cost = np.maximum(np.float32(-CROSSING_COST) * odds, 0)[..., None]
    lengths = (sizes / sizes[np.greater(odds.shape, 1)].min()).astype(np.float32)
    before = math.inf
    # A winding path takes two scans for each turn.
    while before - (total := float(distance.sum(dtype=float))) > _HIGHEST_CEILING:
        raster_scan(distance, cost, lengths, 2)
        before = total
    ceiling: Floats = np.float32(_HIGHEST_CEILING) - distance[..., 0]
    return ceiling


def _bounds(marked: Bools) -> Box | None:
    """The smallest box that holds the marked cells."""
    rows = np.asarray(marked.any(2))
    lines = [np.flatnonzero(line) for line in (rows.any(1), rows.any(0), marked.any((0, 1)))]
    return tuple(slice(int(line[0]), int(line[-1]) + 1) for line in lines) if len(lines[0]) else None


def _past_sides(box: Box, covered: Box, shape: tuple[int, ...]) -> Box:
    """Extend a box by its own length wherever it reaches a side of `covered` beyond which the image goes on."""
    sides = []
    for part, limit, count in zip(box, covered, shape, strict=True):
        length = part.stop - part.start
        start = max(0, part.start - length) if part.start <= limit.start else part.start
        stop = min(count, part.stop + length) if part.stop >= limit.stop else part.stop
        sides.append(slice(start, stop))
    return tuple(sides)
