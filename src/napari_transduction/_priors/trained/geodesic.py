"""Geodesic distances from a label's seeds and from the rest, by raster scans (Toivanen, 1996).

Planes are flat, and belong to a grid of `shape` whose cells measure `lengths` along z, y and x.
"""

import numpy as np

from ..._runtime.arrays import Array, Floats
from ..._runtime.compile import compiled
from ..._solver.lanes import LANES, load, minimum, repeat, store

#: A path costs its length; its squared slope; its unlikeness to the seeds by histogram; its deviation from their mean;
#: its darkness; and its brightness. Each cost has two lanes: from the label's seeds, and from the rest.
LENGTH, EDGES, UNLIKE, DEVIATION, DARK, BRIGHT = range(6)
COSTS = 6
UNREACHED = 1e4


@compiled
def path_costs(
    guides: Floats,
    brightness: Floats,
    densities: Floats,
    rest: Floats,
    inside: Floats,
    shape: tuple[int, ...],
    lengths: Array,
) -> Floats:
    """Give each cell's `COSTS`, with shape (cells, `LANES`). `densities` are those under the two sets of seeds."""
    cells = len(inside)
    slope = np.zeros(cells, np.float32)
    deviations = np.zeros((2, cells), np.float32)
    for guide in guides:
        smooth = _smoothed(guide, shape, lengths)
        _add_squared_slope(smooth, shape, lengths, slope)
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
    level = _smoothed(brightness, shape, lengths)
    cost = np.zeros((cells, LANES), np.float32)
    for cell in range(cells):
        least = np.float32(1e-3) if inside[cell] > 0 else np.float32(UNREACHED)
        inverse_density = np.float32(1) / (densities[0, cell] + densities[1, cell] + np.float32(0.1))
        dark = max(np.float32(0.6) - np.float32(0.7) * level[cell], np.float32(0)) ** 2
        bright = max(np.float32(0.6) + np.float32(0.7) * level[cell], np.float32(0)) ** 2
        for side in range(2):
            unlike = (np.float32(1) - densities[side, cell] * inverse_density) ** 2
            cost[cell, 2 * LENGTH + side] = least + np.float32(1)
            cost[cell, 2 * EDGES + side] = least + slope[cell] * inverse_slope
            cost[cell, 2 * UNLIKE + side] = least + unlike * unlike
            cost[cell, 2 * DEVIATION + side] = least + deviations[side, cell] * deviations[side, cell]
            cost[cell, 2 * DARK + side] = least + dark * dark * dark
            cost[cell, 2 * BRIGHT + side] = least + bright * bright * bright
    return cost


@compiled
def distances(cost: Floats, own: Floats, rest: Floats, shape: tuple[int, ...], lengths: Array) -> Floats:
    """Give the cost of the cheapest path to each cell through its 8 or 26 neighbours, with the shape of `cost`."""
    distance = np.full(cost.shape, UNREACHED, np.float32)
    for cell in range(len(cost)):
        if own[cell]:
            distance[cell, 0::2] = 0
        if rest[cell]:
            distance[cell, 1::2] = 0
    # A scan follows a path until it turns back along z or y. In a volume there are more ways round.
    for scan in range(4 if shape[0] > 1 else 8):
        _scan(distance.reshape(-1), cost.reshape(-1), shape, lengths, 1 - scan % 2 * 2)
    return distance


@compiled
def _scan(distance: Floats, cost: Floats, shape: tuple[int, ...], lengths: Array, sign: int) -> None:
    """Lower each row from the rows before it, forwards if `sign` is 1 and backwards if -1, and then along itself."""
    depth, height, width = shape
    along = repeat(np.float32(lengths[2]))
    size = width * LANES
    for count in range(depth * height):
        row = count if sign > 0 else depth * height - 1 - count
        z, y = divmod(row, height)
        start = row * size
        for dz, dy in ((0, 1), (1, -1), (1, 0), (1, 1)):
            if not (0 <= z - sign * dz < depth and 0 <= y - sign * dy < height):
                continue
            beside = start - sign * (dz * height + dy) * size
            squared = (dz * lengths[0]) ** 2 + (dy * lengths[1]) ** 2
            straight = repeat(np.float32(np.sqrt(squared)))
            slanted = repeat(np.float32(np.sqrt(squared + lengths[2] ** 2)))
            left = load(distance, beside)
            middle = left
            for x in range(0, size, LANES):
                right = load(distance, beside + min(x + LANES, size - LANES))
                price = load(cost, start + x)
                offer = minimum(middle + straight * price, minimum(left, right) + slanted * price)
                store(distance, start + x, minimum(offer, load(distance, start + x)))
                left = middle
                middle = right
        for first, step in ((start, LANES), (start + size - LANES, -LANES)):
            best = load(distance, first)
            for x in range(first + step, first + width * step, step):
                best = minimum(best + along * load(cost, x), load(distance, x))
                store(distance, x, best)


@compiled
def _smoothed(plane: Floats, shape: tuple[int, ...], lengths: Array) -> Floats:
    """Blur over three cells along each axis, less along those whose cells are long."""
    blurred = plane.copy()
    stride = 1
    for axis in (2, 1, 0):
        if shape[axis] > 1:
            share = np.float32(0.25) / lengths[axis] ** 2
            lines = blurred.reshape(-1, shape[axis] * stride)
            flow = np.empty(lines.shape[1] - stride, np.float32)
            for line in lines:
                ahead = line[stride:]
                for i in range(len(flow)):
                    flow[i] = share * (ahead[i] - line[i])
                for i in range(len(flow)):
                    line[i] += flow[i]
                for i in range(len(flow)):
                    ahead[i] -= flow[i]
        stride *= shape[axis]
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
