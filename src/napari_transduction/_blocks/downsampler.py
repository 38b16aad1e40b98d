"""One pass over each input, which brings it to the coarse grid and takes its fingerprint."""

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
from .._grid.coarse import cell_counts, cell_sums, cells, settle_cells, touched_cells
from .._grid.mask_walls import TILE, mask_walls
from .._runtime.arrays import Array, Bools, Integers
from .._runtime.errors import InputError
from .plan import Plan
from .sources import Piece, Source, reading_block
from .workers import Progress, Workers

Result = TypeVar("Result")
# The label values in a box, and pairs of a coarse pixel, by flat index, and a label for it.
_Marks: TypeAlias = tuple[Array, Integers, Array]


class CoarseValues(NamedTuple):
    """An array on the coarse grid."""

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


@dataclass(frozen=True)
class Downsampler:
    """Reads whole inputs, a few chunks at a time."""

    plan: Plan
    workers: Workers

    def average(
        self, source: Source, progress: Progress, *, factors: tuple[int, ...] | None = None, mask: Source | None = None
    ) -> CoarseValues:
        """Average the finite pixels inside `mask` over each coarse pixel, which is `factors` of the source's wide."""
        factors = factors or self.plan.factors
        parts, digest = self._pass(
            source,
            progress,
            lambda region: functools.partial(_sums, region, factors, mask.piece(region) if mask else None),
        )
        first = parts[0][1][0]
        shape = extent(cells(whole(source.shape), factors))
        sums = np.zeros((len(first), *shape), first.dtype)
        counts = np.zeros(shape, np.float32)
        for region, (part, count, _, _) in parts:
            sums[:, *cells(region, factors)] += part
            counts[cells(region, factors)] += count
        sums /= np.where(counts > 0, counts, np.float32(np.nan))
        extremes = np.concatenate([part[3] for _, part in parts], 1)
        return CoarseValues(sums[:, *whole(self.plan.shape)], sum(part[2] for _, part in parts), extremes, digest)

    def is_finer(self, source: Source) -> bool:
        """Tell whether an array has more pixels than the coarse grid."""
        return math.prod(source.own_shape) > math.prod(self.plan.shape)

    def strokes(
        self, seeds: Source, progress: Progress, inside: Callable[[Box], Callable[[], Bools]] | None = None
    ) -> CoarseLabels:
        """Bring seeds to the coarse grid, so that a stroke, however thin, marks each pixel that it touches.

        `inside` gives, for a box of the full grid, a task that marks where strokes count.
        """
        if not self.is_finer(seeds):
            return self.sample("seeds", seeds, progress)
        read = seeds if inside else seeds.own_grid()
        places = []
        for axis, n in enumerate(read.shape):
            index, cell = self._indices(seeds, axis)
            places.append(cell if inside else cell[_middles(index, n)])

        def prepare(region: Box) -> Callable[[Array], _Marks]:
            here = [place[part] for place, part in zip(places, region, strict=True)]
            return functools.partial(_touched, here, self.plan.shape, inside(region) if inside else None)

        return self._paint(read, progress, prepare, settle_cells)

    def sample(self, name: str, source: Source, progress: Progress) -> CoarseLabels:
        """Bring a label image to the coarse grid, by the label at each pixel's centre."""
        indices = (self._indices(source, axis) for axis in range(len(source.shape)))
        centres = [index[_middles(cell, n)] for (index, cell), n in zip(indices, self.plan.shape, strict=True)]
        return self._paint(
            source.own_grid(), progress, lambda region: functools.partial(_sampled, name, region, centres), np.put
        )

    def scores(self, source: Source, progress: Progress) -> CoarseValues:
        """Bring planes of numbers, on any grid, to the coarse one."""
        own = source.own_grid()
        if own.shape == source.shape:
            return self.average(source, progress)
        # Average on its own grid as far as whole factors go, then take the nearest.
        factors = tuple(max(1, n // m) for n, m in zip(own.shape, self.plan.shape, strict=True))
        near = extent(cells(whole(own.shape), factors))
        found = replace(self, plan=replace(self.plan, shape=near)).average(own, progress, factors=factors)
        return found._replace(values=Source(found.values, self.plan.shape, 0).piece(whole(self.plan.shape)).read())

    def walls(self, mask: Source, progress: Progress) -> Bools:
        """Find the `mask_walls`, in boxes made of whole tiles."""
        factors = self.plan.factors
        shape = mask.shape
        walls = np.zeros(extent(cells(whole(shape), factors)), bool)
        sides = [-(-side // (TILE * f)) * TILE * f for side, f in zip(self.plan.block, factors, strict=True)]

        def prepare(region: Box) -> Callable[[], tuple[int, Bools]]:
            more = tuple(slice(p.start, min(p.stop + f, n)) for p, f, n in zip(region, factors, shape, strict=True))
            return functools.partial(_read, mask.piece(more), functools.partial(mask_walls, factors=factors))

        def collect(region: Box, found: tuple[int, Bools]) -> None:
            part = cells(region, factors)
            walls[part] = found[1][within(part, part)]

        if not self.plan.whole:
            self.workers.run(prepare, list(split(whole(shape), sides)), collect, progress)
        return walls[whole(self.plan.shape)]

    def move_off_walls(self, labels: Array, inside: Bools, seeds: Source, mask: Source) -> None:
        """Give each of the coarse `labels` that has no pixel `inside` the nearest one on its own side of the wall."""
        factors = self.plan.factors
        marked = np.flatnonzero(labels)
        values, first = np.unique(labels.take(marked), return_index=True)
        for place in marked[first[~np.isin(values, labels[inside])]]:
            cell = np.unravel_index(place, labels.shape)
            label = labels.take(place)
            near = widen(tuple(slice(at, at + 1) for at in cell), [2] * labels.ndim, labels.shape)
            region = tuple(
                slice(p.start * f, min(p.stop * f, n)) for p, f, n in zip(near, factors, mask.shape, strict=True)
            )
            passable = mask.piece(region).read()
            joined = ndimage.binary_propagation(passable & (seeds.piece(region).read() == label), mask=passable)
            free = np.argwhere((cell_sums(joined, region, factors) > 0) & inside[near] & (labels[near] == 0))
            if len(free):
                free += [part.start for part in near]
                labels[*free[np.square(free - cell).sum(1).argmin()]] = label

    def digest(self, source: Source, progress: Progress) -> str:
        """Take only the fingerprint."""
        return self._pass(source.own_grid(), progress, lambda region: len)[1]

    def _indices(self, source: Source, axis: int) -> tuple[Integers, Integers]:
        """Give, for each pixel along an axis of the full grid, its index in the source and on the coarse grid."""
        fine = np.arange(source.shape[axis])
        return source.indices(axis, fine), np.minimum(fine // self.plan.factors[axis], self.plan.shape[axis] - 1)

    def _paint(
        self,
        source: Source,
        progress: Progress,
        prepare: Callable[[Box], Callable[[Array], _Marks]],
        put: Callable[[Array, Integers, Array], None],
    ) -> CoarseLabels:
        parts, digest = self._pass(source, progress, prepare)
        values, where, what = (np.concatenate(column) for column in zip(*(part for _, part in parts), strict=True))
        values = np.unique(values[values > 0])
        labels = np.zeros(self.plan.shape, np.min_scalar_type(int(values.max(initial=0))))
        put(labels, where, what)
        return CoarseLabels(labels, values, digest)

    def _pass(
        self, source: Source, progress: Progress, prepare: Callable[[Box], Callable[[Array], Result]]
    ) -> tuple[list[tuple[Box, Result]], str]:
        # Reading takes far less memory for each pixel than solving does.
        regions = list(split(whole(source.shape), reading_block(source, 4 * math.prod(self.plan.block))))
        tasks = [functools.partial(_read, source.piece(region), prepare(region)) for region in regions]
        checksums, results = zip(*self.workers.gather(tasks, progress), strict=True)
        # To a worker that cannot see a Zarr's folder, every chunk is an empty one.
        probe = len(regions) // 2
        if self.workers.scheduler is not None and _read(source.piece(regions[probe]), len)[0] != checksums[probe]:
            raise InputError("The workers read other pixels than this process. Use an absolute path that all can see.")
        summary = (tuple(source.array.shape), str(source.array.dtype), list(checksums))
        return list(zip(regions, results, strict=True)), hashlib.sha256(repr(summary).encode()).hexdigest()


def _read(piece: Piece, reduce: Callable[[Array], Result]) -> tuple[int, Result]:
    values = np.ascontiguousarray(piece.read())
    return zlib.crc32(values.view(np.uint8).data), reduce(values)


def _sums(region: Box, factors: tuple[int, ...], mask: Piece | None, values: Array) -> tuple[Array, Array, int, Array]:
    values = numbers("Each input", values).reshape(-1, *extent(region))
    valid = None if mask is None else mask.read()
    invalid = 0
    if values.dtype.kind == "f" and not (finite := np.asarray(np.isfinite(values).all(0))).all():
        invalid = int(np.count_nonzero(~finite if valid is None else ~finite & valid))
        valid = finite if valid is None else finite & valid
    flat = values.reshape(len(values), -1)
    summed = [flat.sum(0, np.float32).argmax()] if len(flat) > 1 else []
    extremes = flat[:, [*flat.argmin(1), *flat.argmax(1), *summed, *range(0, flat.shape[1], flat.shape[1] // 16 + 1)]]
    if valid is None:
        return cell_sums(values, region, factors), cell_counts(region, factors), 0, extremes
    return cell_sums(np.where(valid, values, 0), region, factors), cell_sums(valid, region, factors), invalid, extremes


def _middles(ascending: Integers, count: int) -> Integers:
    """Give the middle of the run of each value up to `count`."""
    ends = np.searchsorted(ascending, np.arange(count + 1))
    middles: Integers = np.minimum((ends[:-1] + ends[1:]) // 2, len(ascending) - 1)
    return middles


def _touched(
    places: list[Integers], shape: tuple[int, ...], inside: Callable[[], Bools] | None, seeds: Array
) -> _Marks:
    if not seeds.any():
        return np.zeros(0, np.uint64), np.zeros(0, np.intp), np.zeros(0, np.uint64)
    values = checked_labels("seeds", numbers("seeds", seeds), seeds.shape)[1]
    where, what = touched_cells(seeds if inside is None else seeds * inside(), places, shape)
    return values, where, what.astype(np.uint64)


def _sampled(name: str, region: Box, centres: list[Integers], labels: Array) -> _Marks:
    values = checked_labels(name, numbers(name, labels), labels.shape)[1]
    spans = [np.searchsorted(centre, [part.start, part.stop]) for centre, part in zip(centres, region, strict=True)]
    picks = [centre[low:high] - part.start for centre, (low, high), part in zip(centres, spans, region, strict=True)]
    for axis, pick in enumerate(picks):
        labels = labels.take(pick, axis)
    found = np.nonzero(labels)
    index = [each + low for each, (low, _) in zip(found, spans, strict=True)]
    return values, np.ravel_multi_index(index, [len(centre) for centre in centres]), labels[found].astype(np.uint64)
