"""Score the defaults on generated scenes that are plain to the eye, beside a watershed at its best setting.

A trial counts if that watershed, from seeds that do not overshoot, has under 10% error. None of this code is used in
training.
"""

import argparse
import dataclasses

import numpy as np
import peers
from cases import Case
from harness import row, table
from scipy import ndimage
from skimage import draw

from napari_transduction import segment

LIMIT = 10


def coordinates(rng, ndim):
    """Pixel coordinates from the middle of an image of a random size, in units of its shortest side."""
    side = int(rng.uniform(48, 90) if ndim == 3 else np.exp(rng.uniform(np.log(120), np.log(900))))
    shape = (*[side] * (ndim - 1), int(side * rng.uniform(1, 1.4)))
    return [(axis - n / 2) / side for axis, n in zip(np.indices(shape), shape, strict=True)], side


def disc(rng, ndim):
    axes, _ = coordinates(rng, ndim)
    return 1 + (np.linalg.norm(axes, axis=0) < rng.uniform(0.15, 0.35))


def tube(rng, ndim, width=None):
    (*across, along), side = coordinates(rng, ndim)
    wave = rng.uniform(0.05, 0.2) * np.sin(along * rng.uniform(3, 9) + rng.uniform(0, 6))
    distance = np.linalg.norm([across[-1] - wave, *across[:-1]], axis=0)
    return 1 + ((distance < (width or rng.uniform(3, 3 + side / 25)) / side) & (np.abs(along) < 0.45))


def thin_line(rng, ndim):
    return tube(rng, ndim, rng.uniform(1.2, 2))


def ring(rng, ndim):
    axes, side = coordinates(rng, ndim)
    radius = np.linalg.norm(axes, axis=0)
    return 1 + (np.abs(radius - rng.uniform(0.2, 0.35)) < rng.uniform(2.5, 2.5 + side / 25) / side)


def mosaic(rng, ndim):
    shape = coordinates(rng, ndim)[0][0].shape
    centres = np.zeros(shape, int)
    count = rng.integers(10, 90)
    centres.flat[rng.choice(centres.size, count, replace=False)] = np.arange(2, count + 2)
    return centres[*ndimage.distance_transform_edt(centres == 0, return_indices=True)[1]]


def touching(rng, ndim):
    (*across, along), _ = coordinates(rng, ndim)
    radii = rng.uniform(0.1, 0.22, 2)
    centres = radii * [-1, 1] * rng.uniform(0.75, 0.92)
    powers = [sum(np.square([*across, along - at])) - radius**2 for at, radius in zip(centres, radii, strict=True)]
    return np.where(np.min(powers, 0) < 0, 2 + np.argmin(powers, 0), 1)


def noisy(rng, truth):
    levels = rng.permutation(truth.max() + 1) / truth.max() * (1 + truth.max() / 30)
    if truth.max() == 2:
        levels = np.array([0, 0, rng.choice([-1.0, 1])])
        return ndimage.gaussian_filter(levels[truth], 0.6) + rng.normal(0, rng.uniform(0.02, 0.12), truth.shape)
    return levels[truth] + rng.normal(0, 0.005, truth.shape)


def patchy(rng, truth):
    patches = ndimage.gaussian_filter(rng.normal(size=truth.shape), min(truth.shape) / 10)
    return noisy(rng, truth) + rng.uniform(0.3, 0.8) * patches / patches.std()


def padded_ct(rng, truth):
    radius = np.hypot(*np.ogrid[-1 : 1 : truth.shape[-2] * 1j, -1 : 1 : truth.shape[-1] * 1j])
    tissue = 40 + 60 * noisy(rng, truth)
    return np.where(radius > 1.1, -3024, np.where(radius > 0.95, tissue - 1040, tissue))


def binary(rng, truth):
    return 1.0 * (truth > 1)


SCENES = {
    "tube": (tube, noisy),
    "ring or shell": (ring, noisy),
    "thin line": (thin_line, noisy),
    "mosaic": (mosaic, noisy),
    "binary, with a neck": (touching, binary),
    "patchy background": (disc, patchy),
    "CT with padding": (disc, padded_ct),
}


def paint(rng, truth, style):
    """Give seeds, and the same with an overshoot if that is the style. Each piece of each label gets one mark."""
    seeds, sloppy = np.zeros((2, *truth.shape), np.uint8)
    for label, box in enumerate(ndimage.find_objects(truth), 1):
        pieces, count = ndimage.label(truth[box] == label) if box else (None, 0)
        for piece in range(1, count + 1):
            depth = np.zeros(truth.shape)
            depth[box] = ndimage.distance_transform_edt(np.pad(pieces == piece, 1))[(slice(1, -1),) * truth.ndim]
            deep = np.argwhere(depth >= 0.6 * depth.max())
            *plane, row, column = deep[rng.integers(len(deep))]
            here = depth[*plane]
            mark = np.zeros(truth.shape[-2:], bool)
            mark[row, column] = True
            if style != "dots":
                ends = np.argwhere(here >= 0.5 * here.max())
                end = ends[rng.integers(len(ends))]
                mark[draw.line(row, column, *end)] = True
            seeds[*plane][ndimage.binary_dilation(mark) & (here > 0)] = label
            if style == "overshoot" and label == 2:
                outside = np.argwhere(here == 0)
                edge = outside[np.square(outside - end).sum(1).argmin()]
                tip = edge + rng.uniform(3, 6) * (edge - end) / np.linalg.norm(edge - end)
                sloppy[*plane][draw.line(*end, *np.rint(tip).astype(int).clip(0, np.subtract(here.shape, 1)))] = label
    return seeds, np.where(seeds == 0, sloppy, seeds)


def trial(rng, name, ndim, style):
    """Give a case with the style's seeds, unless no watershed gets it right."""
    layout, appearance = SCENES[name]
    truth = layout(rng, ndim)
    careful, seeds = paint(rng, truth, style)
    case = Case(appearance(rng, truth), careful, truth, background=1)
    flooded = (peers.watershed(case, setting) for setting in [("gradient", 0.5), *peers.SETTINGS[peers.watershed][:2]])
    if appearance is binary or any(case.error(labels) < LIMIT for labels in flooded):
        return dataclasses.replace(case, seeds=seeds)
    return None


if __name__ == "__main__":
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--trials", type=int, default=4, help="for each scene, number of axes and style of seeds")
    command.add_argument("--ndim", type=int, nargs="+", default=[2, 3])
    arguments = command.parse_args()
    table("scene", "axes", "trials", f"over {LIMIT}%", "mean error: dots", "strokes", "overshoot")
    for number, name in enumerate(SCENES):
        for ndim in arguments.ndim:
            rng = np.random.default_rng([number, ndim])
            errors = []
            for style in ("dots", "strokes", "overshoot"):
                found = filter(None, (trial(rng, name, ndim, style) for _ in range(arguments.trials)))
                errors.append([case.error(segment(case.image, case.seeds).labels) for case in found])
            every = np.concatenate(errors)
            row(name, ndim, len(every), int(np.sum(every > LIMIT)), *(f"{np.mean(e):.1f}" if e else "" for e in errors))
