"""Prompts for one object with no background painted: a click, a box or a loop."""

import edt
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.boxes import bounding_box, extent, widen
from napari_transduction._grid.enclosure import Enclosure
from napari_transduction._priors.trained.prompts import Prompts
from napari_transduction._runtime.arrays import Bools, Integers

from .fields import chance, log_uniform, smooth_noise
from .scene import BACKGROUND


def one_piece(rng: Generator, truth: Integers, label: int) -> Integers:
    """Keep one large connected piece of a label, and give the others to the background."""
    box = bounding_box(truth == label)
    pieces, count = ndimage.label(truth[box] == label, np.ones((3, 3, 3)))
    if count == 1:
        return truth
    weights = np.bincount(pieces.ravel())[1:] ** 2.0
    kept = truth.copy()
    kept[box][(pieces > 0) & (pieces != 1 + rng.choice(count, p=weights / weights.sum()))] = BACKGROUND
    return kept


def alone(rng: Generator, seeds: Integers, label: int, own: Bools, spacing: tuple) -> Prompts:
    """Keep only the seeds on the pixels `own`, or more often click once well inside them."""
    kept = seeds * ((seeds == label) & own)
    if kept.any() and chance(rng, 0.35):
        return Prompts(kept, BACKGROUND)
    box = bounding_box(own)
    first = int(len(own) == 1)
    inside = np.ascontiguousarray(own[box][0] if first else own[box])
    depth = edt.edt(inside, anisotropy=spacing[first:], black_border=True).reshape(extent(box))
    z, y, x = rng.choice(np.argwhere(depth >= min(rng.uniform(0.4, 1.3), 1) * depth.max()))
    rows, columns = np.indices(depth.shape[1:], sparse=True)
    clicked = np.zeros_like(seeds)
    clicked[box][z][(np.hypot(rows - y, columns - x) <= rng.choice([0, 0, 1, 2, 4])) & (depth[z] > 0)] = label
    return Prompts(clicked, BACKGROUND)


def enclosed(rng: Generator, prompts: Prompts, label: int, own: Bools, spacing: tuple) -> Prompts:
    """Draw a box or a loop round the pixels `own`, in a volume mostly on one slice, and often in place of all seeds."""
    flat = len(own) == 1 or chance(rng, 0.7)
    if flat:
        areas = np.count_nonzero(own, (1, 2)) ** 3.0
        own = own & (np.arange(len(own)) == rng.choice(len(own), p=areas / areas.sum()))[:, None, None]
    box = bounding_box(own)
    if flat and chance(rng, 0.25):
        enclosure = Enclosure.of_pixels(_loop(rng, own, spacing))
    else:
        slack = rng.normal(0.05, log_uniform(rng, 0.01, 0.06), (3, 2)).clip(-0.04) * np.array(extent(box))[:, None]
        sides = zip(box, np.rint(slack).astype(int).tolist(), own.shape, strict=True)
        enclosure = Enclosure.of_box(tuple(slice(max(0, p.start - a), min(n, p.stop + b)) for p, (a, b), n in sides))
    seeds = prompts.seeds
    if chance(rng, 0.75):
        seeds = np.zeros_like(seeds)
    elif chance(rng, 0.5):
        seeds = seeds * (seeds != label)
    return Prompts(seeds, BACKGROUND, {label: enclosure})


def _loop(rng: Generator, own: Bools, spacing: tuple) -> Bools:
    """Give the inside of a freehand loop round pixels that lie on one slice."""
    tight = bounding_box(own)
    gap = 1 + own.sum() ** 0.5 * log_uniform(rng, 0.05, 0.4)
    box = widen(tight, [0, *[int(2 * gap)] * 2], own.shape)
    distance = edt.edt(np.ascontiguousarray(~own[box][0]), anisotropy=spacing[1:])
    inside = np.zeros_like(own)
    inside[box] = ndimage.binary_fill_holes(distance <= gap * np.exp(0.35 * smooth_noise(rng, distance.shape, 4 * gap)))
    return inside
