"""Let labels that lie far apart share one solve, so that a thousand cells cost about what ten do.

The summed score of such a group falls into patches: the connected components of where it exceeds a small cut-off. If a
patch holds seeds or prior of one label alone, the maximum principle bounds the other labels' scores in it by the
cut-off. If not, its labels are solved again in sparser groups, down to one label a solve.
"""

from collections.abc import Iterator

import numpy as np

from .._grid.labels import index_type
from .._runtime.arrays import Bools, Floats, Integers
from .._runtime.compile import compiled
from .._solver.chunks import Links
from .._solver.lanes import LANES
from .system import System

# Up to this many labels, each has a solve of its own.
_FEW = 6
# The side in pixels of the cells in which labels are first kept apart.
_CELL = 8


def share_solves(system: System, waiting: Bools) -> Iterator[Integers]:
    """Yield groups of labels until the caller has struck them all from the table `waiting`."""
    kind = index_type(len(waiting) - 1)
    if len(waiting) - 1 > _FEW:
        cells = _boxes(system, len(waiting)) // _CELL
        taken = np.empty(cells[:, 1].max(0) + 1, bool)
        margins = np.zeros(len(waiting), np.int64)
        # Raster order packs tightly. The largest label, which is the background if there is one, is left for last.
        largest = np.prod(np.maximum(cells[:, 1] - cells[:, 0] + 1, 0), 1).argmax()
        order = np.lexsort([*cells[:, 0].T[::-1], np.arange(len(cells)) == largest])
        while len(labels := order[waiting[order]]) > 1:
            taken.fill(False)
            group = np.sort(labels[:-1][_pack(cells[labels[:-1]], margins[labels[:-1]], taken)]).astype(kind)
            yield group
            clashed = group[waiting[group]]
            if 2 * len(clashed) > len(group):  # scores reach far here, so the others need not find out for themselves
                margins[labels] = np.maximum(margins[labels], 2 * margins[clashed].min() + 1)
            else:
                margins[clashed] = 2 * margins[clashed] + 1
            np.minimum(margins, max(taken.shape), out=margins)
    yield from np.flatnonzero(waiting).astype(kind)[:, None]


def separate(system: System, chosen: Bools, x: Floats, cutoff: float) -> tuple[Integers, Integers]:
    """Find the owner of each stored pixel where the group's score `x` exceeds `cutoff`, and the labels so settled."""
    owners = (system.seeds * chosen.take(system.seeds)).astype(index_type(len(chosen) - 1))
    clashed = np.zeros(len(chosen), bool)
    if system.prior is not None:
        _claim(system.free, system.prior.scores, system.prior.labels, chosen, x, cutoff, owners, clashed)
    _flood_fill(system.links, system.moving, system.moving & (x > cutoff), owners, clashed, np.empty(len(x), np.uint32))
    owners *= ~clashed.take(owners)
    return owners, np.flatnonzero(chosen & ~clashed).astype(owners.dtype)


def _boxes(system: System, size: int) -> Integers:
    """Give the bounding box of each label's stored seeds and prior. Shape (labels, 2, 3)."""
    boxes = np.empty((size, 2, 3), np.int64)
    boxes[:, 0] = 1 << 40
    boxes[:, 1] = 0
    shape = np.array([1, 1, 1, *(length for length in system.chunks.shape if length > 1)][-3:])
    prior = system.prior
    scores, labels = prior[:2] if prior else (np.empty((0, 0), np.float32), np.empty((0, 0), system.seeds.dtype))
    _bound(system.chunks.starts, shape, system.seeds, system.free, scores, labels, boxes)
    return boxes


@compiled
def _pack(cells: Integers, margins: Integers, taken: Bools) -> Bools:
    """Pack greedily: choose each box that stays clear of those chosen before, margins and a cell between included."""
    chosen = np.empty(len(cells), np.bool_)
    for box in range(len(cells)):
        low = cells[box, 0]
        high = cells[box, 1]
        margin = margins[box]
        chosen[box] = True
        # The first pass tests the box, and the second marks it if it passed.
        for marking in (False, True):
            if not chosen[box]:
                break
            for z in range(max(low[0] - margin, 0), min(high[0] + margin + 2, taken.shape[0])):
                for y in range(max(low[1] - margin, 0), min(high[1] + margin + 2, taken.shape[1])):
                    for x in range(max(low[2] - margin, 0), min(high[2] + margin + 2, taken.shape[2])):
                        chosen[box] &= marking or not taken[z, y, x]
                        taken[z, y, x] |= marking
    return chosen


@compiled
def _bound(
    starts: Integers, shape: Integers, seeds: Integers, free: Bools, scores: Floats, labels: Integers, boxes: Integers
) -> None:
    """Widen each label's entry in `boxes` to hold its seeds, and the free pixels where its prior is not 0."""
    place = 0
    for chunk in range(len(starts)):
        row, x = divmod(starts[chunk], shape[2])
        z, y = divmod(row, shape[1])
        for node in range(chunk * LANES, (chunk + 1) * LANES):
            for entry in range(len(scores) if free[node] else 1):
                label = labels[entry, min(place, labels.shape[1] - 1)] if free[node] else seeds[node]
                if label and (not free[node] or scores[entry, place] > 0):
                    for axis, at in enumerate((z, y, x)):
                        boxes[label, 0, axis] = min(boxes[label, 0, axis], at)
                        boxes[label, 1, axis] = max(boxes[label, 1, axis], at)
            place += free[node]
            x += 1
            if x == shape[2]:
                x = 0
                z, y = divmod(z * shape[1] + y + 1, shape[1])


@compiled
def _claim(
    free: Bools,
    scores: Floats,
    labels: Integers,
    chosen: Bools,
    x: Floats,
    cutoff: float,
    owners: Integers,
    clashed: Bools,
) -> None:
    """Give each free pixel above the cut-off to the `chosen` label that has a prior there, or mark a clash."""
    place = 0
    for node in range(len(free)):
        if free[node] and x[node] > cutoff:
            for entry in range(len(scores)):
                label = labels[entry, min(place, labels.shape[1] - 1)]
                if chosen[label] and scores[entry, place] > 0:
                    if owners[node] and owners[node] != label:
                        clashed[label] = clashed[owners[node]] = True
                    owners[node] = label
        place += free[node]


@compiled
def _flood_fill(links: Links, moving: Bools, unseen: Bools, owners: Integers, clashed: Bools, patch: Integers) -> None:
    """Flood-fill each patch of `unseen` pixels with the one owner that it holds or touches, or mark a clash."""
    indptr, columns, places, weights, _ = links
    for source in range(len(unseen)):
        if not unseen[source]:
            continue
        patch[0] = source
        unseen[source] = False
        done = 0
        size = 1
        owner = 0
        while done < size:
            node = patch[done]
            chunk = node // LANES
            lane = node % LANES
            done += 1
            for entry in range(np.int64(indptr[chunk]) - 1, np.int64(indptr[chunk + 1])):
                other = node if entry < indptr[chunk] else columns[entry] + lane  # the pixel itself comes first
                if other != node and not weights[places[entry] + lane] > 0:
                    continue
                if unseen[other]:
                    patch[size] = other
                    unseen[other] = False
                    size += 1
                elif owners[other] and (other == node or not moving[other]):
                    if owner and owner != owners[other]:
                        clashed[owner] = clashed[owners[other]] = True
                    owner = int(owners[other])
        for member in range(size):
            owners[patch[member]] = owner
