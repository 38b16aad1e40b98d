"""One block at full resolution: free a band round the coarse outlines, hold the rest, and solve the same system."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._design import Design, Prior
from .._inputs import Image, checked_image
from .._result import Segmentation
from .._runs import Runs, index_type
from .._system import System
from .._zones import Zones
from .grids import Box, Region, extent, within
from .guide import Guide, grow
from .priors import PriorBoxes
from .shared import Shared

# A prior this heavy holds a pixel at the coarse score, against links that weigh at most about 1.
_HOLD = 1e4


@dataclass(frozen=True)
class Job:
    """What all blocks have in common."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    shared: Shared
    #: Ascending; labels 1, 2, ... stand for these.
    values: Array
    background: int | None
    seed_weight: float
    tolerance: float
    #: The image may hold NaN or infinite pixels, so every block has to look at it.
    holes: bool


class Solved(NamedTuple):
    """A block's result. Labels that are all alike have been shrunk to one pixel."""

    labels: Array
    probabilities: Floats | None
    invalid: int
    unreached: int


@dataclass(frozen=True)
class Block:
    """The task of solving `region` together with its margin, `outer`."""

    job: Job
    region: Region
    outer: Region
    guide: Guide
    image: Box
    seeds: Box
    mask: Box | None
    prior: PriorBoxes | None
    probabilities: bool

    def __call__(self) -> Solved:
        """Solve. A block that is plainly one label never reads the image."""
        job, guide, inner = self.job, self.guide, within(self.region, self.outer)
        painted = self.seeds.read()
        inside = None if self.mask is None else self.mask.read() != 0
        pixels, invalid = self.image.read() if job.holes else None, 0
        if pixels is not None and not np.isfinite(pixels).all():
            finite = np.asarray(np.isfinite(pixels).reshape(-1, *painted.shape).all(0))
            invalid = int(np.count_nonzero((~finite if inside is None else ~finite & inside)[inner]))
            inside = finite if inside is None else finite & inside
        plain = guide.answer.min() == guide.answer.max() > 0 and self.prior is None and not self.probabilities
        if plain and inside is None and not painted.any():
            return Solved(self._values(guide.answer[(slice(1),) * len(inner)]), None, 0, 0)

        seeds = Runs(painted if inside is None else painted * inside).number(job.values)
        numbers = guide.enlarge(guide.answer, self.outer)
        disputed = (numbers == 0) | ((seeds != 0) & (seeds != numbers))
        opinion = None
        if self.prior is not None:
            opinion = self.prior.read(job.values, numbers, guide.enlarge(guide.favoured, self.outer))  # type: ignore[arg-type]
            disputed |= opinion.news
        free = guide.enlarge(guide.band(disputed if inside is None else disputed & inside, self.outer), self.outer)
        if inside is not None:
            free &= inside
            numbers *= inside
        planes = None
        if self.probabilities:
            planes = np.zeros((len(job.values), *extent(self.region)), np.float32)
            for label in np.unique(guide.labels[guide.scores > 0]):
                planes[label - 1] = guide.probability(label, self.region) * (numbers[inner] > 0)
        if free[inner].any():
            channels = None if self.image.stack_axis is None else 0
            image = checked_image(self.image.read() if pixels is None else pixels, channels, job.spacing, inside)
            design = Design(job.shared.graph(image), seeds)
            if opinion is not None:
                design = design._replace(prior=opinion.on(design.free(image.mask)))
            elif job.shared.learnt:
                design = design._replace(prior=guide.as_prior(design.free(image.mask), self.outer, job.spacing))
            used, solved = self._solve(image, design, numbers, free)
            np.copyto(numbers, solved.labels, where=free)
            if planes is not None:
                planes[:, free[inner]] = 0
                for label in used.tolist():
                    np.copyto(planes[label - 1], solved.probability(label)[inner], where=free[inner])
        if planes is not None and job.seed_weight == np.inf:
            marked: Any = np.nonzero(seeds[inner])
            planes[:, *marked] = 0
            planes[seeds[inner][marked] - 1, *marked] = 1
        unreached = numbers[inner] == 0 if inside is None else (numbers[inner] == 0) & inside[inner]
        return Solved(self._values(numbers[inner]), planes, invalid, int(np.count_nonzero(unreached)))

    def _solve(self, image: Image, design: Design, numbers: Integers, free: Bools) -> tuple[Integers, Segmentation]:
        """Solve for the `free` pixels, with their neighbours and the margin's rim held at the coarse scores."""
        job, guide = self.job, self.guide
        reach = np.abs(design.graph.offsets).max(0, initial=0).tolist()
        rim = np.zeros_like(free)
        for axis, (part, n, depth) in enumerate(zip(self.outer, job.shape, reach, strict=True)):
            np.moveaxis(rim, axis, 0)[: depth * (part.start > 0)] = True
            np.moveaxis(rim, axis, 0)[::-1][: depth * (part.stop < n)] = True
        moving = free & ~(rim & (numbers > 0))
        unknown = grow(moving, reach)
        seeds = np.where(unknown, design.seeds, numbers)
        # The prior lives on the unseeded pixels, which are fewer now.
        before, after = design.free(image.mask), Design(design.graph, seeds).free(image.mask)
        held = ~moving[after] & (numbers[after] > 0)
        source: Any = tuple(p[i[held]] for p, i in zip(guide.places(self.outer), np.nonzero(after), strict=True))
        own = design.prior
        rows = max(len(guide.scores), 0 if own is None else len(own.scores))
        scores, labels = np.zeros((rows, len(held)), np.float32), np.zeros((rows, len(held)), seeds.dtype)
        weight = np.zeros(len(held), np.float32)
        if own is not None:
            kept, had = after[before], before[after]
            scores[: len(own.scores), had] = own.scores[:, kept]
            labels[: len(own.scores), had] = np.broadcast_to(own.labels, own.scores.shape)[:, kept]
            weight[had] = np.broadcast_to(own.weight, len(kept))[kept]
        scores[:, held], weight[held] = 0, _HOLD
        scores[: len(guide.scores), held] = guide.scores[:, *source]
        labels[: len(guide.scores), held] = guide.labels[:, *source]

        # Only the labels that pull on this block cost a solve.
        present = np.zeros(len(job.values) + 1, bool)
        present[labels[(scores > 0) & (weight > 0)]] = present[Runs(seeds).values] = True
        used = np.flatnonzero(present[1:]) + 1
        local = np.zeros(len(present), index_type(len(used)))
        local[used] = np.arange(1, len(used) + 1)
        seeds = local.take(seeds)
        design = Design(design.graph, seeds, Prior(scores, np.maximum(local.take(labels), 1), weight))
        if np.isfinite(job.seed_weight):
            design = _soften(design, unknown, image.mask, job.seed_weight)
        zones = Zones(System(design, image.mask, np.inf), len(used), job.tolerance, lambda _: None)
        found = design.seeds.copy()
        found[zones.unknown] = zones.labels[0]
        result = np.insert(used, 0, 0).astype(numbers.dtype).take(found)
        return used, Segmentation(
            result, used.astype(numbers.dtype), used.astype(numbers.dtype), design.seeds, zones, 0
        )

    def _values(self, numbers: Integers) -> Array:
        values = self.job.values
        return np.insert(values * (values != self.job.background), 0, 0).take(numbers)


def _soften(design: Design, where: Bools, mask: Bools | None, weight: float) -> Design:
    """Turn the seeds in `where` into a prior of finite weight, which is equation 7, and leave the others hard."""
    assert design.prior is not None
    soft = Design(design.graph, design.seeds * ~where)
    free = soft.free(mask)
    marks = design.seeds[free]
    scores = np.zeros((len(design.prior.scores), len(marks)), np.float32)
    scores[0] = 1
    labels, weights = np.tile(marks, (len(scores), 1)), np.full(len(marks), weight, np.float32)
    for array, old in zip((scores, labels, weights), design.prior, strict=True):
        array[..., marks == 0] = old
    return soft._replace(prior=Prior(scores, labels, weights))
