"""A hierarchy of superpixels: pixels, then regions, join their most similar neighbour, level by level.

No step depends on the order of the pixels, so a flipped or transposed image has the same superpixels. Regions are
connected, so none crosses the mask.
"""

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._compile import compiled
from .._intensity import THICK
from .._threads import in_parallel
from .contacts import merged, touching

#: Columns of a table of sums over regions: pixels, their three coordinates, and then their features.
SIZE, PLACE, LOOK = 0, slice(1, 4), slice(4, None)

_COARSEST = 700
# A larger 2D image starts from blocks two pixels wide, unless a mask might run through them. In a volume too many
# blocks would straddle an edge.
_MOST_SINGLE_PIXELS = 100_000


class Hierarchy:
    """Nested superpixels. ``parents[level]`` maps each region to the next level's; level 0 is the pixels."""

    def __init__(self, features: Floats, spacing: Array, mask: Bools | None) -> None:
        self.shape = features.shape[1:]
        self.parents: list[Integers] = []
        sides = np.ones(3, int)
        if mask is None and self.shape[0] == 1 and features[0].size > _MOST_SINGLE_PIXELS:
            sides += (spacing < THICK) & np.greater(self.shape, 8)
            blocks, features = _in_blocks(features, sides)
            self.parents.append(blocks)
        levels, sums = _merge(features, spacing * sides / (spacing * sides).min(), mask)
        self.parents += levels
        #: The size and the centre of each of the coarsest regions, in pixels.
        self.sizes = sums[:, SIZE] * sides.prod()
        self.centres = ((sums[:, PLACE] / sums[:, :1] + 0.5) * np.divide(self.shape, features.shape[1:]) - 0.5).T
        tops: Integers = np.arange(len(sums))
        counts: list[Array] = [np.ones(len(sums))]
        for parents in self.parents[:0:-1]:
            tops = tops.take(parents)
            counts.append(np.bincount(tops, minlength=len(sums)))
        #: Into how many regions each level divides each of the coarsest.
        self.counts = np.array([self.sizes, *counts[::-1]])

    def cut(self, levels: Integers) -> tuple[Integers, int]:
        """Number the superpixels that result from taking each coarsest region at its own level; -1 is masked."""
        # Until a region is numbered it holds the level at which it will be, as -2 - level.
        labels: Integers = (-2 - levels).astype(np.int32)
        count = 0
        steps = [*self.parents, np.arange(len(levels), dtype=np.int32)]
        for level in reversed(range(len(steps))):
            labels, count = _descend(steps[level], labels, -2 - level, count)
        return labels.reshape(self.shape), count


