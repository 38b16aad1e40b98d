"""Find the wrong region that each stroke against a caller's prior points at.

No single weight can both hold a sure prior in place and let one stroke undo it, so the region is found first, by a
sweep cut: the stroke's scores are diffused inside the prior's own region, and of their level sets the one with the
weakest cut for its size is the mistake. A region with no such cut, struck in the middle, is wrong as a whole.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._grid.boxes import Box, extent, widen
from .._grid.image import CheckedImage
from .._paper.design import Design, Prior
from .._paper.graph import FLOOR, NeighbourGraph
from .._paper.system import System
from .._runtime.arrays import Array, Bools, Floats, Integers
from .._solver import Solver
from .dense import DensePrior

# A window with more pixels than this is examined at every few pixels only.
_MOST_PIXELS = 60_000
# A cut's weight, as a share of that round a cube of the same size in a flat image: clear, and just credible.
_CLEAR = 0.05
_CREDIBLE = 0.5
# The mean link across an edge, as a share of the mean link inside. Noise alone gives no less.
_EDGE = 0.3


class _Mistake(NamedTuple):
    """Pixels of a box that should have `label`, and those about their border that the image should decide."""

    box: Box
    region: Bools
    border: Bools
    label: int


class _Cut(NamedTuple):
    region: Bools
    weight: float
    #: In pixels of the image.
    size: float
    #: Of two cuts alike, the nearer costs less, since a stroke should change no more than it must.
    cost: float


def corrected(prior: DensePrior, image: CheckedImage, seeds: Integers) -> tuple[DensePrior, Bools | None]:
    """Give each region that a stroke contradicts to that stroke's label.

    Also marks where the prior still counts, which is not along the borders of those regions; None is everywhere.
    """
    predicted = prior.best_labels().reshape(seeds.shape)
    if image.mask is not None:
        predicted[~image.mask] = 0
    mistakes = list(_find_mistakes(image, predicted, seeds))
    if not mistakes:
        return prior, None
    prior = prior._replace(scores=prior.scores.copy(), labels=prior.labels.copy())
    active = np.ones(seeds.shape, bool)
    for box, region, border, label in mistakes:
        scores = prior.scores.reshape(-1, *seeds.shape)[:, *box]
        scores[:, region] = 0
        if prior.labels.shape == prior.scores.shape:
            scores[0][region] = 1
            prior.labels[0].reshape(seeds.shape)[box][region] = label
        else:
            scores[label - 1][region] = 1
        active[box][border] = False
    return prior, active


def _find_mistakes(image: CheckedImage, predicted: Integers, seeds: Integers) -> Iterator[_Mistake]:
    """Yield a mistake for each stroke that contradicts `predicted`, the prior's best label (0 where it has none)."""
    against = (seeds != 0) & (seeds != predicted) & (predicted != 0)
    if not against.any():
        return
    commonest = np.bincount(predicted.flat[:: max(1, predicted.size // 10_007)])[1:].argmax() + 1
    strokes, _ = ndimage.label(against, np.ones([3] * seeds.ndim))
    settled = np.zeros_like(seeds)
    for number, tight in enumerate(ndimage.find_objects(strokes), 1):
        box = widen(tight, [3] * seeds.ndim, seeds.shape)
        here = strokes[box] == number
        for label, wrong in np.unique([seeds[box][here], predicted[box][here]], axis=1).T:
            stroke = here & (seeds[box] == label) & (predicted[box] == wrong)
            agreed = (seeds[box] == label) & (predicted[box] == label)
            if np.all(settled[box][stroke] == label):
                continue
            if agreed.any() and not (stroke & ~ndimage.maximum_filter(predicted[box] == label, 5)).any():
                continue  # a stroke that only grazes the outline
            pixels = np.argwhere(stroke) + np.array([each.start for each in box])
            found = _search(image, predicted, seeds, pixels, surrounding=wrong == commonest)
            if found is not None:
                settled[found.box][found.region] = label
                yield found


def _search(
    image: CheckedImage, predicted: Integers, seeds: Integers, stroke: Integers, *, surrounding: bool
) -> _Mistake | None:
    """Look through ever wider windows round the pixels of `stroke`, which may lie in the `surrounding` label."""
    tight = tuple(slice(low, high + 1) for low, high in zip(stroke.min(0), stroke.max(0), strict=True))
    reach = max(24.0, float((np.ptp(stroke, axis=0) * image.spacing).max()))
    best = math.inf
    found = None
    while True:
        box = widen(tight, [math.ceil(reach / step) for step in image.spacing], seeds.shape)
        window = _Window(image, predicted, seeds, stroke, box)
        cut = window.sweep_cut(surrounding=surrounding)
        if cut is not None and cut.cost < best:
            best = cut.cost
            found = (window, cut)
        clear = found is not None and found[1].weight < _CLEAR
        if window.enclosed:
            if not (surrounding or clear) and (whole := window.as_a_whole()) is not None:
                return window.mistake(whole)
            break
        if found is not None and (surrounding or clear) and found[1].size * 16 < window.size:
            break
        reach *= 3
    return None if found is None else found[0].mistake(found[1].region)


def _strides(shape: tuple[int, ...], spacing: tuple[float, ...]) -> Integers:
    """Raise one stride at a time until a window is small enough.

    A `CoarseGrid` would keep its pixels square, and so lose up to half of those that the cut is found on.
    """
    strides = np.ones(len(shape), int)
    while np.prod(np.ceil(shape / strides)) > _MOST_PIXELS:
        strides[np.argmin(np.where(strides < shape, strides * spacing, np.inf))] += 1
    return strides


class _Window:
    """A box of the image at a stride that keeps it small, and the part of the prior's region that holds a stroke."""

    def __init__(self, image: CheckedImage, predicted: Integers, seeds: Integers, stroke: Integers, box: Box) -> None:
        first = tuple(stroke[0])
        self._box = box
        self._label = int(seeds[first])
        self._wrong = predicted[box] == predicted[first]
        self.size = self._wrong.size
        self._strides = _strides(extent(box), image.spacing)
        strided = tuple(slice(None, None, stride) for stride in self._strides)
        wrong = self._wrong[strided]
        self._shape = wrong.shape
        steps = self._strides * image.spacing
        self._spacing = steps / steps.min()
        self._stroke = self._marked(stroke - [side.start for side in box])
        parts, _ = ndimage.label(wrong | self._stroke)
        self._part: Bools = np.isin(parts, parts[self._stroke])
        rivals = np.argwhere((seeds[box] != 0) & (seeds[box] != self._label) & self._wrong)
        self._rivals = self._marked(rivals) & self._part & ~self._stroke
        # Where the window, and not the image or the prior, ends the part.
        self._cropped = self._part.copy()
        sides = zip(box, seeds.shape, strict=True)
        interior = tuple(slice(1 if side.start else 0, -1 if side.stop < n else None) for side, n in sides)
        self._cropped[interior] = False
        self.enclosed = not self._cropped.any()
        #: The links inside the part, as they would be in a flat image and as they are.
        self._flat_weights = self._links_inside()
        self._weights = self._flat_weights * self._similarities(image.values[:, *box][:, *strided])

    def _marked(self, pixels: Integers) -> Bools:
        marked = np.zeros(self._shape, bool)
        marked[*(pixels // self._strides).T] = True
        return marked

    def _links_inside(self) -> Floats:
        links = np.zeros((self._part.ndim, *self._part.shape), np.float32)
        for axis, step in enumerate(self._spacing):
            part = self._part.swapaxes(0, axis)
            links[axis].swapaxes(0, axis)[:-1] = (part[:-1] & part[1:]) / step**2
        return links

    def _similarities(self, values: Array) -> Floats:
        """Give ``exp(-2 * gradient)`` along each axis, with each smoothed channel's gradient over its RMS."""
        axes = range(1, values.ndim)
        values = ndimage.gaussian_filter(values.astype(float), [0, *(1.3 / self._spacing)], truncate=2.5)
        differences = [np.diff(values, axis=axis, append=values.take([-1], axis)) for axis in axes]
        squares = np.stack([(each / step) ** 2 for each, step in zip(differences, self._spacing, strict=True)])
        usual = squares[self._spacing.argmin()].mean(tuple(axes), keepdims=True)
        gradients = np.sqrt((squares / np.where(usual > 0, usual, 1)).mean(1))
        similarities: Floats = (np.exp(-2 * gradients) + FLOOR).astype(np.float32)
        return similarities

    def sweep_cut(self, *, surrounding: bool) -> _Cut | None:
        """Find the best credible level set round the stroke. Arrays here have one entry for each level set."""
        order = self._by_score()
        rank = np.zeros(self._part.shape, np.intp)
        rank.flat[order] = np.arange(len(order))
        neighbours = np.stack([np.roll(rank, -1, axis) for axis in range(rank.ndim)])
        # A link is cut from when its first end joins the level set until its second does.
        opens = np.minimum(rank, neighbours).ravel()
        closes = np.maximum(rank, neighbours).ravel()
        cut, length = (
            np.cumsum(np.bincount(opens, each.ravel(), len(order)) - np.bincount(closes, each.ravel(), len(order)))
            for each in (self._weights, self._flat_weights)
        )
        count = np.arange(1, len(order) + 1)
        mean_link = np.cumsum((self._weights.sum(0) / self._flat_weights.sum(0).clip(1e-9)).flat[order]) / count
        volume = np.minimum(count, len(order) - count).clip(1) * self._spacing.prod()
        cube_surface = 2 * rank.ndim * volume ** (1 - 1 / rank.ndim)
        weight = cut * self._spacing.prod() / (mean_link.clip(FLOOR) * cube_surface)
        barred = np.cumsum((self._cropped | self._rivals).flat[order]) > 0
        allowed = (weight < _CREDIBLE) & (count > 1.5 * self._stroke.sum()) & ~barred
        # A neck is enough to split an object, but it takes an edge to carve one out of the surroundings.
        if surrounding:
            allowed &= (count < 0.5 * len(order)) & (cut < _EDGE * mean_link * length)
        else:
            allowed &= count < 0.85 * len(order)
        if not allowed.any():
            return None
        size = count * self._strides.prod()
        cost = np.where(allowed, (weight + 0.01) * size**0.4, np.inf)
        best = cost.argmin()
        return _Cut(self._part & (rank <= best), weight[best], size[best], cost[best])

    def _by_score(self) -> Integers:
        """The part's pixels, by falling score of the stroke against a faint prior for everything else."""
        free = self._part & ~self._stroke
        scores = 2.0 * self._stroke
        if count := int(free.sum()):
            faint = 2 * float(np.median(self._weights[self._flat_weights > 0])) / count
            prior = Prior(np.ones((1, count), np.float32), np.full((1, 1), 2, np.uint16), faint)
            design = Design(NeighbourGraph(self._weights), self._stroke.astype(np.uint16), prior)
            system = System(design, self._part, math.inf)
            x, _ = system.solve(Solver(system.hierarchy), np.arange(3) == 1, 0.0, 0.005, lambda _: None)
            scores[free] = x[system.free]
        pixels: Integers = np.flatnonzero(self._part)
        return pixels[np.argsort(-scores.flat[pixels])]

    def as_a_whole(self) -> Bools | None:
        """The part, or the stroke's share of it beside other labels' seeds; None if the stroke lies near its edge."""
        share = self._part
        if self._rivals.any():
            ours, theirs = (
                ndimage.distance_transform_edt(~each, self._spacing) for each in (self._stroke, self._rivals)
            )
            share = share & (ours < theirs)
        depth = ndimage.distance_transform_edt(np.pad(share, 1), self._spacing)[(slice(1, -1),) * share.ndim]
        return share if depth[self._stroke].max() + 1 > 0.6 * depth.max() else None

    def mistake(self, region: Bools) -> _Mistake:
        """Bring a region back to the image's grid."""
        near = ndimage.maximum_filter(region, 3)
        border = ndimage.maximum_filter(region, 5) & ndimage.maximum_filter(self._part & ~region, 5)
        sides = zip(self._wrong.shape, self._strides, self._shape, strict=True)
        nearest = np.ix_(*(np.minimum((np.arange(n) + stride // 2) // stride, m - 1) for n, stride, m in sides))
        region = (region | (near & ~self._part))[nearest]
        return _Mistake(self._box, region & self._wrong, border[nearest] & self._wrong, self._label)
