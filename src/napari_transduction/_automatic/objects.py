"""The design for ``target="objects"``: grow each click to the edge of its cell; the solver settles the outlines."""

import numpy as np

from .._arrays import Bools, Floats, Integers
from .._design import Prior
from .blobs import blobs, signal_of
from .filters import outline
from .scene import Scene
from .verdict import Verdict
from .walls import walled


def objects(scene: Scene, seeds: Integers, label_count: int, background: int | None) -> Verdict:
    """Design seeds and a prior for a click or dab in each of many cells.

    Cells that stand out from the painted background are blobs. Any others are taken to be parted by walls.
    """
    ground = np.zeros(seeds.shape, bool) if background is None else seeds == background
    clicks = seeds * ~ground
    cells, distance = scene.spread(clicks)
    room = scene.agreed("room", lambda: scene.room(cells, distance, ground))
    if background is not None and (signal := signal_of(scene, clicks != 0, ground, room)) is not None:
        cells, odds = blobs(scene, signal, clicks, ground, cells, distance, label_count)
        rivals, weight = np.full_like(cells, background), BLOB["w"]
    else:
        (cells, rivals, odds), weight = walled(scene, seeds, ground, background, room), BLOB["ww"]
    labels = np.where(odds > 0, cells, rivals).astype(seeds.dtype)
    labels *= (np.abs(odds) > BLOB["sure"]) & (cells != 0) & ~outline(labels)
    np.copyto(labels, seeds, where=seeds != 0)
    free = np.flatnonzero(scene.free(labels))
    pair = np.array([cells.take(free), rivals.take(free)], seeds.dtype)
    share = (1 + np.tanh(odds.take(free) / 2)) / 2
    prior = Prior(np.array([share, 1 - share]), np.maximum(pair, 1), np.float32(weight) * (pair[0] != 0))
    return Verdict(labels, prior)


BLOB = dict(w=2.0, ww=1.0, sure=3.0)
