"""Real labelled images: a folder for each source, and an .npz file of `truth`, `image` and `spacing` for each case."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage import measure

from napari_transduction._runtime.arrays import Array, Floats, Integers

from .fields import chance, choose, log_uniform, smooth_noise
from .scene import BACKGROUND, UNKNOWN, Scene

#: Sources whose structures are many objects of one kind.
CELLS = {"histology_nuclei", "neurites3d", "nuclei", "nuclei3d", "particles", "phase_cells", "plant_em"}
#: Sources in which the background's label marks the walls between cells.
WALLED = {"neurites3d"}
#: How often a source is drawn, beside the square root of its number of cases.
EMPHASIS = {"photos": 3, "neurites3d": 4, "totalseg": 3.5, "plant_em": 2.5, "particles": 1.3, "phase_cells": 1.5}
EMPHASIS |= {"anatomy_by_model": 0.8, "photos_by_model": 1.3, "spinal_cord": 1.5}
#: Of a source's cases in name order, the last of each so many is held out for validation.
HELD_OUT = 12
# The most pixels of a scene, by its number of axes.
_PIXELS = {2: 420**2, 3: 84**3}


class Case(NamedTuple):
    """One file. `image` has shape (channels, ...), and is None for a bare label map."""

    source: str
    image: Array | None
    truth: Integers
    spacing: Array


def load(folder: Path, *, held_out: bool = False) -> list[Case]:
    """Read the cases for training, or those held out."""
    cases = []
    for source in sorted(path for path in folder.iterdir() if path.is_dir()):
        for number, path in enumerate(sorted(source.glob("*.npz")), 1):
            if (number % HELD_OUT == 0) != held_out:
                continue
            with np.load(path) as arrays:
                truth = arrays["truth"]
                image = arrays.get("image")
                spacing = arrays.get("spacing", np.ones(truth.ndim))
            if image is not None:
                image = np.ascontiguousarray(np.moveaxis(image.reshape(*truth.shape, -1), -1, 0))
            if source.name in WALLED:
                truth = np.where(truth == BACKGROUND, UNKNOWN, truth)
            cases.append(Case(source.name, image, truth, spacing / spacing.min()))
    return cases


class Sources:
    """Draws scenes, label maps and textures of `ndim` axes from some cases. Slices of volumes count as 2D."""

    def __init__(self, cases: list[Case], ndim: int) -> None:
        self.ndim = ndim
        self._cases: dict[str, list[Case]] = {}
        for case in cases:
            if case.truth.ndim >= ndim:
                self._cases.setdefault(case.source, []).append(case)
        weights = {name: len(some) ** 0.5 * EMPHASIS.get(name, 1) for name, some in self._cases.items()}
        #: The sources with images, and their weights.
        self.images = {name: weight for name, weight in weights.items() if self._cases[name][0].image is not None}
        #: The same for label maps, among which those without an image are used for nothing else.
        self.maps = {name: weight * (1 if name in self.images else 6) for name, weight in weights.items()}

    def scene(self, rng: Generator, weights: dict[str, float]) -> Scene:
        """Draw a case, and crop, turn, zoom and bend it."""
        source, image, truth, spacing = self._case(rng, weights)
        if image is None:
            image = np.zeros((0, *truth.shape), np.uint8)
        if len(image) > 1 and chance(rng, 0.2):
            image = image[[rng.integers(len(image))]]
        if self.ndim == 3 and np.ptp(spacing) < 0.5:
            order = rng.permutation(3)
            image = image.transpose(0, *order + 1)
            truth = truth.transpose(order)
            spacing = spacing[order]
        size = log_uniform(rng, 0.5, 1.7) * max(1, (truth.size / _PIXELS[self.ndim]) ** (0.5 / self.ndim))
        size *= min(1, max(truth.shape) / 200) if self.ndim == 2 else 1
        steps = np.full(self.ndim, size)
        if self.ndim == 3:
            steps[0] = max(spacing[0], size) if chance(rng, 0.55) else size * rng.uniform(1.5, 8)
        shape = np.maximum(truth.shape * spacing / steps, 5)
        while np.prod(shape) > _PIXELS[self.ndim]:
            shape[shape.argmax()] *= 0.9
        shape = shape.astype(int)
        turn = np.eye(self.ndim)
        if chance(rng, 0.6):
            angle = rng.uniform(-0.8, 0.8)
            turn[-2:, -2:] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix = turn * steps * np.exp(rng.normal(0, 0.1, self.ndim)) / spacing[:, None]
        half = np.minimum(shape * steps / spacing, truth.shape) / 2
        places = np.flatnonzero(truth.ravel()[::13] > BACKGROUND) * 13
        centre = np.unravel_index(rng.choice(places) if len(places) else 0, truth.shape)
        offset = np.clip(centre, half, truth.shape - half) - 0.5 - matrix @ (shape - 1) / 2
        coordinates = np.tensordot(matrix.astype(np.float32), np.indices(shape, np.float32), 1)
        scale = max(shape * steps) * log_uniform(rng, 0.08, 0.3)
        bend = scale * rng.uniform(0, 0.2) * chance(rng, 0.7)
        for along, start, step in zip(coordinates, offset, spacing, strict=True):
            along += start
            if bend > step / 2:
                along += np.float32(bend / step) * smooth_noise(rng, shape, scale / steps)
        fill = UNKNOWN if source in WALLED else BACKGROUND
        moved = ndimage.map_coordinates(truth, coordinates, np.int32, 0, "grid-constant", fill)
        planes = np.empty((len(image), *shape), np.float32)
        for plane, out in zip(image, planes, strict=True):
            ndimage.map_coordinates(plane, coordinates, out, 1, "grid-constant", float(plane.flat[0]))
        return Scene(planes, moved, steps / steps.min(), source in CELLS)

    def texture(self, rng: Generator, channels: int, shape: tuple[int, ...]) -> Floats:
        """Cut a piece of a real image, and repeat it in mirror image over `shape`."""
        if not self.images:
            return rng.random((channels, *shape), np.float32)
        photos = channels > 1 and "photos" in self.images and chance(rng, 0.8)
        image = self._case(rng, {"photos": 1} if photos else self.images).image
        image = image[np.resize(rng.permutation(len(image)) if chance(rng, 0.3) else np.arange(len(image)), channels)]
        share = log_uniform(rng, 0.12, 1)
        for axis, count in enumerate(shape, 1):
            length = min(image.shape[axis], max(4, int(share * image.shape[axis])))
            places = (np.arange(count) + rng.integers(2 * length)) % (2 * length)
            start = rng.integers(image.shape[axis] - length + 1)
            image = image.take(start + np.minimum(places, 2 * length - 1 - places), axis)
        return image / np.float32(255)

    def _case(self, rng: Generator, weights: dict[str, float]) -> Case:
        some = self._cases[choose(rng, weights)]
        source, image, truth, spacing = case = some[rng.integers(len(some))]
        if truth.ndim == self.ndim:
            return case
        axis = rng.integers(3) if min(truth.shape) > 40 and spacing.max() < 2 else 0
        tries = rng.integers(truth.shape[axis], size=6)
        index = next((each for each in tries if truth.take(each, axis).max() > BACKGROUND), tries[0])
        truth = truth.take(index, axis)
        if source in CELLS:  # a cell that the slice cuts twice looks like two
            truth = np.where(truth > BACKGROUND, measure.label(truth * (truth > BACKGROUND)) + 1, truth)
        return Case(source, None if image is None else image.take(index, axis + 1), truth, np.delete(spacing, axis))
