"""Described pixels of one image, from which a classifier learns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Array, Floats, Integers
from .standard import Standard
from .view import Layout, View

# The most examples of one class that are kept from one image.
_MOST = 600
# How much of a class was painted says something of how common it is, but not all.
_PAINTED_POWER = 0.6


class Lesson(NamedTuple):
    """Standardised rows of responses, their labels, and their weights."""

    rows: Floats
    labels: Integers
    weights: Floats

    @classmethod
    def joined(cls, lessons: Sequence["Lesson"]) -> "Lesson":
        """Put lessons together."""
        columns: list[Array] = [np.concatenate(each) for each in zip(*lessons, strict=True)]
        return cls(*columns)

    def thinned(self, most: int) -> "Lesson":
        """Keep at `most` so many rows of each label, with the weight of all."""
        kept, weights = _thinned(self.labels, self.weights, most)
        return Lesson(self.rows[kept], self.labels[kept], weights)

    def weighing(self, least: float) -> "Lesson":
        """Raise the weights until they sum to at `least` this."""
        return self._replace(weights=self.weights * np.float32(max(1, least / self.weights.sum())))


class Examples(NamedTuple):
    """Rows of responses with their labels, and rows from all over the same image."""

    layout: Layout
    rows: Floats
    labels: Integers
    #: How many labelled pixels each row stands for.
    counts: Floats
    sample: Floats

    @classmethod
    def of(cls, view: View, cells: Integers, labels: Integers) -> "Examples":
        """Describe labelled pixels, given as the flat indices of their cells."""
        span = int(labels.max(initial=0)) + 1
        keys, counts = np.unique(cells * span + labels, return_counts=True)
        cells, labels = np.divmod(keys, span)
        kept, shares = _thinned(labels, counts)
        return cls(view.layout, view.describe(cells[kept]), labels[kept], shares, view.sample)

    @classmethod
    def under(cls, view: View, seeds: Integers) -> "Examples":
        """Describe the seeds of an image."""
        pixels = np.unravel_index(np.flatnonzero(seeds), seeds.shape)
        return cls.of(view, view.cells_under(pixels), seeds[pixels])

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        """Join the examples of several boxes of one image."""
        _, rows, labels, counts, samples = zip(*parts, strict=True)
        every_label = np.concatenate(labels)
        kept, kept_counts = _thinned(every_label, np.concatenate(counts))
        return cls(parts[0].layout, np.concatenate(rows)[kept], every_label[kept], kept_counts, pooled(samples))

    def lesson(self, standard: Standard, weight: float = 1) -> Lesson:
        """Standardise and weigh the rows."""
        painted = np.bincount(self.labels, self.counts)[self.labels]
        weights = weight * self.counts * painted ** (_PAINTED_POWER - 1)
        return Lesson(standard(self.rows), self.labels, weights.astype(np.float32))


def _thinned(labels: Integers, counts: Array, most: int = _MOST) -> tuple[Integers, Floats]:
    """Choose evenly among each label's rows. Those chosen take on the counts of all."""
    shares = np.zeros(len(labels), np.float32)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        kept = own[evenly(len(own), most)]
        shares[kept] = counts[kept] * (counts[own].sum() / counts[kept].sum())
    chosen = np.flatnonzero(shares)
    return chosen, shares[chosen]


def pooled(samples: Sequence[Floats]) -> Floats:
    """Take an equal share of the rows of each of several samples."""
    return np.concatenate([each[:: len(samples)] for each in samples])


def evenly(count: int, most: int) -> Integers:
    """Choose at `most` so many of `count` indices, evenly spread."""
    kept = min(count, most)
    return ((np.arange(kept) + 0.5) * (count / max(kept, 1))).astype(np.intp)
