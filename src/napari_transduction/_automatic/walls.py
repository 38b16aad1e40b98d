"""Cells that walls part, dark or bright: each click takes what it can reach without crossing one."""

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._intensity import lattice, sample
from .._outlines import outline
from .filters import project, squared_slope
from .scene import Scene

# The cost of travel grows by the exponential of this for each standard deviation of a wall's height.
_STEEPNESS = 6.0


def room_of(cells: Integers, distance: Floats, ground: Bools) -> float:
    """The usual `distance` from a click to the nearest edge of its cell, or to `ground`."""
    edge = (outline(cells) | ground) & (distance > 0)
    least = np.full(cells.max() + 1, np.inf, np.float32)
    np.minimum.at(least, cells[edge], distance[edge])
    return float(np.median(least[np.isfinite(least)])) if np.isfinite(least).any() else 1.0


def walled(
    scene: Scene, seeds: Integers, ground: Bools, background: int | None, room: float
) -> tuple[Integers, Integers, Floats]:
    """Find each pixel's cell, the next best label, and the log-odds between them. `room` is about a cell's radius."""
    cost = _cost(scene, (seeds != 0) & ~ground, room)
    cells, way = scene.spread(seeds, cost)
    limit = 1e30
    if background is not None:
        # Nothing tells the background by its look, so it is what lies as far from every click as a wall usually does.
        limit = 1.1 * scene.agreed("way", lambda: room_of(cells, way, ground))
        cells[(way > limit) & (cells != 0)] = background
    rivals, margin = scene.spread(_beside(cells, way), cost)
    # Doubt reaches far from an outline that no wall backs.
    odds = np.minimum((margin + cost / 4) / (0.1 * np.minimum(way, limit) + cost / 16), 20).astype(np.float32)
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


def _cost(scene: Scene, clicked: Bools, room: float) -> Array:
    """A cost of travel that is high on walls and on sharp steps."""
    points = lattice(scene.shape, scene.mask)
    broad, fine = scene.smooth(scene.features, room), scene.smooth(scene.features, max(0.14 * room, 0.7))

    def polarity() -> Array:
        """Walls are what the image has and the clicks lack."""
        detail = fine - broad
        lacking: Array = sample(detail, points).mean(1) - (detail[:, clicked].mean(1) if clicked.any() else 0)
        return lacking / (float(np.abs(lacking).max()) + 1e-3)

    def standard(name: str, values: Floats) -> Floats:
        middle, spread = scene.agreed(name, lambda: (float(np.median(values[points])), float(values[points].std())))
        return (values - np.float32(middle)) / np.float32(spread + 1e-6)

    def trust() -> float:
        """Pure noise loses most of its variance to a little smoothing."""
        return float(np.clip(10 * (finer[points].std() / (relief[points].std() + 1e-12) - 0.25), 0, 1))

    direction = scene.agreed("polarity", polarity)
    relief, finer = project(scene.features, direction), project(fine, direction)
    coarser = scene.smooth(relief, max(0.2 * room, 0.7))
    height = standard("height", coarser - np.float32(0.75) * project(broad, direction))
    # A wall is a ridge at both scales; a vesicle or a nucleus is one at only one.
    ridge = np.minimum(standard("finer", _ridges(finer, scene)), standard("coarser", _ridges(coarser, scene)))
    wall = np.clip(0.36 * height + 0.64 * ridge, -1, 3) * scene.agreed("trust", trust)
    step = np.sqrt(squared_slope(scene.denoised, scene.spacing)) / (scene.scale.noise + 0.02)
    # In single precision, crossing one wall would erase the way up to it.
    cost: Array = np.exp(_STEEPNESS * np.maximum(wall, np.minimum(2 * step - 5, 4)), dtype=np.float64)
    return cost


def _ridges(height: Floats, scene: Scene) -> Floats:
    """The strongest downward curvature: exact in 2D, and on sheets in 3D."""
    axes = [axis for axis in range(3) if height.shape[axis] > 1]
    trace, squares = np.zeros_like(height), np.zeros_like(height)
    for axis in axes:
        slope = np.gradient(height, float(scene.spacing[axis]), axis=axis)
        for other in axes[axes.index(axis) :]:
            bend = np.gradient(slope, float(scene.spacing[other]), axis=other)
            if other == axis:
                trace += bend
            squares += (1 + (other != axis)) * np.square(bend)
    count = len(axes)
    ridges: Array = np.sqrt(np.maximum(squares - np.square(trace) / count, 0) * (1 - 1 / count)) - trace / count
    return ridges
