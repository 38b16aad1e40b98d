"""Kernel logistic regression on the filter bank's responses, with Nyström's approximation of a Gaussian kernel.

The problem is convex and nothing is drawn at random, so a small change of the strokes is a small change of the result.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Array, Floats, Integers
from ..._runtime.blas import serial_blas
from ..._runtime.cancel import check_cancelled
from ..._runtime.threads import in_parallel
from .examples import evenly
from .standard import Standard
from .view import Layout

_LANDMARKS = 64
_PENALTY = 1e-4
_ITERATIONS = 25
# The weight of a response falls by this factor with each level, in the kernel that places outlines.
_FINE_DECAY = 0.6
# A texture's direction varies by chance under a few strokes, so it counts for less.
_KIND_WEIGHTS = {"direction": 0.4, "coherence": 0.4}
_COARSE_GAIN = 20
_CHUNK = 4096


class Classifier(NamedTuple):
    """Two kernels on standardised responses: one that favours fine scales, and one that sees them all alike."""

    #: Shape (kernels, responses): the squared weight of each response in the distance, halved.
    metrics: Floats
    #: Shape (kernels * landmarks, responses + kernels + 1). The exponents are its product with the responses, their
    #: weighted sums of squares, and 1.
    exponents: Floats
    #: Shape (kernels * classes, kernels * landmarks).
    coefficients: Floats
    offsets: Floats

    @classmethod
    @serial_blas()
    def fit(cls, layout: Layout, rows: Floats, classes: Integers, weights: Array, sample: Floats) -> "Classifier":
        """Fit to standardised `rows` of classes from 0. `sample` has rows from all over the images."""
        from scipy.linalg import block_diag  # slow to import

        wanted = (classes == np.arange(classes.max() + 1)[:, None]).astype(np.float32)
        weights = (weights / weights.sum()).astype(np.float32)
        metrics = _metrics(layout, _relevance(rows, wanted * weights))
        # Half of the landmarks are shared equally among the classes, and half cover what nobody painted.
        each = -(-_LANDMARKS // 2 // len(wanted))
        chosen = np.sort(np.concatenate([own[evenly(len(own), each)] for own in map(np.flatnonzero, wanted)]))
        landmarks = np.concatenate([rows[chosen], sample[evenly(len(sample), max(_LANDMARKS - len(chosen), 16))]])
        exponents = np.concatenate(
            [
                np.column_stack([2 * metric * landmarks, np.tile(-unit, (len(landmarks), 1)), -(landmarks**2) @ metric])
                for metric, unit in zip(metrics, np.eye(len(metrics), dtype=np.float32), strict=True)
            ]
        )
        at_rows = np.split(_similarities(metrics, exponents, rows.T), len(metrics))
        at_landmarks = np.split(_similarities(metrics, exponents, landmarks.T), len(metrics))
        fits = [_fit(*pair, wanted, weights) for pair in zip(at_rows, at_landmarks, strict=True)]
        coefficients, offsets = zip(*fits, strict=True)
        return cls(metrics, exponents, block_diag(*coefficients), np.concatenate(offsets))

    @serial_blas()
    def logits(self, planes: Sequence[Floats], standard: Standard) -> Floats:
        """Score flat planes of raw responses, as (kernels, classes, cells)."""
        size = len(planes[0])
        logits = np.empty((len(self.offsets), size), np.float32)

        def chunks(first: int, last: int) -> None:
            for start in range(first * _CHUNK, min(last * _CHUNK, size), _CHUNK):
                check_cancelled()
                part = slice(start, min(start + _CHUNK, size))
                columns = standard.columns(plane[part] for plane in planes)
                logits[:, part] = self.coefficients @ _similarities(self.metrics, self.exponents, columns)

        in_parallel(chunks, -(-size // _CHUNK), work=size * len(planes))
        logits += self.offsets[:, None]
        return logits.reshape(len(self.metrics), -1, size)


def softmax(logits: Array) -> Floats:
    """Turn rows of log-odds into probabilities."""
    odds: Floats = np.exp(np.maximum(logits - logits.max(0), -60), dtype=np.float32)
    odds /= odds.sum(0)
    return odds


def _relevance(rows: Floats, members: Floats) -> Floats:
    """Give the share of each response's variance that lies between the classes, as in Fisher's criterion."""
    members = members / members.sum(1, keepdims=True)
    means = members @ rows
    within = (members @ np.square(rows) - np.square(means)).mean(0)
    between = means.var(0)
    relevance: Floats = (between + np.float32(0.01)) / (between + within + np.float32(0.01))
    return relevance


def _metrics(layout: Layout, relevance: Floats) -> Floats:
    """Weigh the responses for each kernel, so that the exponent between two random pixels is about 1."""
    weights = np.square([_KIND_WEIGHTS.get(kind, 1) for kind in layout.kinds])
    # However many channels there are, they share the weight of three, and it goes to those that tell classes apart.
    for kind in ("contrast", "colour"):
        own = layout.columns(kind)
        weights[own] = min(own.sum(), 3) * relevance[own] ** 2 / np.square(relevance[own]).sum()
    metrics = np.stack([weights * _FINE_DECAY ** np.multiply(2, layout.levels) * (relevance + 0.05), weights])
    # A coarse response counts in both kernels as far as it tells more than any fine one.
    metrics += _COARSE_GAIN * np.square((relevance - relevance[np.less(layout.levels, 2)].max()).clip(0))
    return np.asarray(metrics / metrics.sum(1, keepdims=True), np.float32)


def _similarities(metrics: Floats, exponents: Floats, columns: Floats) -> Floats:
    """Evaluate the kernels between their landmarks and columns of standardised responses."""
    terms = np.concatenate([columns, metrics @ np.square(columns), np.ones_like(columns[:1])])
    products: Floats = exponents @ terms
    return np.exp(products, out=products)


def _fit(at_rows: Floats, at_landmarks: Floats, wanted: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Minimise the penalised cross-entropy by Nesterov's method, preconditioned by Böhning's bound on the Hessian.

    Return each class's coefficients on the landmarks, and its offset.
    """
    variances, directions = np.linalg.eigh(at_landmarks.astype(np.float64))
    whitening = (directions / np.sqrt(variances.clip(1e-3))).T.astype(np.float32)
    terms = np.vstack([whitening @ at_rows, np.ones(len(weights), np.float32)])
    weighted = terms * weights
    bound = np.linalg.inv(0.5 * weighted @ terms.T + _PENALTY * np.eye(len(terms))).astype(np.float32)
    fitted = ahead = np.zeros((len(wanted), len(terms)), np.float32)
    for iteration in range(_ITERATIONS):
        previous = fitted
        fitted = ahead + ((wanted - softmax(ahead @ terms)) @ weighted.T - _PENALTY * ahead) @ bound
        ahead = fitted + iteration / (iteration + 3) * (fitted - previous)
    return fitted[:, :-1] @ whitening, fitted[:, -1]
