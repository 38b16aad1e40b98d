"""One block at full resolution: free a band round the coarse outlines, hold the rest, and solve the same system."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from .._api.options import Options
from .._grid.boxes import Box, extent, within
from .._grid.checks import Image, checked_image
from .._grid.runs import Runs
from .._paper.design import Design
from .._paper.result import Segmentation
from .._paper.system import HEAVIEST
from .._runtime.arrays import Array, Bools, Floats, Integers
from .block_designer import BlockDesigner
from .boundary import rim, solve_held
from .coarse_result import CoarseResult
from .priors import LocalOpinion, PriorPieces
from .sources import Piece


@dataclass(frozen=True)
class BlockContext:
    """What all blocks have in common."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    shared: BlockDesigner
    #: Ascending; labels 1, 2, ... stand for these.
    values: Array
    #: Without the prior and its weight, of which each block has its own piece.
    options: Options
    #: The image may hold NaN or infinite pixels, so every block has to look at it.
    holes: bool
    #: The coarse grid is the full one, so its answer stands.
    exact: bool


class BlockResult(NamedTuple):
    """A block's result. Labels that are all alike have been shrunk to one pixel."""

    labels: Array
    probabilities: Floats | None
    invalid: int
    unreached: int


@dataclass(frozen=True)
class Block:
    """The task of solving `region` together with its margin, `outer`."""

    job: BlockContext
    region: Box
    outer: Box
    guide: CoarseResult
    image: Piece
    seeds: Piece
    mask: Piece | None
    prior: PriorPieces | None
    prior_weight: Piece | float | None
    probabilities: bool

    def __call__(self) -> BlockResult:
        """Solve. A block that is plainly one label never reads the image."""
        job = self.job
        guide = self.guide
        inner = within(self.region, self.outer)
        painted = self.seeds.read()
        pixels = self.image.read() if job.holes else None
        inside, invalid = self._inside(pixels)
        plain = guide.answer.min() == guide.answer.max() > 0 and not job.shared.fitted.varies
        if plain and self.prior is None and not self.probabilities and inside is None and not painted.any():
            return BlockResult(self._values(guide.answer[(slice(1),) * len(inner)]), None, 0, 0)

        inside = np.ones(painted.shape, bool) if inside is None else inside
        taking_part = np.count_nonzero(inside[inner])
        if self.prior is None and job.shared.kernel is None and not job.exact and not inside.all():
            inside = self._without_islands(inside, painted)
        seeds = Runs(painted * inside).number(job.values)
        numbers = guide.enlarge(guide.answer, self.outer) * inside
        opinion = None
        solved = None
        if self.prior is not None and guide.favoured is not None and not job.exact:
            opinion = self.prior.read(job.values, numbers, guide.enlarge(guide.favoured, self.outer))
        free = self._free(numbers, seeds, inside, opinion)
        if free[inner].any():
            channels = None if self.image.stack_axis is None else 0
            image = checked_image(self.image.read() if pixels is None else pixels, channels, job.spacing, inside)
            design = self._design(image, seeds, numbers, opinion)
            solved = solve_held(design, image, free, guide, self.outer, job.shape, job.options)
            np.copyto(numbers, solved.labels, where=free)
        planes = self._planes(numbers[inner], seeds[inner], free[inner], solved) if self.probabilities else None
        unreached = int(taking_part - np.count_nonzero(numbers[inner]))
        return BlockResult(self._values(numbers[inner]), planes, invalid, unreached)

    def _inside(self, pixels: Array | None) -> tuple[Bools | None, int]:
        """Mark the pixels that take part, unless all do, and count the region's invalid ones."""
        inside = None if self.mask is None else self.mask.read()
        if pixels is None or np.isfinite(pixels).all():
            return None if inside is None or inside.all() else inside, 0
        finite = np.asarray(np.isfinite(pixels).reshape(-1, *extent(self.outer)).all(0))
        inside = np.ones_like(finite) if inside is None else inside
        return finite & inside, int(np.sum((inside & ~finite)[within(self.region, self.outer)]))

    def _without_islands(self, inside: Bools, painted: Array) -> Bools:
        """Drop the parts of the mask that end within the box and hold no seed. The coarse grid misses small ones."""
        parts, count = ndimage.label(inside)
        reached = np.zeros(count + 1, bool)
        reached[parts[(painted != 0) | rim(self.outer, self.job.shape, [1] * inside.ndim)]] = True
        kept: Bools = reached[parts] & inside
        return kept

    def _free(self, numbers: Integers, seeds: Integers, inside: Bools, opinion: LocalOpinion | None) -> Bools:
        """Mark the pixels whose coarse label, in `numbers`, may be wrong."""
        if self.job.exact:
            return np.zeros_like(inside)
        if self.job.shared.fitted.learns:  # but nothing reaches a box that has neither an answer nor a seed
            return inside & (numbers.any() or seeds.any())
        disputed = (numbers == 0) | ((seeds != 0) & (seeds != numbers))
        if opinion is not None:
            disputed |= opinion.news
        band = self.guide.band(disputed & inside, self.outer)
        free: Bools = self.guide.enlarge(band, self.outer) & inside
        return free

    def _planes(self, numbers: Integers, seeds: Integers, free: Bools, solved: Segmentation | None) -> Floats:
        """Give the region's probabilities: the solved ones where it was free, and the coarse ones elsewhere."""
        guide = self.guide
        inner = within(self.region, self.outer)
        planes = np.zeros((len(self.job.values), *numbers.shape), np.float32)
        for label in np.unique(guide.labels[guide.scores > 0]):
            planes[label - 1] = guide.probability(label, self.region) * ((numbers > 0) & ~free)
        if solved is not None:
            for label in solved.label_values.tolist():
                np.copyto(planes[label - 1], solved.probability(label)[inner], where=free)
        if self.job.options.seed_weight == np.inf:
            marked: Any = np.nonzero(seeds)
            planes[:, *marked] = 0
            planes[seeds[marked] - 1, *marked] = 1
        return planes

    def _design(self, image: Image, seeds: Integers, answer: Integers, opinion: LocalOpinion | None) -> Design:
        job = self.job
        given = self.prior_weight
        design = job.shared.design(image, seeds, answer, self.outer)
        prior = design.prior if opinion is None else opinion.on(design, image.mask, weighed=given is not None)
        if prior is None:
            return design
        weight: Any = prior.weight
        if given is not None:
            wanted = given.read()[design.free(image.mask)] if isinstance(given, Piece) else given
            weight = np.where(weight > 0, wanted, 0)  # Where a learnt prior has no weight it may have no scores.
        weight = np.minimum(weight * np.float64(job.options.trust), HEAVIEST).astype(np.float32)
        return design._replace(prior=prior._replace(weight=weight))

    def _values(self, numbers: Integers) -> Array:
        values = self.job.values
        return np.insert(values * (values != self.job.options.background), 0, 0).take(numbers)
