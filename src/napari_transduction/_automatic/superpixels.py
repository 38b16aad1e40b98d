"""A small graph of superpixels that stands for the image: fine where labels come close, and coarse far from them."""

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._compile import compiled
from .._intensity import THICK
from .._outlines import outline
from .._threads import in_parallel
from . import propagation
from .contacts import touching
from .merging import LOOK, PLACE, SIZE, luck, pool, pool_pixels
from .scene import Scene

_MARKS_PER_LABEL = 1000


class Superpixels:
    """About `budget` superpixels, cut from the scene's hierarchy to suit seeds numbered 1 to `label_count`.

    Superpixels lie along the last axis of every array here, and so do the contacts between `first` and `second`.
    """

    def __init__(self, scene: Scene, seeds: Integers, label_count: int, budget: int) -> None:
        self.ndim, volume = scene.ndim, scene.spacing.prod()
        marks = _marks(scene, seeds, label_count)
        #: Each pixel's superpixel, or -1.
        self.index, count = scene.hierarchy.cut(_levels(scene, marks, budget))
        sums = pool_pixels(self.index, count, scene.detail).T
        self.pixels = sums[SIZE].copy()
        self.size = self.pixels * volume
        self.diameter = self.size ** (1 / self.ndim)
        centres = sums[PLACE] / self.pixels
        self.place = (centres * scene.spacing[:, None]).astype(np.float32, order="C")
        self.look = np.ascontiguousarray(sums[LOOK][:-1] / self.pixels)
        self.roughness = sums[-1] / self.pixels
        self.luck = luck(sums.T, scene.shape) + 1e-6
        # Anatomy changes, and breathing shifts it, between thick slices, so contacts across them count for less.
        first, second, area = touching(self.index, count, scene.spacing * np.where(scene.spacing < THICK, 1, 3))
        self.first, self.second, self.area = first.astype(np.intp), second.astype(np.intp), area * volume
        self._ends = first.view(np.uint32), second.view(np.uint32)
        # One superpixel may lie round another, with the same centre.
        least = (self.diameter[self.first] + self.diameter[self.second]) / 4
        self.length = np.sqrt(np.square(self.across(self.place)).sum(0) + np.square(least))
        where = np.flatnonzero(seeds != 0)
        pairs = (seeds.take(where).astype(np.intp) - 1) * count + self.index.take(where)
        #: How many pixels of each label were painted in each superpixel.
        self.painted = np.bincount(pairs, minlength=label_count * count).reshape(label_count, count)
        #: How far each label's strokes are from each superpixel, as the crow flies.
        self.distance = np.where(self.painted == self.pixels, np.float32(0), _distances(self.place, marks))

    def across(self, values: Array) -> Array:
        """How the values change across each contact."""
        change: Array = values.take(self.second, -1) - values.take(self.first, -1)
        return change

    def around(self, values: Array, sign: int = 1) -> Array:
        """Sum a value of each contact over each superpixel's contacts, times `sign` where it is the second."""
        count = len(self.size)
        return np.bincount(self.first, values, count) + sign * np.bincount(self.second, values, count)

    def blur(self, rows: Array) -> Floats:
        """Mix the values of each superpixel with its neighbours'."""
        gains = [self.around(flow, -1) for flow in self.area * self.across(rows)]
        blurred: Floats = (rows + gains * (0.75 / np.maximum(self.around(self.area), 1e-9))).astype(np.float32)
        return blurred

    def distance_to(self, chosen: Bools) -> Floats:
        """How far each row's chosen superpixels are from each superpixel, as the crow flies."""
        return _distances(self.place, [self.place.compress(row, 1) for row in chosen])

    def geodesic(self, start: Array, cost: Array) -> Floats:
        """For each row, the least sum of a value of `start` and the `cost` of the contacts on the way from there."""
        rows = start.astype(np.float32)
        in_parallel(propagation.relax, len(rows), *self._ends, cost.astype(np.float32), rows, work=10 * len(cost))
        return rows

    def pieces(self, chosen: Bools) -> Integers:
        """Give the chosen superpixels that hang together one number, and every other its own."""
        # The lowest number spreads over contacts that cost nothing. SciPy's graphs take longer to import than a solve.
        inner = chosen[self.first] & chosen[self.second]
        lowest = np.arange(len(chosen), dtype=np.float32)[None]
        first, second = (end[inner] for end in self._ends)
        propagation.relax(0, 1, first, second, np.zeros(len(first), np.float32), lowest)
        pieces: Integers = lowest[0].astype(np.intp)
        return pieces

    def harmonic(self, weights: Array, held: Array, guess: Floats) -> Array:
        """Solve equation 8 with these `weights` on the contacts, and each label's share of `held` as the seeds."""
        total = held.sum(0)
        inverse = (total == 0) / np.maximum(self.around(weights), 1e-30)
        scores = np.where(total, held / np.maximum(total, 1), guess).astype(np.float64, order="C")
        # Rows sum to 1, but only of two is one left out, so that the order of the labels cannot matter.
        solved = scores[1:] if len(scores) == 2 else scores
        in_parallel(propagation.diffuse, len(solved), *self._ends, weights, inverse, solved, work=50 * len(weights))
        if len(scores) == 2:
            scores[0] = 1 - scores[1]
        return scores

    def flatten(self, values: Array, stiffness: Array, fixed: Bools) -> Floats:
        """Denoise each row by total variation, with this `stiffness` at each contact; the `fixed` superpixels stay."""
        give = ~fixed / self.size
        slack = give * self.around(stiffness)
        steps = stiffness / np.maximum(slack[self.first] + slack[self.second], 1e-20)
        rows = np.array(values, np.float32, order="C")
        settings = (array.astype(np.float32) for array in (stiffness, steps, give))
        in_parallel(propagation.flatten, len(rows), *self._ends, *settings, rows, work=40 * len(steps))
        return rows


