"""Find one label: run the network in a box, fit the box to the answer, and run it again."""

import math
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box, enclosing, extent
from ..._runtime.arrays import Floats, Integers
from ..._runtime.cancel import check_cancelled
from ..._runtime.compile import compiled
from . import cues
from .boxes import with_margin
from .features import Features
from .grid import Grid
from .network import NETWORKS
from .passes import run_pass
from .prediction import Prediction
from .prompts import Prompts

#: The next box holds the cells that are the label's, and all but this share of its probability on each side.
TAIL = 0.005
#: A pass is not repeated for the sake of fewer than this many times the cells to a pixel.
WORTH_REPEATING = 1.56
_MOST_PASSES = 5
_NEGLIGIBLE = -3.5
# Beyond the last cell with these log-odds, the label is not offered.
_POSSIBLE = -7.0


class Found(NamedTuple):
    """A label's prediction, and the box outside which no seed had a part in it."""

    prediction: Prediction
    seen: Box


def search(features: Features, prompts: Prompts, label: int, task: cues.Task, tight: Box, near: Box) -> Found:
    """Look for `label`, in boxes that hold `tight`, starting round the box `near`."""
    shape = features.shape
    grid = _grid(features, near, first=True)
    seen = tight
    latest = None
    for _ in range(_MOST_PASSES):
        check_cancelled()
        latest = run_pass(features, prompts, label, task, grid, latest)
        prediction = latest.prediction
        odds = latest.highest_odds
        covered = grid.pixels(shape)
        seen = enclosing(seen, covered)
        box = tight
        if cells := _box(_likely_bounds(odds, TAIL)):
            box = enclosing(box, grid.cropped(cells).pixels(shape))
        grown = _past_sides(box, covered, shape)
        next_grid = _grid(features, grown, first=False)
        if next_grid == grid or (grown == box and math.prod(grid.step) <= WORTH_REPEATING * math.prod(next_grid.step)):
            break
        grid = next_grid
    assert latest is not None
    # Cells beyond the image have learnt nothing, and must not be interpolated.
    sides = zip(shape, prediction.grid.first, prediction.grid.step, strict=True)
    odds = odds[tuple(slice(math.ceil(count / step) - int(first)) for count, first, step in sides)]
    cells = _box(_bounds_above(np.ascontiguousarray(odds), _POSSIBLE, 1)) or (slice(0, 1),) * 3
    claimed = _box(_bounds_above(latest.odds, 0.0, 0))
    size = extent(enclosing(tight, prediction.grid.cropped(claimed).pixels(shape)) if claimed else tight)
    return Found(prediction.cropped(cells)._replace(size=size), seen)


def _grid(features: Features, box: Box, *, first: bool) -> Grid:
    network = NETWORKS[features.ndim]
    box = with_margin(box, features.spacing, features.shape)
    cells = network.cells(math.prod(extent(box)), first=first)
    multiples = tuple(network.multiples[axis - features.slice_axis] for axis in range(3))
    return Grid.over(box, features.spacing, cells, multiples).moved_into(features.shape)


def _box(bounds: Integers) -> Box | None:
    """Make a box of starts and stops, unless it is empty."""
    starts, stops = bounds.tolist()
    return tuple(map(slice, starts, stops)) if stops[0] else None


@compiled
def _likely_bounds(odds: Floats, tail: float) -> Integers:
    """Bound the cells with positive log-odds, and the probability between its `tail` quantiles along each axis."""
    bounds = _bounds_above(odds, 0.0, 0)
    marginals = np.zeros((3, max(odds.shape)), np.float32)
    for place, value in np.ndenumerate(odds):
        if value > _NEGLIGIBLE:
            probability = np.float32(1) / (np.float32(1) + np.exp(-value))
            for axis in range(3):
                marginals[axis, place[axis]] += probability
    for axis in range(3 if marginals.any() else 0):
        totals = np.cumsum(marginals[axis])
        bounds[0, axis] = min(bounds[0, axis], np.searchsorted(totals, tail * totals[-1]))
        bounds[1, axis] = max(bounds[1, axis], np.searchsorted(totals, (1 - tail) * totals[-1]) + 1)
    return bounds


@compiled
def _bounds_above(odds: Floats, level: float, margin: int) -> Integers:
    """Give the starts and stops of the cells above `level`, with a margin in cells. Without any, the stops are 0."""
    bounds = np.zeros((2, 3), np.int64)
    bounds[0] = odds.size
    for place, value in np.ndenumerate(odds):
        if value > level:
            for axis in range(3):
                bounds[0, axis] = min(bounds[0, axis], max(place[axis] - margin, 0))
                bounds[1, axis] = max(bounds[1, axis], min(place[axis] + margin + 1, odds.shape[axis]))
    return bounds


def _past_sides(box: Box, covered: Box, shape: tuple[int, ...]) -> Box:
    """Extend a box by its own length wherever it reaches a side of `covered` beyond which the image goes on."""
    sides = []
    for part, limit, count in zip(box, covered, shape, strict=True):
        length = part.stop - part.start
        start = max(0, part.start - length) if part.start <= limit.start else part.start
        stop = min(count, part.stop + length) if part.stop >= limit.stop else part.stop
        sides.append(slice(start, stop))
    return tuple(sides)
