"""The method for classes: a classifier of local colour and texture gives every pixel its prior."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._grid.boxes import Box
from .._paper.design import Design, Prior
from .._runtime.arrays import Array, Floats, Integers
from .._runtime.compile import compiled
from .._runtime.threads import in_parallel
from .filters import squared_slope
from .intensity import IntensityScale
from .method import Sample
from .prepared import PreparedImage

_PRIOR_WEIGHT = np.float32(0.08)
_CONTRAST = 1.0
_SCALES = (0.8, 1.8, 3.6)
_EXAMPLES = 1000
_PENALTY = 0.005


class Classes:
    """See `Method`. The seeds are examples of textures that may occur anywhere, and a background is one more."""

    scores_every_label = True
    many_objects = False
    finds_background = False

    def fit(self, sample: Sample, background_index: int) -> "FittedClasses":
        """Fit a classifier to the responses under the seeds."""
        columns, labels = sample.seeded(responses)
        used, classes = np.unique(labels, return_inverse=True)
        return FittedClasses(sample.scale, Classifier.learn(columns, classes), used)


class FittedClasses(NamedTuple):
    """See `Fitted`."""

    scale: IntensityScale
    classifier: "Classifier"
    #: The label of each of the classifier's classes.
    labels: Integers
    learns: bool = True
    varies: bool = True
    smooth: bool = False

    def within(self, box: Box) -> "FittedClasses":
        """The same everywhere."""
        return self

    def design(self, prepared: PreparedImage, box: Box, seeds: Integers, anchors: Integers) -> Design:
        """Classify every free pixel. A class may appear in any part of the mask that holds some label."""
        free = prepared.free(seeds)
        scores = self.classifier.predict(responses(prepared)).reshape(len(self.labels), -1).compress(free.ravel(), 1)
        weight: float | Floats = float(_PRIOR_WEIGHT)
        if prepared.mask is not None:
            weight = _PRIOR_WEIGHT * prepared.parts.reach(anchors).table()[prepared.parts.of_pixel[free]]
        return Design(prepared.graph(_CONTRAST), seeds, Prior(scores, self.labels[:, None], weight))


def responses(prepared: PreparedImage) -> list[Floats]:
    """Apply the filter bank: at three scales, the Gaussian blur, its gradient magnitude and the band-pass energy."""
    planes: list[Array] = []
    finer = prepared.features
    for sigma in _SCALES:
        blurred = prepared.smooth(prepared.features, sigma)
        detail = prepared.smooth(np.square(finer - blurred).sum(0), 1.5 * sigma)
        planes += [*blurred, sigma * np.sqrt(squared_slope(blurred, prepared.spacing)), np.sqrt(detail)]
        finer = blurred
    return planes


@dataclass(frozen=True)
class Classifier:
    """Multinomial logistic regression on each response, and on its distance from its mean over the seeds."""

    centres: Floats
    #: The coefficients of each response and of its absolute deviation, of shape (classes, responses).
    slopes: Floats
    bends: Floats
    offsets: Floats

    @classmethod
    def learn(cls, columns: Array, classes: Integers) -> "Classifier":
        """Fit to responses of shape (responses, examples), and the examples' classes from 0."""
        label_count = int(classes.max()) + 1
        # Thinning in the order of the values is stratified, and the same however the image is turned.
        where = np.argsort(columns[0] + columns[-1])
        own = [where[classes[where] == label] for label in range(label_count)]
        painted = np.array([len(pixels) for pixels in own])
        own = [pixels[:: len(pixels) // _EXAMPLES + 1] for pixels in own]
        counts = np.array([len(pixels) for pixels in own])
        labels = np.repeat(np.arange(label_count), counts)
        chosen = np.concatenate(own)
        samples = columns[:, chosen].astype(np.float64)
        # How much of a class was painted says something of how common it is, but not all.
        weights = (painted**0.7 / np.maximum(counts, 1))[labels]
        weights /= weights.sum()
        centres = samples @ weights
        terms = np.concatenate([samples, 0.3 * np.abs(samples - centres[:, None])])
        means = terms @ weights
        terms -= means[:, None]
        # One scale for all: a response that hardly varies under the strokes may vary much elsewhere, as slopes do.
        scale = 0.8 * np.sqrt((np.square(terms) @ weights).max()) + 1e-6
        terms = np.vstack([terms / scale, np.full(len(labels), 10.0)])
        fitted = _fit(terms, labels == np.arange(label_count)[:, None], weights)
        slopes, bends = np.split(fitted[:, :-1] / scale, 2, axis=1)
        offsets = 10 * fitted[:, -1] - fitted[:, :-1] @ means / scale
        return cls(*(part.astype(np.float32) for part in (centres, slopes, 0.3 * bends, offsets)))

    def predict(self, planes: list[Floats]) -> Floats:
        """Give each label's probability at each pixel."""
        size = planes[0].size
        logits = np.repeat(self.offsets[:, None], size, 1)
        for plane, centre, slopes, bends in zip(planes, self.centres, self.slopes.T, self.bends.T, strict=True):
            in_parallel(_add_response, size, plane.ravel(), centre, slopes.copy(), bends.copy(), logits, work=size)
        return _softmax(logits).reshape(-1, *planes[0].shape)


def _softmax(logits: Array) -> Floats:
    """Turn rows of log-odds into probabilities."""
    odds: Floats = np.exp(np.maximum(logits - logits.max(0), -60), dtype=np.float32)
    odds /= odds.sum(0)
    return odds


def _fit(terms: Array, wanted: Array, weights: Array) -> Array:
    """Minimise the L2-penalised cross-entropy by Nesterov's method, preconditioned by a fixed bound on the Hessian."""
    bound = np.linalg.inv(0.5 * (terms * weights) @ terms.T + _PENALTY * np.eye(len(terms)))
    fitted = ahead = np.zeros((len(wanted), len(terms)))
    for iteration in range(60):
        step = (((wanted - _softmax(ahead @ terms)) * weights) @ terms.T - _PENALTY * ahead) @ bound
        previous = fitted
        fitted = ahead + step
        ahead = fitted + iteration / (iteration + 3) * (fitted - previous)
    return fitted


@compiled
def _add_response(
    first: int, last: int, plane: Floats, centre: float, slopes: Floats, bends: Floats, logits: Floats
) -> None:
    values = plane[first:last]
    for label in range(len(slopes)):
        out = logits[label, first:last]
        slope = slopes[label]
        bend = bends[label]
        for i in range(len(values)):
            out[i] += slope * values[i] + bend * abs(values[i] - centre)
