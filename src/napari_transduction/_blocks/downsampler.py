"""One streaming pass over each input, which brings it to the coarse grid and takes its checksum."""

import functools
import hashlib
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy import ndimage

from .._grid.boxes import Box, extent, split, whole, widen, within
from .._grid.checks import checked_labels, numbers
from .._grid.coarse import CoarseGrid, paint_seeds, run_middles, seed_pairs
from .._grid.image import valid_pixels
from .._grid.lazy import LazyArray
from .._grid.mask_walls import TILE, mask_walls
from .._priors.user import UserPrior, full_scale_of
from .._runtime.arrays import Array, Bools, Integers
from .._runtime.errors import InputError
from .inputs import reading_block
from .workers import Progress, Workers

T = TypeVar("T")
# The label values in a box, and pairs of a coarse pixel, by flat index, and a label for it.
_Marks: TypeAlias = tuple[Array, Integers, Array]


class CoarseValues(NamedTuple):
    """Intensities or scores on the coarse grid."""

    #: Planes first. NaN where no pixel counted.
    values: Array
    #: How many pixels were NaN or infinite.
    invalid: int
    #: Some of the pixels, as columns, with the lowest and highest of each plane and of their sum among them.
    extremes: Array
    digest: str


class CoarseLabels(NamedTuple):
    """A label image on the coarse grid."""

    labels: Array
    #: Every value other than 0 that the finer image has.
    values: Array
    digest: str


class CoarsePrior(NamedTuple):
    """A caller's prior on the coarse grid. Its full scale has been found from all of the finer one."""

    prior: UserPrior
    #: The values other than 0 of its finer label images, since small objects may be missing here.
    values: Array
    digest: str


class _BoxSums(NamedTuple):
    sums: Array
    counts: Array
    invalid: int
    extremes: Array


