"""Unsmoothed aggregation: merge strongly linked nodes, and form the Galerkin product that links the aggregates.

Each works on blocks ``first`` to ``last`` of the nodes, which `bounds` delimits. No aggregate spans two blocks.
"""

import numpy as np

from .._runtime.arrays import Bools, Floats, Integers
from .._runtime.compile import compiled
from .chunks import Links

#: A link is strong for a node if it weighs at least this share of the node's heaviest.
STRONG = 0.4
#: A node whose links to free nodes make up less than this share of its diagonal is left to the smoother.
LOOSE = 0.5
#: The aggregate of a node that is fixed, or left to the smoother.
NONE = -1
_WAITING = -2
_WINDOW = 1024
_LONGEST = 62


@compiled
def weigh(
    first: int,
    last: int,
    bounds: Integers,
    links: Links,
    ground: Floats,
    free: Bools,
    inverse: Floats,
    threshold: Floats,
) -> None:
    """Find each node's inverse diagonal, and the `threshold` of its strong links: 0 if it joins no aggregate."""
    indptr, columns, places, weights, shift = links
    for node in range(np.uint32(bounds[first]), np.uint32(bounds[last])):
        row = np.uint32(node >> shift)
        lane = np.uint32(node - (row << shift))
        diagonal = ground[node]
        linked = np.float32(0)
        heaviest = np.float32(0)
        if free[node]:
            for entry in range(indptr[row], indptr[row + 1]):
                weight = weights[np.uint64(places[entry] + lane) if shift else np.uint64(entry)]
                diagonal += weight
                weight *= free[columns[entry] + lane]
                linked += weight
                heaviest = weight if weight > heaviest else heaviest
        inverse[node] = np.float32(1) / diagonal if free[node] and diagonal > 0 else 0
        threshold[node] = STRONG * heaviest if linked > LOOSE * diagonal else 0


@compiled
def aggregate(
    first: int, last: int, bounds: Integers, links: Links, threshold: Floats, aggregates: Integers, counts: Integers
) -> None:
    """Number the aggregates of each block from 0, and count them.

    Every member is joined to its aggregate by a link that is strong for that member, so no aggregate straddles an edge.
    """
    indptr, columns, places, weights, shift = links
    for block in range(first, last):
        low = np.uint32(bounds[block])
        high = np.uint32(bounds[block + 1])
        count = 0
        for node in range(low, high):
            aggregates[node] = _WAITING if threshold[node] > 0 else NONE
        # A node whose strong neighbours are all unclaimed becomes a root, and claims those that it is strong for.
        for node in range(low, high):
            if aggregates[node] != _WAITING:
                continue
            row = np.uint32(node >> shift)
            lane = np.uint32(node - (row << shift))
            for entry in range(indptr[row], indptr[row + 1]):
                other = columns[entry] + lane
                weight = weights[np.uint64(places[entry] + lane) if shift else np.uint64(entry)]
                if weight >= threshold[node] and low <= other < high and aggregates[other] >= 0:
                    break
            else:
                for entry in range(indptr[row], indptr[row + 1]):
                    other = columns[entry] + lane
                    weight = weights[np.uint64(places[entry] + lane) if shift else np.uint64(entry)]
                    if weight >= threshold[other] and low <= other < high and aggregates[other] == _WAITING:
                        aggregates[other] = aggregates[node] = count
                count += aggregates[node] == count
        # The others follow a strong link: to a claimed node if they can, or else towards ever heavier links.
        for node in range(low, high):
            if aggregates[node] != _WAITING:
                continue
            row = np.uint32(node >> shift)
            lane = np.uint32(node - (row << shift))
            leader = np.int64(-1)
            best = np.float32(0)
            for entry in range(indptr[row], indptr[row + 1]):
                other = columns[entry] + lane
                weight = weights[np.uint64(places[entry] + lane) if shift else np.uint64(entry)]
                if weight >= threshold[node] and low <= other < high:
                    merit = (
                        weight if aggregates[other] >= 0 else (STRONG * weight if threshold[other] > weight else 0.0)
                    )
                    if merit > best:
                        leader = np.int64(other)
                        best = np.float32(merit)
            aggregates[node] = _WAITING - 1 - (node if leader < 0 else leader)
        for node in range(low, high):
            end = np.int64(node)
            while aggregates[end] < _WAITING:
                leader = _WAITING - 1 - aggregates[end]
                if leader == end:
                    aggregates[end] = count
                    count += 1
                end = leader
            aggregates[node] = aggregates[end]
        counts[block] = count


