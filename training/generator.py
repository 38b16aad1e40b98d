"""Draw a scene: a real one, a real label map with a generated appearance, or a wholly generated one."""

import numpy as np
from numpy.random import Generator

from napari_transduction._grid.boxes import widen

from . import layouts
from .acquisition import acquire
from .fields import chance, choose, log_uniform
from .rendering import render
from .scene import BACKGROUND, Scene
from .sources import Sources

#: The share of scenes that are real, and that have a real label map, by the number of axes.
REAL = {2: 0.45, 3: 0.27}
MAPPED = {2: 0.1, 3: 0.19}
LAYOUTS = {
    layouts.cells: 3,
    layouts.mosaic: 1.5,
    layouts.landscape: 1.3,
    layouts.organs: 4,
    layouts.shells: 0.9,
    layouts.layers: 0.5,
    layouts.tubes: 1.7,
    layouts.canals: 0.8,
    layouts.vessels: 1.1,
}


def draw_scene(rng: Generator, sources: Sources) -> Scene:
    """Draw a scene with as many axes as `sources` has. A few are only a sliver."""
    scene = _whole_scene(rng, sources)
    if not chance(rng, 0.03):
        return scene
    shape = scene.truth.shape
    middle = np.unravel_index(rng.choice(np.flatnonzero(scene.truth == scene.truth.max())), shape)
    reaches = [
        rng.integers(sources.ndim - 2, 7) if axis == 0 or chance(rng, 0.3) else 999 for axis in range(len(shape))
    ]
    reaches[-1] += 2
    box = widen(tuple(slice(at, at + 1) for at in middle), reaches, shape)
    mask = None if scene.mask is None else scene.mask[box].copy()
    return scene._replace(image=scene.image[:, *box].copy(), truth=scene.truth[box].copy(), mask=mask)


def _whole_scene(rng: Generator, sources: Sources) -> Scene:
    ndim = sources.ndim
    toss = rng.random()
    if toss < REAL[ndim] and sources.images:
        scene = sources.scene(rng, sources.images)
        if not scene.cells and chance(rng, 0.25 if len(scene.image) > 1 else 0.05):
            elsewhere = 255 * sources.texture(rng, len(scene.image), scene.truth.shape)
            scene = scene._replace(image=np.where(scene.truth > BACKGROUND, scene.image, elsewhere))
        if chance(rng, 0.2):
            scene = _recoloured(rng, scene)
        return acquire(rng, scene, size=5, strength=0.4)
    plain = chance(rng, 0.24)
    if toss < REAL[ndim] + MAPPED[ndim] and sources.maps:
        _, truth, spacing, cells, _ = sources.scene(rng, sources.maps)
        layout = layouts.from_labels(rng, truth, spacing, cells=cells)
    else:
        lay_out = choose(rng, LAYOUTS)
        large = chance(rng, 0.3 if plain else 0.2 * (lay_out in (layouts.organs, layouts.vessels)))
        shape, spacing = _grid(rng, ndim, large=large, deep=chance(rng, 0.7 if lay_out is layouts.canals else 0.06))
        layout = lay_out(rng, shape, spacing)
    channels = choose(rng, {1: 6 * ndim**2, 2: 2 * ndim, 3: 20 if ndim == 2 else 3})
    image = render(rng, layout, spacing, channels, sources.texture, plain=plain)
    return acquire(rng, Scene(image, layout.truth, spacing, layout.cells), layout.size, strength=1)


def _grid(rng: Generator, ndim: int, *, large: bool, deep: bool) -> tuple[tuple[int, ...], np.ndarray]:
    spacing = np.ones(ndim)
    if ndim == 2:
        side = log_uniform(rng, 400, 800) if large else log_uniform(rng, 90, 400)
        return (int(side * rng.uniform(0.65, 1)), int(side)), spacing
    if deep:
        spacing[0] = log_uniform(rng, 1, 4)
        side = rng.integers(40, 80)
        return (rng.integers(60, 130), side, side), spacing
    spacing[0] = log_uniform(rng, 1.5, 11) if chance(rng, 0.65) else 1
    side = log_uniform(rng, 40, 80) * spacing[0] ** (1 / 3)
    return (max(6, int(side / spacing[0] * rng.uniform(0.7, 1.2))), int(side), int(side)), spacing


def _recoloured(rng: Generator, scene: Scene) -> Scene:
    """Change the contrast of each structure, as another stain or pulse sequence would."""
    count = scene.truth.max() + 2
    shifts = rng.normal(0, rng.uniform(0.3, 1.2) * scene.image.std(), (len(scene.image), count))
    if scene.cells:
        shifts[:, BACKGROUND + 1 :] = shifts[:, -1:]
    shifts[:, : BACKGROUND + 1] = 0
    return scene._replace(image=scene.image + shifts.astype(np.float32).take(scene.truth, 1))
