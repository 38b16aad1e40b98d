"""The ways in which people mark a region on one slice.

Each takes the region's depth: the distance to its outline in pixels, and 0 outside. It returns the painted pixels.
"""

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage import morphology

from napari_transduction._runtime.arrays import Array, Bools, Floats
from napari_transduction._runtime.compile import compiled

from .fields import chance, log_uniform, smooth_noise


def lines(rng: Generator, depth: Floats, radius: float, count: int, overshoot: float = 0) -> Bools:
    """Paint straight strokes, whose ends run on by up to `overshoot` pixels past the outline."""
    painted = np.zeros(depth.shape, bool)
    margin = _margin(rng, depth, radius)
    for _ in range(count):
        ends = _places(rng, depth, margin, 2 * rng.integers(1, 8)).reshape(-1, 2, 1, 2)
        samples = ends[:, 0] + np.linspace(0, 1, 24)[:, None] * (ends[:, 1] - ends[:, 0])
        inside = (depth[*np.rint(samples).astype(int).T] > 0).mean(0)
        start, stop = ends[np.argmax(np.linalg.norm(ends[:, 1, 0] - ends[:, 0, 0], axis=1) * inside**8), :, 0]
        _trace(painted, np.array([start, stop]), radius)
    painted &= depth >= min(margin, 1.5)
    if overshoot:
        heading = (stop - start + 1e-3) / np.linalg.norm(stop - start + 1e-3)
        path = (stop + np.arange(max(depth.shape))[:, None] * heading).clip(0, np.subtract(depth.shape, 1))
        edge = path[np.argmax(depth[*np.rint(path).astype(int).T] == 0)]
        _trace(painted, np.array([stop, edge + overshoot * heading]), radius)
    return painted


def curves(rng: Generator, depth: Floats, radius: float, count: int) -> Bools:
    """Paint freehand strokes that turn away from the outline: zigzags, scrawls and lines along the middle."""
    painted = np.zeros(depth.shape, bool)
    margin = _margin(rng, depth, radius)
    area = np.count_nonzero(depth)
    length = log_uniform(rng, 0.6, 4) * max(area**0.5, area / depth.max() / 8) / count**0.5
    wiggle = log_uniform(rng, 0.02, 0.25)
    centring = rng.uniform(0, 0.4) * chance(rng, 0.6)
    for start in _places(rng, depth, margin, count):
        turns = rng.normal(0, wiggle, int(min(length / 2, 600)) + 2)
        _trace(painted, _wander(depth, start, rng.uniform(0, 2 * np.pi), turns, margin, centring), radius)
    return painted & (depth > 0)


def middle(rng: Generator, depth: Floats, radius: float, count: int) -> Bools:
    """Paint along the region's skeleton, or some of it."""
    skeleton = morphology.skeletonize(depth >= min(rng.uniform(0, 0.5) * depth.max(), rng.uniform(1, 8)) + 1e-3)
    painted = np.zeros(depth.shape, bool)
    for place in np.argwhere(_some(rng, skeleton, 0.6))[:2000].astype(float):
        _trace(painted, place[None], radius)
    return painted & (depth > 0)


def traced(rng: Generator, depth: Floats, radius: float) -> Bools:
    """Follow stretches of a thin region's wider branches, with an unsteady hand and a brush that may be too wide."""
    wide = depth >= rng.uniform(0.3, 1) * np.quantile(depth[depth > 0], 0.9)
    skeleton = morphology.skeletonize((depth > 0) & ndimage.maximum_filter(wide, 5))
    stretches = smooth_noise(rng, depth.shape, max(depth.shape) * rng.uniform(0.08, 0.3))
    places = np.argwhere(skeleton & (stretches >= np.quantile(stretches[skeleton], rng.uniform(0, 0.85))))
    shake = [smooth_noise(rng, depth.shape, 12)[*places.T] for _ in range(2)]
    painted = np.zeros(depth.shape, bool)
    for place in (places + rng.uniform(0, 0.9) * np.transpose(shake))[:2000]:
        _trace(painted, place[None], radius)
    return painted


