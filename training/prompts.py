"""Prompts other than strokes: a box or a loop round a label, and the labels of the frame before."""

import edt
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.boxes import bounding_box, extent, widen
from napari_transduction._grid.enclosure import Enclosure
from napari_transduction._priors.trained.prompts import Prompts
from napari_transduction._runtime.arrays import Array, Bools, Integers

from .fields import chance, log_uniform, smooth_noise
from .scene import BACKGROUND


def enclosed(rng: Generator, prompts: Prompts, label: int, own: Bools, spacing: tuple) -> Prompts:
    """Draw a box or a loop round the pixels `own`, in a volume mostly on one slice, and often in place of all seeds."""
    flat = len(own) == 1 or chance(rng, 0.7)
    if flat:
        areas = np.count_nonzero(own, (1, 2)) ** 3.0
        own = own & (np.arange(len(own)) == rng.choice(len(own), p=areas / areas.sum()))[:, None, None]
    box = bounding_box(own)
    if flat and chance(rng, 0.25):
        enclosure = Enclosure.of_pixels(_loop(rng, own, spacing))
    else:
        slack = rng.normal(0.05, log_uniform(rng, 0.01, 0.06), (3, 2)).clip(-0.04) * np.array(extent(box))[:, None]
        sides = zip(box, np.rint(slack).astype(int).tolist(), own.shape, strict=True)
        enclosure = Enclosure.of_box(tuple(slice(max(0, p.start - a), min(n, p.stop + b)) for p, (a, b), n in sides))
    seeds = prompts.seeds
    if chance(rng, 0.75):
        seeds = np.zeros_like(seeds)
    elif chance(rng, 0.5):
        seeds = seeds * (seeds != label)
    return Prompts(seeds, BACKGROUND, {label: enclosure})


def _loop(rng: Generator, own: Bools, spacing: tuple) -> Bools:
    """Give the inside of a freehand loop round pixels that lie on one slice."""
    tight = bounding_box(own)
    gap = 1 + own.sum() ** 0.5 * log_uniform(rng, 0.05, 0.4)
    box = widen(tight, [0, *[int(2 * gap)] * 2], own.shape)
    distance = edt.edt(np.ascontiguousarray(~own[box][0]), anisotropy=spacing[1:])
    inside = np.zeros_like(own)
    inside[box] = ndimage.binary_fill_holes(distance <= gap * np.exp(0.35 * smooth_noise(rng, distance.shape, 4 * gap)))
    return inside


def carried(rng: Generator, truth: Integers, spacing: tuple) -> Prompts:
    """Give the truth as optical flow would bring it from the frame before, with seeds where the flow looks right."""
    labels = np.maximum(truth, BACKGROUND)
    areas = np.bincount(labels.ravel())[BACKGROUND + 1 :]
    size = (np.median(areas[areas > 0]) * np.prod(spacing)) ** (1 / np.greater(truth.shape, 1).sum())
    stray = size * log_uniform(rng, 0.015, 0.15) + rng.uniform(0, 1)
    scales = size * log_uniform(rng, 0.2, 1) / np.array(spacing)
    rough = labels[warp(rng, truth.shape, scales, stray / np.array(spacing))]
    depth = edt.edt(np.ascontiguousarray(rough), anisotropy=spacing)
    trusted = (depth > size * log_uniform(rng, 0.03, 0.25) + 1) & (rough == labels)
    trusted &= smooth_noise(rng, truth.shape, scales / 3) > rng.normal(-0.5, 1)
    return Prompts(rough * trusted * chance(rng, 0.7), BACKGROUND, rough=rough)


def warp(rng: Generator, shape: tuple[int, ...], scales: Array, strays: Array) -> tuple[Array, ...]:
    """Index a grid through a smooth random displacement, whose `scales` and sizes, `strays`, are in pixels."""
    scales = np.where(np.greater(shape, 1), scales, 1)
    lines = np.indices(shape, np.float32, sparse=True)
    moved = (line + stray * smooth_noise(rng, shape, scales) for line, stray in zip(lines, strays, strict=True))
    return tuple(np.rint(each).clip(0, count - 1).astype(np.int32) for each, count in zip(moved, shape, strict=True))
