"""Kernels that carry values over a small graph, given as the two ends of each contact.

Each works in place on rows `start` to `stop`, and none depends on the order of the contacts beyond rounding.
"""

import numpy as np

from .._arrays import Array, Floats, Integers
from .._compile import compiled

_TOLERANCE, _MOST_TURNS = 2e-4, 400
_FLATTENING_TURNS = 40


@compiled
def relax(start: int, stop: int, first: Integers, second: Integers, cost: Floats, rows: Floats) -> None:
    """Find shortest paths by Bellman and Ford's method, forwards and backwards in turn."""
    for row in range(start, stop):
        distance, backwards, busy = rows[row], False, True
        while busy:
            busy = False
            for step in range(len(cost)):
                contact = len(cost) - 1 - step if backwards else step
                one, other = first[contact], second[contact]
                here, there = distance[one], distance[other]
                offer = min(here, there) + cost[contact]
                if offer < max(here, there):
                    distance[one if here > there else other], busy = offer, True
            backwards = not backwards


@compiled
def diffuse(
    start: int, stop: int, first: Integers, second: Integers, weights: Array, inverse: Array, rows: Array
) -> None:
    """Make the values harmonic wherever `inverse`, one over the degree, is not 0.

    The multilevel solver works on grids. These graphs are small enough for plain conjugate gradients, and give only a
    cue, so the last iterate will do.
    """
    count = len(inverse)
    for row in range(start, stop):
        x, residual, pushed = rows[row], np.zeros(count), np.zeros(count)
        direction, energy = x.copy(), 0.0
        # The first turn only finds the residual.
        for turn in range(_MOST_TURNS):
            for contact in range(len(weights)):
                flow = weights[contact] * (direction[first[contact]] - direction[second[contact]])
                pushed[first[contact]] += flow
                pushed[second[contact]] -= flow
            curvature = 1e-300
            for i in range(count):
                curvature += direction[i] * pushed[i]
            step = energy / curvature if turn else 0.0
            before, energy, error = energy, 0.0, 0.0
            for i in range(count):
                x[i] += step * direction[i]
                residual[i] -= (step if turn else 1.0) * pushed[i]
                scaled = residual[i] * inverse[i]
                energy += residual[i] * scaled
                error += scaled * scaled
            if error <= _TOLERANCE * _TOLERANCE * count:
                break
            keep = energy / before if turn else 0.0
            for i in range(count):
                direction[i], pushed[i] = residual[i] * inverse[i] + keep * direction[i], 0.0


@compiled
def flatten(
    start: int,
    stop: int,
    first: Integers,
    second: Integers,
    stiffness: Floats,
    steps: Floats,
    give: Floats,
    rows: Floats,
) -> None:
    """Denoise by total variation: an accelerated projected gradient on the flows across the contacts."""
    for row in range(start, stop):
        values, original, outflow = rows[row], rows[row].copy(), np.zeros(len(give), np.float32)
        flow, ahead = np.zeros(len(steps), np.float32), np.zeros(len(steps), np.float32)
        for turn in range(_FLATTENING_TURNS):
            momentum = np.float32(turn / (turn + 3) if turn < _FLATTENING_TURNS - 1 else 0)
            for contact in range(len(steps)):
                one, other, most = first[contact], second[contact], stiffness[contact]
                new = min(max(ahead[contact] + steps[contact] * (values[one] - values[other]), -most), most)
                ahead[contact], flow[contact] = new + momentum * (new - flow[contact]), new
                outflow[one] += ahead[contact]
                outflow[other] -= ahead[contact]
            for i in range(len(give)):
                values[i], outflow[i] = original[i] - give[i] * outflow[i], 0
