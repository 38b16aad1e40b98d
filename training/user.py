"""A simulated user, who decides what to segment in a scene and paints seeds for it."""

from typing import NamedTuple

import edt
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.boxes import widen
from napari_transduction._grid.outlines import outline
from napari_transduction._priors.trained.cues import Task
from napari_transduction._runtime.arrays import Array, Floats, Integers
from napari_transduction._runtime.compile import compiled

from . import brushes
from .fields import chance, choose, log_uniform
from .scene import BACKGROUND, UNKNOWN, Scene

OBJECT_BRUSHES = {brushes.lines: 4, brushes.curves: 3, brushes.middle: 1.2, brushes.loop: 1, brushes.dabs: 0.8}
BACKGROUND_BRUSHES = {brushes.lines: 5, brushes.curves: 2.5, brushes.loop: 2, brushes.dabs: 0.5}


class Painting(NamedTuple):
    """Seeds, and the truth that they are meant to give."""

    seeds: Integers
    truth: Integers
    #: The label that the user names as the background, or 0.
    background: int
    task: Task


def paint(rng: Generator, scene: Scene) -> Painting | None:
    """Choose structures and paint them, unless the scene has none."""
    areas = np.bincount(scene.truth.ravel(), minlength=3)
    labels = np.flatnonzero(areas >= min(3**scene.truth.ndim, scene.truth.size / 4))
    labels = labels[labels > BACKGROUND]
    if not len(labels):
        return None
    clicking = chance(rng, 0.8 if scene.cells else 0.17)
    truth = _intended(rng, scene, labels, areas, many=clicking and scene.cells)
    if truth.ndim == 3 and chance(rng, 0.12) and (truth > BACKGROUND).any():
        return _complete_slices(rng, truth, scene)
    depth_of = _depth(truth, scene.spacing, edge_counts=chance(rng, 0.5)) if clicking else None
    seeds = np.zeros(truth.shape, np.uint16)
    banded = not clicking and chance(rng, 0.08)
    every_slice = truth.ndim == 3 and not clicking and chance(rng, 0.4 * (len(truth) < 22 or banded))
    if every_slice and scene.spacing[0] > 2:
        _end_early(rng, truth)
    present = np.flatnonzero(np.bincount(truth.ravel()))
    has_background = BACKGROUND in present
    painted_background = has_background and (
        banded or chance(rng, (0.72 if scene.cells else 0.4) if clicking else 0.85)
    )
    if clicking:
        _click(rng, seeds, truth, depth_of)
    stroked = [BACKGROUND] * painted_background + ([] if clicking else present[present > BACKGROUND].tolist())
    _stroke(rng, seeds, truth, stroked, banded=banded, careless=clicking, every_slice=every_slice)
    if len(present) > 2 and chance(rng, 0.08):  # objects that were accepted earlier are painted whole
        done = (rng.random(present[-1] + 1) < rng.random()) & (np.arange(present[-1] + 1) > BACKGROUND)
        np.copyto(seeds, truth, where=done[truth])
    if scene.mask is not None:
        seeds *= scene.mask
    named = has_background and (not painted_background or chance(rng, 0.75 if clicking else 0.4))
    objects = chance(rng, 0.85 if clicking and scene.cells else 0.3 if clicking or scene.cells else 0.04)
    return Painting(seeds, truth, BACKGROUND if named else 0, Task(named, objects))


def _intended(rng: Generator, scene: Scene, labels: Array, areas: Array, *, many: bool) -> Integers:
    """Keep some structures, perhaps joined into one, and give the rest to the background."""
    truth = scene.truth
    table = np.full(len(areas), BACKGROUND if areas[BACKGROUND] else UNKNOWN, np.uint16)
    if (many and chance(rng, 0.75)) or (len(labels) < 10 and chance(rng, 0.6 if areas[BACKGROUND] else 0.85)):
        kept = labels
    else:
        table[:] = BACKGROUND
        count = rng.integers(1, len(labels) + 1) if many and chance(rng, 0.6) else rng.choice([1, 1, 1, 2, 3, 4, 5])
        weights = areas[labels] ** rng.uniform(0.3, 1)
        kept = rng.choice(labels, min(count, len(labels)), replace=False, p=weights / weights.sum())
    table[UNKNOWN] = UNKNOWN
    table[kept] = kept
    if not many and chance(rng, 0.12):
        if chance(rng, 0.5):  # with a neighbour
            own = truth == kept[0]
            beside = truth[outline(own) & ~own & (truth > BACKGROUND)]
            table[rng.choice(beside) if len(beside) else kept[0]] = kept[0]
        else:
            table[kept[: rng.integers(1, 5)]] = kept[0]
    return table[truth]


