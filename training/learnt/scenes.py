"""Scenes of classes, which recur all over an image, and scenes of many objects of one kind."""

import copy

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.outlines import outline

from .. import layouts
from ..acquisition import acquire
from ..fields import chance, choose, log_uniform, smooth_noise
from ..layouts import Capsules, Layout
from ..rendering import render
from ..scene import BACKGROUND, UNKNOWN, Scene
from ..sources import Sources

_SPACING = np.ones(2)
_REAL_CLASSES = {
    "histology_nuclei": 7,
    "histology_regions": 1.5,
    "neurites3d": 2,
    "nuclei": 3,
    "particles": 3,
    "phase_cells": 2,
    "plant_em": 1,
    "spine_mr": 1,
    "heart_mr": 0.5,
}
_REAL_OBJECTS = {
    "histology_nuclei": 0.5,
    "neurites3d": 0.4,
    "nuclei": 5,
    "nuclei3d": 0.3,
    "particles": 3,
    "phase_cells": 3,
}


def draw_classes(rng: Generator, sources: Sources) -> Scene:
    """Draw a scene whose truth holds two to four classes, from 1."""
    if chance(rng, 0.3) and (scene := _real(rng, sources, _REAL_CLASSES)):
        walls = ndimage.binary_dilation(scene.truth == UNKNOWN) & ~(scene.truth == BACKGROUND).any()
        return scene._replace(truth=np.where(walls, BACKGROUND, np.minimum(scene.truth, 2)))
    shape = _shape(rng)
    layout = choose(rng, {_bodies: 4, _phases: 2.5, _tissue: 1.3, _vessels: 3.2})(rng, shape)
    if chance(rng, 0.3):
        layout = _overlaid(rng, layout, choose(rng, {_specks: 2, _vessels: 1})(rng, shape))
    kinds = np.unique(layout.kinds[layout.parts], return_inverse=True)[1].reshape(shape)
    classes = np.arange(kinds.max() + 1)
    # One class may hold two things that look unlike.
    if len(classes) > 4 or (len(classes) > 2 and chance(rng, 0.3)):
        classes[rng.integers(2, len(classes))] = rng.integers(2)
    # Two classes may look alike, and differ only in their shapes and neighbours.
    if layout.kinds.max() > 1 and chance(rng, 0.25):
        layout = layout._replace(kinds=np.where(layout.kinds == layout.kinds.max(), rng.integers(2), layout.kinds))
    return _painted(rng, sources, layout, 1 + classes[kinds])


def draw_objects(rng: Generator, sources: Sources) -> Scene:
    """Draw a scene whose truth holds the background as 1, and objects from 2."""
    if chance(rng, 0.55) and (scene := _real(rng, sources, _REAL_OBJECTS)):
        return scene
    shape = _shape(rng)
    layout = choose(rng, {layouts.cells: 5, _colony: 2, _tissue_cells: 0.6})(rng, shape, _SPACING)
    return _painted(rng, sources, layout, layout.truth)


def _real(rng: Generator, sources: Sources, weights: dict[str, float]) -> Scene | None:
    present = {name: weight for name, weight in weights.items() if name in sources.images}
    return acquire(rng, sources.scene(rng, present), size=5, strength=0.2) if present else None


def _shape(rng: Generator) -> tuple[int, int]:
    return (int(log_uniform(rng, 190, 330)),) * 2


