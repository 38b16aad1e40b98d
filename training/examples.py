"""Training examples: the network's input for one label, and the truth at pixels sampled from its box."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.boxes import Box, enclosing, extent
from napari_transduction._grid.outlines import outline
from napari_transduction._priors.intensity import IntensityScale
from napari_transduction._priors.trained import cues
from napari_transduction._priors.trained.boxes import seed_boxes, with_margin
from napari_transduction._priors.trained.grid import Grid, average, mark
from napari_transduction._priors.trained.network import NETWORKS
from napari_transduction._runtime.arrays import Array, Floats, Integers

from .fields import chance, log_uniform
from .generator import draw_scene
from .prompts import prompt_with_box, prompt_with_mask
from .scene import BACKGROUND, UNKNOWN
from .sources import Sources
from .user import Painting, paint

#: The shapes of grid in training, by the number of axes. A batch has one shape.
SHAPES = {
    2: [
        (1, *sides)
        for sides in [
            *((side, side) for side in (32, 48, 64, 80, 96, 128, 176, 240)),
            *((32, 64), (48, 96), (80, 128), (112, 176), (144, 224)),
        ]
    ],
    3: [
        *((depth, 32, 32) for depth in (8, 16, 28)),
        *((depth, 48, 48) for depth in (8, 20, 44)),
        *((8, 80, 80), (20, 64, 64), (16, 96, 96), (64, 48, 48), (48, 64, 64)),
    ],
}
#: About half of the examples have no more cells than this, by the number of axes: small ones teach more for their cost.
USUAL_CELLS = {2: 112**2, 3: 36**3}
#: The rows of an example's samples: a pixel's place and its link's middle, from -1 to 1 along (x, y, z); its guide;
#: the guide's change along the link; whether it is the label's, whether any outline cuts the link, and its weight.
PLACE = slice(0, 3)
LINK = slice(3, 6)
GUIDE = slice(6, 9)
CHANGE, TARGET, CUT, WEIGHT = range(9, 13)
_PAINTINGS_PER_SCENE = {2: 2, 3: 3}
_LABELS_PER_PAINTING = 3


class Example(NamedTuple):
    """`planes` has shape (planes, z, y, x), and `samples` (13, pixels)."""

    planes: Array
    samples: Floats


def sample_count(shape: tuple[int, ...]) -> int:
    """How many pixels of a grid are scored."""
    return int(np.clip(math.prod(shape) // 3, 1024, 8192))


def examples(rng: Generator, sources: Sources) -> Iterator[Example]:
    """Yield examples for ever."""
    while True:
        scene = draw_scene(rng, sources)
        if scene.mask is not None and not scene.mask.any():
            continue
        shape = (1, *scene.truth.shape)[-3:]
        spacing = (1.0, *scene.spacing.tolist())[-3:]
        scale = IntensityScale.measure(scene.image, tuple(scene.spacing), scene.mask)
        features = scale.features(scene.image, scene.mask).reshape(-1, *shape)
        mask = None if scene.mask is None else np.ascontiguousarray(scene.mask).reshape(shape)
        for _ in range(_PAINTINGS_PER_SCENE[sources.ndim]):
            if (painting := paint(rng, scene)) is None or not painting.seeds.any():
                continue
            painting = painting._replace(seeds=painting.seeds.reshape(shape), truth=painting.truth.reshape(shape))
            boxes = seed_boxes(painting.seeds, spacing)
            true_boxes = ndimage.find_objects(painting.truth)
            labels = [label for label in boxes if label != painting.background]
            if not labels:
                continue
            count = min(len(labels) + 1, _LABELS_PER_PAINTING + (len(labels) > 8))
            weights = np.where(np.equal(labels, BACKGROUND), 0.45, 1)
            for label in rng.choice(labels, count, p=weights / weights.sum()).tolist():
                grid = _grid(rng, *boxes[label], true_boxes[label - 1], spacing, shape)
                yield _example(rng, features, mask, spacing, painting, label, grid)


def _grid(rng: Generator, tight: Box, near: Box, true: Box, spacing: tuple, shape: tuple) -> Grid:
    """Choose a box as a first pass would, or a later one after a rough answer, and a shape of `SHAPES` for it."""
    ndim = 2 + (shape[0] > 1)
    first_pass = chance(rng, 0.3)
    if first_pass:
        box = near
    else:
        # A box that always fitted the truth would give it away, and a first answer would then only confirm itself.
        sides = np.array(extent(true))[:, None]
        zoom = log_uniform(rng, 0.4, 2.5) if chance(rng, 0.5) else 1
        errors = sides * ((zoom - 1) / 2 + zoom * rng.normal(0.3, 1, (3, 2)) * log_uniform(rng, 0.03, 0.3))
        ends = zip(true, errors.astype(int), shape, strict=True)
        box = enclosing(tight, tuple(slice(max(0, p.start - a), min(n, p.stop + b)) for p, (a, b), n in ends))
    box = with_margin(box, spacing, shape)
    cells = NETWORKS[ndim].cells(math.prod(extent(box)), first=first_pass) * log_uniform(rng, 0.5, 2)
    if chance(rng, 0.12):  # as in a far larger image, where thin parts are finer than a cell
        cells *= log_uniform(rng, 0.06, 0.4)
    if chance(rng, 0.55):
        cells = min(cells, USUAL_CELLS[ndim])
    wanted = Grid.over(box, spacing, cells, (1, 1, 1))
    sizes = np.array(SHAPES[ndim])
    shrink = np.maximum((wanted.shape / sizes).max(1), 1)
    best = (np.log(sizes.prod(1)) + 2.2 * ndim * np.log(shrink)).argmin()
    finest = min(step * each for step, each, n in zip(wanted.step, spacing, shape, strict=True) if n > 1)
    needed = np.divide(extent(box), sizes[best]) * spacing
    size = max(finest if shrink[best] == 1 else 1, needed[np.divide(extent(box), sizes[best]) > 1].max(initial=1))
    step = tuple(max(1.0, size / each) if n > 1 else 1.0 for each, n in zip(spacing, shape, strict=True))
    first = tuple(round((p.start + p.stop) / 2 / s - n / 2) for p, s, n in zip(box, step, sizes[best], strict=True))
    return Grid(first, step, SHAPES[ndim][best]).moved_into(shape)


def _example(
    rng: Generator, features: Floats, mask: Array | None, spacing: tuple, painting: Painting, label: int, grid: Grid
) -> Example:
    planes = cues.blank(grid)
    mark(painting.seeds, label, painting.background, grid, planes[cues.PROMPTS])
    truth = painting.truth[grid.centres(painting.truth.shape)]
    averages = average(features, mask, grid)
    if max(grid.step) > 3 and chance(rng, 0.15):  # a coarser copy of an image has lost its deviation within a cell
        averages[-2] = 0
    own = (truth == label) & (averages[-1] > 0)
    task = painting.task
    if label != BACKGROUND and own.any():
        sizes = np.multiply(grid.step, spacing) / min(np.multiply(grid.step, spacing)[np.greater(grid.shape, 1)])
        toss = rng.random()
        if toss < 0.07:
            prompt_with_box(rng, planes, own)
            task = task._replace(has_background=True)
        elif toss < 0.15:
            prompt_with_mask(rng, planes, own, truth, sizes)
    normalisation = cues.fill(planes, averages, grid, spacing, task)
    near = ndimage.maximum_filter(outline(own), (1, 3, 3))
    attention = (1 + 2 * own * (label != BACKGROUND) + 5 * near + 2 * outline(truth)) * (averages[-1] > 0)
    return Example(planes, _samples(rng, features, painting.truth, label, grid, attention, normalisation))


def _samples(
    rng: Generator, features: Floats, truth: Integers, label: int, grid: Grid, attention: Array, normalisation: Floats
) -> Floats:
    """Sample pixels from cells in proportion to `attention`, with weights that undo it."""
    count = sample_count(grid.shape)
    totals = np.cumsum(attention.ravel())
    cells = np.searchsorted(totals, (np.arange(count) + rng.random()) * (totals[-1] / count), "right")
    cells = cells.clip(max=len(totals) - 1)
    first, step, shape = (np.array(each)[:, None] for each in grid)
    last = np.array(truth.shape)[:, None] - 1
    pixels = np.minimum(
        ((np.unravel_index(cells, grid.shape) + first + rng.random((3, count))) * step).astype(int), last
    )
    ahead = pixels.copy()
    ahead[rng.integers(0 if truth.shape[0] > 1 else 1, 3, count), np.arange(count)] += 1
    np.minimum(ahead, last, out=ahead)
    here, there = (np.ravel_multi_index(each, truth.shape) for each in (pixels, ahead))
    samples = np.zeros((WEIGHT + 1, count), np.float32)
    samples[PLACE] = (((pixels + 0.5) / step - first) / shape * 2 - 1)[::-1]
    samples[LINK] = ((((pixels + ahead) / 2 + 0.5) / step - first) / shape * 2 - 1)[::-1]
    for channel, plane in enumerate(features):
        guides = cues.guide.py_func(plane.take([here, there]), normalisation[channel], normalisation[-1])
        samples[GUIDE][channel] = guides[0]
        samples[CHANGE] += np.abs(guides[1] - guides[0])
    samples[TARGET] = truth.take(here) == label
    samples[CUT] = truth.take(here) != truth.take(there)
    samples[WEIGHT] = (truth.take(here) != UNKNOWN) / np.maximum(attention.take(cells), 1)
    return samples
