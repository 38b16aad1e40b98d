"""Cells that stand out from a background: each gets a threshold of its own, and touching ones part at their necks."""

import math

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .filters import project, squared_slope
from .illumination import flattened
from .scene import Scene

# The signal is blurred until one more step would change the background by less than this.
_NOISE = 0.04
# The grain of noise is at most this share of the room for a cell.
_GRAIN = 0.04
# No cell is taken to be fainter than this, beside the usual one.
_FAINTEST = 0.12
# The share of a cell's contrast that makes one unit of log-odds.
_SOFTNESS = 0.04


def signal_of(scene: Scene, clicked: Bools, ground: Bools, distance: Floats, room: float) -> Floats | None:
    """One plane, as smooth as its noise demands, about 0 on `ground` and 1 in cells; None if those look alike."""
    features = flattened(scene, clicked, ground, distance > 1.2 * room)
    mixing = scene.agreed("mixing", lambda: _discriminant(scene.smooth(features, 1.0), clicked, ground))
    if mixing is None:
        return None
    raw = project(features, mixing[:-1]) - mixing[-1]

    def blur() -> float:
        sigma = enough = 0.5
        finer, last, limit = scene.smooth(raw, sigma)[ground], math.inf, _NOISE
        while sigma < room / 3:
            wider = scene.smooth(raw, 1.4 * sigma)[ground]
            change = float(np.std(finer - wider))
            # Oversampled noise is smooth from pixel to pixel: it shows only at wider steps, and less at each.
            grain = sigma < _GRAIN * room
            limit = 0.7 * _NOISE if grain and change > last else limit
            if change >= limit:
                enough = 1.4 * sigma
            elif not grain:
                break
            sigma, finer, last = 1.4 * sigma, wider, change
        return enough

    return scene.smooth(raw, scene.agreed("blur", blur))


def blobs(
    scene: Scene, signal: Floats, clicks: Integers, ground: Bools, cells: Integers, distance: Floats, label_count: int
) -> tuple[Integers, Floats]:
    """Find each pixel's nearest cell, and the log-odds that it lies inside. `cells` and `distance` are from clicks."""
    clicked = clicks != 0
    present = np.unique(clicks[clicked])
    if not len(present):
        return cells, np.full_like(signal, -np.inf)

    def mean(where: Bools, values: Floats, weights: Floats | None = None, extra: float = 1e-12) -> Floats:
        """Average over the pixels `where` that are nearest to each cell, with the weight `extra` on 0."""
        index = np.flatnonzero(where)
        labels, counted = cells.take(index), np.ones(len(index)) if weights is None else weights.take(index)
        total = np.bincount(labels, values.take(index) * counted, label_count + 1)
        return (total / (np.bincount(labels, counted, label_count + 1) + extra)).astype(np.float32)

    def usual(name: str, values: Array) -> float:
        return scene.agreed(name, lambda: float(np.median(values[present])))

    def share_out(inside: Array, name: str) -> tuple[Integers, Bools, float]:
        """Share the pixels above their threshold among the clicks, by paths that shun necks and dim places."""
        solid = (inside > 0) & ~ground | clicked
        depth = np.minimum(scene.spread(~solid)[1], max(signal.shape))
        radii = mean(clicked, depth)
        radius = usual(name, radii)
        cost = np.square(radius / (depth + 0.15 * radius)) * np.exp(3 * np.clip(0.6 - inside, 0, 1))
        found = scene.spread(clicks, np.where(solid, cost, np.float32(np.inf)))[0]
        reach = 4 * np.maximum(radii, radius)
        # A click near the edge, or beside a hole, says little of its cell's size. The deepest place about it says more.
        near = np.flatnonzero((found != 0) & (distance <= reach.take(found)))
        np.maximum.at(reach, found.take(near), 3 * depth.take(near))
        found *= distance <= reach.take(found)
        return found, solid, radius

    # The eye puts an outline on the darker side of a blurred edge, be the cells bright or stained dark.
    brighter = scene.agreed("brighter", lambda: scene.brightness(clicked) > scene.brightness(ground))
    share = 0.35 if brighter else 0.62
    # A first threshold from the click alone shows roughly where each cell and its surroundings are.
    contrast = mean(clicked, signal)
    # A cell may lie on the other side of the background from the rest, and nothing beyond it is more background.
    signal = np.maximum(np.where((contrast < -0.5).take(cells), -signal, signal), -0.3)
    contrast = np.maximum(mean(clicked, signal), _FAINTEST)
    found, solid, radius = share_out(signal / contrast.take(cells) - share, "first depth")
    cells, beyond = scene.spread(found)
    # The second lies between a share of the cell's contrast and the level at which its edge is steepest.
    floor = mean((beyond > 0.3 * radius) & (beyond < radius + 1) & ~solid, signal, extra=5)
    contrast = np.maximum(mean(found != 0, signal) - floor, _FAINTEST)
    steepest = mean(beyond < radius / 2 + 1, signal, squared_slope(signal[None], scene.spacing))
    level = 0.6 * (floor + share * contrast) + 0.4 * steepest
    inside = (signal - level.take(cells)) / contrast.take(cells)
    # Where the signal leaves doubt, a cell is round, and of a size between its own and the usual.
    ball = math.pi ** (scene.ndim / 2) / math.gamma(scene.ndim / 2 + 1)
    volumes = np.bincount(found.ravel(), minlength=label_count + 1) * scene.spacing.prod()
    radii = np.maximum(volumes / ball, 1) ** (1 / scene.ndim)
    radii = (radii**0.6 * usual("radius", radii) ** 0.4).astype(np.float32)
    inside += 0.2 * np.clip(1 - distance / radii.take(cells), -1, 1)
    found, _, _ = share_out(inside, "second depth")
    cells, beyond = scene.spread(found)
    odds = inside / np.float32(_SOFTNESS)
    return cells, np.where(found != 0, odds, -np.abs(odds) - np.minimum(beyond, 9))


def _discriminant(blurred: Floats, clicked: Bools, ground: Bools) -> Floats | None:
    """Fisher's weights for the features, and last the background's level."""
    if not clicked.any() or not ground.any():
        return None
    inner, outer = blurred[:, clicked].astype(np.float64), blurred[:, ground].astype(np.float64)
    scatter = np.atleast_2d(np.cov(inner, ddof=0) + np.cov(outer, ddof=0))
    ridge = (0.05 * np.trace(scatter) + 1e-9) * np.eye(len(scatter))
    direction = np.linalg.solve(scatter + ridge, inner.mean(1) - outer.mean(1))
    low, high = np.median(direction @ outer), np.median(direction @ inner)
    if high - low <= max(np.std(direction @ outer), 0.002 * np.linalg.norm(direction)):
        return None
    mixing: Floats = (np.append(direction, low) / (high - low)).astype(np.float32)
    return mixing
