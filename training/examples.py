"""Training examples: the network's input for one label, and the truth at pixels sampled from its box."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.boxes import Box, bounding_box, enclosing, extent, widen
from napari_transduction._grid.outlines import outline
from napari_transduction._priors.intensity import IntensityScale
from napari_transduction._priors.trained import correction, cues
from napari_transduction._priors.trained.boxes import with_margin
from napari_transduction._priors.trained.features import Features
from napari_transduction._priors.trained.grid import Grid, average
from napari_transduction._priors.trained.interpolation import interpolated
from napari_transduction._priors.trained.network import NETWORKS
from napari_transduction._priors.trained.passes import run_pass
from napari_transduction._priors.trained.prompts import Prompts
from napari_transduction._priors.trained.ranking import rank
from napari_transduction._runtime.arrays import Array, Bools, Floats, Integers

from . import mistakes
from .fields import chance, choose, log_uniform
from .generator import draw_scene
from .prompts import alone, enclosed, one_piece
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
        *((8, 80, 80), (20, 64, 64), (16, 96, 96), (64, 48, 48), (48, 64, 64), (96, 32, 32), (64, 80, 80)),
    ],
}
#: A quarter of the examples have no more cells than this, by the number of axes: small ones teach more for their cost.
USUAL_CELLS = {2: 112**2, 3: 36**3}
#: The rows of an example's samples: a pixel's place and its link's middle, from -1 to 1 along (x, y, z); its guide;
#: the guide's change along the link; whether it is the label's, whether any outline cuts the link, and its weight.
PLACE = slice(0, 3)
LINK = slice(3, 6)
GUIDE = slice(6, 9)
CHANGE, TARGET, CUT, WEIGHT = range(9, 13)
_PAINTINGS_PER_SCENE = {2: 2, 3: 3}
_LABELS_PER_PAINTING = 3
#: How often an object is asked for with all the seeds, with its own alone, and with an enclosure, and how often a
#: mistake at it is corrected, by the number of axes.
TASKS = {
    2: {"painted": 0.58, "alone": 0.14, "enclosed": 0.12, "corrected": 0.16},
    3: {"painted": 0.57, "alone": 0.09, "enclosed": 0.07, "corrected": 0.27},
}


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
        mask = None if scene.mask is None else np.ascontiguousarray(scene.mask).reshape(shape)
        features = Features(scale.features(scene.image, scene.mask).reshape(-1, *shape), spacing, mask)
        for _ in range(_PAINTINGS_PER_SCENE[sources.ndim]):
            if (painting := paint(rng, scene)) is not None and painting.seeds.any():
                painting = painting._replace(seeds=painting.seeds.reshape(shape), truth=painting.truth.reshape(shape))
                yield from _of_painting(rng, features, painting, scene.truth.reshape(shape))


def _of_painting(rng: Generator, features: Features, painting: Painting, structures: Integers) -> Iterator[Example]:
    """Yield examples for a few of the painted labels."""
    seeds, intended, background, task = painting
    spacing = features.spacing
    prompts = Prompts(seeds, background, rough=interpolated(seeds, background, spacing, features.mask))
    starts = prompts.starts(spacing)
    true_boxes = ndimage.find_objects(intended, max(starts))
    labels = [label for label in starts if label != prompts.background and true_boxes[label - 1]]
    if not labels:
        return
    count = min(len(labels) + 1, _LABELS_PER_PAINTING + (len(labels) > 8))
    weights = np.where(np.equal(labels, BACKGROUND), 0.45, 1)
    for label in rng.choice(labels, count, p=weights / weights.sum()).tolist():
        kind = "painted" if label == BACKGROUND or prompts.rough is not None else choose(rng, TASKS[features.ndim])
        truth = intended
        true_box = true_boxes[label - 1]
        # A region that crosses the whole image is seldom asked for as one object.
        if kind in ("alone", "enclosed") and np.equal(extent(true_box), truth.shape)[1:].any() and chance(rng, 0.7):
            kind = "painted"
        shown = prompts
        if kind in ("alone", "enclosed") and chance(rng, 0.85):
            truth = one_piece(rng, truth, label)
            true_box = bounding_box(truth == label)
        if kind == "enclosed":
            shown = enclosed(rng, prompts._replace(seeds=seeds * (truth == intended)), label, truth == label, spacing)
        elif kind == "alone" or (kind == "corrected" and chance(rng, 0.3)):
            shown = alone(rng, seeds, label, truth == label, spacing)
        start = starts[label] if shown is prompts else shown.starts(spacing)[label]
        told = (
            task if shown is prompts else task._replace(has_background=True, objects=task.objects and chance(rng, 0.5))
        )
        grid = _grid(rng, *start, true_box, spacing, truth.shape)
        if kind != "corrected":
            yield _example(rng, features, shown, label, told, grid, truth, truth == label, truth != UNKNOWN)
            continue
        if chance(rng, 0.05) and (spot := mistakes.unseen(rng, truth, structures)):
            yield _correction(rng, features, np.maximum(truth, BACKGROUND), *spot, seeds)
            continue
        wanted = truth
        if features.ndim == 3 and chance(rng, 0.14):
            flawed = np.maximum(truth, BACKGROUND)
            wanted = mistakes.ended_early(rng, truth, label)
        elif chance(rng, 0.58):
            flawed = mistakes.predicted(rng, truth, label, *_odds(features, shown, label, told, grid), spacing)
        else:
            flawed = mistakes.spoilt(rng, truth, structures, label, spacing)
        if mistake := mistakes.point_out(rng, flawed, wanted, spacing):
            yield _correction(rng, features, flawed, wanted, mistake, seeds)


def _odds(features: Features, prompts: Prompts, label: int, task: cues.Task, grid: Grid) -> tuple[Box, Floats]:
    """Give the pixels of a grid, and the shipped network's log-odds there. Its mistakes are the ones to learn from."""
    box = grid.pixels(features.shape)
    # Training grids have their slices first, whatever the spacing.
    spacing = (max(features.spacing), *features.spacing[1:]) if features.ndim == 3 else features.spacing
    prediction = run_pass(features._replace(spacing=spacing), prompts, label, task, grid, None).prediction
    cropped = Features(np.ascontiguousarray(features.values[:, *box]), spacing, None)
    ranking = rank([prediction], cropped, box, 0, None, prompts.seeds.dtype)
    return box, ranking.scores[0] / ranking.precisions[label]


