"""The design for ``target="objects"``: grow each click to the edge of its cell, and leave the outlines to the solver."""

import math

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._design import Prior
from .filters import outline, squared_slope
from .geodesic import nearest
from .scale import lattice
from .scene import Scene
from .verdict import Verdict

P = {
    "snr": 12.0,
    "smin": 0.5,
    "th": 0.4,
    "th0": 0.3,
    "rb": 0.7,
    "gp": 2.0,
    "iv": 3.0,
    "it": 2,
    "far": 4.0,
    "ew": 0.45,
    "fl": 0.12,
    "bw": 0.2,
    "hole": 0.15,
    "sh": 0.4,
    "soft": 0.06,
    "w": 1.0,
    "r0": 0.55,
    "zone": 0.5,
    "sig": 0.1,
    "be": 6.0,
    "rs": 0.07,
    "rw": 1.8,
    "bs": 0.5,
    "bg": 0.75,
    "cl": 1.0,
    "ww": 0.1,
}


def objects(scene: Scene, seeds: Integers, label_count: int, background: int | None) -> Verdict:
    """Design seeds and a prior for a click or dab in each of many cells."""
    ground = np.zeros(seeds.shape, bool) if background is None else seeds == background
    clicks = np.where(ground, 0, seeds)
    cells, distance = nearest(clicks, np.ones(seeds.shape, np.float32), scene.spacing, scene.mask)
    room = _room(cells, distance, ground, label_count)
    if ground.any() and (signal := _signal(scene, clicks > 0, ground, room)) is not None:
        cells, inside = _blobs(scene, signal, clicks, ground, cells, distance, label_count)
    else:
        cells, way = nearest(seeds, _walls(scene, clicks > 0, distance, room), scene.spacing, scene.mask)
        inside = np.full(seeds.shape, np.float32(np.inf))
        if ground.any():
            inside = (1 - way / np.float32(2 * P["r0"] * _room(cells, way, ground, label_count))) / 2
    return _settle(scene, seeds, cells, inside, background)


def _room(cells: Integers, distance: Floats, ground: Bools, label_count: int) -> float:
    """The usual distance from a click to halfway to the next."""
    edge = outline(cells) & (cells > 0) | ground & (distance > 0)
    least = np.full(label_count + 1, np.inf, np.float32)
    np.minimum.at(least, cells[edge], distance[edge])
    found = least[np.isfinite(least) & (least > 0)]
    return float(np.median(found)) if len(found) else 1.0


def _signal(scene: Scene, clicked: Bools, ground: Bools, room: float) -> Floats | None:
    """One plane that is about 0 on the background and 1 in cells, or None where the two look alike."""
    blurred = scene.smooth(scene.features, 1.0)
    inner, outer = blurred[:, clicked].astype(np.float64), blurred[:, ground].astype(np.float64)
    scatter = np.atleast_2d(np.cov(inner, ddof=0) + np.cov(outer, ddof=0))
    ridge = (0.05 * np.trace(scatter) + 1e-9) * np.eye(len(scatter))
    direction = np.linalg.solve(scatter + ridge, inner.mean(1) - outer.mean(1))
    low, high = np.median(direction @ outer), np.median(direction @ inner)
    if high - low <= np.std(direction @ outer):
        return None
    raw = sum(
        plane * np.float32(weight / (high - low)) for plane, weight in zip(scene.features, direction, strict=True)
    )
    raw -= np.float32(low / (high - low))
    sigma = P["smin"]
    signal = scene.smooth(raw, sigma)
    while sigma < room / 3:
        wider = scene.smooth(raw, 1.4 * sigma)
        if 2 * P["snr"] * np.std(signal[ground] - wider[ground]) < 1:
            break
        sigma, signal = 1.4 * sigma, wider
    return signal


