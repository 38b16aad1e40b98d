"""A hierarchy of superpixels: pixels, then regions, join their most similar neighbour, level by level.

No step depends on the order of the pixels, so a flipped or transposed image has the same superpixels. Regions are
connected, so none crosses the mask.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._compile import compiled
from .._threads import in_parallel
from .scale import THICK

#: Columns of a table of sums over regions: pixels, their three coordinates, and then their features.
SIZE, PLACE, LOOK = 0, slice(1, 4), slice(4, None)

_COARSEST = 700


class Contacts(NamedTuple):
    """Pairs of regions that touch, and the area over which they do, in units of a pixel's volume per finest step."""

    first: Integers
    second: Integers
    area: Floats


class Hierarchy:
    """Nested superpixels. ``parents[level]`` maps each region to the next level's; level 0 is the pixels."""

    def __init__(self, features: Floats, spacing: Array, mask: Bools | None) -> None:
        shape = features.shape[1:]
        ndim = sum(size > 1 for size in shape)
        inside = np.ones(shape, bool) if mask is None else mask
        partner = np.empty(inside.size, np.int32)
        jitter = np.zeros((3, max(shape)), np.float32)
        for line, size in zip(jitter, shape, strict=True):
            line[:size] = np.floor(np.sin(np.abs(2 * np.arange(size) - (size - 1)) ** 2.0) * 43758.5453 % 1 * 4096)
        flat = features.reshape(len(features), -1)
        in_parallel(
            _pair_pixels, shape[0] * shape[1], flat, inside, spacing < THICK, jitter, partner, work=4 * flat.size
        )
        labels, count = _trees(partner)
        self.parents = [labels]
        sums = pool_pixels(labels.reshape(shape), count, features)
        contacts = touching(labels.reshape(shape), count, spacing)
        while count > _COARSEST and len(contacts.area):
            cost = _merging_costs(*contacts, sums, ndim)
            best, partner = _cheapest(contacts.first, contacts.second, cost, count)
            # Regions that differ most from all their neighbours wait, which keeps thin and small things apart.
            limit = np.quantile(best[best < np.inf], 0.7)
            labels, count = _trees(np.where(best <= limit, partner, np.arange(count, dtype=np.int32)))
            self.parents.append(labels)
            sums = pool(labels, count, sums)
            contacts = Contacts(*_contract(*contacts, labels, count))
        self.shape = shape
        #: The table of sums of the coarsest regions.
        self.coarsest = sums
        tops, counts = np.arange(count, dtype=np.int32), [np.ones(count)]
        for parents in self.parents[:0:-1]:
            tops = tops[parents]
            counts.append(np.bincount(tops, minlength=count))
        #: Into how many regions each level divides each of the coarsest.
        self.counts = np.array([sums[:, SIZE], *counts[::-1]])

    def cut(self, levels: Integers) -> tuple[Integers, int]:
        """Number the superpixels that result from taking each coarsest region at its own level; -1 is masked."""
        labels, count = (-2 - levels).astype(np.int32), 0
        steps = [*self.parents, np.arange(len(levels), dtype=np.int32)]
        for level in reversed(range(len(steps))):
            labels, count = _descend(steps[level], labels, -2 - level, count)
        return labels.reshape(self.shape), count


def pool_pixels(labels: Integers, count: int, features: Floats) -> Array:
    """Sum each region's pixels into a table with the columns `SIZE`, `PLACE` and `LOOK`; label -1 is left out."""
    sums = np.zeros((count, 4 + len(features)))
    _pool_pixels(labels, features, sums)
    return sums


def touching(labels: Integers, count: int, spacing: Array) -> Contacts:
    """Find which regions of a label image touch."""
    pairs = _faces(labels, (1 / spacing).astype(np.float32))
    return Contacts(*_contract(*pairs, np.arange(count, dtype=np.int32), count))


@compiled
def pool(labels: Integers, count: int, table: Array) -> Array:
    """Sum the rows of `table` that share a label."""
    sums = np.zeros((count, table.shape[1]))
    for row in range(len(labels)):
        for column in range(table.shape[1]):
            sums[labels[row], column] += table[row, column]
    return sums


@compiled
def _pair_pixels(
    first: int, last: int, features: Floats, inside: Bools, fine: Bools, jitter: Floats, partner: Integers
) -> None:
    """Point each pixel of some rows at its most similar neighbour; -1 marks those outside the mask."""
    depth, height, width = inside.shape
    flat = inside.reshape(-1)
    best, cost = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(first, last):
        z, y = divmod(row, height)
        start = row * width
        out = partner[start : start + width]
        for x in range(width):
            best[x], out[x] = 1e30, start + x
        for side in range(6):
            axis, sign = side // 2, side % 2 * 2 - 1
            to_z, to_y, to_x = z + sign * (axis == 0), y + sign * (axis == 1), sign * (axis == 2)
            if not fine[axis] or not 0 <= to_z < depth or not 0 <= to_y < height:
                continue
            skip, count = max(0, -to_x), width - abs(to_x)
            here, there = start + skip, (to_z * height + to_y) * width + skip + to_x
            # Ties are broken by a pattern that has the image's symmetries.
            base = jitter[0, z] + jitter[0, to_z] + jitter[1, y] + jitter[1, to_y]
            near, far, open_ = jitter[2, skip:], jitter[2, skip + to_x :], flat[there:]
            for x in range(count):
                turns = (base + near[x] + far[x]) * np.float32(2**-12)
                cost[x] = (turns - np.floor(turns)) * np.float32(2**-26) if open_[x] else np.float32(1e31)
            for channel in range(len(features)):
                near, far = features[channel, here:], features[channel, there:]
                for x in range(count):
                    cost[x] += (near[x] - far[x]) * (near[x] - far[x])
            lowest, chosen = best[skip:], out[skip:]
            for x in range(count):
                chosen[x] = there + x if cost[x] < lowest[x] else chosen[x]
                lowest[x] = min(cost[x], lowest[x])
        for x in range(width):
            out[x] = out[x] if flat[start + x] else -1