def _complete_slices(rng: Generator, truth: Integers, scene: Scene) -> Painting:
    """Label all of every few slices, often from the structures' first slice to their last."""
    used = np.flatnonzero((truth > BACKGROUND).any((1, 2)))
    if chance(rng, 0.5):
        chosen = np.linspace(used[0], used[-1], rng.integers(2, 7)).round().astype(int)
    else:
        gap = round(log_uniform(rng, 3, max(4, len(used) / 1.5)))
        chosen = np.arange(rng.integers(gap), len(truth), gap)
    seeds = np.zeros(truth.shape, np.uint16)
    seeds[chosen] = np.maximum(truth[chosen], BACKGROUND)
    if scene.mask is not None:
        seeds *= scene.mask
    return Painting(seeds, truth, BACKGROUND, Task(has_background=True, objects=scene.cells and chance(rng, 0.5)))


def _end_early(rng: Generator, truth: Integers) -> None:
    """By chance, give the background the structures' first or last slices, as conventions of labelling do."""
    for stack in (truth, truth[::-1]):
        used = np.flatnonzero((stack > BACKGROUND).any((1, 2)))
        if len(used) > 4 and chance(rng, 0.35):
            beyond = stack[: used[rng.integers(1, len(used) // 4 + 1)]]
            beyond[beyond > BACKGROUND] = BACKGROUND


def _depth(truth: Integers, spacing: Array, *, edge_counts: bool) -> Floats:
    """The distance of each pixel from the nearest one of another label, or from the image's edge if that counts."""
    to_edge = edge_counts or truth.min() == truth.max()
    return edt.edt(np.ascontiguousarray(truth + 1), anisotropy=tuple(spacing), black_border=to_edge)


def _click(rng: Generator, seeds: Integers, truth: Integers, depth: Floats) -> None:
    """Click once in each structure: at its deepest point, or anywhere well inside."""
    share = 1.0 if chance(rng, 0.35) else rng.uniform(0.25, 0.9)
    places = _deep_places(truth.ravel(), depth.ravel(), rng.random(truth.size, np.float32), share)
    radius = choose(rng, {0: 2, 1: 5, 1.5: 1, 2: 1, 3: 1})
    offsets = np.argwhere(np.hypot(*np.ogrid[-3:4, -3:4]) <= radius) - 3
    labels = np.flatnonzero(places >= 0)
    labels = labels[labels > BACKGROUND]
    *slices, rows, columns = np.unravel_index(places[labels], truth.shape)
    for down, across in offsets:
        at = (*slices, (rows + down).clip(0, truth.shape[-2] - 1), (columns + across).clip(0, truth.shape[-1] - 1))
        seeds[at] = np.where(truth[at] == labels, labels, seeds[at])


@compiled
def _deep_places(truth: Integers, depth: Floats, priority: Floats, share: float) -> Integers:
    """For each label, the pixel of highest `priority` among those at least `share` as deep as its deepest, or -1."""
    deepest = np.zeros(truth.max() + 1, np.float32)
    for pixel in range(len(truth)):
        deepest[truth[pixel]] = max(deepest[truth[pixel]], depth[pixel])
    places = np.full(len(deepest), -1)
    for pixel in range(len(truth)):
        label = truth[pixel]
        if depth[pixel] >= share * deepest[label] and (places[label] < 0 or priority[pixel] > priority[places[label]]):
            places[label] = pixel
    return places


def _stroke(
    rng: Generator, seeds: Integers, truth: Integers, labels: list, *, banded: bool, careless: bool, every_slice: bool
) -> None:
    """Paint `labels` on some slices. A `careless` user paints the background anywhere, and little of it."""
    if not labels:
        return
    if truth.ndim == 2:
        seeds = seeds[None]
        truth = truth[None]
    elif not every_slice and chance(rng, 0.08):
        seeds = seeds.swapaxes(0, 1)
        truth = truth.swapaxes(0, 1)
    radius = choose(rng, {0.5: 2, 1: 4, 1.5: 3, 2: 1.5, 3: 1})
    band = log_uniform(rng, 2, 16) * (len(truth) == 1 or every_slice or chance(rng, 0.3))
    brush = choose(rng, OBJECT_BRUSHES)
    background_brush = choose(rng, BACKGROUND_BRUSHES)
    overshoot = rng.uniform(1, 9) * chance(rng, 0.2)
    tracing = chance(rng, 0.65)
    near = not careless and chance(rng, 0.6)
    for z, wanted in _slices(rng, truth, labels, every=every_slice).items():
        plane = truth[z]
        depth = _depth(plane, np.ones(2), edge_counts=False)
        boxes = ndimage.find_objects(plane, max(labels))
        for label in labels if banded else wanted:
            if boxes[label - 1] is None:
                continue
            box = widen(boxes[label - 1], [10, 10], plane.shape)
            own = depth[box] * (plane[box] == label)
            if not banded and chance(rng, 0.25):
                own = _one_part(rng, own)
            if banded:
                painted = brushes.filled(rng, own, band)
            elif label == BACKGROUND:
                if tracing and _is_thin(depth * (plane > BACKGROUND)):  # strokes then cross the finest branches
                    thick = (plane == UNKNOWN) | ((plane > BACKGROUND) & (depth > 1))
                    own = _depth(thick.astype(np.uint8), np.ones(2), edge_counts=False)[box] * ~thick[box]
                if near and background_brush is not brushes.loop:
                    objects = np.count_nonzero(plane > BACKGROUND)
                    close = own * (own < log_uniform(rng, 0.2, 1) * objects**0.5 + 6)
                    own = close if objects and close.any() else own
                painted = background_brush(rng, own, radius, rng.integers(1 + 2 * near, 7))
            elif tracing and _is_thin(own):
                painted = brushes.traced(rng, own, min(radius, own.max() + 1))
            else:
                painted = _stroke_pieces(rng, own, brush, radius, overshoot)
            if not banded and chance(rng, 0.15):  # corrections lie near the outline
                painted |= brushes.dabs(
                    rng, np.minimum(own, 3) * (own < 12 + own[own > 0].min()), 2, rng.integers(1, 4)
                )
            seeds[z][box][painted] = label


def _one_part(rng: Generator, depth: Floats) -> Floats:
    """Keep the pixels of a region that lie round one place, which is all that a hasty user paints."""
    rows, columns = np.nonzero(depth)
    at = rng.choice(np.flatnonzero(depth[rows, columns] >= 0.3 * depth.max()))
    distance = np.hypot(rows - rows[at], columns - columns[at])
    far = distance > np.quantile(distance, rng.uniform(0.15, 0.6))
    depth = depth.copy()
    depth[rows[far], columns[far]] = 0
    return depth


def _is_thin(depth: Floats) -> bool:
    """Whether a region is a few pixels wide, and some tens of times as long."""
    return bool(depth.max() < 6 and np.count_nonzero(depth) > 60 * max(depth.max(), 1.5) ** 2)


def _stroke_pieces(rng: Generator, depth: Floats, brush: object, radius: float, overshoot: float) -> Array:
    """Paint each large piece of a label on a slice."""
    pieces = ndimage.label(depth > 0, np.ones((3, 3)))[0]
    areas = np.bincount(pieces.ravel())[1:]
    painted = np.zeros(depth.shape, bool)
    for piece in np.argsort(-areas)[:5]:
        if areas[piece] > 0.08 * areas.max():
            own = depth * (pieces == piece + 1)
            width = min(radius, max(0.5, own.max() / 2))
            count = rng.choice([1, 1, 2, 2, 2, 3, 4])
            if brush is brushes.lines and chance(rng, 0.7):
                painted |= brushes.lines(rng, own, width, count, min(overshoot, 4 + own.max() / 2))
            else:
                painted |= brush(rng, own, width, count)
    return painted


def _slices(rng: Generator, truth: Integers, labels: list, *, every: bool) -> dict[int, list[int]]:
    """Choose the slices on which each label is painted. The background goes with the others, and beyond their ends."""
    if len(truth) == 1 or every:
        return dict.fromkeys(range(len(truth)), labels)
    chosen: dict[int, list[int]] = {}
    count = rng.choice([1, 1, 2, 3, 3, 3, 3, 4, 5])
    beyond = chance(rng, 0.6)
    for label in labels:
        areas = np.cumsum(np.count_nonzero(truth == label, axis=(1, 2)))
        shares = (np.arange(count) + 1 + rng.uniform(-0.4, 0.4, count)) / (count + 1)
        first, last = np.searchsorted(areas, [1, areas[-1]])
        by_length = np.rint(first + shares * (last - first)).astype(int)
        by_volume = np.searchsorted(areas, shares * areas[-1])
        if label != BACKGROUND or len(labels) == 1:
            for z in by_length if chance(rng, 0.6) and np.diff(areas, prepend=0)[by_length].all() else by_volume:
                chosen.setdefault(int(z), []).append(label)
        if label != BACKGROUND and beyond:
            for z in (first - rng.integers(1, 6), last + rng.integers(1, 6)):
                chosen.setdefault(int(np.clip(z, 0, len(truth) - 1)), [])
    extra = [BACKGROUND] if BACKGROUND in labels else []
    return {z: sorted({*wanted, *extra}) for z, wanted in chosen.items()}
