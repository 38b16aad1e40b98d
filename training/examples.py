"""Training examples: the network's input for one label, and the truth at pixels sampled from its box."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.boxes import Box, extent
from napari_transduction._grid.outlines import outline
from napari_transduction._priors.intensity import IntensityScale
from napari_transduction._priors.trained import cues
from napari_transduction._priors.trained.boxes import seed_boxes, union, with_margin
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
        for sides in [(32, 32), (48, 48), (64, 64), (96, 96), (128, 128), (144, 192), (192, 192), (256, 256)]
    ],
    3: [(16, 24, 24), (24, 32, 32), (16, 48, 48), (40, 40, 40), (32, 56, 56), (16, 80, 80), (56, 56, 56), (32, 80, 80)],
}
#: The rows of an example's samples: a pixel's place and its link's middle, from -1 to 1 along (x, y, z); its guide;
#: the guide's change along the link; whether it is the label's, whether the link is cut, and its weight.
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
        errors = rng.normal(0.3, 1, (3, 2)) * np.array(extent(true))[:, None] * log_uniform(rng, 0.03, 0.4)
        sides = zip(true, errors.astype(int), shape, strict=True)
        box = union(tight, tuple(slice(max(0, p.start - a), min(n, p.stop + b)) for p, (a, b), n in sides))
    box = with_margin(box, spacing, shape)
    cells = NETWORKS[ndim].cells(math.prod(extent(box))) * log_uniform(rng, *((0.2, 1) if first_pass else (0.6, 3)))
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
    attention = (1 + 2 * own * (label != BACKGROUND) + 6 * near) * (averages[-1] > 0)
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
    samples[CUT] = samples[TARGET] != (truth.take(there) == label)
    samples[WEIGHT] = (truth.take(here) != UNKNOWN) / np.maximum(attention.take(cells), 1)
    return samples
