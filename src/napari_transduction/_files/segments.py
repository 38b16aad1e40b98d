"""Segments that may overlap, as Slicer and ImageJ save them, put into label images."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._grid.boxes import Box
from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError
from .geometry import Geometry
from .stored import Stored


class Segment(NamedTuple):
    """The pixels `inside` a box of the image."""

    label: int
    name: str
    box: Box
    inside: Bools


def merge(segments: Iterable[Segment], shape: tuple[int, ...], highest: int, overlap: str | None) -> Array:
    """Give a stack of label images of `shape`, with values up to `highest`.

    It holds one image, unless `overlap` is "apart": each segment then goes to the first image with room for it.
    """
    dtype = np.min_scalar_type(highest)
    images = [np.zeros(shape, dtype)]
    contested = np.zeros(shape, bool)
    names = {}
    for label, name, box, inside in segments:
        names[label] = name
        part = images[0][box]
        taken = inside & (part != 0) & (part != label)
        if overlap is None and taken.any():
            raise InputError(
                f"its segments {names[int(part[taken][0])]!r} and {name!r} overlap, but a voxel takes one label. "
                "Give `overlap=first` or `overlap=last` to say which segment wins, or `overlap=neither`."
            )
        if overlap == "apart" and taken.any():
            if all(image[box][inside].any() for image in images):
                images.append(np.zeros(shape, dtype))
            part = next(image[box] for image in images if not image[box][inside].any())
        contested[box] |= taken
        part[inside & ~taken if overlap == "first" else inside] = label
    if overlap == "neither":
        images[0][contested] = 0
    return np.stack(images) if len(images) > 1 else images[0][None]


def stacked_labels(stack: Array, axes: str, geometry: Geometry, legend: Mapping[str, Any]) -> Stored:
    """Describe what `merge` gave, whose images each have these `axes`."""
    if len(stack) == 1:
        return Stored(stack[0], axes, geometry, is_labels=True, legend=legend)
    return Stored(stack, f"c{axes}", geometry, is_labels=True, legend=legend)
