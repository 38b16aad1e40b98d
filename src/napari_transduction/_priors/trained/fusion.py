"""From the predictions for all labels to the seeds, prior and edge weights of one box of the image."""

import math
from collections.abc import Sequence

import numpy as np

from ..._grid.boxes import Box
from ..._grid.parts import Reach
from ..._paper.design import Design, Prior
from ..._runtime.arrays import Floats, Integers
from ..._runtime.compile import compiled
from ..._runtime.threads import in_parallel
from .features import Features
from .links import link
from .prediction import Prediction
from .ranking import Ranking, rank

#: Log-odds are divided by this, which makes the probabilities as often right as they claim.
TEMPERATURE = 1.1
#: A pixel with these log-odds becomes a seed. They are a confidence of 0.99.
SURE = math.log(199)
#: The prior's weight for each of the network's cells.
PRIOR_WEIGHT = 0.5


def fuse(
    predictions: Sequence[Prediction],
    features: Features,
    region: Box,
    seeds: Integers,
    background: int,
    reach: Reach | None,
) -> Design:
    """Design the system of the box `region`, whose pixels are `features` and `seeds`.

    The log-odds of a pixel's best label against its second are the two predictions' mean, weighted by precision.
    """
    ranking = rank(predictions, features, region, background, reach, seeds.dtype)
    grown = np.empty_like(seeds)
    sure = np.float32(SURE * TEMPERATURE)
    rows = seeds.shape[0] * seeds.shape[1]
    in_parallel(_grow, rows, ranking.labels, ranking.scores, ranking.precisions, sure, seeds, grown, work=seeds.size)
    free = grown == 0 if features.mask is None else (grown == 0) & features.mask
    prior = _prior(ranking, np.flatnonzero(free))
    del ranking  # before the graph takes its memory
    return Design(link(predictions, features, region, free), grown, prior)


def _prior(ranking: Ranking, pixels: Integers) -> Prior:
    shares = np.empty((2, len(pixels)), np.float32)
    pairs = np.empty((2, len(pixels)), ranking.labels.dtype)
    weights = np.empty(len(pixels), np.float32)
    ranks = (ranking.labels.reshape(2, -1), ranking.scores.reshape(2, -1), ranking.precisions, ranking.cell_sizes)
    constants = (np.float32(TEMPERATURE), PRIOR_WEIGHT)
    in_parallel(_fill_prior, len(pixels), pixels, *ranks, *constants, shares, pairs, weights, work=4 * len(pixels))
    return Prior(shares, pairs, weights)


@compiled
def _grow(
    first: int,
    last: int,
    labels: Integers,
    scores: Floats,
    precisions: Floats,
    sure: float,
    seeds: Integers,
    out: Integers,
) -> None:
    """Make a seed of each pixel whose best label claims it, leads by `sure`, and is the best of its neighbours too."""
    depth, height, width = seeds.shape
    for row in range(first, last):
        z, y = divmod(row, height)
        winner = labels[0, z, y]
        rival = labels[1, z, y]
        best = scores[0, z, y]
        second = scores[1, z, y]
        grown = out[z, y]
        painted = seeds[z, y]
        for x in range(width):
            lead = sure * (precisions[winner[x]] + precisions[rival[x]])
            grown[x] = winner[x] if (best[x] >= 0) & (best[x] - second[x] > lead) else 0
        for beside in (
            labels[0, max(z - 1, 0), y],
            labels[0, min(z + 1, depth - 1), y],
            labels[0, z, max(y - 1, 0)],
            labels[0, z, min(y + 1, height - 1)],
        ):
            for x in range(width):
                grown[x] = grown[x] if beside[x] == winner[x] else 0
        ahead = winner[1:]
        grown_ahead = grown[1:]
        for x in range(width - 1):
            grown[x] = grown[x] if ahead[x] == winner[x] else 0
        for x in range(width - 1):
            grown_ahead[x] = grown_ahead[x] if ahead[x] == winner[x] else 0
        for x in range(width):
            grown[x] = painted[x] if painted[x] else grown[x]


@compiled
def _fill_prior(
    first: int,
    last: int,
    pixels: Integers,
    labels: Integers,
    scores: Floats,
    precisions: Floats,
    cell_sizes: Floats,
    temperature: float,
    weight: float,
    shares: Floats,
    pairs: Integers,
    weights: Floats,
) -> None:
    for entry in range(first, last):
        pixel = pixels[entry]
        winner = labels[0, pixel]
        rival = labels[1, pixel]
        best = scores[0, pixel]
        share = np.float32(1)
        if rival:
            odds = (best - scores[1, pixel]) / (precisions[winner] + precisions[rival]) / temperature
            share = np.float32(1) / (np.float32(1) + np.exp(-odds))
        shares[0, entry] = share
        shares[1, entry] = np.float32(1) - share
        pairs[0, entry] = max(winner, 1)
        pairs[1, entry] = max(rival, 1)
        cell_size = min(cell_sizes[winner], cell_sizes[rival])
        weights[entry] = weight / (cell_size**2 if cell_size < math.inf else 1) if winner else 0
