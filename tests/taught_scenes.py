"""Scenes for models: patches of tissue, and cells of which some touch."""

import numpy as np
from scipy import ndimage


def tissue(seed, shape=(160, 160), share=0.4, zoom=1):
    """A bright, grainy class 2 that covers `share` of a dark class 1. Gives the image and the truth."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), 9 if len(shape) == 2 else 4, mode="wrap")
    truth = 1 + (field > np.quantile(field, 1 - share)).astype(np.uint8)
    grain = ndimage.gaussian_filter(rng.normal(size=shape), 1.2)
    image = 100 + 60 * (truth == 2) + grain / grain.std() * np.where(truth == 2, 18, 8)
    return ndimage.zoom(image, zoom, order=1), ndimage.zoom(truth, zoom, order=0)


def strokes(truth):
    """Pieces of every twelfth row, away from the outlines."""
    rows = np.indices(truth.shape)[-2] % 12 == 5
    return truth * (rows & (ndimage.minimum_filter(truth, 5) == ndimage.maximum_filter(truth, 5)))


def cells(seed, shape=(200, 200), radius=9, count=24):
    """Round cells, brightest in the middle, of which some touch. Gives the image, labels from 1, and centres."""
    rng = np.random.default_rng(seed)
    centres = []
    while len(centres) < count:
        centre = rng.integers(radius, np.subtract(shape, radius))
        if all(np.linalg.norm(centre - other) > 1.9 * radius for other in centres):
            centres.append(centre)
    marks = np.zeros(shape, int)
    marks[*np.transpose(centres)] = np.arange(1, count + 1)
    distance, nearest = ndimage.distance_transform_edt(marks == 0, return_indices=True)
    image = 20 + (distance < radius) * (100 - 40 * (distance / radius) ** 2)
    image = ndimage.gaussian_filter(image, 0.8) + rng.normal(0, 4, shape)
    return image, marks[*nearest] * (distance < radius), np.array(centres)


def clicks(shape, centres, first=2):
    seeds = np.zeros(shape, np.uint16)
    seeds[*centres.T] = first + np.arange(len(centres))
    return seeds


def f1(labels, truth):
    """Match objects at an intersection over union above one half."""
    pairs = np.zeros((truth.max() + 1, int(labels.max()) + 1))
    np.add.at(pairs, (truth, labels), 1)
    unions = pairs.sum(0) + pairs.sum(1, keepdims=True) - pairs
    matched = np.count_nonzero((2 * pairs > unions)[1:, 1:])
    return 2 * matched / (truth.max() + np.count_nonzero(pairs.sum(0)[1:]))
