"""Cells that walls part, dark or bright: each click takes what it can reach without crossing one."""

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .filters import squared_slope
from .scale import lattice, sample
from .scene import Scene

P = dict(r0=1.1, sig=0.2, be=6.0, rs=0.14, rw=1.8, bs=1.0, bg=0.75, cl=1.0, ch=3.0, dw=0.1, jp=5.0, ps=0.0)


def walled(scene: Scene, seeds: Integers, ground: Bools, background: int | None, room: float) -> tuple[Integers, Integers, Floats]:
    """Find each pixel's cell, the next best label, and the log-odds between them. `room` is about a cell's radius."""
    cost = _cost(scene, (seeds != 0) & ~ground, room)
    cells, way = scene.spread(seeds, cost)
    if background is not None:
        # Nothing tells the background by its look, so it is what lies as far from every click as a wall usually does.
        limit = P["r0"] * scene.agreed("way", lambda: scene.room(cells, way, ground))
        cells[(way > limit) & (cells != 0)] = background
    rivals, margin = scene.spread(_beside(cells, way), cost)
    with np.errstate(invalid="ignore"):
        odds = np.fmin((margin + cost / 4) / (P["dw"] * np.fmin(way, np.inf if background is None else limit) + cost / 16), 20)
    return cells, np.where(rivals == 0, cells, rivals), odds


def _beside(cells: Integers, way: Floats) -> Integers:
    """Label each pixel on an outline as its neighbour across it, or as the one that was cheapest to reach."""
    labels, least = np.zeros_like(cells), np.full_like(way, np.inf)
    for axis in range(3):
        own, ways, out, best = (np.moveaxis(array, axis, 0) for array in (cells, way, labels, least))
        for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
            better = (own[here] != own[there]) & (own[here] != 0) & (ways[there] < best[here])
            np.copyto(out[here], own[there], where=better)
            np.copyto(best[here], ways[there], where=better)
    return labels


def _cost(scene: Scene, clicked: Bools, room: float) -> Floats:
    """A cost of travel that is high on walls and on sharp steps."""
    points = lattice(scene.shape, scene.mask)
    broad = scene.smooth(scene.features, P["bs"] * room)
    fine = scene.smooth(scene.features, max(P["rs"] * room, 0.7))

    def polarity() -> Array:
        """Walls are what the image has and the clicks lack."""
        detail = fine - broad
        return sample(detail, points).mean(1) - (detail[:, clicked].mean(1) if clicked.any() else 0)

    def standard(name: str, values: Floats) -> Floats:
        middle, spread = scene.agreed(name, lambda: (float(np.median(values[points])), float(values[points].std())))
        return (values - middle) / (spread + 1e-12)

    def trust() -> float:
        """Pure noise loses most of its variance to a little smoothing."""
        return float(np.clip(10 * (ridge_source[points].std() / (relief[points].std() + 1e-12) - 0.25), 0, 1))

    direction = scene.agreed("polarity", polarity)
    relief, ridge_source = scene.project(scene.features, direction), scene.project(fine, direction)
    coarser = scene.smooth(relief, max(P["sig"] * room, 0.7))
    height = coarser - P["bg"] * scene.project(broad, direction)
    # A wall is a ridge at both scales; a vesicle or a nucleus is one at only one.
    ridge = np.minimum(standard("fine", _ridges(ridge_source, scene.spacing)), standard("coarse", _ridges(coarser, scene.spacing)))
    wall = (standard("height", height) + P["rw"] * ridge) / (1 + P["rw"])
    wall = wall.clip(-P["cl"], P["ch"]) * scene.agreed("trust", trust)
    step = np.sqrt(squared_slope(scene.denoised, scene.spacing)) / (scene.scale.noise + 0.02)
    cost: Floats = np.exp(P["be"] * np.maximum(wall, np.minimum(2 * step - P["jp"], P["ch"] + 1)))
    return cost


def _ridges(height: Floats, spacing: Array) -> Floats:
    """The strongest downward curvature: exact in 2D, and on sheets in 3D."""
    axes = [axis for axis in range(3) if height.shape[axis] > 1]
    trace, squares = np.zeros_like(height), np.zeros_like(height)
    for axis in axes:
        slope = np.gradient(height, float(spacing[axis]), axis=axis)
        for other in axes[axes.index(axis) :]:
            bend = np.gradient(slope, float(spacing[other]), axis=other)
            if other == axis:
                trace += bend
            squares += (1 + (other != axis)) * np.square(bend)
    count = len(axes)
    ridges: Floats = np.sqrt(np.maximum(squares - np.square(trace) / count, 0) * (1 - 1 / count)) - trace / count
    return ridges