@compiled
def renumber(first: int, last: int, bounds: Integers, starts: Integers, aggregates: Integers) -> None:
    """Number the aggregates of each block from its entry in `starts`."""
    for block in range(first, last):
        part = aggregates[bounds[block] : bounds[block + 1]]
        start = starts[block]
        for node in range(len(part)):
            part[node] += start if part[node] >= 0 else 0


@compiled
def contract(
    low: int,
    high: int,
    start: int,
    links: Links,
    ground: Floats,
    aggregates: Integers,
    heads: Integers,
    following: Integers,
    slots: Integers,
    coarse: Links,
    coarse_ground: Floats,
) -> None:
    """Sum the links of nodes `low` to `high` into rows of `coarse`, one for each of their aggregates from `start` on.

    Its `indptr` gets the rows' lengths. Links to nodes without an aggregate become ground. `heads` and `slots`
    (-1 at first) and `following` are scratch.
    """
    indptr, columns, places, weights, shift = links
    coarse_indptr, coarse_columns, _, coarse_weights, _ = coarse
    for member in range(high - 1, low - 1, -1):
        if aggregates[member] >= 0:
            following[member - low] = heads[aggregates[member] - start]
            heads[aggregates[member] - start] = member
    filled = 0
    for index in range(len(heads)):
        begin = filled
        grounded = 0.0
        node = np.int64(heads[index])
        while node >= 0:
            grounded += ground[node]
            row = np.uint32(node >> shift)
            lane = np.uint32(node - (row << shift))
            for entry in range(indptr[row], indptr[row + 1]):
                other = aggregates[columns[entry] + lane]
                weight = weights[np.uint64(places[entry] + lane) if shift else np.uint64(entry)]
                if other < 0:
                    grounded += weight
                elif other != start + index and weight > 0:
                    if slots[other] >= begin:
                        coarse_weights[np.uint32(slots[other])] += weight
                    else:
                        slots[other] = filled
                        coarse_columns[filled] = other
                        coarse_weights[filled] = weight
                        filled += 1
            node = np.int64(following[node - low])
        coarse_indptr[index] = filled - begin
        coarse_ground[start + index] = grounded


@compiled
def sort_rows(start: int, lengths: Integers, ranks: Integers, sorted_lengths: Integers) -> None:
    """Rank the coarse nodes from `start` on by their number of links, within windows that keep neighbours close.

    Sweeps then run twice as fast, since the processor can foresee where each row ends.
    """
    counts = np.empty(_LONGEST + 2, np.int64)
    for low in range(0, len(lengths), _WINDOW):
        window = lengths[low : low + _WINDOW]
        for length in range(len(counts)):
            counts[length] = 0
        for length in window:
            counts[min(length, _LONGEST) + 1] += 1
        for length in range(_LONGEST):
            counts[length + 1] += counts[length]
        for index, length in enumerate(window):
            ranks[start + low + index] = rank = start + low + counts[min(length, _LONGEST)]
            sorted_lengths[rank] = length
            counts[min(length, _LONGEST)] += 1


@compiled
def place_rows(start: int, part: Links, ranks: Integers, coarse: Links, aggregates: Integers) -> None:
    """Copy the rows from `contract` into `coarse` in their ranked order, and rename the `aggregates` to match."""
    lengths, columns, _, weights, _ = part
    indptr, coarse_columns, _, coarse_weights, _ = coarse
    source = np.uint64(0)
    for index in range(len(lengths)):
        rank = ranks[start + index]
        for entry in range(indptr[rank], indptr[rank + 1]):
            coarse_columns[entry] = ranks[columns[source]]
            coarse_weights[entry] = weights[source]
            source += np.uint64(1)
    for node in range(len(aggregates)):
        if aggregates[node] >= 0:
            aggregates[node] = ranks[aggregates[node]]
