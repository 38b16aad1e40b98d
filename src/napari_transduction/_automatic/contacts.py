"""Which regions of a label image touch, and over how large an area."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats, Integers
from .._compile import compiled
from .._threads import in_parallel

# The faces are listed a slab at a time, to bound the memory that they take.
_SLABS = 16


class Contacts(NamedTuple):
    """Pairs of regions that touch, and the area over which they do, in units of a pixel's volume per finest step."""

    first: Integers
    second: Integers
    area: Floats


def touching(labels: Integers, count: int, spacing: Array) -> Contacts:
    """Find which regions of a label image touch."""
    # Whole multiples of a power of two add up to the same in any order.
    areas, same = (np.ceil(256 / spacing) / 256).astype(np.float32), np.arange(count, dtype=np.int32)
    rows = labels.shape[0] * labels.shape[1]
    slabs = min(rows, _SLABS)

    def gather(first: int, last: int) -> list[tuple[Integers, Integers, Floats]]:
        faces = (_faces(rows * slab // slabs, rows * (slab + 1) // slabs, labels, areas) for slab in range(first, last))
        return [_contract(0, count, *listed, same) for listed in faces]

    contacts = _joined([part for share in in_parallel(gather, slabs, work=3 * labels.size) for part in share])
    return merged(contacts, same, count)


def merged(contacts: Contacts, labels: Integers, count: int) -> Contacts:
    """Give the contacts that remain once each region has become the one of `count` that `labels` names."""
    return _joined(in_parallel(_contract, count, *contacts, labels, work=3 * len(contacts.area)))


def _joined(parts: list[tuple[Integers, Integers, Floats]]) -> Contacts:
    return Contacts(*(np.concatenate(column) for column in zip(*parts, strict=True)))


@compiled
def _faces(start: int, stop: int, labels: Integers, areas: Floats) -> tuple[Integers, Integers, Floats]:
    """List the faces at which the pixels of some rows meet a later pixel of another region."""
    depth, height, width = labels.shape
    room, count = 3 * (stop - start) * width, 0
    first, second, area = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    for row in range(start, stop):
        z, y = divmod(row, height)
        for axis in range(3):
            if z + (axis == 0) < depth and y + (axis == 1) < height:
                near, far = labels[z, y], labels[z + (axis == 0), y + (axis == 1), int(axis == 2) :]
                for x in range(len(far)):
                    first[count], second[count], area[count] = near[x], far[x], areas[axis]
                    count += (near[x] != far[x]) & (near[x] >= 0) & (far[x] >= 0)
    return first[:count], second[:count], area[:count]


@compiled
def _contract(
    start: int, stop: int, first: Integers, second: Integers, area: Floats, labels: Integers
) -> tuple[Integers, Integers, Floats]:
    """Relabel both ends of each contact, and add up those of each pair whose lower label is from `start` to `stop`.

    Pairs come out by their lower label, so their order does not depend on how the labels were shared out.
    """
    latest, earlier = np.full(stop - start, -1, np.int32), np.empty(len(area), np.int32)
    highs, total, pairs = np.empty_like(first), np.empty_like(area), 0
    for contact in range(len(area)):
        one, other = labels[np.uint32(first[contact])], labels[np.uint32(second[contact])]
        low, high = min(one, other), max(one, other)
        if start <= low < stop and low != high:
            pair = latest[low - start]
            while pair >= 0 and highs[pair] != high:
                pair = earlier[pair]
            if pair < 0:
                highs[pairs], total[pairs], earlier[pairs] = high, area[contact], latest[low - start]
                latest[low - start] = pairs
                pairs += 1
            else:
                total[pair] += area[contact]
    first, second, area, filled = np.empty(pairs, np.int32), np.empty(pairs, np.int32), np.empty(pairs, np.float32), 0
    for index in range(stop - start):
        pair = latest[index]
        while pair >= 0:
            first[filled], second[filled], area[filled] = start + index, highs[pair], total[pair]
            pair, filled = earlier[pair], filled + 1
    return first, second, area
