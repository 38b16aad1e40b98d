"""A small graph of superpixels that stands for the image: fine where labels come close, and coarse far from them."""

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._compile import compiled
from .._threads import in_parallel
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
        sums = pool_pixels(self.index, count, scene.detail).T
        self.pixels = sums[SIZE].copy()
        self.size = self.pixels * volume
        self.diameter = self.size ** (1 / self.ndim)
        #: These two have a row for each axis or feature.
        self.place = (sums[PLACE] / self.pixels * scene.spacing[:, None]).astype(np.float32, order="C")
        self.look = np.ascontiguousarray(sums[LOOK][:-1] / self.pixels)
        self.roughness = sums[-1] / self.pixels
        #: A number from 0 to 1 that is as good as random, and the same however the image is turned.
        middle = (np.array(scene.shape)[:, None] - 1) / 2
        self.luck = np.sqrt(np.abs(sums[PLACE] / self.pixels - middle) + 0.5).sum(0) * 997.13 % 1 + 1e-6
        first, second, area = touching(self.index, count, scene.spacing)
        self.first, self.second, self.area = first.astype(np.intp), second.astype(np.intp), area * volume
        # One superpixel may lie round another, with the same centre.
        least = (self.diameter[self.first] + self.diameter[self.second]) / 4
        self.length = np.sqrt(np.square(self.across(self.place)).sum(0) + np.square(least))
        where = np.flatnonzero(seeds != 0)
        pairs = (seeds.ravel()[where].astype(np.intp) - 1) * count + self.index.ravel()[where]
        #: How many pixels of each label (rows) were painted in each superpixel.
        self.painted = np.bincount(pairs, minlength=label_count * count).reshape(label_count, count)
        #: How far each label's strokes are from each superpixel, as the crow flies.
        self.distance = np.where(self.painted == self.pixels, np.float32(0), _distances(self.place, marks))

    def across(self, values: Array) -> Array:
        """How the values (along the last axis) change across each contact."""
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

    def flatten(self, values: Array, stiffness: Array, fixed: Bools) -> Floats:
        """Denoise each row by total variation, with this `stiffness` at each contact; the `fixed` superpixels stay."""
        give = (~fixed / self.size).astype(np.float32)
        slack = give * self.around(stiffness)
        steps = stiffness / np.maximum(slack[self.first] + slack[self.second], 1e-30)
        rows = np.array(values, np.float32)
        ends = self.first.astype(np.uint32), self.second.astype(np.uint32)
        in_parallel(_flatten, len(rows), *ends, stiffness.astype(np.float32), steps.astype(np.float32), give, rows, work=20 * len(steps))
        return rows

    def distance_to(self, chosen: Bools) -> Floats:
        """How far each row's chosen superpixels are from each superpixel, as the crow flies."""
        return _distances(self.place, [self.place.compress(row, 1) for row in chosen])

    def geodesic(self, sources: Bools, cost: Floats, start: Floats | float = 0.0) -> Floats:
        """The cheapest way from any of `sources` to each superpixel, given the cost of each contact."""
        distance = np.where(sources, start, np.inf).astype(np.float32)
        _relax(self.first, self.second, cost, distance)
        return distance

    def pieces(self, chosen: Bools) -> Integers:
        """Give the chosen superpixels that hang together one number, and every other its own."""
        inner = chosen[self.first] & chosen[self.second]
        lowest = np.arange(len(chosen), dtype=np.float32)
        _relax(self.first[inner], self.second[inner], np.zeros(np.count_nonzero(inner), np.float32), lowest)
        return lowest.astype(np.intp)

    def harmonic(self, weights: Array, held: Array, guess: Floats, tolerance: float) -> Array:
        """Solve equation 8 with these `weights` on the contacts, and each label's share of `held` as the seeds."""
        total = held.sum(0)
        inverse = (total == 0) / np.maximum(self.around(weights), 1e-30)
        scores = np.where(total, held / np.maximum(total, 1), guess).astype(np.float64, order="C")
        ends = self.first.astype(np.uint32), self.second.astype(np.uint32)
        # Rows sum to 1, but only of two is one left out, so that the order of the labels cannot matter.
        solved = scores[1:] if len(scores) == 2 else scores
        in_parallel(_conjugate_gradients, len(solved), *ends, weights, inverse, tolerance, solved, work=50 * len(weights))
        if len(scores) == 2:
            scores[0] = 1 - scores[1]
        return scores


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
    nearest, second = np.sort(_distances(hierarchy.centres * scene.spacing[:, None], marks), axis=0)[:2]
    diameter = (hierarchy.sizes * scene.spacing.prod()) ** (1 / scene.ndim)
    wanted = hierarchy.sizes / (second + BOOST * nearest + NEAR * diameter) ** (POWER * scene.ndim)
    # Each step to a finer level has its price; take the cheapest steps until the budget is spent.
    counts = hierarchy.counts
    prices = np.sqrt(counts[:-1] * counts[1:]) / wanted
    order = np.argsort(prices, axis=None)
    spent = np.cumsum((counts[:-1] - counts[1:]).ravel()[order])
    limit = prices.ravel()[order[min(int(np.searchsorted(spent, budget)), len(order) - 1)]]
    # A round price is seldom moved by one more stroke, so distant superpixels stay as they were.
    levels: Integers = np.count_nonzero(prices > 2 ** (np.ceil(2 * np.log2(limit) + 0.3183) / 2), axis=0)
    return levels


