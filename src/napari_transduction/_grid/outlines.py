"""Where labels meet."""

from collections.abc import Iterable

import numpy as np

from .._runtime.arrays import Array, Bools


def outline(labels: Array, axes: Iterable[int] | None = None, among: Bools | None = None) -> Bools:
    """Mark the pixels that differ from a face neighbour, perhaps only along some `axes` and `among` some pixels."""
    marked = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim) if axes is None else axes:
        values = labels.swapaxes(0, axis)
        marks = marked.swapaxes(0, axis)
        differs = values[1:] != values[:-1]
        if among is not None:
            differs &= among.swapaxes(0, axis)[1:] & among.swapaxes(0, axis)[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    return marked