@compiled
def _trees(partner: Integers) -> tuple[Integers, int]:
    """Number the groups that following `partner` makes."""
    labels, count = np.full(len(partner), -1, np.int32), 0
    for start in range(len(partner)):
        if labels[start] >= 0 or partner[start] < 0:
            continue
        at = start
        while labels[at] < 0:
            labels[at] = count
            at = partner[at]
        found = labels[at]
        if found == count:
            count += 1
            continue
        at = start
        while labels[at] == count:
            labels[at] = found
            at = partner[at]
    return labels, count


@compiled
def _descend(parents: Integers, above: Integers, due: int, count: int) -> tuple[Integers, int]:
    """Hand the parents' numbers down, and give new ones to the children of those marked `due`."""
    labels = np.empty(len(parents), np.int32)
    for child in range(len(parents)):
        label = above[parents[child]] if parents[child] >= 0 else -1
        labels[child] = count if label == due else label
        count += label == due
    return labels, count


@compiled
def _pool_pixels(labels: Integers, features: Floats, sums: Array) -> None:
    for z in range(labels.shape[0]):
        for y in range(labels.shape[1]):
            for x in range(labels.shape[2]):
                label = labels[z, y, x]
                if label >= 0:
                    sums[label, 0] += 1
                    sums[label, 1] += z
                    sums[label, 2] += y
                    sums[label, 3] += x
                    for channel in range(len(features)):
                        sums[label, 4 + channel] += features[channel, z, y, x]


@compiled
def _faces(labels: Integers, areas: Floats) -> tuple[Integers, Integers, Floats]:
    """List the faces between pixels of different regions."""
    depth, height, _width = labels.shape
    first, second = np.empty(3 * labels.size, np.int32), np.empty(3 * labels.size, np.int32)
    area, count = np.empty(3 * labels.size, np.float32), 0
    for z in range(depth):
        for y in range(height):
            for axis in range(3):
                if z + (axis == 0) < depth and y + (axis == 1) < height:
                    near, far = labels[z, y], labels[z + (axis == 0), y + (axis == 1), int(axis == 2) :]
                    for x in range(len(far)):
                        first[count], second[count], area[count] = near[x], far[x], areas[axis]
                        count += (near[x] != far[x]) & (near[x] >= 0) & (far[x] >= 0)
    return first[:count], second[:count], area[:count]


@compiled
def _contract(
    first: Integers, second: Integers, area: Floats, labels: Integers, count: int
) -> tuple[Integers, Integers, Floats]:
    """Relabel both ends of each contact, and add up the contacts of each pair."""
    latest, earlier = np.full(count, -1, np.int32), np.empty(len(area), np.int32)
    lows, highs, total, pairs = np.empty_like(first), np.empty_like(first), np.empty_like(area), 0
    for contact in range(len(area)):
        one, other = labels[first[contact]], labels[second[contact]]
        if one != other:
            low, high = min(one, other), max(one, other)
            pair = latest[low]
            while pair >= 0 and highs[pair] != high:
                pair = earlier[pair]
            if pair < 0:
                lows[pairs], highs[pairs], total[pairs], earlier[pairs] = low, high, area[contact], latest[low]
                latest[low] = pairs
                pairs += 1
            else:
                total[pair] += area[contact]
    return lows[:pairs].copy(), highs[:pairs].copy(), total[:pairs].copy()


@compiled
def _merging_costs(first: Integers, second: Integers, area: Floats, sums: Array, ndim: int) -> Array:
    """Favour pairs that look alike, are small, and would make a compact region."""
    cost = np.empty(len(area))
    face = sums[:, 0] ** (1 - 1 / ndim)
    for contact in range(len(area)):
        one, other = first[contact], second[contact]
        difference = 2e-5
        for column in range(4, sums.shape[1]):
            difference += (sums[one, column] / sums[one, 0] - sums[other, column] / sums[other, 0]) ** 2
        size = sums[one, 0] * sums[other, 0] / (sums[one, 0] + sums[other, 0])
        cost[contact] = np.sqrt(difference) * size * min(face[one], face[other]) / area[contact]
    return cost


@compiled
def _cheapest(first: Integers, second: Integers, cost: Array, count: int) -> tuple[Array, Integers]:
    best, partner = np.full(count, np.inf), np.empty(count, np.int32)
    for contact in range(len(cost)):
        one, other = first[contact], second[contact]
        if cost[contact] < best[one]:
            best[one], partner[one] = cost[contact], other
        if cost[contact] < best[other]:
            best[other], partner[other] = cost[contact], one
    return best, partner
