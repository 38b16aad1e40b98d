"""Clicks as seeds."""

import numpy as np
from numpy.typing import ArrayLike

from .._grid.checks import numbers
from .._runtime.arrays import Array, Bools, Integers
from .._runtime.errors import InputError


def seeds_from_points(points: ArrayLike, seeds: ArrayLike, *, labels: ArrayLike | None = None) -> Array:
    """Add one seed for each point to a copy of `seeds`.

    Parameters
    ----------
    points : (N, ndim) array
        Positions in pixels. Those outside the image are left out.
    seeds : array of int
        What is painted already, such as any background strokes; 0 is unmarked. Strokes outrank points, so a stroke
        through two points merges their objects.
    labels : (N,) array of int, optional
        A label for each point. By default they count up from the highest painted label.

    Returns
    -------
    ndarray
        The seeds, in a wider type if the new labels need one.
    """
    painted = numbers("seeds", seeds)
    positions = np.asarray(points, dtype=float)
    if not positions.size:
        return painted.copy()
    if positions.ndim != 2 or positions.shape[1] != painted.ndim:
        raise InputError(f"points has shape {positions.shape}. Give one row of {painted.ndim} coordinates for each.")
    values = int(painted.max()) + 1 + np.arange(len(positions)) if labels is None else np.asarray(labels)
    if values.shape != (len(positions),) or np.any(values < 0) or np.any(values % 1):
        raise InputError("labels must hold one whole number, not negative, for each point.")
    fits = painted.dtype.kind in "iu" and values.max() <= np.iinfo(painted.dtype).max
    marked = painted.astype(
        painted.dtype if fits else np.promote_types(painted.dtype, np.min_scalar_type(int(values.max())))
    )
    inside, index = pixels_under(positions, painted.shape)
    marked[index] = np.where(painted[index] == 0, values[inside], painted[index])
    return marked


def pixels_under(positions: Array, shape: tuple[int, ...]) -> tuple[Bools, tuple[Integers, ...]]:
    """Return which positions lie in an array of this shape, and the index of their pixels."""
    rounded = np.floor(positions + 0.5)
    inside = np.asarray(np.all((rounded >= 0) & (rounded < shape), axis=1))
    return inside, tuple(rounded[inside].astype(np.intp).T)
