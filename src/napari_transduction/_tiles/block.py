"""One block at full resolution: free a band round the coarse outlines, hold the rest, and solve the same system."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Integers
from .._coarse import Region
from .._design import Design
from .._inputs import Image, checked_image
from .._runs import Runs
from .._system import HEAVIEST
from .grids import Box, extent, within
from .guide import Guide
from .hold import solve_held
from .priors import LocalOpinion, PriorBoxes
from .shared import Shared


@dataclass(frozen=True)
class Job:
    """What all blocks have in common."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    shared: Shared
    #: Ascending; labels 1, 2, ... stand for these.
    values: Array
    background: int | None
    trust: float
    seed_weight: float
    tolerance: float
    #: The image may hold NaN or infinite pixels, so every block has to look at it.
    holes: bool
    #: The coarse grid is the full one, so its answer stands.
    exact: bool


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
    prior_weight: Box | float | None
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
        # Textures may occur anywhere, however plain the coarse answer is.
        target = job.shared.target
        plain = guide.answer.min() == guide.answer.max() > 0 and target != "classes"
        if plain and self.prior is None and not self.probabilities and inside is None and not painted.any():
            return Solved(self._values(guide.answer[(slice(1),) * len(inner)]), None, 0, 0)

        seeds = Runs(painted if inside is None else painted * inside).number(job.values)
        numbers = guide.enlarge(guide.answer, self.outer)
        disputed = (numbers == 0) | ((seeds != 0) & (seeds != numbers))
        opinion = None
        if self.prior is not None and not job.exact:
            opinion = self.prior.read(job.values, numbers, guide.enlarge(guide.favoured, self.outer))  # type: ignore[arg-type]
            disputed |= opinion.news
        free = guide.enlarge(guide.band(disputed if inside is None else disputed & inside, self.outer), self.outer)
        if job.exact or target == "classes" or (target == "objects" and free.any()):
            free[...] = not job.exact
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
            design = self._design(image, seeds, opinion)
            solved = solve_held(design, image.mask, free, guide, self.outer, job.shape, job.seed_weight, job.tolerance)
            np.copyto(numbers, solved.labels, where=free)
            if planes is not None:
                planes[:, free[inner]] = 0
                for label in solved.label_values.tolist():
                    np.copyto(planes[label - 1], solved.probability(label)[inner], where=free[inner])
        if planes is not None and job.seed_weight == np.inf:
            marked: Any = np.nonzero(seeds[inner])
            planes[:, *marked] = 0
            planes[seeds[inner][marked] - 1, *marked] = 1
        unreached = numbers[inner] == 0 if inside is None else (numbers[inner] == 0) & inside[inner]
        return Solved(self._values(numbers[inner]), planes, invalid, int(np.count_nonzero(unreached)))

    def _design(self, image: Image, seeds: Integers, opinion: LocalOpinion | None) -> Design:
        job, given = self.job, self.prior_weight
        design = job.shared.design(image, seeds, self.guide, self.outer)
        prior = design.prior if opinion is None else opinion.on(design, image.mask, weighed=given is not None)
        if prior is None:
            return design
        weight: Any = prior.weight
        if given is not None:
            weight = (weight > 0) * (given.read()[design.free(image.mask)] if isinstance(given, Box) else given)
        return design._replace(prior=prior._replace(weight=np.minimum(weight * job.trust, HEAVIEST, dtype=np.float32)))

    def _values(self, numbers: Integers) -> Array:
        values = self.job.values
        return np.insert(values * (values != self.job.background), 0, 0).take(numbers)