def _in_blocks(features: Floats, sides: Integers) -> tuple[Integers, Floats]:
    """Average pixels in pairs along the axes whose side is 2, and give each pixel's block by its flat index."""
    blocks = np.zeros((), np.int32)
    for axis, (size, side) in enumerate(zip(features.shape[1:], sides, strict=True), 1):
        widths = np.ones(size, int)
        if side == 2:
            # What an odd length leaves over is in the middle, so the blocks are the same from either end.
            ends, middle = [2] * (size // 4), [2] if size % 4 == 2 else [1] * (size % 4)
            widths = np.array(ends + middle + ends)
            last = np.cumsum(widths) - 1
            features = (features.take(last, axis) + features.take(last + 1 - widths, axis)) / np.float32(2)
        blocks = np.add.outer(blocks * len(widths), np.repeat(np.arange(len(widths), dtype=np.int32), widths))
    return blocks.ravel(), features


def _merge(features: Floats, spacing: Array, mask: Bools | None) -> tuple[list[Integers], Array]:
    """List each level's map to the next, and give the last level's table of sums."""
    shape = features.shape[1:]
    inside = np.ones(shape, bool) if mask is None else mask
    partner = np.empty(inside.size, np.int32)
    jitter = np.zeros((3, max(shape)), np.float32)
    for line, size in zip(jitter, shape, strict=True):
        line[:size] = np.floor(np.sin(np.square(2.0 * np.arange(size) - (size - 1))) * 43758.5453 % 1 * 4096)
    flat, rows = features.reshape(len(features), -1), shape[0] * shape[1]
    in_parallel(_pair_pixels, rows, flat, inside, spacing < THICK, jitter, partner, work=4 * flat.size)
    labels, count = _trees(partner)
    levels = [labels]
    sums = pool_pixels(labels.reshape(shape), count, features)
    contacts = touching(labels.reshape(shape), count, spacing)
    while count > _COARSEST and len(contacts.area):
        faces = sums[:, SIZE] ** (1 - 1 / sum(size > 1 for size in shape))
        means = sums[:, LOOK] / sums[:, :1]
        best, partner = np.full(count, np.inf), np.arange(count, dtype=np.int32)
        # Ties, which whole-numbered images have many of, are left to luck rather than to the order of the contacts.
        sizes, costs = sums[:, SIZE] * (1 + 1e-5 * luck(sums, shape)), np.empty(len(contacts.area))
        in_parallel(_merging_costs, len(costs), *contacts, sizes, faces, means, costs, work=3 * len(costs))
        _choose_partners(contacts.first, contacts.second, costs, best, partner)
        del costs, sizes, faces, means
        # Regions that differ most from all their neighbours wait, which keeps thin and small things apart.
        rank = int(0.85 * np.count_nonzero(best < np.inf))
        waiting = np.flatnonzero(best > np.partition(best, rank)[rank])
        partner[waiting] = waiting
        labels, count = _trees(partner)
        levels.append(labels)
        sums = pool(labels, count, sums)
        contacts = merged(contacts, labels, count)
    return levels, sums


def pool_pixels(labels: Integers, count: int, features: Floats) -> Array:
    """Sum each region's pixels into a table with the columns `SIZE`, `PLACE` and `LOOK`; label -1 is left out."""
    sums = np.zeros((count, 4 + len(features)))
    _pool_pixels(labels, features, sums)
    return sums


def luck(sums: Array, shape: tuple[int, ...]) -> Array:
    """Give each region a number from 0 to 1 that is as good as random, and the same however the image is turned."""
    mixed = np.zeros(len(sums))
    for column, size in zip(sums[:, PLACE].T, shape, strict=True):
        if size > 1:
            mixed += 997.13 * np.sqrt(np.abs(column / sums[:, SIZE] - (size - 1) / 2) + 0.5)
    return mixed - np.floor(mixed)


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
                if labels[z, y, x] >= 0:
                    label = np.uint32(labels[z, y, x])
                    sums[label, 0] += 1
                    sums[label, 1] += z
                    sums[label, 2] += y
                    sums[label, 3] += x
                    for channel in range(len(features)):
                        sums[label, 4 + channel] += features[channel, z, y, x]


@compiled
def _merging_costs(
    start: int,
    stop: int,
    first: Integers,
    second: Integers,
    area: Floats,
    sizes: Array,
    faces: Array,
    means: Array,
    costs: Array,
) -> None:
    """Favour neighbours that look alike, are small, and would make a compact region. No size excuses a plain edge."""
    for contact in range(np.uint32(start), np.uint32(stop)):
        one, other = np.uint32(first[contact]), np.uint32(second[contact])
        difference = 2e-5
        for feature in range(means.shape[1]):
            difference += np.square(means[one, feature] - means[other, feature])
        size = sizes[one] * sizes[other] / (sizes[one] + sizes[other])
        cost = np.sqrt(difference) * (1 + 100 * difference) * size * min(faces[one], faces[other])
        costs[contact] = cost / area[contact]


@compiled
def _choose_partners(first: Integers, second: Integers, costs: Array, best: Array, partner: Integers) -> None:
    for contact in range(len(costs)):
        one, other, cost = np.uint32(first[contact]), np.uint32(second[contact]), costs[contact]
        partner[one] = other if cost < best[one] else partner[one]
        partner[other] = one if cost < best[other] else partner[other]
        best[one], best[other] = min(cost, best[one]), min(cost, best[other])
