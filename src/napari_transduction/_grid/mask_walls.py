"""Keep a mask's thin walls on a coarse grid, where averaging would let labels through them."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from .._runtime.arrays import Bools
from .boxes import whole

#: Pixels count as walled apart if no path joins them within a tile this many coarse pixels wide, and one more.
TILE = 8


def mask_walls(mask: Bools, factors: Sequence[int]) -> Bools:
    """Mark coarse pixels that would link, by themselves or with their next neighbours, what the mask keeps apart."""
    ndim = mask.ndim
    shape = -(-np.array(mask.shape) // factors)
    side = np.minimum(shape, TILE)
    counts = -(-shape // side)
    reach = np.where(shape > TILE, side + 1, side)
    padding = ((counts - 1) * side + reach) * factors - mask.shape
    windows = sliding_window_view(np.pad(mask, [(0, n) for n in padding], "edge"), tuple(reach * factors))
    tiles = windows[tuple(slice(None, None, step) for step in side * factors)]
    within = tuple(range(-ndim, 0))
    mixed = tiles.any(within) & ~tiles.all(within)
    walls = np.zeros((*counts, *side), bool)
    if mixed.any():
        walls[mixed] = _in_tiles(tiles[mixed], factors)[:, *whole(side)]
    side_by_side = [axis for pair in enumerate(range(ndim, 2 * ndim)) for axis in pair]
    return walls.transpose(side_by_side).reshape(counts * side)[whole(shape)]


def _in_tiles(tiles: Bools, factors: Sequence[int]) -> Bools:
    """Find the walls in each of a stack of tiles."""
    faces = ndimage.generate_binary_structure(tiles.ndim, 1)
    faces[0] = faces[2] = False
    parts, count = ndimage.label(tiles, faces)
    # Specks that end within their tile lead nowhere.
    leaving = np.zeros(count + 1, bool)
    for axis in range(1, parts.ndim):
        leaving[parts.take([0, -1], axis)] = True
    parts *= leaving[parts]
    # Each coarse pixel's highest and lowest part.
    highest = parts
    lowest = np.where(parts > 0, parts, count + 1)
    for axis, factor in enumerate(factors, 1):
        views = [(slice(None),) * axis + (slice(offset, None, factor),) for offset in range(factor)]
        highest = np.max([highest[v] for v in views], 0)
        lowest = np.min([lowest[v] for v in views], 0)
    walls: Bools = lowest < highest
    highest[walls] = 0
    for axis in range(1, walls.ndim):
        part = np.moveaxis(highest, axis, 0)
        np.moveaxis(walls, axis, 0)[:-1] |= (part[:-1] != part[1:]) & (part[:-1] > 0) & (part[1:] > 0)
    return walls