def _painted(rng: Generator, sources: Sources, layout: Layout, truth: np.ndarray) -> Scene:
    channels = choose(rng, {1: 6, 2: 0.5, 3: 3})
    plain = chance(rng, 0.2)
    twin = copy.deepcopy(rng)
    image = render(rng, layout, _SPACING, channels, sources.texture, plain=plain)
    if layout.size < 5 and not layout.cells and chance(rng, 0.8):  # thin vessels are fainter than wide ones
        blank = np.ones_like(layout.parts)
        behind = render(
            twin, layout._replace(truth=blank, parts=blank), _SPACING, channels, sources.texture, plain=plain
        )
        width = ndimage.maximum_filter(ndimage.distance_transform_edt(layout.truth > 1), 5).clip(1)
        # A vessel is round, so it also fades towards the outline that people draw.
        profile = np.where(layout.truth > 1, 1 - layout.radius**2, 1) ** rng.uniform(0.3, 1.3)
        image = behind + (image - behind) * (profile * (width / width.max()) ** rng.uniform(0.3, 1)).astype(np.float32)
    # Not being of cells keeps `acquire` from masking all but the objects.
    return acquire(rng, Scene(image, truth, _SPACING, cells=False), layout.size, strength=0.85)


def _bodies(rng: Generator, shape: tuple[int, int]) -> Layout:
    """Many bodies of one or two kinds and of very unequal sizes, perhaps with a rim of another kind."""
    shapes = Capsules(rng, shape, _SPACING)
    size = log_uniform(rng, 3.5, 22)
    count = int(np.clip(log_uniform(rng, 0.15, 6) * (shapes.side / size) ** 2 / 3.5, 6, 900))
    variety = rng.uniform(0.1, 0.6)
    flattening = rng.uniform(0.03, 0.3)
    stretch = rng.uniform(0.5, 3) * chance(rng, 0.2)
    second = rng.uniform(0.2, 0.5) * chance(rng, 0.2)
    for label, scale in enumerate(np.sort(rng.normal(0, variety, count))[::-1], 2):
        radii = np.maximum(size * np.exp(scale + rng.normal(0, flattening, 3)), 1.5)
        part = shapes.part(label, 1 + chance(rng, second))
        shapes.add(part, rng.uniform(0, shapes.extent), radii, shapes.direction(), size * stretch * rng.random())
    truth, parts, kinds, radius = shapes.draw(
        size, rng.uniform(0, 0.35), packed=True, crowding=log_uniform(rng, 0.01, 0.3)
    )
    if size > 5 and chance(rng, 0.45):
        inner = rng.uniform(0.45, 0.8) + rng.uniform(0, 0.08) * smooth_noise(rng, shape, size)
        parts = np.where((radius < inner) & (parts > 1), parts + len(kinds), parts)
        kinds = np.concatenate([kinds, np.full(len(kinds), 3)])
    return Layout(truth, parts, kinds, radius, size, cells=True)


def _phases(rng: Generator, shape: tuple[int, int]) -> Layout:
    """Two to four interlocking phases, which are the highest of some smooth random fields."""
    size = log_uniform(rng, 4, 50)
    scales = size * np.exp(rng.normal(0, 0.25, 2))
    rough = rng.uniform(0, 0.4)
    fields = np.array(
        [
            smooth_noise(rng, shape, scales) + rough * smooth_noise(rng, shape, scales / 3) + rng.normal(0, 0.5)
            for _ in range(rng.choice([2, 2, 2, 3, 3, 4]))
        ]
    )
    parts = 1 + fields.argmax(0)
    second, best = np.sort(fields, 0)[-2:]
    radius = np.exp(second - best).astype(np.float32)
    return Layout(parts, parts, np.arange(-1, len(fields)).clip(0), radius, size, cells=False)


def _tissue_cells(rng: Generator, shape: tuple[int, int], spacing: np.ndarray) -> Layout:
    while not (layout := layouts.mosaic(rng, shape, spacing)).cells:
        pass
    return layout


