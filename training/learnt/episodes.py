"""Teach the package's classifier on a scene, as a user would, and keep what its network is shown and should answer."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage import measure

from napari_transduction._priors import PreparedImage
from napari_transduction._priors.learnt import exemplars, networks
from napari_transduction._priors.learnt.examples import Examples, Lesson
from napari_transduction._priors.learnt.scorer import Scorer
from napari_transduction._priors.learnt.standard import Standard
from napari_transduction._priors.learnt.strokes import Strokes
from napari_transduction._priors.learnt.view import View
from napari_transduction._priors.learnt.viewpoint import Viewpoint
from napari_transduction._priors.method import Piece
from napari_transduction._runtime.arrays import Array

from .. import brushes
from ..fields import chance, choose, log_uniform
from ..scene import BACKGROUND, UNKNOWN, Scene
from ..sources import Sources
from . import scenes


class Episode(NamedTuple):
    """Planes of shape (n, y, x), in half precision. The targets are -1 where the truth is unknown."""

    guide: Array
    odds: Array
    targets: Array


def of_classes(rng: Generator, sources: Sources) -> Iterator[Episode]:
    """Give an episode for each class of a new scene, unless the classifier finds it hopeless."""
    scene = scenes.draw_classes(rng, sources)
    present = np.flatnonzero(np.bincount(scene.truth.ravel())[1:] > 60) + 1
    if len(present) < 2:
        return
    seeds = _strokes(rng, scene.truth, present)[None]
    piece = _piece(scene, seeds)
    view = Viewpoint().view(piece)
    strokes = Strokes.under(Viewpoint(), piece)
    scorer, logits = _taught(rng, view, strokes.examples, strokes.lesson)
    truth = view.labels_from(scene.truth[None])[0]
    for label in scorer.labels if len(scorer.labels) > 1 else ():
        guide, odds = networks.inputs(scorer, view, logits, [scorer.labels == label])
        found = odds[0].sum(0) > 0
        wanted = truth[::2, ::2] == label
        dice = 2 * np.sum(found & wanted) / (found.sum() + wanted.sum() + 1)
        if dice > 0.2 and chance(rng, np.clip(12 * (1 - dice), 0.25, 1)):
            yield _episode(guide, odds, [truth == label], truth)


def of_objects(rng: Generator, sources: Sources) -> Iterator[Episode]:
    """Give an episode in which a few of a new scene's objects are known, roughly."""
    scene = scenes.draw_objects(rng, sources)
    truth = scene.truth[None]
    present = np.flatnonzero(np.bincount(truth.ravel())[2:] > 15) + 2
    if not len(present):
        return
    chosen = rng.permutation(present)[: choose(rng, {2: 1, 3: 1, 5: 6, 10: 1, 40: 1})]
    known = np.where(np.isin(truth, chosen), truth, 0)
    if chance(rng, 0.4):
        known = np.roll(known, rng.integers(-1, 2, 2), (1, 2))
    zoom = exemplars.zoom_for(np.median(exemplars.sizes_of(known, np.ones(3))) * np.exp(rng.normal(0, 0.15)))
    if min(scene.truth.shape) / zoom < 40:
        return
    background = np.zeros(truth.shape, bool)
    if (truth == BACKGROUND).sum() > 200 and chance(rng, 0.8):
        depth = ndimage.distance_transform_edt(scene.truth == BACKGROUND).astype(np.float32)
        background[0] = brushes.lines(rng, depth, rng.uniform(0.5, 2.5), rng.integers(1, 6))
    view = Viewpoint(zoom).view(_piece(scene, known))
    examples = exemplars.exemplars(view, known, {exemplars.Part.BACKGROUND: background})
    scorer, logits = _taught(rng, view, examples, examples.lesson)
    groups = [np.isin(scorer.labels, group) for group in exemplars.GROUPS]
    if not all(group.any() and not group.all() for group in groups):
        return
    truth = view.labels_from(truth)
    depth = exemplars.relative_depth(measure.label(truth * (truth > BACKGROUND)), np.ones(3))[0]
    yield _episode(*networks.inputs(scorer, view, logits, groups), [depth > 0, depth], truth[0])


def _piece(scene: Scene, seeds: Array) -> Piece:
    return Piece(PreparedImage(scene.image, (1.0, 1.0), scene.mask), seeds)


def _taught(
    rng: Generator, view: View, examples: Examples, lesson: Callable[[Standard], Lesson]
) -> tuple[Scorer, Array]:
    """Fit the classifier. Now and then its standard is a little off, as it is for a model from another image."""
    standard = own = Standard.of(examples.sample)
    if chance(rng, 0.2):
        shifts, gains = rng.normal(0, rng.uniform(0.1, 0.4), (2, len(own.centres))).astype(np.float32)
        standard = Standard(own.centres + shifts * own.spreads, own.spreads * np.exp(gains / 2))
    scorer = Scorer.fit([lesson(own)], view.layout, view.sample, standard)
    return scorer, scorer.logits(view)


def _episode(guide: Array, odds: Array, targets: list[Array], truth: Array) -> Episode:
    planes = (guide[0].clip(-99, 99), odds[0], np.where(truth == UNKNOWN, -1, targets))
    return Episode(*(each.astype(np.float16) for each in planes))


def _strokes(rng: Generator, truth: Array, labels: Array) -> Array:
    """Paint each class: with short strokes well inside it, freehand ones or dabs, or wholly in half the image."""
    seeds = np.zeros_like(truth)
    if chance(rng, 0.07):
        half = len(truth) // 2
        seeds[:half] = truth[:half] * np.isin(truth[:half], labels)
        return seeds
    radius = rng.choice([0.5, 1, 1.2, 1.5, 2.5])
    count = log_uniform(rng, 3, 16)
    brush = choose(rng, {_short_lines: 7, brushes.curves: 1, brushes.dabs: 1})
    for label in labels:
        depth = ndimage.distance_transform_edt(truth == label).astype(np.float32)
        seeds[brush(rng, depth, radius, max(1, round(count * np.exp(rng.normal(0, 0.2)))))] = label
    return seeds


def _short_lines(rng: Generator, depth: Array, radius: float, count: int) -> Array:
    """Paint straight strokes in any direction, which stop before they come near an outline."""
    margin = min(np.quantile(depth[depth > 0], rng.uniform(0.4, 0.96)), rng.uniform(2, 8))
    allowed = np.pad(depth >= margin, 1)
    places = np.argwhere(allowed)
    painted = np.zeros_like(allowed)
    reach = np.arange(int(log_uniform(rng, 8, 35)))[:, None]
    for start in places[rng.integers(len(places), size=count)]:
        angle = rng.uniform(0, np.pi)
        for sign in (1, -1):
            path = np.rint(start + sign * reach * [np.sin(angle), np.cos(angle)]).astype(int)
            path = path.clip(0, np.subtract(allowed.shape, 1))
            painted[*path[np.logical_and.accumulate(allowed[*path.T])].T] = True
    if radius >= 1:
        painted = ndimage.binary_dilation(painted, iterations=int(radius))
    return painted[1:-1, 1:-1] & (depth > 0)
