"""Let a model of classes judge its own answer on a new image: to choose a zoom, and to learn from that image."""

import functools
from collections.abc import Sequence

import numpy as np

from ..._runtime.arrays import Array
from ..method import Piece, Sample
from .adaptation import Adaptation, adapted, known_zoom
from .examples import Examples, Lesson, evenly
from .networks import class_probabilities
from .scorer import Scorer
from .standard import Standard
from .strokes import Strokes, reduced_from
from .teaching import Teaching
from .viewpoint import Viewpoint

_ZOOMS = 2 ** np.arange(-1, 2, 0.5)
# Another zoom must raise the mean probability of the answer by this much.
_ZOOM_MARGIN = 0.015
_JUDGED_PIXELS = 512**2
_ROUNDS = 3
# The least sure of a class's pixels, by this share, teach nothing.
_DOUBTED = 0.1
_EXAMPLES = 600
# The image's own examples weigh this many times the taught ones.
_WEIGHT = 4
# A class that is rarer than it was taught, by more than this factor, may be absent, and its examples weigh less.
_RARER = 3
_COMPARED_IMAGES = 16


def adapted_to_classes(teaching: Teaching, sample: Sample) -> Adaptation:
    """Adapt to an image, at the zoom that the size of its pixels calls for, or else at that with the surest answer."""
    if teaching.digest not in sample.adaptations:
        sample.adaptations.clear()
        sample.adaptations[teaching.digest] = _adapted(teaching, sample)
    adaptation: Adaptation = sample.adaptations[teaching.digest]
    return adaptation


def _adapted(teaching: Teaching, sample: Sample) -> Adaptation:
    known = known_zoom(teaching, sample.pixel_size)
    adaptation = adapted(teaching, sample, known or 1.0)
    # The taught intensities and grain would hardly be met again at another magnification.
    if known or adaptation.as_taught:
        return adaptation
    sureness = np.mean(sample.survey(functools.partial(_sureness, teaching.lesson, adaptation.viewpoint)), 0)
    zoom = float(_ZOOMS[np.argmax(sureness - _ZOOM_MARGIN * (_ZOOMS != 1))])
    return adaptation if zoom == 1 else adapted(teaching, sample, zoom)


def self_trained(
    teaching: Teaching, sample: Sample, adaptation: Adaptation, lessons: Sequence[Lesson], examples: Examples
) -> Scorer:
    """Fit to `lessons`, and again together with the surer part of the answer. `examples` are the image's own."""
    viewpoint, standard, *_ = adaptation
    scorer = Scorer.fit(lessons, examples.layout, examples.sample, standard)
    _, labels, weights = Lesson.joined(lessons)
    totals = np.bincount(np.searchsorted(scorer.labels, labels), weights)
    images = [teaching.images[index] for index in evenly(len(teaching.images), _COMPARED_IMAGES)]
    taught = [scorer.classifier.logits(list(each.sample.T.copy()), each.standard) for each in images]
    shares = _shares(np.concatenate(taught, -1).sum(0))
    for _ in range(_ROUNDS):
        answers, found = zip(*sample.survey(functools.partial(_answer, scorer, viewpoint)), strict=True)
        rows, labels, weights = Strokes.joined(answers).lesson(standard)
        classes = np.searchsorted(scorer.labels, labels)
        # Each class keeps the weight that it was taught with, or the commonest would grow with every round.
        wanted = _WEIGHT * totals * np.minimum(1, _RARER * np.mean(found, 0) / np.maximum(shares, 1e-3))
        weights = weights * wanted[classes] / np.bincount(classes, weights)[classes]
        own = Lesson(rows, labels, weights.astype(np.float32))
        scorer = Scorer.fit([*lessons, own], examples.layout, examples.sample, standard)
    return scorer


def _sureness(lesson: Lesson, viewpoint: Viewpoint, piece: Piece) -> list[float]:
    """Give, for each zoom, the mean over the classes of the probability where that class wins."""
    box = piece.middle(_JUDGED_PIXELS)
    means = []
    for zoom in _ZOOMS.tolist():
        view = viewpoint._replace(zoom=zoom).view_of_box(piece, box)
        scorer = Scorer.fit([lesson], view.layout, view.sample, Standard.of(view.sample))
        scores = class_probabilities(scorer, view).reshape(len(scorer.labels), -1)[:, ::7]
        best = scores.argmax(0)
        sums = np.bincount(best, scores.max(0), len(scores))
        means.append(float(np.mean(sums / np.maximum(np.bincount(best, minlength=len(scores)), 1))))
    return means


def _answer(scorer: Scorer, viewpoint: Viewpoint, piece: Piece) -> tuple[Strokes, Array]:
    """Describe the surer pixels of each class in the middle of a piece, and give the classes' shares there."""
    box = piece.middle(_JUDGED_PIXELS * max(viewpoint.zoom, 1) ** 2)
    view = viewpoint.view_of_box(piece, box)
    scores = class_probabilities(scorer, view)
    best = scores.argmax(0)
    if piece.prepared.mask is not None:
        best[~piece.prepared.mask[box]] = -1
    seeds = np.zeros(best.shape, piece.seeds.dtype)
    for index, label in enumerate(scorer.labels):
        if len(pixels := np.flatnonzero(best == index)):
            own = scores[index].take(pixels)
            pixels = pixels[own >= np.quantile(own, _DOUBTED)]
            seeds.put(pixels[evenly(len(pixels), _EXAMPLES)], label)
    reduced = reduced_from(viewpoint).view_of_box(piece, box)
    return Strokes(Examples.under(view, seeds), Examples.under(reduced, seeds)), _shares(scores[:, best >= 0])


def _shares(scores: Array) -> Array:
    """Give the share of the columns that each row wins."""
    return np.asarray(np.bincount(scores.argmax(0), minlength=len(scores)) / scores.shape[1])
