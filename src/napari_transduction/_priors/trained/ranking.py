"""The two labels that the predictions favour most at each pixel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box
from ..._grid.parts import Reach
from ..._runtime.arrays import Array, Bools, Floats, Integers
from ..._runtime.compile import compiled
from .cues import guide
from .features import Features
from .prediction import Prediction, between, columns, over_rows, row_of_cells

#: A label's log-odds count by its cell size to minus this power.
PRECISION_POWER = 1.0


class Ranking(NamedTuple):
    """Each pixel's best and second-best label, or 0 for none, and their log-odds times their precision."""

    #: Shape (2, z, y, x).
    labels: Integers
    scores: Floats
    #: For each label. The background's cells are infinite, and its precision is 0.
    cell_sizes: Floats
    precisions: Floats


def rank(
    predictions: Sequence[Prediction],
    features: Features,
    region: Box,
    background: int,
    reach: Reach | None,
    dtype: np.dtype[np.integer],
) -> Ranking:
    """Rank the labels in the box `region`, whose pixels are `features`. A `background` scores 0."""
    cell_sizes = np.full(max([background, *(each.label for each in predictions)]) + 1, np.inf, np.float32)
    for each in predictions:
        cell_sizes[each.label] = each.cell_size
    precisions = np.where(np.isfinite(cell_sizes), cell_sizes**-PRECISION_POWER, np.float32(0))
    labels = np.zeros((2, *features.shape), dtype)
    scores = np.full((2, *features.shape), -np.inf, np.float32)
    if background:
        offered = True if reach is None else reach.table()[reach.parts.of_pixel]
        np.copyto(labels[0], background, "unsafe", offered)
        np.copyto(scores[0], 0, where=offered)
    parts = np.empty((0, 0, 0), np.int32) if reach is None else reach.parts.of_pixel

    def enter(each: Prediction, box: Array, offsets: Array, steps: Array) -> None:
        allowed = np.empty(0, bool) if reach is None else reach.table(each.label)
        model = (each.label, precisions[each.label], each.coefficients, each.normalisation)
        _enter(*model, box, offsets, steps, features.values, parts, allowed, labels, scores)

    over_rows(predictions, region, enter)
    return Ranking(labels, scores, cell_sizes, precisions)


@compiled
def _enter(
    label: int,
    precision: float,
    coefficients: Floats,
    normalisation: Floats,
    box: Array,
    offsets: Array,
    steps: Array,
    features: Floats,
    parts: Integers,
    allowed: Bools,
    labels: Integers,
    scores: Floats,
) -> None:
    """Enter a label's log-odds times `precision` among each pixel's two best `scores` and their `labels`.

    If `parts` is not empty, it numbers the pixels, and the label is entered only in the parts that are `allowed`.
    """
    left, right = box[2]
    cells, shares = columns(box, offsets, steps, coefficients.shape[3])
    row = np.empty(coefficients.shape[3] + 1, np.float32)
    odds = np.empty(right - left, np.float32)
    slope = np.empty(right - left, np.float32)
    for z in range(box[0, 0], box[0, 1]):
        for y in range(box[1, 0], box[1, 1]):
            row_of_cells(coefficients[0], float(z), float(y), offsets, steps, row)
            for x in range(len(odds)):
                odds[x] = between(row, cells[x], shares[x])
            for channel in range(len(features)):
                row_of_cells(coefficients[1 + channel], float(z), float(y), offsets, steps, row)
                for x in range(len(odds)):
                    slope[x] = between(row, cells[x], shares[x])
                values = features[channel, z, y, left:]
                centre = normalisation[channel]
                gain = normalisation[-1]
                for x in range(len(odds)):
                    odds[x] += slope[x] * guide(values[x], centre, gain)
            for x in range(len(odds) if parts.size else 0):
                odds[x] = odds[x] if allowed[parts[z, y, left + x]] else -np.inf
            best = scores[0, z, y, left:]
            second = scores[1, z, y, left:]
            winner = labels[0, z, y, left:]
            rival = labels[1, z, y, left:]
            for x in range(len(odds)):
                score = odds[x] * np.float32(precision)
                old_best = best[x]
                old_second = second[x]
                old_winner = winner[x]
                old_rival = rival[x]
                rival[x] = old_winner if score > old_best else label if score > old_second else old_rival
                second[x] = max(min(score, old_best), old_second)
                winner[x] = label if score > old_best else old_winner
                best[x] = max(score, old_best)
