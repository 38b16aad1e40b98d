"""Join a label's separate strokes through what looks like them, such as a vessel marked on a few slices."""

import numpy as np

from .._arrays import Array, Bools, Integers
from .superpixels import Superpixels


def bridges(cells: Superpixels, held: Bools, strokes: Integers, cost: Array, allowed: Bools) -> Bools:
    """Mark the superpixels on the cheapest path between each two neighbouring strokes, if it is `allowed` throughout.

    The superpixels `held` make up the strokes, which `strokes` tells apart. `cost` is that of each contact.
    """
    first, second, count = cells.first, cells.second, len(held)
    added = np.zeros(count, bool)
    if len(np.unique(strokes[held])) < 2:
        return added
    cost = cost.astype(np.float32)
    distance, previous = cells.geodesic(np.where(held, 0, np.inf)[None], cost)[0], np.arange(count)
    for near, far in ((first, second), (second, first)):
        onward = (distance[near] + cost == distance[far]) & (distance[near] < distance[far])
        previous[far[onward]] = near[onward]
    # Doubling the stride follows every path back to its stroke in a few steps.
    origin, clear = previous, allowed | held
    for _ in range(count.bit_length()):
        origin, clear = origin[origin], clear & clear[origin]
    stroke = strokes[origin]
    meeting = np.flatnonzero((stroke[first] != stroke[second]) & held[origin[first]] & held[origin[second]])
    meeting = meeting[np.argsort((distance[first] + distance[second] + cost)[meeting])]
    pairs = np.sort([stroke[first[meeting]], stroke[second[meeting]]], axis=0)
    cheapest = meeting[np.unique(pairs[0] * count + pairs[1], return_index=True)[1]]
    cheapest = cheapest[clear[first[cheapest]] & clear[second[cheapest]]]
    ends = np.concatenate([first[cheapest], second[cheapest]])
    while len(ends := ends[~held[ends]]):
        added[ends] = True
        ends = previous[ends]
    return added
