"""A small graph of superpixels that stands for the image: fine where labels come close, and coarse far from them."""

import numpy as np

from .._arrays import Array, Floats, Integers
from .._compile import compiled
from .filters import outline
from .merging import LOOK, PLACE, SIZE, Hierarchy, pool, pool_pixels, touching
from .scene import Scene

_MOST_MARKS = 2000
BOOST = 2.0
NEAR = 0.25
POWER = 1.0


class Superpixels:
    """About `budget` superpixels, cut from `hierarchy` to suit seeds numbered 1 to `label_count`."""

    def __init__(self, scene: Scene, hierarchy: Hierarchy, seeds: Integers, label_count: int, budget: int) -> None:
        self.ndim, volume = scene.ndim, scene.spacing.prod()
        marks = _marks(scene, hierarchy, seeds, label_count)
        #: Each pixel's superpixel, or -1.
        self.index, count = hierarchy.cut(_levels(scene, hierarchy, marks, budget))
        sums = pool_pixels(self.index, count, scene.denoised)
        self.size = sums[:, SIZE] * volume
        self.diameter = self.size ** (1 / self.ndim)
        self.place = sums[:, PLACE] / sums[:, :1] * scene.spacing
        self.look = sums[:, LOOK] / sums[:, :1]
        self.roughness = pool_pixels(self.index, count, scene.roughness)[:, -1] / sums[:, SIZE]
        self.first, self.second, area = touching(self.index, count, scene.spacing)
        self.area = area * volume
        apart = np.square(self.place[self.first] - self.place[self.second]).sum(1)
        self.length = np.sqrt(apart + np.square((self.diameter[self.first] + self.diameter[self.second]) / 4))
        where = np.flatnonzero((seeds > 0) & (self.index >= 0))
        pairs = (seeds.ravel()[where].astype(np.intp) - 1) * count + self.index.ravel()[where]
        #: How many pixels of each label (rows) were painted in each superpixel.
        self.painted = np.bincount(pairs, minlength=label_count * count).reshape(label_count, count)
        #: How far each label's strokes are from each superpixel, as the crow flies.
        self.distance = _distances(self.place, marks)

    def around(self, values: Array) -> Array:
        """Sum a value of each contact over the contacts of each superpixel."""
        count = len(self.size)
        return np.bincount(self.first, values, count) + np.bincount(self.second, values, count)

    def mean_of_neighbours(self, values: Array) -> Array:
        """Average a value over each superpixel and its neighbours."""
        flow = self.area * (values[self.second] - values[self.first])
        count = len(self.size)
        gain = np.bincount(self.first, flow, count) - np.bincount(self.second, flow, count)
        mean: Array = values + 0.75 * gain / np.maximum(self.around(self.area), 1e-9)
        return mean

    def geodesic(self, sources: Array, cost: Array) -> Floats:
        """The cheapest way from any of `sources` to each superpixel, given the cost of each contact."""
        distance = np.where(sources, np.float32(0), np.float32(np.inf))
        _relax(self.first, self.second, cost.astype(np.float32), distance)
        return distance


def _marks(scene: Scene, hierarchy: Hierarchy, seeds: Integers, label_count: int) -> list[Floats]:
    """For each label, the coordinates (in rows) of a limited number of points along the rims of its strokes."""
    where = np.flatnonzero(outline(seeds) & (seeds > 0))
    labels, groups = seeds.ravel()[where].astype(np.intp) - 1, where
    sums = np.column_stack([np.ones(len(where)), *np.unravel_index(where, seeds.shape)])
    for parents in hierarchy.parents:
        if len(groups) <= _MOST_MARKS * label_count // 2:
            break
        pairs, pooled = np.unique(parents[groups].astype(np.intp) * label_count + labels, return_inverse=True)
        groups, labels = np.divmod(pairs, label_count)
        sums = pool(pooled.astype(np.int32), len(pairs), sums)
    places = (sums[:, PLACE] / sums[:, :1] * scene.spacing).astype(np.float32)
    return [np.ascontiguousarray(places[labels == label].T) for label in range(label_count)]


def _levels(scene: Scene, hierarchy: Hierarchy, marks: list[Floats], budget: int) -> Integers:
    """Choose levels at which superpixels are as wide as a fixed fraction of the way to the second nearest label."""
    sums = hierarchy.coarsest
    distances = _distances(sums[:, PLACE] / sums[:, :1] * scene.spacing, marks)
    diameter = (sums[:, SIZE] * scene.spacing.prod()) ** (1 / scene.ndim)
    distances.sort(axis=0)
    reach = distances[1] + BOOST * distances[0] + NEAR * diameter
    wanted = sums[:, SIZE] / reach ** (POWER * scene.ndim)
    # Each step to a finer level has its price; take the cheapest steps until the budget is spent.
    counts = hierarchy.counts
    prices = np.sqrt(counts[:-1] * counts[1:]) / wanted
    order = np.argsort(prices, axis=None)
    spent = np.cumsum((counts[:-1] - counts[1:]).ravel()[order])
    limit = prices.ravel()[order[min(np.searchsorted(spent, budget), len(order) - 1)]]
    levels: Integers = np.count_nonzero(prices > limit * (1 + 1e-5), axis=0)
    return levels


def _distances(places: Array, marks: list[Floats]) -> Floats:
    points = places.astype(np.float32).T.copy()
    return np.sqrt([_nearest_mark(points, own) for own in marks])


@compiled
def _nearest_mark(points: Floats, marks: Floats) -> Floats:
    least = np.full(points.shape[1], 1e12, np.float32)
    for mark in range(marks.shape[1]):
        z, y, x = marks[0, mark], marks[1, mark], marks[2, mark]
        for i in range(len(least)):
            a, b, c = points[0, i] - z, points[1, i] - y, points[2, i] - x
            least[i] = min(least[i], a * a + b * b + c * c)
    return least


@compiled
def _relax(first: Integers, second: Integers, cost: Floats, distance: Floats) -> None:
    """Bellman and Ford's method, forwards and backwards in turn."""
    backwards, busy = False, True
    while busy:
        busy = False
        for step in range(len(cost)):
            contact = len(cost) - 1 - step if backwards else step
            one, other = np.uint32(first[contact]), np.uint32(second[contact])
            here, there = distance[one], distance[other]
            offer = min(here, there) + cost[contact]
            if offer < max(here, there):
                distance[one if here > there else other], busy = offer, True
        backwards = not backwards
