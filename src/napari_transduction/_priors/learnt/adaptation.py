"""Describe a new image so that it resembles a model's: at which zoom, and with which intensities.

A darker image may be less exposed, or may hold less of a bright class. Each explanation is tried, and that is taken
under which the image's responses diverge least from the taught ones.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Array, Floats
from ..._runtime.blas import serial_blas
from ..._runtime.errors import InputError
from ..method import Piece, Sample
from .examples import evenly, pooled
from .standard import Standard
from .teaching import TaughtImage, Teaching
from .view import Layout
from .viewpoint import Viewpoint

#: An image may have pixels this many times as large as the taught ones, or as small.
COARSEST = 4
FINEST = 64
# Each class is supposed to be this many times as common as it was taught, or as rare.
_TILTS = (1 / 30, 1 / 5, 5, 30)
# Some such mix always fits a little better by chance, so its divergence counts twice, and this much more.
_TILT_COST = 0.1
_COMPARED = 500
_REFERENCE = 2000


class Adaptation(NamedTuple):
    """An image's viewpoint, which stretches each channel by `low` and `span`, and its standard."""

    viewpoint: Viewpoint
    standard: Standard
    low: Array
    span: Array
    #: The image has the very intensities of a taught one.
    as_taught: bool = False


def known_zoom(teaching: Teaching, pixel_size: float | None) -> float | None:
    """Give the zoom that makes an image's pixels as large as those of the taught views, if both sizes are known."""
    sized = [each for each in teaching.images if each.pixel_size]
    if pixel_size is None or not sized:
        return None
    taught = float(np.median([each.pixel_size for each in sized]))
    if not 1 / FINEST <= pixel_size / taught <= COARSEST:
        raise InputError(
            f"The model was taught on pixels of size {taught:.4g}, but this image's spacing is {pixel_size:.4g}. It "
            f"takes pixels up to {COARSEST} times as large or {FINEST} times as small. Give both in one unit."
        )
    return float(f"{np.median([each.zoom * each.pixel_size for each in sized]) / pixel_size:.4g}")


@serial_blas()
def adapted(teaching: Teaching, sample: Sample, zoom: float) -> Adaptation:
    """Explain an image by the exposure of the taught one that is most like it, or by its own and a mix of classes."""
    scale = sample.scale
    nearest = min(teaching.images, key=lambda each: _range_difference(each, scale.low, scale.span))
    absolute = Viewpoint(zoom, teaching.conversion(scale, nearest.low, nearest.span))
    relative = Viewpoint(zoom, teaching.conversion(scale, scale.low, scale.span))
    surveyed = sample.survey(functools.partial(_samples, [absolute, relative]))
    layouts, *samples = zip(*surveyed, strict=True)
    absolute_rows, rows = map(pooled, samples)
    own = Standard.of(rows)
    # Only intensities and fine texture are compared, since the rest changes with the neighbours of a class.
    layout = layouts[0]
    compared = layout.columns("colour") | layout.columns("mean", 0) | layout.columns("energy", 1)
    reference = _reference(teaching)[:, compared]
    standards = [own.moved(tilted, nearest.standard) for tilted in _tilted(nearest)]
    costs = np.array([_divergence(each(rows)[:, compared], reference) for each in standards])
    costs[1:] += np.abs(costs[1:]) + _TILT_COST
    if _divergence(nearest.standard(absolute_rows)[:, compared], reference) < costs.min():
        return Adaptation(absolute, nearest.standard, nearest.low, nearest.span, as_taught=True)
    return Adaptation(relative, standards[costs.argmin()], scale.low, scale.span)


def _range_difference(taught: TaughtImage, low: Array, span: Array) -> float:
    own, other = (np.where(np.isfinite(each), each, 0) for each in (span, taught.span))
    difference = np.abs(low - taught.low) + np.abs(low + own - taught.low - other)
    return float(np.sum(difference / (own + other + np.finfo(np.float32).tiny)))


def _tilted(taught: TaughtImage) -> Iterator[Standard]:
    """Measure a taught image as it is, and as it would be with more or less of each class."""
    yield Standard.of(taught.sample)
    rows, labels, _ = taught.lesson
    classes = labels[_squared_distances(taught.standard(taught.sample), rows).argmin(1)]
    present = np.unique(classes)
    # Of two classes, more of one is less of the other.
    for label in present[: 1 if len(present) == 2 else None]:
        for tilt in _TILTS:
            totals = np.cumsum(np.where(classes == label, tilt, 1))
            yield Standard.of(
                taught.sample[np.searchsorted(totals, totals[-1] * np.arange(0.5, _COMPARED) / _COMPARED)]
            )


def _reference(teaching: Teaching) -> Floats:
    most = -(-_REFERENCE // len(teaching.images))
    return np.concatenate([each.standard(each.sample[evenly(len(each.sample), most)]) for each in teaching.images])


def _divergence(rows: Floats, reference: Floats) -> float:
    """Estimate the Kullback-Leibler divergence, up to constants, from nearest neighbours (Wang et al., 2009)."""
    chosen = evenly(len(rows), _COMPARED)
    to_own = _squared_distances(rows[chosen], rows)
    to_own[np.arange(len(chosen)), chosen] = np.finfo(np.float32).max
    return _remoteness(rows[chosen], reference) - float(np.log(to_own.min(1)).mean())


def _remoteness(rows: Floats, others: Floats) -> float:
    """Average the logarithm of each row's squared distance to the nearest of the others."""
    return float(np.log(_squared_distances(rows, others).min(1)).mean())


def _squared_distances(rows: Floats, others: Floats) -> Floats:
    """A small floor keeps identical rows, as of a blank border, from deciding."""
    squares: Floats = np.square(rows).sum(1)[:, None] + np.square(others).sum(1) - 2 * rows @ others.T
    return np.maximum(squares, np.float32(0.01), out=squares)


def _samples(viewpoints: list[Viewpoint], piece: Piece) -> tuple[Layout, Floats, Floats]:
    first, second = (each.view(piece) for each in viewpoints)
    return first.layout, first.sample, second.sample
