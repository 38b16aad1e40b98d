"""Sample data with seeds already painted. All of it works offline.

The coins ship with scikit-image (Brooklyn Museum Collection; no known copyright restrictions). It ships no volume or
time-lapse, so the others are drawn here.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from napari.layers import Layer
from scipy import ndimage
from skimage import data, draw

from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError
from .notes import noted

LayerData = tuple[Array, dict[str, Any], str]


def coins() -> list[LayerData]:
    """Return a photograph of coins, with a stroke in three of them and one round them."""
    image = data.coins()
    seeds = np.zeros(image.shape, np.uint16)
    _stroke(seeds, 1, [(86, 40), (89, 120), (87, 200), (84, 280), (90, 350)])
    _stroke(seeds, 1, [(158, 30), (161, 110), (156, 190), (160, 250), (162, 300)])
    _stroke(seeds, 1, [(228, 60), (226, 150), (230, 240), (226, 310), (230, 360)])
    _stroke(seeds, 2, [(52, 142), (50, 168)])
    _stroke(seeds, 3, [(118, 258), (121, 284)])
    _stroke(seeds, 4, [(186, 330), (187, 364)])
    return _with_seeds(image, seeds, "coins", "regions")


def cells() -> list[LayerData]:
    """Return three hundred touching nuclei, with a click in each and a few strokes in the background."""
    rng = np.random.default_rng(1)
    centres = scattered(300, (512, 512), 19, rng, clumped=True)
    truth = nuclei(centres, (512, 512), 12)
    seeds = np.zeros(truth.shape, np.uint16)
    for label, centre in enumerate(centres, 2):
        seeds[draw.disk(centre, 2, shape=seeds.shape)] = label
    _background_strokes(seeds, truth)
    return _with_seeds(microscope(truth, rng), seeds, "nuclei", "objects", scale=(0.4, 0.4), units="um")


def organ() -> list[LayerData]:
    """Return a made-up CT of an abdomen in thick slices, with strokes on two of them."""
    rng = np.random.default_rng(2)
    truth = abdomen()
    values = np.array([-1000, -90, 55, 110, 170, 600], np.float32)[truth]
    image = (ndimage.gaussian_filter(values, (0.3, 0.9, 0.9)) + rng.normal(0, 14, truth.shape)).astype(np.int16)
    seeds = np.zeros(truth.shape, np.uint16)
    for index in (15, 21):
        _stroke(seeds[index], 2, [(100, 50), (80, 56), (70, 76)])
        _stroke(seeds[index], 1, [(136, 44), (124, 80), (84, 116), (44, 108), (44, 70), (62, 36), (100, 22)])
    place: dict[str, Any] = {"scale": (5, 1.5, 1.5), "units": "mm", "axis_labels": ("z", "y", "x")}
    return _with_seeds(image, seeds, "abdomen", "regions", {"contrast_limits": (-160, 240)}, **place)


def timelapse() -> list[LayerData]:
    """Return twelve frames of drifting nuclei, with seeds on the first."""
    rng = np.random.default_rng(3)
    truth = drifting()
    seeds = np.zeros(truth.shape, np.uint16)
    for label in range(2, truth.max() + 1):
        seeds[0][draw.disk(np.argwhere(truth[0] == label).mean(axis=0), 2)] = label
    _background_strokes(seeds[0], truth[0])
    image = np.stack([microscope(frame, rng) for frame in truth])
    place: dict[str, Any] = {"scale": (5, 0.4, 0.4), "units": ("min", "um", "um"), "axis_labels": ("t", "y", "x")}
    return _with_seeds(image, seeds, "drifting nuclei", "objects", **place)


def prediction() -> list[LayerData]:
    """Return the coins, and a threshold's opinion of them, which takes a bright corner for a coin and misses one."""
    image = data.coins()
    scores = 1 / (1 + np.exp((112 - ndimage.gaussian_filter(image.astype(np.float32), 2)) / 3))
    scores[draw.disk((195, 212), 28)] = 0
    layers = _with_seeds(image, np.zeros(image.shape, np.uint16), "coins", "regions", prior="prediction")
    style = {"name": "prediction", "colormap": "magma", "contrast_limits": (0, 1), "visible": False}
    return [layers[0], (scores, style, "image"), layers[1]]


SAMPLES = {sample.__name__: sample for sample in (coins, cells, organ, timelapse, prediction)}


