"""Generated label maps: cells, mosaics, organs and tubes, all unions of warped capsules."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_transduction._grid.outlines import outline
from napari_transduction._runtime.arrays import Array, Floats, Integers
from napari_transduction._runtime.compile import compiled

from .fields import chance, log_uniform, smooth_noise


class Layout(NamedTuple):
    """A label map, and the parts of it that differ in appearance. Both are 1 for the background."""

    truth: Integers
    parts: Integers
    #: The kind of each part. Parts of one kind look alike, and kind 0 is the background.
    kinds: Integers
    #: 0 in the middle of a part and 1 at its edge.
    radius: Floats
    #: The half width of a typical structure, in the finest pixels.
    size: float
    cells: bool


class Capsules:
    """A list of ellipsoids or boxes, each drawn out along its first axis."""

    def __init__(self, rng: Generator, shape: tuple[int, ...], spacing: Array) -> None:
        self.rng = rng
        self.shape = shape
        self.spacing = spacing
        self.ndim = len(shape)
        self.extent = np.multiply(shape, spacing)
        #: The side of a square or cube as large as the image.
        self.side = float(np.prod(self.extent) ** (1 / self.ndim))
        self._rows: list[Array] = []
        self._labels = [0, 1]
        self._kinds = [0, 0]

    def part(self, label: int, kind: int) -> int:
        """Number a new part."""
        self._labels.append(label)
        self._kinds.append(kind)
        return len(self._labels) - 1

    def direction(self) -> Array:
        """Draw a unit vector."""
        vector = self.rng.normal(size=self.ndim)
        return vector / np.linalg.norm(vector)

    def add(self, part: int, centre: Array, radii: Array, axis: Array, length: float = 0, square: float = 0) -> None:
        """Add a capsule whose straight piece is twice `length` long. A `square` of 1 makes it a box."""
        row = np.zeros(12)
        row[:3] = part, length, square
        row[6 - self.ndim : 6] = centre
        row[6:9] = np.resize(radii, 3)
        row[12 - self.ndim :] = axis
        self._rows.append(row)

    def tube(self, part: int, start: Array, heading: Array, radius: float, length: float, taper: float = 1) -> list:
        """Add a winding chain of capsules, and return its joints."""
        count = int(np.clip(length / (2 * radius + 3), 2, 30))
        bend = self.rng.uniform(0, 0.45)
        turn = np.zeros(self.ndim)
        joints = [start]
        for index in range(count):
            turn = 0.7 * turn + bend * self.rng.normal(size=self.ndim) / 2
            heading = (heading + turn) / np.linalg.norm(heading + turn)
            joints.append(joints[-1] + heading * length / count)
            width = max(radius * taper ** (index / count), 0.55)
            self.add(part, (joints[-1] + joints[-2]) / 2, width, heading, length / count / 2)
        return joints

    def draw(self, size: float, warp: float, *, packed: bool, crowding: float = 1, reach: float = 1) -> tuple:
        """Give `Layout`'s first four fields.

        Packed capsules share what they overlap, and others hide those before them. A capsule is left out if more than
        the share `crowding` of it is taken. Each is drawn out to `reach` times its radii.
        """
        grid = (1,) * (3 - self.ndim) + self.shape
        shift = np.zeros((3, *grid), np.float32)
        rough = self.rng.uniform(0, 0.3) * chance(self.rng, 0.6)
        for plane in shift[3 - self.ndim :] if warp else ():
            plane += np.float32(warp * size) * smooth_noise(self.rng, self.shape, 1.6 * size / self.spacing)
            if rough:
                plane += np.float32(rough * warp * size) * smooth_noise(self.rng, self.shape, size / 3 / self.spacing)
        parts = np.ones(grid, np.int32)
        radius = np.full(grid, reach, np.float32)
        spacing = np.concatenate([[1.0] * (3 - self.ndim), self.spacing])
        _draw(np.array(self._rows), shift, spacing, 2.5 * warp * size, packed, crowding, reach, parts, radius)
        parts = parts.reshape(self.shape)
        return np.array(self._labels)[parts], parts, np.array(self._kinds), radius.reshape(self.shape).clip(max=1)


@compiled
def _draw(
    rows: Array,
    shift: Floats,
    spacing: Array,
    slack: float,
    packed: bool,
    crowding: float,
    reach: float,
    parts: Integers,
    radius: Floats,
) -> None:
    shape = np.array(parts.shape)
    refused = previous = -1
    for row in rows:
        part = int(row[0])
        length = row[1]
        square = row[2]
        centre = row[3:6]
        radii = row[6:9]
        u = row[9:]
        v = np.array([0.0, -u[2], u[1] + 1e-9])
        v /= np.sqrt((v * v).sum())
        w = np.array([u[1] * v[2] - u[2] * v[1], -u[0] * v[2], u[0] * v[1]])
        half = np.abs(u) * length + radii.max() * reach * (1 + 0.6 * square) + slack
        low = np.maximum(((centre - half) / spacing).astype(np.int64), 0)
        high = np.minimum(((centre + half) / spacing).astype(np.int64) + 2, shape)
        for drawing in range(0 if crowding < 1 and part != previous else 1, 2):
            covered = taken = 0
            stride = 1 if drawing else max(1, int(radii.min() / 2))
            for z in range(low[0], high[0] if part != refused else 0):
                for y in range(low[1], high[1], stride):
                    for x in range(low[2], high[2], stride):
                        dz = z * spacing[0] + shift[0, z, y, x] - centre[0]
                        dy = y * spacing[1] + shift[1, z, y, x] - centre[1]
                        dx = x * spacing[2] + shift[2, z, y, x] - centre[2]
                        a = max(abs(dz * u[0] + dy * u[1] + dx * u[2]) - length, 0) / radii[0]
                        b = abs(dy * v[1] + dx * v[2]) / radii[1]
                        c = abs(dz * w[0] + dy * w[1] + dx * w[2]) / radii[2]
                        distance = (1 - square) * np.sqrt(a * a + b * b + c * c) + square * max(a, b, c)
                        if distance >= reach:
                            continue
                        if not drawing:
                            covered += distance < 1
                            taken += distance < 1 and radius[z, y, x] < 1
                        elif distance < radius[z, y, x] or not (packed or parts[z, y, x] == part):
                            parts[z, y, x] = part
                            radius[z, y, x] = distance
            if taken > crowding * covered:
                refused = part
        previous = part


def cells(rng: Generator, shape: tuple[int, ...], spacing: Array) -> Layout:
    """Lay out round, angular, rod-like or branched cells, from a few to a crowd."""
    shapes = Capsules(rng, shape, spacing)
    rods = chance(rng, 0.25)
    size = log_uniform(rng, 2.2, shapes.side / 16 + 1) if rods else log_uniform(rng, 3.5, shapes.side / 5)
    stretch = rng.uniform(1, 4.5) * rods
    count = log_uniform(rng, 0.04, 2.5) * (1 + 2 * rods) * (shapes.side / size) ** shapes.ndim / (3.5 + 4 * stretch)
    count = int(np.clip(count, 2, 500))
    variety = rng.uniform(0.03, 0.4) / (1 + 2 * rods)
    flattening = rng.uniform(0, 0.35) * (not rods)
    square = rng.uniform(0.3, 1) * chance(rng, 0.15)
    arms = chance(rng, 0.12) and not rods and count < 60
    colonies = rng.uniform(0, shapes.extent, (rng.integers(1, 6), shapes.ndim))
    spread = shapes.side * log_uniform(rng, 0.1, 0.4) if chance(rng, 0.4) else None
    waves = rng.normal(size=(shapes.ndim, shapes.ndim)) / (size * rng.uniform(6, 30))
    disorder = log_uniform(rng, 0.05, 2)
    for label in range(2, count + 2):
        centre = rng.normal(rng.choice(colonies), spread) if spread else rng.uniform(0, shapes.extent)
        axis = np.cos(waves @ centre + np.arange(shapes.ndim)) + disorder * rng.normal(size=shapes.ndim)
        radii = np.maximum(size * np.exp(rng.normal(0, variety) + rng.normal(0, flattening, 3)), 1.5)
        part = shapes.part(label, 1)
        shapes.add(part, centre, radii, axis / np.linalg.norm(axis), size * stretch * rng.uniform(0.4, 1.3), square)
        for _ in range(rng.integers(4) * arms):
            shapes.tube(part, centre, shapes.direction(), 0.6 * size, size * rng.uniform(2, 5), 0.2)
    warp = rng.uniform(0, 0.3) * chance(rng, 0.7)
    drawn = shapes.draw(size, warp, packed=chance(rng, 0.75), crowding=log_uniform(rng, 0.03, 0.45))
    truth, parts, kinds, radius = drawn
    if chance(rng, 0.5 if rods else 0.15):  # cells that nearly touch, with a line of background between them
        gap = _ahead_differs(truth, spacing)
        truth[gap] = 1
        parts[gap] = 1
    if chance(rng, 0.2):  # nuclei
        parts = np.where((radius < rng.uniform(0.3, 0.7)) & (parts > 1), len(kinds), parts)
        kinds = np.append(kinds, 2)
    return Layout(truth, parts, kinds, radius, size, cells=True)


def _ahead_differs(truth: Integers, spacing: Array) -> Array:
    """Mark the pixels whose next neighbour along a finely sampled axis belongs to another structure."""
    differs = np.zeros(truth.shape, bool)
    for axis in np.flatnonzero(spacing < 2):
        lines = truth.swapaxes(0, axis)
        differs.swapaxes(0, axis)[:-1] |= (lines[:-1] != lines[1:]) & (lines[1:] > 1)
    return differs


def inclusions(rng: Generator, layout: Layout, spacing: Array) -> Layout:
    """Lay out organelles: small bodies that lie within the structures of `layout`, and belong to them."""
    shapes = Capsules(rng, layout.truth.shape, spacing)
    size = max(1.5, layout.size * log_uniform(rng, 0.08, 0.45))
    count = log_uniform(rng, 0.02, 0.25) * (shapes.side / size) ** shapes.ndim / 3.5
    centres = rng.integers(shapes.shape, size=(int(np.clip(count, 1, 150)), shapes.ndim))
    hosts = layout.truth[*centres.T]
    for centre, host in zip(centres, hosts, strict=True):
        radii = size * np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.2, 3))
        shapes.add(shapes.part(host, 1), centre * spacing, radii, shapes.direction())
    truth, parts, kinds, radius = shapes.draw(size, 0, packed=False)
    within = (truth == layout.truth) & ~ndimage.maximum_filter(outline(layout.truth), np.where(spacing < 2, 3, 1))
    return Layout(np.where(within, parts, 1), parts, kinds, radius, size, cells=True)


def mosaic(rng: Generator, shape: tuple[int, ...], spacing: Array) -> Layout:
    """Lay out regions that fill the image: a few unlike ones, or a tissue."""
    shapes = Capsules(rng, shape, spacing)
    tissue = chance(rng, 0.55)
    count = int(log_uniform(rng, 12, 150) if tissue else rng.integers(2, 10))
    size = max(shapes.side / count ** (1 / shapes.ndim) / 2, 5)
    variety = rng.uniform(0.05, 0.7)
    flattening = rng.uniform(0, 0.6)
    alike = tissue and chance(rng, 0.8)
    for label in range(2, count + 2):
        radii = size * np.exp(rng.normal(0, variety) + rng.normal(0, flattening, 3)).clip(0.3, 3)
        part = shapes.part(label, 1 if alike else label)
        shapes.add(part, rng.uniform(0, shapes.extent), radii, shapes.direction())
    truth, parts, kinds, radius = shapes.draw(size, rng.uniform(0, 0.35), packed=True, reach=3)
    # What no capsule reaches is one more region.
    return Layout(np.where(truth == 1, count + 2, truth), parts, kinds, radius, size, cells=tissue)


def organs(rng: Generator, shape: tuple[int, ...], spacing: Array) -> Layout:
    """Lay out a few compound bodies, with limbs, cores, shells and close neighbours."""
    shapes = Capsules(rng, shape, spacing)
    size = shapes.side * log_uniform(rng, 0.07, 0.33)
    label = 1
    centre = shapes.extent * rng.uniform(0.3, 0.7, shapes.ndim)
    for _ in range(rng.integers(1, 6)):
        label += 1
        radii = size * np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.3, 3))
        axis = shapes.direction()
        square = rng.random() * chance(rng, 0.25)
        length = radii[0] * rng.uniform(0, 2) * chance(rng, 0.2)
        part = shapes.part(label, label)
        shapes.add(part, centre, radii, axis, length, square)
        patchwork = chance(rng, 0.4)
        for _ in range(rng.integers(5) * chance(rng, 0.6)):
            piece = shapes.part(label, rng.integers(2, 30)) if patchwork else part
            heading = shapes.direction()
            if chance(rng, 0.4):
                width = radii.min() * log_uniform(rng, 0.04, 0.5)
                shapes.tube(piece, centre, heading, width, radii.max() * rng.uniform(1.5, 3), rng.uniform(0.5, 1))
            else:
                lobe = radii * rng.uniform(0.3, 0.9, 3)
                shapes.add(piece, centre + heading * radii.mean() * 0.8, lobe, shapes.direction(), 0, square)
        for _ in range(rng.integers(1, 3) * chance(rng, 0.3)):  # a neighbour presses in, and leaves sharp corners
            dent = radii.mean() * rng.uniform(0.6, 1.6)
            pressing = 1 if chance(rng, 0.6) else shapes.part(1, rng.integers(2, 12))
            shapes.add(pressing, centre + shapes.direction() * (dent + radii.min() * rng.uniform(0.1, 0.6)), dent, axis)
        if chance(rng, 0.45):
            inner = rng.choice([label, label + 1, label + 1, 1])
            share = rng.uniform(0.4, 0.9) if chance(rng, 0.8) else rng.uniform(0.85, 0.97)
            offset = shapes.direction() * radii.min() * (1 - share) * rng.random() ** 2
            core = 1 if inner == 1 and chance(rng, 0.6) else shapes.part(inner, rng.integers(2, 12))
            shapes.add(core, centre + offset, radii * share, axis, length, square)
            label = max(label, inner)
        beside = centre + shapes.direction() * size * rng.uniform(1, 2.5)
        centre = beside if chance(rng, 0.6) else rng.uniform(0, shapes.extent)
    return Layout(*shapes.draw(size, rng.uniform(0, 0.25), packed=False), size, cells=False)


def landscape(rng: Generator, shape: tuple[int, ...], spacing: Array) -> Layout:
    """Lay out a few wide regions that fill the image, and bodies in front that may cut them in pieces."""
    shapes = Capsules(rng, shape, spacing)
    count = rng.choice([1, 2, 2, 3, 3, 4])
    axis = shapes.direction()
    for label in range(2, count + 2):
        radii = shapes.side * np.exp(rng.normal(0, 0.3, 3))
        length = shapes.side * rng.uniform(0, 1)
        shapes.add(shapes.part(label, label), rng.uniform(0, shapes.extent), radii, axis, length)
    behind = shapes.draw(shapes.side / 4, rng.uniform(0, 0.3), packed=True, reach=3)[0].clip(2)
    front = organs(rng, shape, spacing)
    bodies = front.truth > 1
    # The regions take the first labels, parts and kinds, and the bodies follow.
    truth = np.where(bodies, front.truth + count, behind)
    parts = np.where(bodies, front.parts + count, behind)
    kinds = np.concatenate([[0, 0], np.arange(count), front.kinds[2:] + count])
    return Layout(truth, parts, kinds, front.radius, front.size, cells=False)


def shells(rng: Generator, shape: tuple[int, ...], spacing: Array) -> Layout:
    """Lay out hollow bodies, whose walls are structures. What a wall holds is another structure, or is not labelled."""
    shapes = Capsules(rng, shape, spacing)
    size = shapes.side * log_uniform(rng, 0.1, 0.38)
    centre = shapes.extent * rng.uniform(0.35, 0.65, shapes.ndim)
    for label in range(2, 2 + 2 * rng.choice([1, 1, 1, 2, 3]), 2):
        radii = size * np.exp(rng.normal(0, 0.15, 3))
        axis = shapes.direction()
        length = size * rng.uniform(0, 2) * chance(rng, 0.2)
        thickness = max(1.5, radii.min() * log_uniform(rng, 0.05, 0.5))
        offset = shapes.direction() * thickness * rng.uniform(0, 0.9) * chance(rng, 0.5)
        core = rng.choice([1, shapes.part(1, 2), shapes.part(label + 1, 2)])
        shapes.add(shapes.part(label, 1), centre, radii, axis, length)
        shapes.add(core, centre + offset, np.maximum(radii - thickness, 1), axis, length)
        centre = centre + shapes.direction() * size * rng.uniform(1.5, 3)
    return Layout(*shapes.draw(size, rng.uniform(0, 0.2), packed=False), thickness, cells=False)


def tubes(rng: Generator, shape: tuple[int, ...], spacing: Array) -> Layout:
    """Lay out lines, tubes and trees of vessels."""
    shapes = Capsules(rng, shape, spacing)
    size = log_uniform(rng, 0.4 * shapes.ndim, shapes.side / 25 + 1)
    together = chance(rng, 0.5)
    branching = chance(rng, 0.55)
    for tree in range(rng.choice([1, 1, 2, 3, 5])):
        part = shapes.part(2 if together else tree + 2, 1)
        heading = shapes.direction()
        start = shapes.extent * rng.uniform(0.2, 0.8, shapes.ndim) - 0.4 * shapes.side * heading
        joints = shapes.tube(part, start, heading, size, shapes.side * rng.uniform(0.6, 1.6), rng.uniform(0.5, 1))
        for _ in range(rng.integers(10) * branching):
            width = size * rng.uniform(0.3, 0.8)
            length = shapes.side * rng.uniform(0.1, 0.6)
            joints += shapes.tube(part, joints[rng.integers(len(joints))], shapes.direction(), width, length, 0.6)
    return Layout(*shapes.draw(3 * size + 5, rng.uniform(0, 0.15), packed=False), size, cells=False)


def canals(rng: Generator, shape: tuple[int, ...], spacing: Array) -> Layout:
    """Lay out tubes that run through the whole image, mostly along its first axis, each in sheaths of other tissue."""
    shapes = Capsules(rng, shape, spacing)
    size = log_uniform(rng, 2, shapes.extent[1:].min() / 9 + 2)
    for label in range(2, 2 + rng.choice([1, 1, 2, 3])):
        heading = np.eye(shapes.ndim)[0] + rng.normal(0, log_uniform(rng, 0.03, 0.4), shapes.ndim)
        heading /= np.linalg.norm(heading)
        steps = np.linspace(-0.8, 0.8, 17)[:, None]
        sway = shapes.direction() * np.sin(steps * rng.uniform(1, 7) + rng.uniform(0, 6)) * rng.uniform(0, 3 * size)
        joints = shapes.extent * rng.uniform(0.3, 0.7, shapes.ndim) + steps * shapes.extent[0] * heading + sway
        radii = size * np.exp(rng.normal(0, 0.15, 3))
        gaps = size * rng.uniform(0.2, 1, 2)
        # The outer sheath is broken, as a spine is into vertebrae.
        coats = [
            (1, radii + gaps.sum(), rng.uniform(0, 1.2)),
            (1, radii + gaps[0], chance(rng, 0.7)),
            (label, radii, 1),
        ]
        kinds = (1, 2, rng.choice([2, 3, 3]))  # the tube may look just like its inner sheath
        for kind, (owner, widths, share) in zip(kinds, coats, strict=True):
            part = shapes.part(owner, kind)
            for start, stop in itertools.pairwise(joints):
                length = np.linalg.norm(stop - start)
                if chance(rng, share):
                    shapes.add(part, (start + stop) / 2, widths, (stop - start) / length, length / 2)
    return Layout(*shapes.draw(3 * size, rng.uniform(0, 0.08), packed=False), size, cells=False)


def layers(rng: Generator, shape: tuple[int, ...], spacing: Array) -> Layout:
    """Lay out wavy layers of uneven thickness, as in a retina, skin or a wall."""
    shapes = Capsules(rng, shape, spacing)
    axis = shapes.direction() if chance(rng, 0.5) else np.eye(shapes.ndim)[-2]
    lines = np.indices(shape, np.float32, sparse=True)
    height = sum((line - line.mean()) * step for line, step in zip(lines, np.float32(spacing * axis), strict=True))
    scale = shapes.side * log_uniform(rng, 0.2, 1)
    height = height + np.float32(scale * rng.uniform(0.02, 0.25)) * smooth_noise(rng, shape, scale / spacing)
    size = log_uniform(rng, 2, shapes.side / 14 + 2)
    widths = 2 * size * np.exp(rng.normal(0, 0.5, rng.integers(1, 7)))
    height *= np.exp(np.float32(rng.uniform(0, 0.3)) * smooth_noise(rng, shape, scale / spacing))
    parts = 1 + np.searchsorted(np.cumsum([0, *widths]) - widths.sum() * rng.random(), height)
    labels = np.array([0, 1, *range(2, len(widths) + 2), 1])
    kinds = np.array([0, 0, *range(1, len(widths) + 2)])
    return Layout(labels[parts], parts, kinds, np.ones(shape, np.float32), size, cells=False)


def vessels(rng: Generator, shape: tuple[int, ...], spacing: Array) -> Layout:
    """Lay out a network of fine branching vessels all over the image, as one structure."""
    shapes = Capsules(rng, shape, spacing)
    size = log_uniform(rng, 1, 1.5 + shapes.side / 120)
    part = shapes.part(2, 1)
    branches = []
    for _ in range(rng.integers(2, 7)):
        heading = shapes.direction()
        start = shapes.extent * rng.uniform(0.1, 0.9, shapes.ndim) - 0.4 * shapes.side * heading
        width = size * rng.uniform(0.7, 1.3)
        branches.append((shapes.tube(part, start, heading, width, shapes.side * rng.uniform(0.6, 1.1), 0.6), width))
    for _ in range(int(log_uniform(rng, 8, 60) / (shapes.ndim - 1))):
        joints, width = branches[int(len(branches) * rng.random() ** 2)]
        at = rng.integers(1, len(joints))
        heading = (joints[at] - joints[at - 1]) / np.linalg.norm(joints[at] - joints[at - 1]) + 1.2 * shapes.direction()
        width *= rng.uniform(0.45, 0.8)
        length = shapes.side * log_uniform(rng, 0.08, 0.4)
        branches.append((shapes.tube(part, joints[at], heading / np.linalg.norm(heading), width, length, 0.6), width))
    return Layout(*shapes.draw(size, 0, packed=False), size, cells=False)


def from_labels(rng: Generator, truth: Integers, spacing: Array, *, cells: bool) -> Layout:
    """Take a real label map, to be given a generated appearance."""
    parts = np.maximum(truth, 1)
    areas = np.bincount(parts.ravel(), minlength=3)
    kinds = np.ones(len(areas), int) if cells else rng.integers(1, log_uniform(rng, 4, 60), len(areas))
    kinds[:2] = 0
    volume = np.mean(areas[2:][areas[2:] > 0]) * np.prod(spacing) if areas[2:].any() else 100
    size = max(2.0, float(volume ** (1 / truth.ndim) / 2.5))
    return Layout(truth, parts, kinds, np.ones(truth.shape, np.float32), size, cells)
