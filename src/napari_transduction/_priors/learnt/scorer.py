"""From examples to a network's inputs: a classifier's log-odds, and the mixture of channels that follows them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Array, Floats, Integers
from ..._runtime.blas import serial_blas
from .classifier import Classifier
from .examples import Lesson
from .standard import Standard
from .view import Layout, View


class Scorer(NamedTuple):
    """A classifier, with what it needs to know of the image that it is applied to."""

    classifier: Classifier
    standard: Standard
    #: The label of each of the classifier's classes.
    labels: Integers
    #: The leading mixtures' contrast at pixels from all over the image, as (mixtures, pixels), and the logits there.
    contrast: Floats
    sample_logits: Floats

    @classmethod
    def fit(cls, lessons: Sequence[Lesson], layout: Layout, sample: Floats, standard: Standard) -> "Scorer":
        """Learn from some lessons, for use on the image that has this `sample` of raw rows and this standard."""
        rows, labels, weights = Lesson.joined(lessons)
        labels, classes = np.unique(labels, return_inverse=True)
        classifier = Classifier.fit(layout, rows, classes, weights, standard(sample))
        columns = np.ascontiguousarray(sample.T)
        contrast = columns[layout.columns("mean", 0)] - columns[layout.columns("mean", 3)]
        return cls(classifier, standard, labels, contrast, classifier.logits(list(columns), standard))

    def logits(self, view: View) -> Floats:
        """Score every cell, as (kernels, classes, cells)."""
        return self.classifier.logits(view.planes, self.standard)

    @serial_blas()
    def guide(self, view: View, chosen: Array) -> Floats:
        """Mix the high-passed channels into the plane that follows the `chosen` classes best, at unit variance."""
        odds = margins(self.sample_logits, chosen).mean(0)
        likely = np.tanh(odds / 2)
        # A few strong edges, such as that of the field of view, must not decide.
        sizes = np.linalg.norm(self.contrast, axis=0) + np.float32(1e-3)
        contrast = self.contrast * np.minimum(1, np.quantile(sizes, 0.8).astype(np.float32) / sizes)
        mixture = contrast @ (likely - likely.mean())
        mixture /= np.linalg.norm(mixture) + np.float32(1e-20)
        mixture /= np.abs(mixture @ contrast).mean() * np.float32(1.7) + np.float32(2e-3)
        guide: Floats = np.tensordot(mixture, view.high_passed, 1)
        return guide


def margins(logits: Floats, chosen: Array) -> Floats:
    """Give the lead of the best `chosen` class over the best of the others, from (kernels, classes, cells)."""
    lead: Floats = logits[:, chosen].max(1) - logits[:, ~chosen].max(1)
    return lead