def _blobs(
    scene: Scene, signal: Floats, clicks: Integers, ground: Bools, cells: Integers, distance: Floats, label_count: int
) -> tuple[Integers, Floats]:
    """Find each pixel's nearest cell, and by how much of that cell's contrast the pixel lies inside it."""

    def mean(
        labels: Integers, where: Bools, values: Floats, weights: Floats | None = None, extra: float = 1e-12
    ) -> Floats:
        chosen, counted = labels[where], None if weights is None else weights[where]
        total = np.bincount(chosen, values[where] if counted is None else values[where] * counted, label_count + 1)
        return (total / (np.bincount(chosen, counted, label_count + 1) + extra)).astype(np.float32)

    def spread(labels: Array) -> tuple[Integers, Floats]:
        return nearest(labels, even, scene.spacing, scene.mask)

    even, clicked = np.ones_like(signal), clicks > 0
    present = np.unique(clicks[clicked])
    slope = squared_slope(signal[None], scene.spacing)
    contrast = np.maximum(mean(clicks, clicked, signal), P["fl"])
    level, roundness = P["th0"] * contrast, np.float32(0)
    for turn in range(int(P["it"])):
        inside = (signal - level[cells]) / contrast[cells] + roundness
        solid = (inside > 0) & ~ground | clicked
        depth = np.minimum(spread(~solid)[1], max(signal.shape))
        radii = mean(clicks, clicked, depth)
        radius = float(np.median(radii[present]))
        cost = np.square(radius / (depth + P["hole"] * radius)) * np.exp(P["iv"] * np.clip(0.6 - inside, 0, 1))
        found = nearest(clicks, np.where(solid, cost, np.float32(np.inf)), scene.spacing, scene.mask)[0]
        found[distance > P["far"] * np.maximum(radii, radius)[found]] = 0
        cells, beyond = spread(found)
        if turn == P["it"] - 1:
            break
        ring = (beyond > 0.3 * radius) & (beyond < (0.3 + P["rb"]) * radius + 1) & ~solid
        floor = mean(cells, ring, signal, extra=5)
        contrast = np.maximum(mean(cells, found > 0, signal) - floor, P["fl"])
        steepest = mean(cells, beyond < P["zone"] * radius + 1, signal, slope)
        level = (1 - P["ew"]) * (floor + P["th"] * contrast) + P["ew"] * steepest
        ball = math.pi ** (scene.ndim / 2) / math.gamma(scene.ndim / 2 + 1)
        radii = (np.bincount(found.ravel(), minlength=label_count + 1) * scene.spacing.prod() / ball) ** (
            1 / scene.ndim
        )
        radii = (np.maximum(radii, 1) ** (1 - P["sh"]) * np.median(radii[present]) ** P["sh"]).astype(np.float32)
        roundness = P["bw"] * np.clip(1 - distance / radii[cells], -1, 1)
    return cells, np.where(found > 0, inside, -np.abs(inside) - P["soft"] * beyond)


def _walls(scene: Scene, clicked: Bools, distance: Floats, room: float) -> Floats:
    """A cost of travel that is high on the walls between cells, be they dark or bright."""
    points = lattice(scene.shape, scene.mask)
    broad = scene.smooth(scene.features, P["bs"] * 2 * room)
    fine = scene.smooth(scene.features, max(P["rs"] * 2 * room, 0.7))
    detail = fine - broad
    direction = detail[:, *points].mean(1) - detail[:, clicked].mean(1)
    relief = sum(plane * weight for plane, weight in zip(scene.features, direction, strict=True))
    height = scene.smooth(relief, max(P["sig"] * 2 * room, 0.7)) - P["bg"] * np.tensordot(direction, broad, 1)
    ridge = _ridges(np.tensordot(direction, fine, 1), scene.spacing, scene.ndim)

    def standard(values: Floats) -> Floats:
        sample = values[points]
        return (values - np.median(sample)) / (sample.std() + np.float32(1e-12))

    mixed = (standard(height) + P["rw"] * standard(ridge)) / (1 + P["rw"])
    rough = np.tensordot(direction, scene.features - scene.denoised, 1)[points].std()
    trust = np.clip(2 * (np.tensordot(direction, scene.denoised, 1)[points].std() / (rough + 1e-12) - 1), 0, 1)
    return np.exp(np.float32(P["be"] * trust) * np.clip(mixed, -P["cl"], 3))


def _ridges(height: Floats, spacing: Array, ndim: int) -> Floats:
    """The strongest downward curvature: exact in 2D, and on sheets in 3D."""
    axes = range(3 - ndim, 3)
    trace, squares = np.zeros_like(height), np.zeros_like(height)
    for axis in axes:
        slope = np.gradient(height, float(spacing[axis]), axis=axis)
        for other in range(axis, 3):
            bend = np.gradient(slope, float(spacing[other]), axis=other)
            if other == axis:
                trace += bend
            squares += (1 + (other != axis)) * np.square(bend)
    return np.sqrt(np.maximum(squares - np.square(trace) / ndim, 0) * ((ndim - 1) / ndim)) - trace / ndim


def _settle(scene: Scene, seeds: Integers, cells: Integers, inside: Floats, background: int | None) -> Verdict:
    """Seed all but the outlines, where the prior is shared between the nearest cell and the background."""
    labels = np.where(inside > 0, cells, background or 0).astype(seeds.dtype)
    doubtful = outline(outline(labels)) | outline(labels) | (np.abs(inside) < 3 * P["soft"]) | (cells == 0)
    grown = np.where(seeds > 0, seeds, labels * ~doubtful)
    if scene.mask is not None:
        grown *= scene.mask
    free = grown == 0 if scene.mask is None else (grown == 0) & scene.mask
    own = cells[free].astype(seeds.dtype)
    share = 0.5 + 0.5 * np.tanh(inside[free] / (2 * P["soft"]))
    rows = np.stack([np.maximum(own, 1), np.full_like(own, background or 1)])
    weight = (own > 0) * np.float32(P["w"] if background else P["ww"])
    return Verdict(grown, Prior(np.stack([share, 1 - share]), rows, weight))
