"""The range of an image's values, read a box at a time."""

import math
from collections.abc import Iterator

import numpy as np

from .._blocks.sources import Source, reading_block
from .._grid.boxes import split, whole
from .._runtime.errors import InputError


def value_range(image: Source, pixels: int) -> tuple[float, float] | None:
    """Find the lowest and highest finite value in boxes of about `pixels`, or None if they do not differ."""
    *_, (low, high) = _widening_range(image, pixels)
    return (low, high) if low < high else None


def check_window(image: Source, window: tuple[float, float], pixels: int) -> None:
    """Refuse a window that would clip every pixel to one value. Reading stops as soon as that is ruled out."""
    if not any(low < window[1] and high > window[0] for low, high in _widening_range(image, pixels)):
        raise InputError(f"no pixel lies within the window {window}. Give one in its units.")


def _widening_range(image: Source, pixels: int) -> Iterator[tuple[float, float]]:
    low, high = math.inf, -math.inf
    for region in split(whole(image.shape), reading_block(image, pixels)):
        values = image.piece(region).read()
        if len(values := values[np.isfinite(values)]):
            low, high = min(low, float(values.min())), max(high, float(values.max()))
        yield low, high
