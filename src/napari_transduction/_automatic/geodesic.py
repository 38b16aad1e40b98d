"""Geodesic distance on the pixel grid, by sweeps that repeat until nothing changes."""

import itertools

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._compile import compiled
from .._outlines import outline


def nearest(seeds: Integers, cost: Floats, spacing: Array, mask: Bools | None) -> tuple[Integers, Floats]:
    """Give each pixel of a (z, y, x) grid the label of the seed that is cheapest to reach, and the cost of the way.

    `cost` is per unit of length, and infinite where no path may go. Its dtype is that of the sums. Pixels out of
    reach get label 0.
    """
    labels = seeds.astype(np.int32)
    distance = np.where(seeds > 0, cost.dtype.type(0), cost.dtype.type(np.inf))
    straight = slanted = cost if mask is None else np.where(mask, cost, np.float32(np.inf))
    if mask is not None:
        # A slanted step beside the mask could slip between two of its pixels.
        slanted = np.where(outline(mask), np.float32(np.inf), straight)
    steps = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if step[:2] < (0, 0)])
    lengths = np.linalg.norm(steps * spacing, axis=1).astype(np.float32)
    _sweep(labels, distance, straight, slanted, steps, lengths / 2, lengths.dtype.type(spacing[2] / 2))
    return labels, distance


@compiled
def _sweep(
    labels: Integers, distance: Floats, straight: Floats, slanted: Floats, steps: Integers, halves: Floats, along: float
) -> None:
    depth, height, width = labels.shape
    # The pass in which each row last changed: a row need not look again at one that it has seen.
    changed = np.full((depth, height), -1)
    turn, busy = 0, True
    while busy or turn < 2:
        sign, busy = 1 - turn % 2 * 2, False
        for count in range(depth * height):
            z, y = divmod(count if sign > 0 else depth * height - 1 - count, height)
            gains = int(turn == 0)
            for step in range(len(steps)):
                to_z, to_y, to_x = z + sign * steps[step, 0], y + sign * steps[step, 1], steps[step, 2]
                if 0 <= to_z < depth and 0 <= to_y < height and changed[to_z, to_y] >= turn - 1:
                    cost = straight if abs(to_z - z) + abs(to_y - y) + abs(to_x) == 1 else slanted
                    here, there, half = max(0, -to_x), max(0, to_x), halves[step]
                    own, own_label, own_cost = distance[z, y, here:], labels[z, y, here:], cost[z, y, here:]
                    far, far_label, far_cost = (
                        distance[to_z, to_y, there:],
                        labels[to_z, to_y, there:],
                        cost[to_z, to_y, there:],
                    )
                    for x in range(width - abs(to_x)):
                        offer = far[x] + half * (own_cost[x] + far_cost[x])
                        better = offer < own[x]
                        own_label[x] = far_label[x] if better else own_label[x]
                        own[x] = offer if better else own[x]
                        gains += better
            if gains:
                changed[z, y], busy = turn, True
                own, own_label, own_cost = distance[z, y], labels[z, y], straight[z, y]
                for x in range(1, width):
                    offer = own[x - 1] + along * (own_cost[x] + own_cost[x - 1])
                    if offer < own[x]:
                        own[x], own_label[x] = offer, own_label[x - 1]
                for x in range(width - 1, 0, -1):
                    offer = own[x] + along * (own_cost[x] + own_cost[x - 1])
                    if offer < own[x - 1]:
                        own[x - 1], own_label[x - 1] = offer, own_label[x]
        turn += 1
