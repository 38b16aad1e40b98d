"""Give a layout an appearance: colours, textures, clutter, walls, halos and relief."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from napari_transduction._grid.outlines import outline
from napari_transduction._runtime.arrays import Array, Floats

from . import layouts
from .fields import blur, chance, log_uniform, smooth_noise, warp
from .layouts import Layout

#: Gives a piece of a real image, of shape (channels, ...) and with values from 0 to 1.
RealTexture = Callable[[Generator, int, tuple[int, ...]], Floats]


def render(rng: Generator, layout: Layout, spacing: Array, channels: int, real: RealTexture, *, plain: bool) -> Floats:
    """Paint a layout, if `plain` without texture or clutter. Contrasts are about 1."""
    parts = layout.parts
    kinds = layout.kinds
    shape = layout.parts.shape
    saturation = log_uniform(rng, 0.1, 1.5)
    likeness = log_uniform(rng, 0.02, 0.5) * chance(rng, 0.9)

    def colours(count: int) -> Array:
        return (rng.normal(size=count) + saturation * rng.normal(size=(channels, count))).astype(np.float32) / 2

    palette = colours(kinds.max() + 2)
    walled = chance(rng, 0.95 if layout.cells and layout.truth.min() > 1 else 0.1 if plain else 0.3)
    if walled and chance(rng, 0.5):
        palette *= rng.uniform(0, 0.4)
    elif (gap := np.linalg.norm(palette[:, 1] - palette[:, 0])) < 0.6:
        palette[:, 1] = palette[:, 0] + (palette[:, 1] - palette[:, 0]) * 0.6 / gap
    table = palette[:, kinds] - palette[:, :1]
    table *= np.exp(rng.normal(0, likeness, len(kinds))).astype(np.float32)
    table += 0.3 * likeness * colours(len(kinds))
    if not plain and layout.size > 6 and chance(rng, 0.15):  # people draw a smooth outline round a ragged edge
        scale = layout.size * log_uniform(rng, 0.05, 0.3)
        parts = parts[warp(rng, shape, scale / spacing, min(scale, 0.12 * layout.size) * rng.uniform(0.4, 1) / spacing)]
    image = table.take(parts, 1)
    objects = layout.truth > 1
    if not plain and chance(rng, 0.2):  # contrast fades here and there
        fading = smooth_noise(rng, shape, max(layout.size, 10) * rng.uniform(1, 3) / spacing)
        image *= (1 + np.float32(rng.uniform(0.2, 0.6)) * fading).clip(0.1)
    if not plain and not layout.cells and chance(rng, 0.12):  # in a projection, bodies are thin at their edges
        thickness = blur(objects, min(layout.size * rng.uniform(0.15, 0.5), 14) / spacing)
        image *= (2 * thickness - np.float32(rng.uniform(0.5, 0.9))).clip(0.15)
    if chance(rng, 0.35):
        dome = np.sqrt(1 - layout.radius**2) if chance(rng, 0.5) else 1 - layout.radius**2
        image *= 1 + np.float32(rng.uniform(-0.8, 1.5)) * dome
    if not plain:
        if chance(rng, 0.2 if layout.cells else 0.6):
            image += _clutter(rng, shape, spacing, colours) * ~objects
        if chance(rng, 0.05 if layout.cells else 0.2):
            image += _overlay(rng, shape, spacing, colours, real) * np.float32(log_uniform(rng, 0.2, 0.8))
        if chance(rng, 0.1 if layout.cells else 0.4 if (layout.truth == 1).any() else 0.7):
            _paste(rng, image, layout, real)
        for _ in range(rng.integers(1, 4)):
            amplitudes = colours(kinds.max() + 1) * (rng.random(kinds.max() + 1) < 0.7)
            if chance(rng, 0.3):
                amplitudes[:] = amplitudes[:, :1]
            amplitudes *= log_uniform(rng, 0.05, 0.6)
            image += amplitudes[:, kinds].take(parts, 1) * _texture(rng, shape, spacing, layout.size, real)
    if walled:
        tint = (rng.choice([-1, -1, 1]) + rng.normal(0, 0.3, channels)) * log_uniform(rng, 0.4, 1.5)
        image += np.multiply.outer(tint.astype(np.float32), _walls(rng, layout, spacing))
    if not plain and layout.size > 7 and chance(rng, 0.35 if walled else 0.12):
        inclusions = layouts.inclusions(rng, layout, spacing)
        inside = inclusions.truth > 1
        image += np.multiply.outer(colours(1)[:, 0], inside)
        if walled:
            image += np.multiply.outer(np.float32(tint * rng.uniform(0, 0.8)), _walls(rng, inclusions, spacing))
    if not plain and chance(rng, 0.22):
        spread = blur(objects, min(layout.size * rng.uniform(0.3, 1.5), 6) / spacing)
        if chance(rng, 0.65):  # a halo, as in phase contrast, or light from out of focus
            effect = (spread - objects * rng.random()) * -np.sign(table[0, -1]) * rng.choice([1, 1, -0.5])
        else:  # relief, as in DIC, or a shadow
            effect = np.diff(spread, axis=-1, prepend=spread[..., :1])
            effect /= np.abs(effect).max() + 1e-6
            image *= np.float32(rng.uniform(0.2, 1))
        image += (effect * rng.uniform(0.4, 1.6)).astype(np.float32)
    return image


def _texture(rng: Generator, shape: tuple[int, ...], spacing: Array, size: float, real: RealTexture) -> Floats:
    """Make grain, spots, fibres or a real texture, of variance about 1."""
    if chance(rng, 0.3):
        piece = real(rng, 1, shape)[0]
        return (piece - piece.mean()) / (piece.std() + np.float32(0.01))
    scales = log_uniform(rng, 1.2, max(3, 2 * size)) / spacing
    if chance(rng, 0.25):
        scales = scales * np.exp(rng.normal(0, 0.8, len(shape)))
    field = smooth_noise(rng, shape, scales)
    if chance(rng, 0.25):
        return 3 * (3 * (field - np.float32(rng.uniform(0.5, 1.8)))).clip(0, 1)
    if chance(rng, 0.2):
        return 2.5 * (1 - np.abs(field) * np.float32(rng.uniform(2, 8))).clip(0)
    return field


def _clutter(rng: Generator, shape: tuple[int, ...], spacing: Array, colours: Callable[[int], Array]) -> Floats:
    """Paint structures that are not labelled."""
    other = rng.choice([layouts.mosaic, layouts.organs, layouts.organs, layouts.tubes])(rng, shape, spacing)
    kinds = np.arange(len(other.kinds)) if chance(rng, 0.6) else other.kinds
    table = colours(kinds.max() + 1)[:, kinds] * np.float32(rng.uniform(0.3, 1.2))
    table[:, 1] = 0
    return table.take(other.parts, 1)


def _overlay(
    rng: Generator, shape: tuple[int, ...], spacing: Array, colours: Callable[[int], Array], real: RealTexture
) -> Floats:
    """Paint what lies over structures and background alike, as in an X-ray: other bodies, a real image, or ribs."""
    if chance(rng, 0.35):
        return blur(_clutter(rng, shape, spacing, colours), log_uniform(rng, 0.5, 3) / spacing)
    if chance(rng, 0.5):
        return 3 * real(rng, 1, shape) - np.float32(1.5)
    period = max(shape * spacing) * log_uniform(rng, 0.06, 0.2)
    phase = smooth_noise(rng, shape, 4 * period / spacing) * np.float32(rng.uniform(4, 12))
    return (3 * np.sin(phase[None])).clip(0, 1) * np.float32(rng.choice([-1, 1]))


def _paste(rng: Generator, image: Floats, layout: Layout, real: RealTexture) -> None:
    """Fill some kinds of part with pieces of real images."""
    present = np.unique(layout.kinds[1:])
    for kind in rng.permutation(present)[: rng.integers(1, 6)]:
        piece = real(rng, len(image), image.shape[1:]) - np.float32(0.5)
        piece *= np.float32(rng.uniform(0.6, 2))
        piece += image * np.float32(rng.uniform(0.2, 1))
        np.copyto(image, piece, where=(layout.kinds == kind)[layout.parts])


def _walls(rng: Generator, layout: Layout, spacing: Array) -> Floats:
    """Draw the outlines, about 1 high, with gaps."""
    width = log_uniform(rng, 0.4, np.clip(layout.size / 4, 0.6, 3))
    lines = outline(layout.truth, np.flatnonzero(spacing < 3).tolist())
    walls = blur(lines, width / spacing) * np.float32(max(1, width * 1.2))
    if chance(rng, 0.6):
        fading = smooth_noise(rng, walls.shape, layout.size * rng.uniform(0.4, 2) / spacing)
        walls *= (1 + np.float32(rng.uniform(0.1, 0.6)) * fading).clip(0)
    return walls
