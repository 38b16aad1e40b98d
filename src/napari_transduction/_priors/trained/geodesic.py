"""Geodesic distance on a grid, by raster scans (Toivanen, 1996)."""

import numpy as np

from ..._runtime.arrays import Array, Floats, Single
from ..._runtime.compile import compiled


@compiled
def raster_scan(distance: Floats, cost: Floats, spacing: Array, scans: int) -> None:
    """Lower `distance` in place to that of the cheapest path to each cell, through its 8 or 26 neighbours.

    Both arrays have shape (z, y, x, transforms), and `cost` is per unit of `spacing`. Scans run forwards and backwards
    in turn, and each follows a path until it turns back along z or y.
    """
    depth, height, width, lanes = distance.shape
    rows = distance.reshape(depth, height, width * lanes)
    costs = cost.reshape(depth, height, width * lanes)
    along = np.float32(spacing[2])
    last = (width - 1) * lanes
    for scan in range(scans):
        sign = 1 - scan % 2 * 2
        for count in range(depth * height):
            z, y = divmod(count if sign > 0 else depth * height - 1 - count, height)
            row = rows[z, y]
            price = costs[z, y]
            for dz, dy in ((0, 1), (1, -1), (1, 0), (1, 1)):
                if 0 <= z - sign * dz < depth and 0 <= y - sign * dy < height:
                    beside = rows[z - sign * dz, y - sign * dy]
                    straight = np.float32(np.hypot(dz * spacing[0], dy * spacing[1]))
                    slanted = np.float32(np.hypot(straight, along))
                    _relax(row, beside, price, straight, last + lanes)
                    _relax(row[lanes:], beside, price[lanes:], slanted, last)
                    _relax(row, beside[lanes:], price, slanted, last)
            gap = np.uint64(lanes)
            for i in range(np.uint64(last)):
                offer = row[i] + along * price[i + gap]
                row[i + gap] = offer if offer < row[i + gap] else row[i + gap]
            for back in range(last):
                j = np.uint64(last - 1 - back)
                offer = row[j + gap] + along * price[j]
                row[j] = offer if offer < row[j] else row[j]


@compiled
def _relax(row: Floats, beside: Floats, price: Floats, length: Single, count: int) -> None:
    for i in range(count):
        offer = beside[i] + length * price[i]
        row[i] = offer if offer < row[i] else row[i]
