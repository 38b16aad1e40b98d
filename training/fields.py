"""Random numbers and smooth random fields."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._runtime.arrays import Array, Floats


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def chance(rng: Generator, probability: float) -> bool:
    """Toss a coin."""
    return bool(rng.random() < probability)


def choose(rng: Generator, weights: dict) -> object:
    """Draw a key with a probability in proportion to its value."""
    shares = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def smooth_noise(rng: Generator, shape: Sequence[int], scales: Array) -> Floats:
    """Make Gaussian noise of variance 1, with features of about `scales` pixels along each axis."""
    scales = np.maximum(np.broadcast_to(scales, len(shape)), 1)
    knots = [count if scale == 1 else int(count / scale) + 4 for count, scale in zip(shape, scales, strict=True)]
    field = rng.standard_normal(knots, np.float32)
    for count, scale in zip(shape, scales, strict=True):
        if scale == 1:
            field = np.moveaxis(field, 0, -1)
            continue
        places = np.arange(count, dtype=np.float32) / np.float32(scale) + np.float32(1 + rng.random())
        offsets = np.arange(len(field), dtype=np.float32)[:, None] - places
        basis = np.exp(-np.minimum(offsets**2, 20))
        field = np.tensordot(field, basis / np.linalg.norm(basis, axis=0), (0, 0))
    return np.ascontiguousarray(field)


def warp(rng: Generator, shape: tuple[int, ...], scales: Array, strays: Array) -> tuple[Array, ...]:
    """Index a grid through a smooth random displacement, whose `scales` and sizes, `strays`, are in pixels."""
    scales = np.where(np.greater(shape, 1), scales, 1)
    lines = np.indices(shape, np.float32, sparse=True)
    moved = (line + stray * smooth_noise(rng, shape, scales) for line, stray in zip(lines, strays, strict=True))
    return tuple(np.rint(each).clip(0, count - 1).astype(np.int32) for each, count in zip(moved, shape, strict=True))


def blur(values: Array, sigmas: Array) -> Floats:
    """Blur the last axes by a Gaussian of `sigmas` pixels."""
    leading = [0] * (values.ndim - len(sigmas))
    sigmas = [*leading, *np.where(np.asarray(sigmas) > 0.25, sigmas, 0)]
    return ndimage.gaussian_filter(values.astype(np.float32, copy=False), sigmas, truncate=2.5)
