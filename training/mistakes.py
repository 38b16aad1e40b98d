"""Flawed label images, and the stroke with which a user points at one of their mistakes."""

from typing import NamedTuple

import edt
import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage import measure

from napari_transduction._grid.boxes import Box, bounding_box, extent, widen
from napari_transduction._runtime.arrays import Array, Bools, Floats, Integers

from . import brushes
from .fields import chance, choose, log_uniform, smooth_noise, warp
from .scene import BACKGROUND, UNKNOWN

_LEAST_PIXELS = 6


class Mistake(NamedTuple):
    """Connected pixels that should have `label`, and a stroke in them. Both have the image's shape."""

    label: int
    pixels: Bools
    stroke: Bools


def predicted(rng: Generator, truth: Integers, label: int, box: Box, odds: Floats, spacing: tuple) -> Integers:
    """Put a network's log-odds for `label` in a box in place of the truth, disturbed as another network's might be."""
    scales = max(np.multiply(extent(box), spacing)) * log_uniform(rng, 0.05, 0.3) / np.array(spacing)
    noise = smooth_noise(rng, odds.shape, np.where(np.greater(odds.shape, 1), scales, 1))
    strength = log_uniform(rng, 0.3, 3.5)
    labels = _without(truth, label, spacing)
    labels[box][odds + strength * (noise + rng.normal(0, 0.7)) > 0] = label
    return labels


def spoilt(rng: Generator, truth: Integers, structures: Integers, label: int, spacing: tuple) -> Integers:
    """Make one gross mistake at `label`. `structures` holds all of the scene's, whether or not they are wanted."""
    labels = np.maximum(truth, BACKGROUND)
    own = labels == label
    ndim = np.greater(own.shape, 1).sum()
    size = (own.sum() * np.prod(spacing)) ** (1 / ndim)
    box = widen(bounding_box(own), [int(size / step) + 2 for step in spacing], own.shape)
    own = own[box]
    beside = ndimage.maximum_filter(own, (1, 5, 5)) & ~own
    if not beside.any():
        return labels
    at = tuple(rng.choice(np.argwhere(beside)))
    scales = np.where(np.greater(own.shape, 1), size / 2 / np.array(spacing), 1)
    lines = np.indices(own.shape, np.float32, sparse=True)
    distance = np.sqrt(
        sum(((line - middle) * step) ** 2 for line, middle, step in zip(lines, at, spacing, strict=True))
    )
    lump = distance < size * log_uniform(rng, 0.2, 1) * (1 + 0.3 * smooth_noise(rng, own.shape, scales))
    unwanted = structures[box] * ((labels[box] == BACKGROUND) & (structures[box] > BACKGROUND))
    kind = choose(rng, {"missed": 1.5, "merged": 2, "false": 1.5, "split": 1, "bitten": 2, "swollen": 2})
    if kind == "missed":
        labels[box][own] = labels[box][at]
    elif kind == "merged" and structures[box][at] > BACKGROUND:
        labels[box][structures[box] == structures[box][at]] = label
    elif kind == "false":
        false = unwanted == rng.choice(unwanted[unwanted > 0]) if unwanted.any() else lump & ~own
        labels[box][false] = rng.choice([label, labels.max() + 1])
    elif kind in ("split", "bitten"):
        labels[box][lump & own] = labels.max() + 1 if kind == "split" else labels[box][at]
    else:
        labels[box][lump] = label
    labels[box] = labels[box][warp(rng, own.shape, scales / 2, size * rng.uniform(0, 0.02) / np.array(spacing))]
    return labels


def _without(truth: Integers, label: int, spacing: tuple) -> Integers:
    """Give a label's pixels to the background or, if there is none, to the nearest other labels."""
    gone = (truth == label) | (truth == UNKNOWN)
    if (label != BACKGROUND and (truth == BACKGROUND).any()) or gone.all():
        return np.where(gone, BACKGROUND, truth)
    nearest = ndimage.distance_transform_edt(gone, spacing, return_distances=False, return_indices=True)
    return truth[*nearest]


def unseen(rng: Generator, truth: Integers, structures: Integers) -> tuple[Integers, Mistake] | None:
    """Dab plain background, where the user wants no more than a spot. Give the truth with that spot, too."""
    places = np.flatnonzero(structures == BACKGROUND)
    if not len(places):
        return None
    z, y, x = np.unravel_index(rng.choice(places), truth.shape)
    stroke, pixels = np.zeros((2, *truth.shape), bool)
    stroke[z] = _stroke(rng, structures[z] == BACKGROUND, y, x, lines=0)
    pixels[z] = ndimage.binary_dilation(stroke[z], iterations=rng.integers(1, 3))
    label = int(rng.integers(BACKGROUND + 1, max(truth.max(), BACKGROUND) + 2))
    return np.where(pixels, label, truth), Mistake(label, pixels, stroke)


def ended_early(rng: Generator, truth: Integers, label: int) -> Integers:
    """Give the background a label's first or last slices, where conventions of labelling differ."""
    ended = truth.copy()
    stack = ended[:: rng.choice([1, -1])]
    used = np.flatnonzero((stack == label).any((1, 2)))
    beyond = stack[: used[0] + rng.integers(1, len(used) // 4 + 2)]
    beyond[beyond == label] = BACKGROUND
    return ended


def point_out(rng: Generator, labels: Integers, truth: Integers, spacing: tuple) -> Mistake | None:
    """Choose one of the larger mistakes, and dab or stroke it on one slice."""
    wanted = truth * (labels != truth)
    if not wanted.any():
        return None
    box = widen(bounding_box(wanted != 0), [1, 1, 1], truth.shape)
    pieces = measure.label(wanted[box], connectivity=1)
    areas = np.bincount(pieces.ravel())[1:].astype(float)
    if areas.max() < _LEAST_PIXELS:
        return None
    piece = pieces == 1 + rng.choice(len(areas), p=areas**3 / np.sum(areas**3))
    first = int(len(truth) == 1)
    depth = edt.edt(piece[0] if first else piece, anisotropy=spacing[first:], black_border=True).reshape(piece.shape)
    share = 1 if chance(rng, 0.5) else rng.uniform(0.4, 1)
    z, y, x = rng.choice(np.argwhere(depth >= share * depth.max()))
    pixels, stroke = np.zeros((2, *truth.shape), bool)
    pixels[box] = piece
    stroke[box][z] = _stroke(rng, piece[z], y, x, lines=0.25)
    return Mistake(int(wanted[box][z, y, x]), pixels, stroke)


def _stroke(rng: Generator, piece: Array, y: int, x: int, lines: float) -> Bools:
    """Dab a piece at a place, and by the chance `lines` paint a line in it too."""
    rows, columns = np.indices(piece.shape, sparse=True)
    stroke = np.hypot(rows - y, columns - x) <= choose(rng, {0: 1, 1: 2, 2: 2, 3: 2, 5: 3})
    if chance(rng, lines):
        depth = edt.edt(np.ascontiguousarray(piece), black_border=True)
        stroke |= choose(rng, {brushes.lines: 1, brushes.curves: 1})(rng, depth, rng.uniform(0.5, 3), 1)
    return stroke & piece