@dataclass(frozen=True)
class Downsampler:
    """Does what the methods of `grid` do, for arrays that are read a few blocks of the shape `block` at a time."""

    grid: CoarseGrid
    block: tuple[int, ...]
    workers: Workers

    def is_finer(self, array: LazyArray) -> bool:
        """Tell whether an array's source has more pixels than the coarse grid."""
        return math.prod(array.native_shape) > math.prod(self.grid.shape)

    def mean(self, array: LazyArray, progress: Progress, mask: LazyArray | None = None) -> CoarseValues:
        """Average the finite pixels inside `mask`, for an array on the fine grid."""
        rounded_up = CoarseGrid.by(self.grid.fine_shape, self.grid.factors)
        parts, digest = self._scan(
            array, progress, lambda box: functools.partial(_box_sums, rounded_up, box, mask and mask.crop(box))
        )
        first = parts[0][1].sums
        sums = np.zeros((len(first), *rounded_up.shape), first.dtype)
        counts = np.zeros(rounded_up.shape, np.float32)
        for box, part in parts:
            sums[:, *rounded_up.under(box)] += part.sums
            counts[rounded_up.under(box)] += part.counts
        sums /= np.where(counts > 0, counts, np.float32(np.nan))
        extremes = np.concatenate([part.extremes for _, part in parts], 1)
        return CoarseValues(sums[:, *whole(self.grid.shape)], sum(part.invalid for _, part in parts), extremes, digest)

    def scores(self, array: LazyArray, progress: Progress) -> CoarseValues:
        """Average planes of numbers whose source may lie on any grid."""
        if array.native_shape == array.shape:
            return self.mean(array, progress)
        # Average on the source's grid as far as whole factors go, then take the nearest.
        shape = self.grid.shape
        native = array.native_shape[-len(shape) :]
        near = CoarseGrid.by(native, [max(1, n // m) for n, m in zip(native, shape, strict=True)])
        found = replace(self, grid=near).mean(array.native(), progress)
        return found._replace(
            values=LazyArray.of(found.values).enlarged(shape, np.divide(shape, near.shape).tolist()).read()
        )

    def sample(self, name: str, labels: LazyArray, progress: Progress) -> CoarseLabels:
        """Take the label at the middle of each coarse pixel."""
        centres = [labels.source_indices(axis)[fine] for axis, fine in enumerate(self.grid.centres())]
        return self._paint(
            labels.native(), progress, lambda box: functools.partial(_box_samples, name, box, centres), np.put
        )

    def seeds(
        self, seeds: LazyArray, progress: Progress, inside: Callable[[Box], Callable[[], Bools]] | None = None
    ) -> CoarseLabels:
        """Downsample seeds, so that a stroke, however thin, marks each pixel that it touches.

        `inside` gives, for a box of the fine grid, a task that marks where strokes count.
        """
        if not self.is_finer(seeds):
            return self.sample("seeds", seeds, progress)
        indices = self.grid.indices()
        if inside is None:  # then the seeds need not be enlarged first
            middles = [run_middles(seeds.source_indices(axis), n) for axis, n in enumerate(seeds.native_shape)]
            indices = [coarse[fine] for coarse, fine in zip(indices, middles, strict=True)]
            seeds = seeds.native()

        def prepare(box: Box) -> Callable[[Array], _Marks]:
            here = [coarse[part] for coarse, part in zip(indices, box, strict=True)]
            return functools.partial(_box_seeds, here, self.grid.shape, inside(box) if inside else None)

        return self._paint(seeds, progress, prepare, paint_seeds)

    def prior(self, prior: UserPrior, progress: Progress) -> CoarsePrior:
        """Average a prior's scores, and sample its label images."""
        count = len(prior.scores) + len(prior.labels)
        stages = (progress.stage(index / count, (index + 1) / count) for index in range(count))
        scores = [self.scores(each, next(stages)) for each in prior.scores]
        labels = [self.sample("prior", each, next(stages)) for each in prior.labels]
        full_scale = prior.full_scale
        if full_scale is None and (rows := [row for each in scores for row in each.extremes]):
            full_scale = full_scale_of([np.resize(row, max(map(len, rows))) for row in rows])
        coarse = UserPrior(
            tuple(plane for each in scores for plane in each.values),
            tuple(each.labels for each in labels),
            prior.keys,
            full_scale,
        )
        values = functools.reduce(np.union1d, (each.values for each in labels), np.zeros(0, np.uint64))
        return CoarsePrior(
            coarse, values, " ".join([each.digest for each in scores] + [each.digest for each in labels])
        )

    def walls(self, mask: LazyArray, progress: Progress) -> Bools:
        """Find the `mask_walls`, in boxes made of whole tiles."""
        factors = self.grid.factors
        rounded_up = CoarseGrid.by(mask.shape, factors)
        walls = np.zeros(rounded_up.shape, bool)
        sides = [-(-side // (TILE * f)) * TILE * f for side, f in zip(self.block, factors, strict=True)]

        def prepare(box: Box) -> Callable[[], tuple[int, Bools]]:
            # One more coarse pixel, since a wall may lie between it and the box.
            more = tuple(slice(part.start, part.stop + factor) for part, factor in zip(box, factors, strict=True))
            return functools.partial(_read, mask.crop(more), functools.partial(mask_walls, factors=factors))

        def collect(box: Box, found: tuple[int, Bools]) -> None:
            part = rounded_up.under(box)
            walls[part] = found[1][within(part, part)]

        if max(factors) > 1:
            self.workers.run(prepare, list(split(whole(mask.shape), sides)), collect, progress)
        return walls[whole(self.grid.shape)]

    def move_off_walls(self, labels: Array, inside: Bools, seeds: LazyArray, mask: LazyArray) -> None:
        """Give each of the coarse `labels` that has no pixel `inside` the nearest one on its own side of the wall."""
        marked = np.flatnonzero(labels)
        values, first = np.unique(labels.take(marked), return_index=True)
        for flat in marked[first[~np.isin(values, labels[inside])]]:
            pixel = np.unravel_index(flat, labels.shape)
            label = labels[pixel]
            near = widen(tuple(slice(at, at + 1) for at in pixel), [2] * labels.ndim, labels.shape)
            box = self.grid.over(near)
            passable = mask[box]
            joined = ndimage.binary_propagation(passable & (seeds[box] == label), mask=passable)
            free = np.argwhere((self.grid.sums(joined, box) > 0) & inside[near] & (labels[near] == 0))
            if len(free):
                free += [part.start for part in near]
                labels[*free[np.square(free - pixel).sum(1).argmin()]] = label

    def digest(self, array: LazyArray, progress: Progress) -> str:
        """Take only the checksum."""
        return self._scan(array.native(), progress, lambda box: len)[1]

    def _paint(
        self,
        array: LazyArray,
        progress: Progress,
        prepare: Callable[[Box], Callable[[Array], _Marks]],
        put: Callable[[Array, Integers, Array], None],
    ) -> CoarseLabels:
        parts, digest = self._scan(array, progress, prepare)
        values, pixels, found = (np.concatenate(column) for column in zip(*(part for _, part in parts), strict=True))
        values = np.unique(values[values > 0])
        labels = np.zeros(self.grid.shape, np.min_scalar_type(int(values.max(initial=0))))
        put(labels, pixels, found)
        return CoarseLabels(labels, values, digest)

    def _scan(
        self, array: LazyArray, progress: Progress, prepare: Callable[[Box], Callable[[Array], T]]
    ) -> tuple[list[tuple[Box, T]], str]:
        """Read every box once. Give what the function that `prepare` made for it returns, and a digest of all."""
        ndim = len(self.grid.shape)
        # Reading takes far less memory for each pixel than solving does.
        boxes = list(split(whole(array.shape[-ndim:]), reading_block(array, ndim, 4 * math.prod(self.block))))
        tasks = [functools.partial(_read, array.crop(box), prepare(box)) for box in boxes]
        checksums, results = zip(*self.workers.gather(tasks, progress), strict=True)
        # To a worker that cannot see a Zarr's folder, every chunk is an empty one.
        probe = len(boxes) // 2
        if self.workers.scheduler is not None and _read(array.crop(boxes[probe]), len)[0] != checksums[probe]:
            raise InputError("The workers read other pixels than this process. Use an absolute path that all can see.")
        summary = (array.native_shape, str(array.dtype), list(checksums))
        return list(zip(boxes, results, strict=True)), hashlib.sha256(repr(summary).encode()).hexdigest()


def _read(array: LazyArray, reduce: Callable[[Array], T]) -> tuple[int, T]:
    values = np.ascontiguousarray(array.read())
    return zlib.crc32(values.view(np.uint8).data), reduce(values)


def _box_sums(grid: CoarseGrid, box: Box, mask: LazyArray | None, values: Array) -> _BoxSums:
    values = numbers("Each input", values).reshape(-1, *extent(box))
    valid, invalid = valid_pixels(values, None if mask is None else mask.read())
    flat = values.reshape(len(values), -1)
    highest_sum = [flat.sum(0, np.float32).argmax()] if len(flat) > 1 else []
    spread = range(0, flat.shape[1], flat.shape[1] // 16 + 1)
    extremes = flat[:, [*flat.argmin(1), *flat.argmax(1), *highest_sum, *spread]]
    if valid is None:
        return _BoxSums(grid.sums(values, box), grid.counts(box), 0, extremes)
    return _BoxSums(grid.sums(np.where(valid, values, 0), box), grid.sums(valid, box), invalid, extremes)


def _box_seeds(
    indices: list[Integers], shape: tuple[int, ...], inside: Callable[[], Bools] | None, seeds: Array
) -> _Marks:
    if not seeds.any():
        return np.zeros(0, np.uint64), np.zeros(0, np.intp), np.zeros(0, np.uint64)
    values = checked_labels("seeds", numbers("seeds", seeds), seeds.shape)[1]
    pixels, labels = seed_pairs(seeds if inside is None else seeds * inside(), indices, shape)
    return values, pixels, labels.astype(np.uint64)


def _box_samples(name: str, box: Box, centres: list[Integers], labels: Array) -> _Marks:
    values = checked_labels(name, numbers(name, labels), labels.shape)[1]
    corner = []
    for axis, (centre, part) in enumerate(zip(centres, box, strict=True)):
        low, high = np.searchsorted(centre, [part.start, part.stop])
        labels = labels.take(centre[low:high] - part.start, axis)
        corner.append(low)
    found = np.nonzero(labels)
    index = [each + low for each, low in zip(found, corner, strict=True)]
    return values, np.ravel_multi_index(index, [len(centre) for centre in centres]), labels[found].astype(np.uint64)
