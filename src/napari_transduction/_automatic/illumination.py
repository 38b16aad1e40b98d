"""Uneven light under cells: a smooth surface, fitted to the pixels that lie far from every click."""

import itertools

import numpy as np

from .._arrays import Array, Bools, Floats
from .._intensity import lattice, sample
from .scene import Scene

# Enough for a ramp or a vignette, and too stiff to follow a cell.
_DEGREE, _PENALTY = 4, 1e-5
_FEWEST_SAMPLES = 300
# A pixel is explained if it is off by no more than the noise and this share of the cells' contrast.
_MISFIT = 0.15
# The surface has to explain this much more of the pixels than one level does.
_GAIN = 0.15


def flattened(scene: Scene, clicked: Bools, ground: Bools, distant: Bools) -> Floats:
    """The features less the drift of the background, or as they are if it has none that a smooth surface explains.

    The pixels that are `distant` from the clicks are taken to be mostly background. The strokes on `ground` judge that.
    """
    features = scene.features
    if not (ground.any() and clicked.any()):
        return features
    # Blocks of one image are brought to one level.
    level = scene.agreed("level", lambda: np.median(features[:, ground], axis=1))[:, None]
    points = lattice(scene.shape, scene.mask)
    values, far = sample(features, points) - level, distant[points]
    contrast = np.median(_size(features[:, clicked] - level))
    if far.sum() < _FEWEST_SAMPLES or np.mean(_size(values[:, far]) > _MISFIT * contrast) < _GAIN:
        return features
    flat = _surface(scene.shape, tuple(line[far] for line in points), values[:, far])
    np.subtract(features, flat, out=flat)

    strokes, rest = flat[:, ground] - level, sample(flat, points) - level
    contrast, offset = _size(np.median(flat[:, clicked] - level, axis=1)), np.median(strokes, axis=1)
    noise = np.median(_size(strokes - offset[:, None]))
    # A polynomial also bends towards a colony or a stretch of air, but explains little more of the image by that.
    before, after = (np.mean(_size(each) < 1.5 * noise + _MISFIT * contrast) for each in (values, rest))
    return flat if after > before + _GAIN and _size(offset) < _MISFIT * contrast and noise < contrast else features


def _size(values: Array) -> Array:
    lengths: Array = np.linalg.norm(values, axis=0)
    return lengths


def _surface(shape: tuple[int, ...], points: tuple[Array, ...], values: Array) -> Floats:
    """Fit a polynomial to each row of `values`, ignoring outliers such as cells with no click, and draw it in full."""
    bases = [np.polynomial.legendre.legvander(np.linspace(-1, 1, n), min(_DEGREE, n // 8)) for n in shape]
    counts = [basis.shape[1] for basis in bases]
    powers = np.array([each for each in itertools.product(*map(range, counts)) if sum(each) <= _DEGREE]).T
    terms = np.prod([basis[line][:, power] for basis, line, power in zip(bases, points, powers, strict=True)], axis=0)
    weights, penalty = np.ones(len(terms)), np.diag(_PENALTY * powers.sum(0) ** 2 + 1e-9)
    for _ in range(6):
        weighted = terms.T * (weights / weights.sum())
        fitted = np.linalg.solve(weighted @ terms + penalty, weighted @ values.T).T
        misses = _size(values - fitted @ terms.T)
        weights = 1 / np.square(1 + np.square(misses / (3 * np.median(misses) + 1e-4)))
    surface = np.zeros((len(values), *counts), np.float32)
    surface[:, *powers] = fitted
    for basis in bases:
        surface = np.tensordot(surface, basis.astype(np.float32), (1, 1))
    return surface