def _distances(places: Array, marks: list[Floats]) -> Floats:
    points = np.ascontiguousarray(places, np.float32)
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


@compiled
def _conjugate_gradients(start: int, stop: int, first: Integers, second: Integers, weights: Array, inverse: Array, tolerance: float, rows: Array) -> None:
    """Make some rows harmonic wherever `inverse`, one over the degree, is not 0.

    The multilevel solver works on grids; these graphs are small enough for plain iterations, and give only a cue.
    """
    count = len(inverse)
    for row in range(start, stop):
        x, residual, pushed = rows[row], np.zeros(count), np.zeros(count)
        direction, energy = x.copy(), 0.0
        for turn in range(400):
            for contact in range(len(weights)):
                flow = weights[contact] * (direction[first[contact]] - direction[second[contact]])
                pushed[first[contact]] += flow
                pushed[second[contact]] -= flow
            curvature = 1e-300
            for i in range(count):
                curvature += direction[i] * pushed[i]
            # The first turn only finds the residual.
            step = energy / curvature
            before, energy, error = energy, 0.0, 0.0
            for i in range(count):
                x[i] += step * direction[i]
                residual[i] -= (step if turn else 1.0) * pushed[i]
                energy += residual[i] ** 2 * inverse[i]
                error += (residual[i] * inverse[i]) ** 2
            if error <= tolerance**2 * count:
                break
            keep = energy / before if turn else 0.0
            for i in range(count):
                direction[i], pushed[i] = residual[i] * inverse[i] + keep * direction[i], 0.0


@compiled
def _flatten(start: int, stop: int, first: Integers, second: Integers, stiffness: Floats, steps: Floats, give: Floats, rows: Floats) -> None:
    """Beck and Teboulle's fast projected gradient, on the flows across the contacts."""
    for row in range(start, stop):
        values, original, outflow = rows[row], rows[row].copy(), np.zeros(len(give), np.float32)
        flow, ahead = np.zeros(len(steps), np.float32), np.zeros(len(steps), np.float32)
        for turn in range(40):
            momentum = np.float32(turn / (turn + 3) if turn < 39 else 0)
            for contact in range(len(steps)):
                one, other = first[contact], second[contact]
                new = min(max(ahead[contact] + steps[contact] * (values[one] - values[other]), -stiffness[contact]), stiffness[contact])
                ahead[contact], flow[contact] = new + momentum * (new - flow[contact]), new
                outflow[one] += ahead[contact]
                outflow[other] -= ahead[contact]
            for i in range(len(give)):
                values[i], outflow[i] = original[i] - give[i] * outflow[i], 0
