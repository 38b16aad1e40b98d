"""The `Sample` of an image in blocks: parts of it that are small enough to measure and to learn from."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._api.designer import Designer
from .._grid.boxes import Box, extent, split, whole, widen, within
from .._grid.image import CheckedImage, checked_image
from .._grid.labels import LabelMap
from .._grid.lazy import LazyArray
from .._grid.runs import Runs
from .._grid.volume import VolumeAxes
from .._paper.affinity import sigma_c_of
from .._paper.kernel import Kernel
from .._priors import PreparedImage, Reduced
from .._priors.intensity import IntensityScale
from .._priors.method import Piece
from .._runtime.arrays import Array, Bools
from .inputs import LazyInputs, read_inside
from .plan import Plan
from .workers import Progress, Workers

# The scale is measured on about so many patches of this side.
_PATCHES = 4000
_PATCH_SIDE = 5
# They are cut from at most so many boxes, whose side depends on the dimension.
_BOXES = 64
_BOX_SIDES = {2: 256, 3: 64}
# Seeds are described in at most so many blocks.
_SEEDED_BLOCKS = 64
# Blocks from all over the image are described too: this many, or more if they hold fewer pixels than this.
_SPREAD_BLOCKS = 6
_SPREAD_PIXELS = 2**18

T = TypeVar("T")


@dataclass(frozen=True)
class Sampler:
    """See `Sample`."""

    inputs: LazyInputs
    spacing: tuple[float, ...]
    label_map: LabelMap
    coarse_designer: Designer
    #: As label values.
    coarse_seeds: Array
    plan: Plan
    #: The coarse pixels that a label can reach.
    reached: Bools
    pixel_size: float | None
    workers: Workers
    progress: Progress
    adaptations: dict[str, Any] = field(default_factory=dict)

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
        plan = self.plan
        designer = self.coarse_designer
        mask = designer.image.mask
        seeds = self.label_map.seed_indices(Runs(self.coarse_seeds if mask is None else self.coarse_seeds * mask))
        sides = iter(designer.box)
        box = [next(sides) if length > 1 else slice(0, 1) for length in plan.shape]
        axes = VolumeAxes(plan.grid.fine_shape)
        return Reduced(
            designer.prepared,
            designer.cropped(seeds),
            axes.to_volume(tuple(box)),
            axes.take(plan.factors, 1),
            plan.grid.stretch(self.spacing),
            max(plan.halo),
        )

    def survey(self, describe: Callable[[Piece], T]) -> list[T]:
        """Describe blocks from all over the image, and some that hold each label."""
        blocks = self._blocks
        holding: dict[int, list[int]] = {}
        for number, box in enumerate(blocks):
            here = self.coarse_seeds[self.plan.grid.under(box)]
            for label in np.unique(here[here > 0]).tolist():
                holding.setdefault(label, []).append(number)
        per_label = max(_SEEDED_BLOCKS // max(len(holding), 1), 4)
        chosen = {number for some in holding.values() for number in some[:: -(-len(some) // per_label)]}
        spread = max(_SPREAD_BLOCKS, _SPREAD_PIXELS // math.prod(self.plan.block))
        chosen.update(np.random.default_rng(0).permutation(len(blocks))[:spread].tolist())
        own = functools.partial(_with_own_seeds, describe)
        # Fitting surveys several times, so each reports as its end.
        return self.over_blocks(own, self.progress.stage(1, 1), [blocks[number] for number in sorted(chosen)])

    def over_blocks(
        self, describe: Callable[[Piece, Box], T], progress: Progress, blocks: Sequence[Box] | None = None
    ) -> list[T]:
        """Describe some blocks, or all that take part. Each comes with its margin, and its own box within that."""
        shape = self.plan.grid.fine_shape
        axes = VolumeAxes(shape)
        task = functools.partial(_described, describe, self.scale, self.label_map, self.spacing)
        tasks = []
        for box in self._blocks if blocks is None else blocks:
            outer = widen(box, self.plan.halo, shape)
            starts = axes.take([part.start for part in outer], 0)
            tasks.append(functools.partial(task, self.inputs.crop(outer), starts, axes.to_volume(within(box, outer))))
        return [each for found in self.workers.gather(tasks, progress) for each in found]

    @property
    def _blocks(self) -> list[Box]:
        grid = self.plan.grid
        return [box for box in split(whole(grid.fine_shape), self.plan.block) if self.reached[grid.under(box)].any()]

    @functools.cached_property
    def _mosaic(self) -> CheckedImage:
        """Line up patches from all over the part of the image that has a label, with masked rows between them."""
        grid = self.plan.grid
        long = np.greater(grid.fine_shape, 1)
        sides = [_BOX_SIDES[max(2, int(long.sum()))]] * len(long)
        boxes = [box for box in split(whole(grid.fine_shape), sides) if self.reached[grid.under(box)].any()]
        if len(boxes) > _BOXES:
            boxes = [boxes[number] for number in np.random.default_rng(0).choice(len(boxes), _BOXES, replace=False)]
        sizes = np.prod([extent(box) for box in boxes], axis=1)
        counts = np.ceil(_PATCHES * sizes / sizes.sum())
        tasks = [
            functools.partial(_patches, inputs.image, inputs.mask, int(count))
            for inputs, count in zip(map(self.inputs.crop, boxes), counts, strict=True)
        ]
        # Every patch gets a masked rim, wide enough that none is compared with the next.
        rim = np.where(long, 2, 0)
        tile = np.where(long, _PATCH_SIDE, 1) + 2 * rim
        values = []
        insides = []
        for patches, inside in self.workers.gather(tasks, self.progress.stage(0, 0.3)):
            padding = [(0, 0), *zip(rim, tile - rim - inside.shape[1:], strict=True)]
            values += list(np.pad(patches, [(0, 0), *padding], "edge"))
            insides += list(np.pad(inside, padding))
        axis = int(long.argmax())
        return checked_image(np.concatenate(values, axis + 1), 0, self.spacing, np.concatenate(insides, axis))


def _patches(image: LazyArray, mask: LazyArray | None, count: int) -> tuple[Array, Array]:
    """Cut patches about random pixels that take part: their values, by patch and channel, and their masks."""
    values, inside = read_inside(image, mask)
    shape = np.array(inside.shape)
    pixels = np.flatnonzero(inside)
    centres = np.unravel_index(np.random.default_rng(0).choice(pixels, min(count, len(pixels))), inside.shape)
    side = np.minimum(_PATCH_SIDE, shape)
    corners = tuple((np.transpose(centres) - side // 2).clip(0, shape - side).T)
    windows = functools.partial(sliding_window_view, window_shape=tuple(side), axis=tuple(range(-len(side), 0)))
    return windows(values)[:, *corners].swapaxes(0, 1), windows(inside)[corners]


def _described(
    describe: Callable[[Piece, Box], T],
    scale: IntensityScale,
    label_map: LabelMap,
    spacing: tuple[float, ...],
    inputs: LazyInputs,
    starts: tuple[int, ...],
    inner: Box,
) -> list[T]:
    """Read and describe a block, unless none of its pixels takes part."""
    values, inside = read_inside(inputs.image, inputs.mask)
    if not inside.any():
        return []
    prepared = PreparedImage(*checked_image(values, 0, spacing, inside).squeezed()[:3], scale)
    seeds = label_map.seed_indices(Runs(inputs.seeds.read() * inside)).reshape(prepared.shape)
    return [describe(Piece(prepared, seeds, starts), inner)]


def _with_own_seeds(describe: Callable[[Piece], T], piece: Piece, inner: Box) -> T:
    """Leave out the seeds in the margin, which belong to other blocks."""
    seeds = np.zeros_like(piece.seeds)
    seeds[inner] = piece.seeds[inner]
    return describe(piece._replace(seeds=seeds))
