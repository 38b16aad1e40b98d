"""The design for ``target="objects"``: grow each click to the edge of its cell; the solver settles the outlines."""

import numpy as np

from .._arrays import Integers
from .._design import Prior
from .._outlines import outline
from .blobs import blobs, signal_of
from .scene import Scene
from .verdict import Verdict
from .walls import room_of, walled

# A pixel with these log-odds becomes a seed, unless it lies on an outline.
_SURE = 3.0
# So heavy a prior keeps each label's scores close to its cell, and all but neighbouring cells then share a solve.
_PRIOR_WEIGHT = 2.0


def objects(scene: Scene, seeds: Integers, label_count: int, background: int | None) -> Verdict:
    """Design seeds and a prior for a click or dab in each of many cells.

    Cells that stand out from the painted background are blobs. Any others are taken to be parted by walls.
    """
    ground = np.zeros(seeds.shape, bool) if background is None else seeds == background
    clicks = seeds * ~ground
    cells, distance = scene.spread(clicks)
    room = scene.agreed("room", lambda: room_of(cells, distance, ground))
    if background is not None and (signal := signal_of(scene, clicks != 0, ground, distance, room)) is not None:
        cells, odds = blobs(scene, signal, clicks, ground, cells, distance, label_count)
        rivals: Integers = np.full_like(cells, background)
        if scene.mask is not None:
            # A piece of the mask with no click in it is background if it has a stroke of that.
            cells = np.where(cells == 0, scene.spread(seeds * ground)[0], cells)
    else:
        cells, rivals, odds = walled(scene, seeds, ground, background, room)
    labels = np.where(odds > 0, cells, rivals).astype(seeds.dtype)
    labels *= (np.abs(odds) > _SURE) & (cells != 0) & ~outline(labels)
    np.copyto(labels, seeds, where=seeds != 0)
    free = np.flatnonzero(scene.free(labels))
    pair = np.array([cells.take(free), rivals.take(free)], seeds.dtype)
    share = (1 + np.tanh(odds.take(free) / 2)) / 2
    weight = np.float32(_PRIOR_WEIGHT) * (pair[0] != 0)
    return Verdict(labels, Prior(np.array([share, 1 - share]), np.maximum(pair, 1), weight))
