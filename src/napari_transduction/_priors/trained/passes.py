"""One pass of the network over a grid, helped by the pass before it.

A coarse pass sees further from the seeds, and a fine one places outlines better. So what the pass before was sure of is
shown to the next as sparse seeds, and the two answers are averaged.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..._runtime.arrays import Array, Bools, Floats, Integers, Single
from ..._runtime.compile import compiled
from . import cues
from .features import Features
from .grid import Grid, average
from .network import NETWORKS
from .prediction import Prediction, between, columns, row_of_cells
from .prompts import Prompts

#: A cell may be shown as a seed if the pass before gave these log-odds all round it.
SEED_ODDS = 1.0
#: Such seeds lie this many cells apart.
SEED_PITCH = 12.0
#: The share of the pass before in the answer.
MOMENTUM = 0.3
#: Taken off the log-odds of a correction, since a pixel that it breaks costs the user more than one that it misses.
CAUTION = 1.0


class Pass(NamedTuple):
    """A prediction, and the log-odds of its cells."""

    prediction: Prediction
    odds: Floats
    #: Those of a part thinner than the cell, which shows in the cell's standard deviation.
    highest_odds: Floats
    #: The most that any pass so far saw of other labels' strokes, as a length in the finest pixels.
    others: float


def run_pass(
    features: Features, prompts: Prompts, label: int, task: cues.Task, grid: Grid, before: Pass | None
) -> Pass:
    """Predict a label on a grid."""
    sizes = np.multiply(grid.step, features.spacing)
    cell_size = grid.cell_size(features.spacing)
    planes = prompts.planes(label, grid)
    if before:
        offsets, steps = grid.map_to(before.prediction.grid)
    # A correction's size is told by its stroke alone: further seeds would make a dab take a whole object.
    if before and not task.corrects:
        _add_seeds(before.odds, offsets, steps, SEED_ODDS, SEED_PITCH * cell_size / sizes, planes[cues.PROMPTS])
    others = float(planes[cues.OTHERS].sum()) * cell_size
    if before and others < before.others:
        # Labels that have gone out of sight are as good as an unpainted background.
        task = task._replace(has_background=max(task.has_background, 1 - others / before.others))
        others = before.others
    normalisation = cues.fill(planes, average(features.values, features.mask, grid), grid, features.spacing, task)
    axis = 1 + features.slice_axis
    output = NETWORKS[features.ndim](planes.swapaxes(1, axis), rough=prompts.rough is not None)
    coefficients = np.ascontiguousarray(output.swapaxes(1, axis))
    coefficients[0] -= CAUTION * task.corrects
    if before:
        _blend(before.prediction.coefficients, offsets, steps, np.float32(MOMENTUM), coefficients)
    odds = _odds(coefficients, planes[: len(features.values)], planes[cues.DETAIL], planes[cues.INSIDE])
    if task.corrects:
        mistake = _mistake(odds[1], planes)
        odds = np.where(mistake, odds[0], -np.inf), np.where(mistake, odds[1], -np.inf)
    return Pass(Prediction(label, grid, coefficients, normalisation, cell_size), *odds, others)


def _mistake(odds: Floats, planes: Floats) -> Bools:
    """Mark the cells that the label would gain and that are joined to its seeds, and the cells round them."""
    against = (planes[cues.OWN] > 0) & (planes[cues.MASK] < 1)
    pieces, count = ndimage.label(against | ((odds > 0) & (planes[cues.MASK] < 0)))
    joined = np.zeros(count + 1, bool)
    joined[pieces[against]] = True
    mistake: Bools = ndimage.maximum_filter(joined[pieces], 3) & (planes[cues.MASK] < 1)
    return mistake


@compiled
def _shared_cells(shape: tuple[int, ...], other: tuple[int, ...], offsets: Array, steps: Array) -> Integers:
    """Give the start and stop along each axis of a grid's cells whose centres lie in another grid."""
    box = np.empty((3, 2), np.int64)
    for axis in range(3):
        for end, place in enumerate((-0.5, other[axis] - 0.5)):
            box[axis, end] = min(max(np.ceil((place - offsets[axis]) * steps[axis]), 0), shape[axis])
    return box


@compiled
def _add_seeds(odds: Floats, offsets: Array, steps: Array, least: float, pitches: Array, prompts: Floats) -> None:
    """Mark the unpainted cells of a lattice as the label's, where all `odds` round them exceed `least`."""
    box = _shared_cells(prompts.shape[1:], odds.shape, offsets, steps)
    for z in range(box[0, 0], box[0, 1], max(1, int(pitches[0]))):
        k = int(z / steps[0] + offsets[0] + 0.5)
        for y in range(box[1, 0], box[1, 1], max(1, int(pitches[1]))):
            j = int(y / steps[1] + offsets[1] + 0.5)
            for x in range(box[2, 0], box[2, 1], max(1, int(pitches[2]))):
                i = int(x / steps[2] + offsets[2] + 0.5)
                around = odds[max(k - 1, 0) : k + 2, max(j - 1, 0) : j + 2, max(i - 1, 0) : i + 2]
                if around.min() > least and not prompts[:, z, y, x].any():
                    prompts[0, z, y, x] = 1


@compiled
def _blend(earlier: Floats, offsets: Array, steps: Array, share: Single, coefficients: Floats) -> None:
    """Mix a `share` of the earlier coefficients into `coefficients`, where the two grids overlap."""
    box = _shared_cells(coefficients.shape[1:], earlier.shape[1:], offsets, steps)
    cells, shares = columns(box, offsets, steps, earlier.shape[3])
    row = np.empty(earlier.shape[3] + 1, np.float32)
    for plane in range(len(earlier)):
        for z in range(box[0, 0], box[0, 1]):
            for y in range(box[1, 0], box[1, 1]):
                row_of_cells(earlier[plane], float(z), float(y), offsets, steps, row)
                out = coefficients[plane, z, y, box[2, 0] :]
                for x in range(len(cells)):
                    out[x] += share * (between(row, cells[x], shares[x]) - out[x])


@compiled
def _odds(coefficients: Floats, guides: Floats, detail: Floats, inside: Floats) -> tuple[Floats, Floats]:
    odds = np.where(inside > 0, coefficients[0], np.float32(-np.inf))
    for channel in range(len(guides)):
        odds += coefficients[1 + channel] * guides[channel]
    return odds, odds + np.abs(coefficients[1]) * detail
