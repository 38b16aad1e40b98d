"""Prompts other than strokes: a box or a loop round a label."""

import edt
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.boxes import bounding_box, extent, widen
from napari_transduction._grid.enclosure import Enclosure
from napari_transduction._priors.trained.prompts import Prompts
from napari_transduction._runtime.arrays import Bools

from .fields import chance, log_uniform, smooth_noise
from .scene import BACKGROUND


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
