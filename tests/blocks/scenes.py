"""Small scenes with known answers, and arrays that tell what was read."""

import numpy as np


def balls(shape=(48, 64, 72)):
    """Two noisy balls, labels 7 and 300 on 1, with strokes one pixel wide. Most blocks hold no seed."""
    grid = np.indices(shape) / np.reshape(shape, (-1, *[1] * len(shape)))
    truth, seeds = np.ones(shape, np.uint16), np.zeros(shape, np.uint16)
    middle = tuple(n // 2 + 1 for n in shape[:-2])
    for label, centre, radius in ((7, 0.33, 0.25), (300, 0.75, 0.17)):
        place = np.reshape([0.5] * len(middle) + [centre] * 2, (-1, *[1] * len(shape)))
        truth[np.linalg.norm(grid - place, axis=0) < radius] = label
        row, column = (int(centre * n) for n in shape[-2:])
        seeds[*middle, row, column - 6 : column + 7] = label
    seeds[*middle, 1] = seeds[*middle, :, 1] = seeds[*middle, -2] = 1
    noise = np.random.default_rng(0).normal(0, 4, shape)
    return (np.select([truth == 7, truth == 300], [140, 220], 50) + noise).astype(np.uint8), seeds, truth


def worst_dice(one, other):
    return min(
        2 * np.sum((one == v) & (other == v)) / (np.sum(one == v) + np.sum(other == v)) for v in np.unique(other)
    )


class Watched:
    """An array that marks the pixels that are read."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.read = np.zeros(array.shape, bool)

    def __getitem__(self, key):
        self.read[key] = True
        return self.array[key]
