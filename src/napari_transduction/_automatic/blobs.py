"""Cells that stand out from a background: each gets a threshold of its own, and touching ones part at their necks."""

import math

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .filters import squared_slope
from .scene import Scene

P = dict(snr=12.0, smin=0.5, th=0.36, th0=0.35, rb=0.7, iv=3.0, it=2, far=4.0, ew=0.4, fl=0.12, bw=0.2, hole=0.15, sh=0.4, soft=0.04, zone=0.5, ri=0.3, so=0.1, gw=0.0, gp=2, ps=0.0,bl=1.0)


def signal_of(scene: Scene, clicked: Bools, ground: Bools, room: float) -> Floats | None:
    """One plane, as smooth as its noise demands, that is about 0 on `ground` and 1 in cells; None if they look alike."""
    mixing = scene.agreed("mixing", lambda: _discriminant(scene, clicked, ground))
    if mixing is None:
        return None
    raw = scene.project(scene.features, mixing[:-1]) - mixing[-1]

    def blur() -> float:
        sigma, finer = P["smin"], scene.smooth(raw, P["smin"])[ground]
        while sigma < room / 3:
            wider = scene.smooth(raw, 1.4 * sigma)[ground]
            if 2 * P["snr"] * np.std(finer - wider) < 1:
                break
            sigma, finer = 1.4 * sigma, wider
        return sigma

    return scene.smooth(raw, scene.agreed("blur", blur))


def _discriminant(scene: Scene, clicked: Bools, ground: Bools) -> Floats | None:
    """Fisher's weights for the features, and last the background's level."""
    if not clicked.any() or not ground.any():
        return None
    blurred = scene.smooth(scene.features, 1.0)
    inner, outer = blurred[:, clicked].astype(np.float64), blurred[:, ground].astype(np.float64)
    scatter = np.atleast_2d(np.cov(inner, ddof=0) + np.cov(outer, ddof=0))
    ridge = (0.05 * np.trace(scatter) + 1e-9) * np.eye(len(scatter))
    direction = np.linalg.solve(scatter + ridge, inner.mean(1) - outer.mean(1))
    low, high = np.median(direction @ outer), np.median(direction @ inner)
    if high - low <= max(np.std(direction @ outer), 0.02 * np.linalg.norm(direction)):
        return None
    return (np.append(direction, low) / (high - low)).astype(np.float32)


def blobs(scene: Scene, signal: Floats, clicks: Integers, ground: Bools, cells: Integers, distance: Floats, label_count: int) -> tuple[Integers, Floats]:
    """Find each pixel's nearest cell, and the log-odds that it lies inside. `cells` and `distance` are from clicks."""

    def mean(where: Bools, values: Floats, weights: Floats | None = None, extra: float = 1e-12) -> Floats:
        index = np.flatnonzero(where)
        labels, counted = cells.take(index), np.ones(len(index)) if weights is None else weights.take(index)
        total = np.bincount(labels, values.take(index) * counted, label_count + 1)
        return (total / (np.bincount(labels, counted, label_count + 1) + extra)).astype(np.float32)

    def usual(name: str, values: Array) -> float:
        return scene.agreed(name, lambda: float(np.median(values[present])))

    clicked = clicks != 0
    present = np.unique(clicks[clicked])
    if not len(present):
        return cells, np.full_like(signal, -np.inf)
    slope = squared_slope(signal[None], scene.spacing)
    contrast = np.maximum(mean(clicked, signal), P["fl"])
    level, roundness = P["th0"] * contrast, np.float32(0)
    for turn in range(int(P["it"])):
        inside = (signal - level.take(cells)) / contrast.take(cells) + roundness
        solid = (inside > 0) & ~ground | clicked
        depth = np.minimum(scene.spread(~solid)[1], max(signal.shape))
        radii = mean(clicked, depth)
        radius = usual(f"depth {turn}", radii)
        cost = (radius / (depth + P["hole"] * radius)) ** P["gp"] * np.exp(P["iv"] * np.clip(0.6 - inside, 0, 1))
        found = scene.spread(clicks, np.where(solid, cost, np.float32(np.inf)))[0]
        found *= distance <= (P["far"] * np.maximum(radii, radius)).take(found)
        cells, beyond = scene.spread(found)
        if turn == P["it"] - 1:
            break
        ring = (beyond > P["ri"] * radius) & (beyond < (P["ri"] + P["rb"]) * radius + 1) & ~solid
        floor = mean(ring, signal, extra=5)
        contrast = np.maximum(mean(found > 0, signal) - floor, P["fl"])
        steepest = mean(beyond < P["zone"] * radius + 1, signal, slope)
        level = (1 - P["ew"]) * (floor + P["th"] * contrast) + P["ew"] * steepest
        ball = math.pi ** (scene.ndim / 2) / math.gamma(scene.ndim / 2 + 1)
        volumes = np.bincount(found.ravel(), minlength=label_count + 1) * scene.spacing.prod()
        radii = np.maximum(volumes / ball, 1) ** (1 / scene.ndim)
        radii = (radii ** (1 - P["sh"]) * usual(f"radius {turn}", radii) ** P["sh"]).astype(np.float32)
        roundness = P["bw"] * np.clip(1 - distance / radii.take(cells), -1, 1)
    odds = np.where(found > 0, inside, -np.abs(inside) - P["soft"] * np.minimum(beyond, 9)) / P["soft"]
    return cells, odds
