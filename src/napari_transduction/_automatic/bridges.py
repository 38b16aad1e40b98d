"""Join a label's separate strokes through what looks like them, such as a vessel marked on a few slices."""

import numpy as np

from .._arrays import Bools, Floats
from .superpixels import Superpixels


def bridges(cells: Superpixels, held: Bools, cost: Floats, allowed: Bools) -> Bools:
    """Mark the superpixels on the cheapest paths between strokes, for each path that is `allowed` throughout.

    The strokes are the superpixels `held`, and `cost` is that of each contact.
    """
    first, second, count = cells.first, cells.second, len(held)
    added = np.zeros(count, bool)
    strokes = cells.pieces(held)
    if len(np.unique(strokes[held])) < 2:
        return added
    distance, previous = cells.geodesic(held, cost), np.arange(count)
    for near, far in ((first, second), (second, first)):
        onward = (distance[near] + cost == distance[far]) & (distance[near] < distance[far])
        previous[far[onward]] = near[onward]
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