def _correction(
    rng: Generator, features: Features, flawed: Integers, truth: Integers, mistake: mistakes.Mistake, seeds: Integers
) -> Example:
    """Make the example of a correcting stroke. Pixels that it may not change, and other mistakes, are not scored."""
    label, pixels, stroke = mistake
    strokes = np.where(stroke, label, seeds * ((seeds == flawed) & (seeds == truth)) * chance(rng, 0.4))
    prompts = correction.correction_prompts(flawed == label, flawed, np.unique(flawed[stroke]).tolist(), strokes, label)
    tight = bounding_box(stroke)
    near = correction.first_box(flawed, tight, features.spacing)
    box = bounding_box(pixels)
    if chance(rng, 0.25):  # the search may look far beyond a small mistake, and must not find it grown
        margin = max(np.multiply(extent(box), features.spacing)) * log_uniform(rng, 0.5, 3)
        box = widen(box, [int(margin / step) for step in features.spacing], truth.shape)
    grid = _grid(rng, tight, near, box, features.spacing, truth.shape)
    task = correction.correction_task(erases=label == BACKGROUND)
    scored = pixels | ((truth != label) & (truth != UNKNOWN) & (flawed != label))
    return _example(rng, features, prompts, correction.OWN, task, grid, truth, truth == label, scored)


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
    if chance(rng, 0.25):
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
    rng: Generator,
    features: Features,
    prompts: Prompts,
    label: int,
    task: cues.Task,
    grid: Grid,
    truth: Integers,
    target: Bools,
    scored: Bools,
) -> Example:
    """`label` is that of `prompts`, `target` marks its true pixels, and `truth` has all the outlines."""
    planes = prompts.planes(label, grid)
    averages = average(features.values, features.mask, grid)
    if max(grid.step) > 3 and chance(rng, 0.15):  # a coarser copy of an image has lost its deviation within a cell
        averages[-2] = 0
    normalisation = cues.fill(planes, averages, grid, features.spacing, task)
    centres = grid.centres(truth.shape)
    own = target[centres] & scored[centres] & (averages[-1] > 0)
    near = ndimage.maximum_filter(outline(own), (1, 3, 3))
    is_object = task.corrects or label != BACKGROUND
    attention = (1 + 2 * own * is_object + 5 * near + 2 * outline(truth[centres])) * (averages[-1] > 0)
    return Example(planes, _samples(rng, features.values, truth, target, scored, grid, attention, normalisation))


def _samples(
    rng: Generator,
    features: Floats,
    truth: Integers,
    target: Bools,
    scored: Bools,
    grid: Grid,
    attention: Array,
    normalisation: Floats,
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
    samples[TARGET] = target.take(here)
    samples[CUT] = truth.take(here) != truth.take(there)
    samples[WEIGHT] = scored.take(here) / np.maximum(attention.take(cells), 1)
    return samples
