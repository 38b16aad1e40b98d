"""The `Sample` of an image in blocks: parts of it that are small enough to measure and to learn from."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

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
from .._runtime.arrays import Array, Floats, Integers
from .coarse_result import CoarseResult
from .inputs import LazyInputs, read_inside
from .workers import Progress, Workers

# The scale is measured on about so many patches of this side.
_PATCHES = 4000
_PATCH_SIDE = 5
# They are cut from at most so many boxes, whose side depends on the dimension.
_BOXES = 64
_BOX_SIDES = {2: 256, 3: 64}
# Seeds are described in at most so many blocks, and in each at most so many pixels of each label.
_SEEDED_BLOCKS = 64
_EXAMPLES = 5000


@dataclass(frozen=True)
class Sampler:
    """See `Sample`."""

    inputs: LazyInputs
    spacing: tuple[float, ...]
    label_map: LabelMap
    coarse_designer: Designer
    #: As label values.
    coarse_seeds: Array
    coarse: CoarseResult
    workers: Workers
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
        plan = self.coarse.plan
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

    def seeded(self, describe: Callable[[PreparedImage], list[Floats]]) -> tuple[Array, Integers]:
        """Describe some of the seeds, in blocks that hold some of each label."""
        plan = self.coarse.plan
        blocks = list(split(whole(plan.grid.fine_shape), plan.block))
        holding: dict[int, list[int]] = {}
        for number, box in enumerate(blocks):
            here = self.coarse_seeds[plan.grid.under(box)]
            for label in np.unique(here[here > 0]).tolist():
                holding.setdefault(label, []).append(number)
        per_label = max(_SEEDED_BLOCKS // len(holding), 4)
        chosen = {number for some in holding.values() for number in some[:: -(-len(some) // per_label)]}
        examples = functools.partial(_examples, describe, self.scale, self.label_map, self.spacing)
        tasks = []
        for number in sorted(chosen):
            outer = widen(blocks[number], plan.halo, plan.grid.fine_shape)
            tasks.append(functools.partial(examples, self.inputs.crop(outer), within(blocks[number], outer)))
        found = filter(None, self.workers.gather(tasks, self.progress.stage(0.3, 1)))
        columns, labels = (np.concatenate(each, -1) for each in zip(*found, strict=True))
        return columns, labels

    @functools.cached_property
    def _mosaic(self) -> CheckedImage:
        """Line up patches from all over the part of the image that has a label, with masked rows between them."""
        grid = self.coarse.plan.grid
        long = np.greater(grid.fine_shape, 1)
        sides = [_BOX_SIDES[max(2, int(long.sum()))]] * len(long)
        boxes = [box for box in split(whole(grid.fine_shape), sides) if self.coarse.best[grid.under(box)].any()]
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


def _examples(
    describe: Callable[[PreparedImage], list[Floats]],
    scale: IntensityScale,
    label_map: LabelMap,
    spacing: tuple[float, ...],
    inputs: LazyInputs,
    inner: Box,
) -> tuple[Array, Integers] | None:
    """Describe the seeds within the box `inner` of some inputs, if any lies on a pixel that takes part."""
    values, inside = read_inside(inputs.image, inputs.mask)
    seeds = np.zeros(inside.shape, inputs.seeds.dtype)
    seeds[inner] = inputs.seeds[inner] * inside[inner]
    if not seeds.any():
        return None
    indices = label_map.seed_indices(Runs(seeds))
    seeded = np.flatnonzero(indices)
    groups = [seeded[indices.take(seeded) == index] for index in np.unique(indices.take(seeded))]
    pixels = np.sort(np.concatenate([group[:: -(-len(group) // _EXAMPLES)] for group in groups]))
    image = checked_image(values, 0, spacing, inside).squeezed()
    planes = describe(PreparedImage(image.values, image.spacing, image.mask, scale))
    return np.array([plane.take(pixels) for plane in planes]), indices.take(pixels)
