"""A sample of the image at full resolution, small enough to measure and learn on."""

import numpy as np

from .._inputs import Image, checked_image
from .grids import Source
from .guide import Guide

_PATCHES = 24
_SIDES = {2: 96, 3: 24}


def read_mosaic(image: Source, mask: Source | None, guide: Guide, spacing: tuple[float, ...]) -> Image:
    """Stack patches from all over the answered part of the image, with a masked row between them."""
    answered = np.flatnonzero(guide.answer)
    chosen = answered[(np.arange(_PATCHES) * 0.6180339887 % 1 * len(answered)).astype(int)]
    centres = (np.transpose(np.unravel_index(chosen, guide.answer.shape)) + 0.5) * guide.factors
    side = np.minimum(_SIDES[len(image.shape)], image.shape)
    corners = np.unique((centres - side / 2).astype(int).clip(0, image.shape - side), axis=0)
    patches, insides = [], []
    for corner in corners:
        region = tuple(map(slice, corner.tolist(), (corner + side).tolist()))
        values = image.box(region).read().reshape(-1, *side)
        inside = np.ones(side, bool) if mask is None else mask.box(region).read()
        patches += [values, values[:, -1:]]
        insides += [inside, np.zeros_like(inside[-1:])]
    return checked_image(np.concatenate(patches, 1), 0, spacing, np.concatenate(insides))
