"""What a microscope or scanner does to a scene: blur, uneven light, noise, and the edge of its field of view."""

import numpy as np
from numpy.random import Generator

from .fields import blur, chance, log_uniform, smooth_noise
from .scene import BACKGROUND, UNKNOWN, Scene


def acquire(rng: Generator, scene: Scene, size: float, strength: float) -> Scene:
    """Degrade a scene whose structures have a half width of about `size`. Each effect's chance scales by `strength`."""
    image = scene.image
    truth = scene.truth
    spacing = scene.spacing
    shape = truth.shape
    image = image - image.min()
    image /= image.max() + np.float32(1e-6)
    if chance(rng, 0.8 * strength):
        sigmas = log_uniform(rng, 0.4, np.clip(size / 4, 0.7, 3.5)) / spacing
        image = blur(image, np.maximum(sigmas, rng.uniform(0, 0.55)))
    if chance(rng, 0.5):
        image **= np.float32(log_uniform(rng, 0.55, 1.8))
    if chance(rng, 0.15):  # another window or tone curve
        image = np.interp(image, np.linspace(0, 1, 6), np.cumsum(rng.dirichlet([2.5] * 6))).astype(np.float32)
    if chance(rng, 0.1):  # sharpened or softened for display
        image += np.float32(rng.uniform(-1, 1.5)) * (image - blur(image, log_uniform(rng, 0.7, 3) / spacing))
    contrast = np.float32(max(2 * image.std(), 0.2 * strength, 0.02))
    if chance(rng, 0.45 * strength):
        scale = log_uniform(rng, 0.15, 1.2) * max(shape * spacing)
        light = smooth_noise(rng, shape, scale / spacing)
        if chance(rng, 0.5):
            image *= np.exp(np.float32(rng.uniform(0.05, 0.4)) * light)
        else:
            image += light * contrast * np.float32(log_uniform(rng, 0.15, 3) * scale / max(shape * spacing))
    if chance(rng, 0.14 * strength):  # patches of light as strong as the structures
        patches = smooth_noise(rng, shape, log_uniform(rng, 0.1, 0.35) * max(shape * spacing) / spacing)
        image += patches * np.float32(rng.uniform(0.2, 1.3))
    if chance(rng, 0.88 * strength):
        grain = log_uniform(rng, 1.01, 3) / spacing if chance(rng, 0.35) else 1
        noise = np.array([smooth_noise(rng, shape, grain) for _ in image[: rng.choice([1, 3, 3])]])
        if chance(rng, 0.35):  # shot noise or speckle
            noise = noise * (2 * np.abs(image) + np.float32(0.02)) ** np.float32(rng.uniform(0.5, 1))
        # A structure of many grains can be seen through noise that is stronger than its contrast.
        grains = np.prod(np.maximum(size / spacing / grain, 1))
        heaviest = np.clip(grains**0.5 / 7, 0.8, 3.5)
        heavy = chance(rng, 0.09 * len(shape) * strength**2)
        level = log_uniform(rng, 0.3, heaviest) if heavy else log_uniform(rng, 0.01, 0.35)
        image += noise * contrast * np.float32(level)
    if chance(rng, 0.1 * strength):
        image = image.clip(*np.quantile(image.flat[::31], [rng.uniform(0, 0.3), rng.uniform(0.93, 1)]))
    if chance(rng, 0.07):
        image = _scratched(rng, image, truth)
    if chance(rng, 0.12 + 0.2 * strength):
        image = -image
    if len(image) > 1 and chance(rng, 0.4):
        mixing = np.eye(len(image))[rng.permutation(len(image))] + rng.normal(0, 0.25, (len(image),) * 2)
        image = np.tensordot(mixing.astype(np.float32), image, 1)
    if len(image) > 1 and chance(rng, 0.04):  # a channel that shows nothing
        image[rng.integers(len(image))] = rng.standard_normal(shape, np.float32)
    if len(shape) == 3 and spacing[0] > 2 and chance(rng, 0.35):
        image, truth = _misalign(rng, image, truth)
    mask = None
    if chance(rng, 0.1):
        axes = np.ogrid[tuple(slice(-1, 1, count * 1j) for count in shape[-2:])]
        outside = np.broadcast_to(np.hypot(*axes) > rng.uniform(0.85, 1.25), shape)
        image[:, outside] = image.min() - np.ptp(image) * log_uniform(rng, 0.1, 30) * chance(rng, 0.7)
        truth = np.where(outside, BACKGROUND if (truth == BACKGROUND).any() else UNKNOWN, truth)
    elif chance(rng, 0.06):
        if scene.cells and chance(rng, 0.6):
            mask = truth > BACKGROUND
            if chance(rng, 0.6):  # a binary image, to be split at its necks
                image = mask[None].astype(np.float32)
        else:
            mask = smooth_noise(rng, shape, log_uniform(rng, 1, max(shape) / 2) / spacing) > -1.2
        truth = truth * mask
    return scene._replace(image=image.astype(np.float32), truth=truth, mask=mask)


def _scratched(rng: Generator, image: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Draw straight lines through structures, solid or dotted, as callipers, wires and scratches do."""
    image = image.copy()
    places = np.argwhere(truth > BACKGROUND)
    value = rng.choice([image.max(), image.max(), image.min()])
    period = rng.choice([1, 2, 3, 5])
    for *plane, row, column in places[rng.integers(len(places), size=rng.integers(1, 5))] if len(places) else ():
        angle = rng.uniform(0, np.pi)
        reach = log_uniform(rng, 0.08, 0.6) * max(truth.shape)
        along = np.arange(-reach, reach, period)
        rows = (row + along * np.sin(angle)).astype(int).clip(0, truth.shape[-2] - 1)
        columns = (column + along * np.cos(angle)).astype(int).clip(0, truth.shape[-1] - 1)
        image[(slice(None), *plane, rows, columns)] = value
    return image


def _misalign(rng: Generator, image: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shift each thick slice a little, and change its brightness."""
    image = image.copy()
    truth = truth.copy()
    jitter = rng.uniform(0, 1.5)
    flicker = rng.uniform(0, 0.1)
    for z in range(len(truth)):
        rows, columns = ((np.arange(n) + round(rng.normal(0, jitter))).clip(0, n - 1) for n in truth.shape[1:])
        truth[z] = truth[z][rows][:, columns]
        image[:, z] = image[:, z][:, rows][:, :, columns] * np.exp(rng.normal(0, flicker))
    return image, truth