def _marks(scene: Scene, seeds: Integers, label_count: int) -> list[Floats]:
    """For each label, the coordinates (in rows) of a limited number of points along the rims of its strokes."""
    groups = np.flatnonzero(outline(seeds) & (seeds != 0))
    labels = seeds.take(groups).astype(np.intp) - 1
    sums = np.column_stack([np.ones(len(groups)), *np.unravel_index(groups, seeds.shape)])
    for parents in scene.hierarchy.parents:
        if len(groups) <= _MARKS_PER_LABEL * label_count:
            break
        pairs, pooled = np.unique(parents[groups].astype(np.intp) * label_count + labels, return_inverse=True)
        groups, labels = np.divmod(pairs, label_count)
        sums = pool(pooled.astype(np.int32), len(pairs), sums)
    places = (sums[:, PLACE] / sums[:, :1] * scene.spacing).astype(np.float32)
    return [np.ascontiguousarray(places[labels == label].T) for label in range(label_count)]


def _levels(scene: Scene, marks: list[Floats], budget: int) -> Integers:
    """Choose levels at which superpixels are as wide as a fixed fraction of the way to the two nearest labels."""
    sizes, counts = scene.hierarchy.sizes, scene.hierarchy.counts
    nearest, second = np.sort(_distances(scene.hierarchy.centres * scene.spacing[:, None], marks), axis=0)[:2]
    diameter = (sizes * scene.spacing.prod()) ** (1 / scene.ndim)
    wanted = sizes / (second + 2 * nearest + diameter / 4) ** scene.ndim
    # Each step to a finer level has its price; take the cheapest steps until the budget is spent.
    prices = np.sqrt(counts[:-1] * counts[1:]) / wanted
    order = np.argsort(prices, axis=None)
    spent = np.cumsum((counts[:-1] - counts[1:]).take(order))
    limit = prices.take(order[min(int(np.searchsorted(spent, budget)), len(order) - 1)])
    # A round price is seldom moved by one more stroke, so distant superpixels stay as they were.
    levels: Integers = np.count_nonzero(prices > 2 ** (np.ceil(2 * np.log2(limit) + 0.3183) / 2), axis=0)
    return levels


def _distances(places: Array, marks: list[Floats]) -> Floats:
    points = np.ascontiguousarray(places, np.float32)
    least = np.full((len(marks), points.shape[1]), 1e12, np.float32)
    for own, out in zip(marks, least, strict=True):
        in_parallel(_nearest_mark, len(out), points, own, out, work=own.size * len(out) // 30)
    return np.sqrt(least)


@compiled
def _nearest_mark(first: int, last: int, points: Floats, marks: Floats, out: Floats) -> None:
    depths, rows, columns, least = points[0, first:], points[1, first:], points[2, first:], out[first:last]
    for mark in range(marks.shape[1]):
        z, y, x = marks[0, mark], marks[1, mark], marks[2, mark]
        for i in range(len(least)):
            a, b, c = depths[i] - z, rows[i] - y, columns[i] - x
            least[i] = min(least[i], a * a + b * b + c * c)