def sample_layers(name: str) -> list[Layer]:
    """Make a sample's layers, without a viewer.

    Parameters
    ----------
    name : {"coins", "cells", "organ", "timelapse", "prediction"}
        The sample. "coins" and "prediction" show a photograph, and the others are synthetic.

    Returns
    -------
    list of layers
        The image first, and the seeds last, with the background as label 1. "prediction" has its scores between them.
    """
    if name not in SAMPLES:
        raise InputError(f"There is no sample {name!r}. Choose one of {', '.join(SAMPLES)}.")
    return [Layer.create(*layer) for layer in SAMPLES[name]()]


def abdomen() -> Array:
    """Return the tissues of the CT: air, fat, muscle, liver (3), kidney and bone."""
    z, y, x = np.ogrid[:36, :192, :192]

    def inside(centre: Sequence[float], radii: Sequence[float]) -> Bools:
        return np.asarray(sum(((at - c) / r) ** 2 for at, c, r in zip((z, y, x), centre, radii, strict=True)) < 1)

    tissue = np.zeros((36, 192, 192), np.uint8)
    tissue[inside((18, 96, 96), (1e3, 72, 90))] = 1
    tissue[inside((18, 96, 96), (1e3, 64, 82)) & ~inside((18, 94, 96), (1e3, 54, 75))] = 2
    tissue[inside((14, 88, 138), (11, 24, 20)) | inside((18, 132, 96), (1e3, 16, 26))] = 2
    tissue[inside((18, 92, 56), (12, 32, 26)) | inside((17, 72, 76), (9, 20, 28))] = 3
    tissue[inside((22, 120, 134), (9, 13, 11))] = 4
    tissue[inside((18, 132, 96), (1e3, 11, 12))] = 5
    return tissue


def drifting() -> Array:
    """Return the true labels of the time-lapse."""
    rng = np.random.default_rng(4)
    centres = scattered(14, (200, 200), 30, rng) + 28
    steps = rng.normal(0, 0.7, centres.shape) + np.array([1.2, 1.6])
    return np.stack([nuclei(centres + (frame - 5) * steps, (256, 256), 13) for frame in range(12)])


def scattered(
    count: int, shape: tuple[int, int], apart: float, rng: np.random.Generator, *, clumped: bool = False
) -> Array:
    """Return positions that keep `apart`, perhaps in clumps with room between them."""
    density = ndimage.gaussian_filter(rng.normal(size=shape), 28)
    allowed = density > np.quantile(density, 0.3 if clumped else 0)
    centres = np.empty((0, 2))
    while len(centres) < count:
        at = rng.uniform(4, np.array(shape) - 4)
        if allowed[int(at[0]), int(at[1])] and np.all(np.hypot(*(centres - at).T) > apart):
            centres = np.vstack([centres, at])
    return centres


def nuclei(centres: Array, shape: tuple[int, int], radius: float) -> Array:
    """Return labels from 2 up for discs that flatten where they touch."""
    marks = np.zeros(shape, np.uint16)
    marks[tuple(centres.round().astype(int).T)] = 2 + np.arange(len(centres))
    distance, nearest = ndimage.distance_transform_edt(marks == 0, return_indices=True)
    labels = marks[tuple(nearest)]
    return np.where(distance < radius * (0.85 + 0.06 * (labels % 5)), labels, 0).astype(np.uint16)


def microscope(labels: Array, rng: np.random.Generator) -> Array:
    """Return a noisy image of nuclei, darker at their rims."""
    rim = ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3)
    glow = np.where(labels > 0, 150 + 13.0 * (labels % 7), 0) * np.where(rim, 0.6, 1)
    grain = 1 + 0.5 * ndimage.gaussian_filter(rng.normal(size=labels.shape), 1.5)
    return np.asarray(rng.poisson(20 + ndimage.gaussian_filter(glow * grain, 1)), np.uint16)


def _background_strokes(seeds: Array, truth: Array) -> None:
    clear = ndimage.distance_transform_edt(truth == 0) > 9
    for row in np.linspace(0, len(seeds), 9)[1::2].astype(int):
        seeds[row : row + 3][clear[row : row + 3]] = 1


def _stroke(plane: Array, label: int, path: Sequence[tuple[int, int]]) -> None:
    for start, end in pairwise(path):
        for point in zip(*draw.line(*start, *end), strict=True):
            plane[draw.disk(point, 2, shape=plane.shape)] = label


def _with_seeds(
    image: Array,
    seeds: Array,
    name: str,
    target: str,
    look: dict[str, Any] | None = None,
    prior: str | None = None,
    **place: Any,
) -> list[LayerData]:
    notes = noted(image=name, prior=prior, target=target, background=1, erasable=True)
    return [
        (image, {"name": name, **(look or {}), **place}, "image"),
        (seeds, {"name": f"{name} seeds", "opacity": 1.0, "metadata": notes, **place}, "labels"),
    ]
