"""A coarse copy of a job, for an answer to show while the exact one is on its way."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def sample(array: NDArray[Any], factors: Sequence[int]) -> NDArray[Any]:
    """Keep the middle pixel of each block. Axes after those of `factors` stay whole."""
    middles = (np.minimum(np.arange(0, n, f) + f // 2, n - 1) for n, f in zip(array.shape, factors, strict=False))
    return array[np.ix_(*middles)]


def sample_seeds(seeds: NDArray[Any], factors: Sequence[int]) -> NDArray[Any]:
    """Give each block a label that is painted in it, so that thin strokes and clicks survive."""
    coarse = np.zeros(-(-np.array(seeds.shape) // factors), seeds.dtype)
    index = np.unravel_index(np.flatnonzero(seeds != 0), seeds.shape)
    coarse[tuple(at // factor for at, factor in zip(index, factors, strict=True))] = seeds[index]
    return coarse


def enlarge(coarse: NDArray[Any], factors: Sequence[int], shape: Sequence[int]) -> NDArray[Any]:
    """Repeat each pixel over its block."""
    for axis in reversed(range(coarse.ndim)):
        coarse = coarse.take(np.arange(shape[axis]) // factors[axis], axis)
    return coarse