def _tissue(rng: Generator, shape: tuple[int, int]) -> Layout:
    """Cells that fill the image, of a few kinds, or parted by walls that are a class."""
    layout = _tissue_cells(rng, shape, _SPACING)
    kinds = rng.integers(rng.integers(2, 4), size=len(layout.kinds))
    if chance(rng, 0.35):
        return layout._replace(kinds=kinds)
    width = log_uniform(rng, 0.5, layout.size / 4 + 1) * np.exp(0.4 * smooth_noise(rng, shape, layout.size))
    walls = ndimage.distance_transform_edt(~outline(layout.truth)) < width
    kinds = np.where(np.arange(len(kinds)) > 1, 1 + kinds * chance(rng, 0.25), 0)
    return layout._replace(truth=np.where(walls, 1, layout.truth), parts=np.where(walls, 1, layout.parts), kinds=kinds)


def _vessels(rng: Generator, shape: tuple[int, int]) -> Layout:
    """Branching vessels, drawn finer or coarser than in the other network's scenes."""
    return layouts.vessels(rng, shape, _SPACING * rng.uniform(0.6, 1.1))


def _specks(rng: Generator, shape: tuple[int, int]) -> Layout:
    """Small bodies, evenly strewn or in patches."""
    shapes = Capsules(rng, shape, _SPACING)
    size = log_uniform(rng, 1.5, 6)
    allowed = smooth_noise(rng, shape, log_uniform(rng, 15, 60)) > rng.uniform(-2, 0.5)
    centres = rng.integers(
        shape, size=(int(np.clip(log_uniform(rng, 0.01, 0.08) * (shapes.side / size) ** 2, 9, 600)), 2)
    )
    for centre in [centres[0], *centres[allowed[*centres.T]]]:
        radii = size * np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.12, 3))
        shapes.add(shapes.part(2, 1), centre, radii, shapes.direction())
    return Layout(*shapes.draw(size, 0, packed=True, crowding=0.1), size, cells=True)


def _overlaid(rng: Generator, behind: Layout, front: Layout) -> Layout:
    """Lay a further class over a layout, everywhere or within one of its kinds."""
    kinds = behind.kinds[behind.parts]
    shown = (front.truth > 1) & ((kinds == rng.choice(kinds.ravel())) | chance(rng, 0.3))
    return Layout(
        np.where(shown, behind.truth.max() + 1, behind.truth),
        np.where(shown, front.parts + len(behind.kinds), behind.parts),
        np.concatenate([behind.kinds, np.full(len(front.kinds), behind.kinds.max() + 1)]),
        np.where(shown, front.radius, behind.radius),
        min(behind.size, 2 * front.size),
        behind.cells,
    )


def _colony(rng: Generator, shape: tuple[int, int], spacing: np.ndarray) -> Layout:
    """Rods or discs of one width that lie close-packed in patches, rods side by side and end to end."""
    shapes = Capsules(rng, shape, spacing)
    size = log_uniform(rng, 2.5, 8)
    stretch = rng.uniform(1, 4) * chance(rng, 0.75)
    patches = smooth_noise(rng, shape, size * log_uniform(rng, 8, 25))
    places = np.argwhere(patches > np.quantile(patches, rng.uniform(0.2, 0.85)))
    angles = smooth_noise(rng, shape, size * log_uniform(rng, 5, 15))
    count = min(int(2.5 * len(places) / size**2 / (1 + stretch)), 2500)
    for label, centre in enumerate(places[rng.integers(len(places), size=count)], 2):
        angle = angles[*centre] + rng.normal(0, 0.1)
        radii = np.full(3, size * np.exp(rng.normal(0, 0.07)))
        axis = np.array([np.sin(angle), np.cos(angle)])
        shapes.add(shapes.part(label, 1), centre, radii, axis, size * stretch * rng.uniform(0.4, 1.2))
    drawn = shapes.draw(size, rng.uniform(0, 0.1), packed=True, crowding=log_uniform(rng, 0.06, 0.25))
    truth, parts, kinds, radius = drawn
    if chance(rng, 0.7):
        gap = radius > rng.uniform(0.8, 0.97)
        parts = np.where(gap | outline(truth, among=truth > 1) & chance(rng, 0.5), 1, parts)
    return Layout(truth, parts, kinds, radius, size, cells=True)
