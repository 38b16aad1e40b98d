"""Samples of the image at full resolution, small enough to measure and learn on."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._api.designer import Designer
from .._grid.boxes import Box, extent, split, whole, widen, within
from .._grid.checks import Image, checked_image
from .._grid.coarse import stretch
from .._grid.runs import Runs
from .._paper.affinity import sigma_c_of
from .._paper.kernel import Kernel
from .._priors import PreparedImage, Reduced
from .._priors.intensity import IntensityScale
from .._runtime.arrays import Array, Floats, Integers
from .block_designer import on_scene_axes
from .coarse_result import CoarseResult
from .downsampler import Downsampler
from .sources import Piece, Source, read_inside
from .workers import Progress

# The scale is measured on about this many patches of this side, cut from at most this many boxes of this side.
_PATCHES = 4000
_PATCH = 5
_BOXES = 64
_BOX_SIDES = {2: 256, 3: 64}
# Seeds are described in at most this many blocks, and this many pixels of each label in each.
_LESSONS = 64
_EXAMPLES = 5000


Reader = Callable[[], tuple[Image, Integers] | None]


@dataclass(frozen=True)
class Sampler:
    """A job's inputs as a `Sample`. Its seeds have the ascending `values`, and are `painted` on `coarse`."""

    image: Source
    seeds: Source
    mask: Source | None
    spacing: tuple[float, ...]
    coarse: Designer
    painted: Array
    values: Array
    guide: CoarseResult
    survey: Downsampler
    progress: Progress

    def scaled(self, kernel: Kernel | None) -> Kernel | None:
        """Fix a kernel's scale, so that all blocks have the same."""
        if kernel is None:
            return None
        return replace(kernel, sigma_c=sigma_c_of(kernel, self._mosaic.values, self._mosaic.mask))

    @functools.cached_property
    def scale(self) -> IntensityScale:
        """Measure patches of the image at full resolution."""
        return IntensityScale.measure(self._mosaic.values, self._mosaic.spacing, self._mosaic.mask)

    @property
    def reduced(self) -> Reduced:
        """The coarse level."""
        plan = self.survey.plan
        mask = self.coarse.image.mask
        seeds = Runs(self.painted if mask is None else self.painted * mask).number(self.values)
        sides = iter(self.coarse.box)
        box = [next(sides) if length > 1 else slice(0, 1) for length in plan.shape]
        return Reduced(
            self.coarse.prepared,
            self.coarse.cropped(seeds),
            on_scene_axes(box, self.image.shape, slice(0, 1)),
            on_scene_axes(plan.factors, self.image.shape, 1),
            stretch(plan.stretches, self.spacing),
            max(plan.halo),
        )

    @functools.cached_property
    def _mosaic(self) -> Image:
        """Line up patches from all over the part of the image that has an answer, with masked rows between them."""
        shape = self.image.shape
        side = _BOX_SIDES[max(2, sum(n > 1 for n in shape))]
        boxes = [
            box for box in split(whole(shape), [side] * len(shape)) if self.guide.answer[self.guide.under(box)].any()
        ]
        if len(boxes) > _BOXES:
            boxes = [boxes[index] for index in np.random.default_rng(0).choice(len(boxes), _BOXES, replace=False)]
        sizes = np.prod([extent(box) for box in boxes], axis=1)
        tasks = [
            functools.partial(_patches, self.image.piece(box), self.mask.piece(box) if self.mask else None, int(count))
            for box, count in zip(boxes, np.ceil(_PATCHES * sizes / sizes.sum()), strict=True)
        ]
        found = self.survey.workers.gather(tasks, self.progress.stage(0, 0.3))
        # Every patch lies in a cell of its own, with a masked rim wide enough that none is compared with the next.
        cell = np.where(np.greater(shape, 1), _PATCH + 4, 1)
        axis = int(cell.argmax())
        values = []
        insides = []
        for patches, inside in found:
            rim = [(0, 0), *((2 * (n > 1), n - m - 2 * (n > 1)) for n, m in zip(cell, inside.shape[1:], strict=True))]
            values += list(np.pad(patches, [(0, 0), *rim], "edge"))
            insides += list(np.pad(inside, rim))
        return checked_image(np.concatenate(values, axis + 1), 0, self.spacing, np.concatenate(insides, axis))

    def seeded(self, describe: Callable[[PreparedImage], list[Floats]]) -> tuple[Array, Integers]:
        """Describe some of the seeds, in blocks that hold some of each label."""
        plan = self.survey.plan
        blocks = list(split(whole(self.image.shape), self.survey.plan.block))
        holding: dict[int, list[int]] = {}
        for index, region in enumerate(blocks):
            here = self.painted[self.guide.under(region)]
            for label in np.unique(here[here > 0]).tolist():
                holding.setdefault(label, []).append(index)
        share = max(_LESSONS // len(holding), 4)
        tasks = []
        for index in sorted({index for some in holding.values() for index in some[:: -(-len(some) // share)]}):
            outer = widen(blocks[index], plan.halo, self.image.shape)
            inner = within(blocks[index], outer)
            tasks.append(functools.partial(_examples, describe, self.scale, self._reader(outer), inner))
        found = filter(None, self.survey.workers.gather(tasks, self.progress.stage(0.3, 1)))
        columns, labels = (np.concatenate(each, -1) for each in zip(*found, strict=True))
        return columns, labels

    def _reader(self, region: Box) -> Reader:
        mask = self.mask.piece(region) if self.mask else None
        return functools.partial(
            _read, self.image.piece(region), self.seeds.piece(region), mask, self.values, self.spacing
        )


def _patches(image: Piece, mask: Piece | None, count: int) -> tuple[Array, Array]:
    """Cut patches about random pixels that take part: their values, by patch and channel, and their masks."""
    values, inside = read_inside(image, mask)
    shape = np.array(inside.shape)
    places = np.flatnonzero(inside)
    centres = np.unravel_index(np.random.default_rng(0).choice(places, min(count, len(places))), inside.shape)
    side = np.minimum(_PATCH, shape)
    corners = tuple((np.transpose(centres) - side // 2).clip(0, shape - side).T)
    windows = functools.partial(sliding_window_view, window_shape=tuple(side), axis=tuple(range(-len(side), 0)))
    return windows(values)[:, *corners].swapaxes(0, 1), windows(inside)[corners]


def _read(
    pixels: Piece, seeds: Piece, mask: Piece | None, values: Array, spacing: tuple[float, ...]
) -> tuple[Image, Integers] | None:
    """Read a box and number its seeds, unless none of them lies on a pixel that takes part."""
    array, inside = read_inside(pixels, mask)
    if not (painted := seeds.read() * inside).any():
        return None
    return checked_image(array, 0, spacing, inside), Runs(painted).number(values)


def _examples(
    describe: Callable[[PreparedImage], list[Floats]], scale: IntensityScale, read: Reader, inner: Box
) -> tuple[Array, Integers] | None:
    if (found := read()) is None or not found[1][inner].any():
        return None
    numbers = np.zeros_like(found[1])
    numbers[inner] = found[1][inner]
    seeded = np.flatnonzero(numbers)
    groups = [seeded[numbers.take(seeded) == label] for label in np.unique(numbers.take(seeded))]
    where = np.sort(np.concatenate([group[:: -(-len(group) // _EXAMPLES)] for group in groups]))
    planes = describe(PreparedImage(*found[0].squeezed()[:3], scale))
    return np.array([plane.take(where) for plane in planes]), numbers.take(where)
