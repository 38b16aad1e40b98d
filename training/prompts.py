"""Prompts other than seeds, drawn on a grid of cells: a box round the label, and a mask of it to correct."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.boxes import extent
from napari_transduction._grid.outlines import outline
from napari_transduction._priors.trained import cues
from napari_transduction._runtime.arrays import Array, Floats, Integers

from .fields import blur, chance, log_uniform, smooth_noise
from .scene import BACKGROUND


def prompt_with_box(rng: Generator, planes: Floats, own: Array) -> None:
    """Draw a loose box round the label, often in place of all seeds."""
    (box,) = ndimage.find_objects(own.view(np.uint8))
    slack = rng.normal(0.04, 0.05, (3, 2)).clip(-0.05) * np.array(extent(box))[:, None]
    sides = zip(box, np.rint(slack).astype(int), strict=True)
    planes[cues.BOX][
        tuple(slice(max(0, part.start - before), part.stop + after) for part, (before, after) in sides)
    ] = 1
    if chance(rng, 0.75):
        planes[cues.OWN] = 0
    if chance(rng, 0.65):
        planes[[cues.OTHERS, cues.BACKGROUND]] = 0


def prompt_with_mask(rng: Generator, planes: Floats, own: Array, truth: Integers, sizes: Array) -> None:
    """Give a flawed mask of the label, and dabs in its errors, often in place of all seeds."""
    width = (own.sum() * sizes.prod()) ** (1 / np.greater(own.shape, 1).sum()) / 2
    shown = own.copy()
    for _ in range(rng.integers(1, 3)):
        places = np.argwhere(outline(own)) if not own.all() else np.argwhere(own)
        centre = places[rng.integers(len(places))]
        offsets = (np.moveaxis(np.indices(own.shape, np.float32), 0, -1) - centre) * sizes
        distance = np.linalg.norm(offsets, axis=-1)
        lump = distance < width * log_uniform(rng, 0.3, 1.5) * (1 + 0.3 * smooth_noise(rng, own.shape, width / sizes))
        if chance(rng, 0.5):
            shown &= ~lump
        else:
            beside = truth[*centre]
            shown |= truth == beside if beside > BACKGROUND and not own[*centre] else lump
    wobble = smooth_noise(rng, own.shape, width / 2 / sizes) * rng.uniform(0, 0.15)
    shown = blur(shown, rng.uniform(0.3, 1.5) / sizes * np.greater(own.shape, 1)) + wobble.clip(-0.45, 0.45) > 0.5
    if not shown.any():
        return
    planes[cues.MASK] = np.where(shown, 1, -1)
    if chance(rng, 0.7):
        planes[[cues.OWN, cues.OTHERS, cues.BACKGROUND]] = 0
    for _ in range(rng.integers(3)):
        thickness = ndimage.uniform_filter((shown != own).astype(np.float32), (1, 5, 5)) * (shown != own)
        if thickness.any():
            z, y, x = np.unravel_index((thickness + 0.1 * rng.random(own.shape) * (thickness > 0)).argmax(), own.shape)
            reach = rng.integers(3)
            dab = np.s_[z, max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
            plane = cues.OWN if own[z, y, x] else rng.choice([cues.OTHERS, cues.BACKGROUND])
            planes[plane][dab][own[dab] == own[z, y, x]] = 1