def loop(rng: Generator, depth: Floats, radius: float, count: int) -> Bools:
    """Paint round the region at some distance from its outline, or part of the way."""
    level = min(log_uniform(rng, 2, 22), depth.max() * rng.uniform(0.3, 0.8))
    wobble = smooth_noise(rng, depth.shape, log_uniform(rng, 3, 10) * level + 6) * np.float32(rng.uniform(0.1, 0.35))
    band = np.abs(depth - level * np.exp(wobble)) < radius + 0.2
    return _some(rng, band & (depth > 0), 0.35)


def dabs(rng: Generator, depth: Floats, radius: float, count: int) -> Bools:
    """Paint single dabs."""
    painted = np.zeros(depth.shape, bool)
    for place in _places(rng, depth, _margin(rng, depth, radius), count):
        _trace(painted, place[None], radius * rng.uniform(1, 2))
    return painted & (depth > 0)


def filled(rng: Generator, depth: Floats, band: float) -> Bools:
    """Paint all but a band of uneven width along the outline."""
    wobble = smooth_noise(rng, depth.shape, 3 * band + 6) * np.float32(rng.uniform(0.1, 0.55))
    return depth > np.minimum(band * np.exp(wobble + np.float32(rng.normal(0, 0.25))), 0.85 * depth.max())


def _margin(rng: Generator, depth: Floats, radius: float) -> float:
    deepest = float(depth.max())
    return max(1e-3, min(radius + log_uniform(rng, 1, 3 + deepest / 2), deepest * rng.uniform(0.4, 0.9)))


def _places(rng: Generator, depth: Floats, margin: float, count: int) -> Array:
    return np.transpose(np.divmod(rng.choice(np.flatnonzero(depth >= margin), count), depth.shape[1])).astype(float)


def _some(rng: Generator, painted: Bools, probability: float) -> Bools:
    """With some probability, keep only pieces of what is painted."""
    if not chance(rng, probability):
        return painted
    kept = painted & (
        smooth_noise(rng, painted.shape, max(painted.shape) * rng.uniform(0.1, 0.5)) > rng.uniform(-1, 0.6)
    )
    return kept if kept.any() else painted


@compiled
def _trace(painted: Bools, path: Array, radius: float) -> None:
    """Move a round brush along a path of (row, column) points."""
    reach = int(radius)
    for index in range(len(path)):
        start = path[max(index - 1, 0)]
        stop = path[index]
        steps = int(max(abs(stop[0] - start[0]), abs(stop[1] - start[1]))) + 1
        for step in range(steps + 1):
            row = round(start[0] + (stop[0] - start[0]) * step / steps)
            column = round(start[1] + (stop[1] - start[1]) * step / steps)
            for y in range(max(row - reach, 0), min(row + reach + 1, painted.shape[0])):
                for x in range(max(column - reach, 0), min(column + reach + 1, painted.shape[1])):
                    painted[y, x] |= (y - row) ** 2 + (x - column) ** 2 <= radius**2


@compiled
def _depth_ahead(depth: Floats, place: Array, heading: float, distance: float) -> float:
    y = round(place[0] + distance * np.sin(heading))
    x = round(place[1] + distance * np.cos(heading))
    return depth[y, x] if 0 <= y < depth.shape[0] and 0 <= x < depth.shape[1] else 0.0


@compiled
def _wander(depth: Floats, start: Array, heading: float, turns: Array, margin: float, centring: float) -> Array:
    """Walk in steps of two pixels, steering towards the middle, and turning back at `margin` from the outline."""
    path = np.empty((len(turns), 2))
    path[0] = start
    for index in range(1, len(turns)):
        here = path[index - 1]
        leaning = _depth_ahead(depth, here, heading + 0.5, 4) - _depth_ahead(depth, here, heading - 0.5, 4)
        heading += turns[index] + centring * min(max(leaning, -1), 1)
        for attempt in range(16):
            turn = (attempt + 1) // 2 * 0.4 * (1 - attempt % 2 * 2)
            if _depth_ahead(depth, here, heading + turn, 2) >= margin:
                # Without centring, a stroke bounces off the outline as a zigzag does.
                heading += turn if centring or _depth_ahead(depth, here, heading + 2 * turn, 2) < margin else 2 * turn
                break
        else:
            return path[:index]
        path[index, 0] = here[0] + 2 * np.sin(heading)
        path[index, 1] = here[1] + 2 * np.cos(heading)
    return path
