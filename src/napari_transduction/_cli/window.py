"""The range of an image's values, read a box at a time."""

import math
from collections.abc import Iterator

import numpy as np

from .._blocks.inputs import reading_block
from .._grid.boxes import split, whole
from .._grid.lazy import LazyArray
from .._runtime.errors import InputError


def value_range(image: LazyArray, shape: tuple[int, ...], pixels: int) -> tuple[float, float] | None:
    """Find the lowest and highest finite value, in boxes of about `pixels` of the spatial `shape`; None if equal."""
    *_, (low, high) = _widening_range(image, shape, pixels)
    return (low, high) if low < high else None


def check_window(image: LazyArray, window: tuple[float, float], shape: tuple[int, ...], pixels: int) -> None:
    """Refuse a window that would clip every pixel to one value. Reading stops as soon as that is ruled out."""
    if not any(low < window[1] and high > window[0] for low, high in _widening_range(image, shape, pixels)):
        raise InputError(f"no pixel lies within the window {window}. Give one in its units.")


def _widening_range(image: LazyArray, shape: tuple[int, ...], pixels: int) -> Iterator[tuple[float, float]]:
    low, high = math.inf, -math.inf
    for box in split(whole(shape), reading_block(image, len(shape), pixels)):
        values = image.crop(box).read()
        if len(values := values[np.isfinite(values)]):
            low, high = min(low, float(values.min())), max(high, float(values.max()))
        yield low, high
