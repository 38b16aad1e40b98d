"""Find the wrong region that each stroke against a caller's prior points at.

No single weight can both hold a sure prior in place and let one stroke undo it, so the region is found first. Scores
leak out of the stroke through the image, inside the prior's own region; the level set with the weakest border for its
size is the mistake. A region that has no such border, and was struck in the middle, is wrong as a whole.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._grid.boxes import Box, widen
from .._grid.checks import Image
from .._paper.design import Design, Prior
from .._paper.graph import FLOOR, NeighbourGraph
from .._paper.system import System
from .._runtime.arrays import Array, Bools, Floats, Integers
from .._solver import Solver

# A window with more pixels than this is examined at a coarser step.
_MOST_PIXELS = 60_000
# A border's weight, as a share of what a cube of the same size would have without edges: plain, and just credible.
_PLAIN = 0.05
_CREDIBLE = 0.5
# The mean link across an edge, as a share of the mean link inside. Noise alone gives no less.
_EDGE = 0.3


class Mistake(NamedTuple):
    """Pixels of a box that should have `label`, and those about their border that the image should decide."""

    box: Box
    region: Bools
    border: Bools
    label: int


def find_mistakes(image: Image, predicted: Integers, seeds: Integers) -> Iterator[Mistake]:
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
    image: Image, predicted: Integers, seeds: Integers, stroke: Integers, *, surrounding: bool
) -> Mistake | None:
    """Look through ever wider windows round the pixels of `stroke`."""
    tight = tuple(slice(low, high + 1) for low, high in zip(stroke.min(0), stroke.max(0), strict=True))
    reach = max(24.0, float((np.ptp(stroke, axis=0) * image.spacing).max()))
    best = math.inf
    found = None
    while True:
        box = widen(tight, [math.ceil(reach / step) for step in image.spacing], seeds.shape)
        window = _Window(image, predicted, seeds, stroke, box)
        cut = window.weakest_border(surrounding=surrounding)
        if cut is not None and cut.merit < best:
            best = cut.merit
            found = (window, cut)
        plain = found is not None and found[1].weight < _PLAIN
        if window.enclosed:
            if not (surrounding or plain) and (whole := window.as_a_whole()) is not None:
                return window.mistake(whole)
            break
        if found is not None and (surrounding or plain) and found[1].size * 16 < window.size:
            break
        reach *= 3
    return None if found is None else found[0].mistake(found[1].region)


class _Cut(NamedTuple):
    region: Bools
    weight: float
    #: In pixels of the image.
    size: float
    #: Lower is better. Of two borders alike, the nearer wins, since a stroke should change no more than it must.
    merit: float


class _Window:
    """A box of the image, at a step that keeps it small, and the part of the prior's region that holds a stroke."""

    def __init__(self, image: Image, predicted: Integers, seeds: Integers, stroke: Integers, box: Box) -> None:
        first = tuple(stroke[0])
        self._box = box
        self._label = int(seeds[first])
        self._wrong = predicted[box] == predicted[first]
        self.size = self._wrong.size
        self._steps = np.ones(seeds.ndim, int)
        while np.prod(np.ceil(self._wrong.shape / self._steps)) > _MOST_PIXELS:
            self._steps[np.argmin(np.where(self._steps < self._wrong.shape, self._steps * image.spacing, np.inf))] += 1
        self._spacing = self._steps * image.spacing / (self._steps * image.spacing).min()
        corner = np.array([each.start for each in box])
        wrong = self._wrong[tuple(slice(None, None, step) for step in self._steps)]
        self._stroke = self._marked(stroke - corner, wrong.shape)
        parts, _ = ndimage.label(wrong | self._stroke)
        self._part: Bools = np.isin(parts, parts[self._stroke])
        rivals = np.argwhere((seeds[box] != 0) & (seeds[box] != self._label) & self._wrong)
        self._rivals = self._marked(rivals, wrong.shape) & self._part & ~self._stroke
        # Where the window, and not the image or the prior, ends the part.
        self._cropped = self._part.copy()
        self._cropped[
            tuple(
                slice(1 if each.start else 0, -1 if each.stop < n else None)
                for each, n in zip(box, seeds.shape, strict=True)
            )
        ] = False
        self.enclosed = not self._cropped.any()
        self._weights = self._weigh(image.values[:, *box])

    def _marked(self, pixels: Integers, shape: tuple[int, ...]) -> Bools:
        marked = np.zeros(shape, bool)
        marked[tuple((pixels // self._steps).T)] = True
        return marked

    def _weigh(self, values: Array) -> Floats:
        """Links inside the part, which fall with the step in each smoothed channel against that channel's usual one."""
        axes = range(self._part.ndim)
        values = values[:, *(slice(None, None, step) for step in self._steps)].astype(float)
        values = ndimage.gaussian_filter(values, [0, *(1.3 / self._spacing)], truncate=2.5)
        squares = np.stack(
            [(np.diff(values, axis=a + 1, append=values.take([-1], a + 1)) / self._spacing[a]) ** 2 for a in axes]
        )
        usual = squares[self._spacing.argmin()].mean(tuple(a + 1 for a in axes), keepdims=True)
        weights: Floats = (np.exp(-2 * np.sqrt((squares / np.where(usual > 0, usual, 1)).mean(1))) + FLOOR).astype(
            np.float32
        )
        self._inside = np.zeros_like(weights)
        for axis in axes:
            part = self._part.swapaxes(0, axis)
            self._inside[axis].swapaxes(0, axis)[:-1] = (part[:-1] & part[1:]) / self._spacing[axis] ** 2
        return weights * self._inside

    def weakest_border(self, *, surrounding: bool) -> _Cut | None:
        """The best credible level set round the stroke."""
        order = self._by_score()
        rank = np.zeros(self._part.shape, np.intp)
        rank.flat[order] = np.arange(len(order))
        far = np.stack([np.roll(rank, -1, axis) for axis in range(rank.ndim)])
        opens = np.minimum(rank, far).ravel()
        closes = np.maximum(rank, far).ravel()
        cut, length = (
            np.cumsum(np.bincount(opens, each.ravel(), len(order)) - np.bincount(closes, each.ravel(), len(order)))
            for each in (self._weights, self._inside)
        )
        count = np.arange(1, len(order) + 1)
        ndim = rank.ndim
        inner = np.cumsum((self._weights.sum(0) / self._inside.sum(0).clip(1e-9)).flat[order]) / count
        volume = np.minimum(count, len(order) - count).clip(1) * self._spacing.prod()
        weight = cut * self._spacing.prod() / (inner.clip(FLOOR) * 2 * ndim * volume ** (1 - 1 / ndim))
        barred = np.cumsum((self._cropped | self._rivals).flat[order]) > 0
        allowed = (weight < _CREDIBLE) & (count > 1.5 * self._stroke.sum()) & ~barred
        # A neck is enough to split an object, but it takes an edge to carve one out of the surroundings.
        allowed &= (
            (count < 0.5 * len(order)) & (cut < _EDGE * inner * length) if surrounding else count < 0.85 * len(order)
        )
        if not allowed.any():
            return None
        size = count * self._steps.prod()
        merit = np.where(allowed, (weight + 0.01) * size**0.4, np.inf)
        best = merit.argmin()
        return _Cut(self._part & (rank <= best), weight[best], size[best], merit[best])

    def _by_score(self) -> Integers:
        """The part's pixels, by falling score of the stroke against a faint prior for everything else."""
        free = self._part & ~self._stroke
        scores = 2.0 * self._stroke
        if count := int(free.sum()):
            faint = 2 * float(np.median(self._weights[self._inside > 0])) / count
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

    def mistake(self, region: Bools) -> Mistake:
        """Bring a region back to the image's step."""
        near = ndimage.maximum_filter(region, 3)
        border = ndimage.maximum_filter(region, 5) & ndimage.maximum_filter(self._part & ~region, 5)
        grid = np.ix_(
            *(
                np.minimum((np.arange(n) + step // 2) // step, m - 1)
                for n, step, m in zip(self._wrong.shape, self._steps, region.shape, strict=True)
            )
        )
        return Mistake(
            self._box, (region | near & ~self._part)[grid] & self._wrong, border[grid] & self._wrong, self._label
        )
