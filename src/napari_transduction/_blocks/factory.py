"""From a solved coarse level to the task of any block."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .._api.designer import Designer
from .._api.options import Options
from .._grid.boxes import Box, widen
from .._paper.kernel import Kernel
from .._paper.result import Segmentation
from .._priors import WeightsOnly, method_for
from .._runtime.arrays import Array
from .block import Block, BlockContext
from .block_designer import BlockDesigner
from .coarse_result import CoarseResult
from .downsampler import CoarseLabels, Downsampler
from .priors import TiledPrior
from .sampler import Sampler
from .sources import Source
from .workers import Progress


@dataclass(eq=False)
class BlockFactory:
    """A job's inputs at full resolution, and its coarse answer. What blocks share is worked out on first use."""

    image: Source
    seeds: Source
    mask: Source | None
    prior: TiledPrior | None
    prior_weight: Source | float | None
    spacing: tuple[float, ...]
    kernel: Kernel | None
    options: Options
    #: The image may hold NaN or infinite pixels.
    holes: bool
    survey: Downsampler
    #: The coarse level: its image, its seeds and its answer.
    designer: Designer
    painted: CoarseLabels
    coarse: Segmentation
    _job: BlockContext | None = field(default=None, init=False)

    @functools.cached_property
    def values(self) -> Array:
        """The labels, ascending, in the smallest type that holds them; also any too small for the coarse grid."""
        values = np.union1d(self.coarse.label_values.astype(np.uint64), self.painted.values)
        if self.prior is not None:
            values = np.union1d(values, self.prior.values)
        return values.astype(np.min_scalar_type(int(values[-1])))

    def blocks(self, progress: Progress, *, probabilities: bool) -> Callable[[Box], Block]:
        """Give a function that makes the task of a box."""
        job = self._job = self._job or self._learn(progress)

        def block(region: Box) -> Block:
            outer = widen(region, self.survey.plan.halo, job.shape)
            weight = self.prior_weight
            return Block(
                replace(job, shared=job.shared.within(outer)),
                region,
                outer,
                self._guide.around(outer),
                self.image.piece(outer),
                self.seeds.piece(outer),
                self.mask.piece(outer) if self.mask else None,
                self.prior.pieces(outer) if self.prior else None,
                weight.piece(outer) if isinstance(weight, Source) else weight,
                probabilities,
            )

        return block

    def _learn(self, progress: Progress) -> BlockContext:
        plan = self.survey.plan
        options = self.options
        shape = self.image.shape
        sampler = Sampler(
            self.image,
            self.seeds,
            self.mask,
            self.spacing,
            self.designer,
            self.painted.labels,
            self.values,
            self._guide,
            self.survey,
            progress,
        )
        method = WeightsOnly() if plan.whole else method_for(options.target, options.prior)
        listed = self.values.tolist()
        background = listed.index(options.background) + 1 if options.background in listed else 0
        shared = BlockDesigner(shape, sampler.scaled(self.kernel), method.fit(sampler, background))
        options = replace(options, prior=None, prior_weight=None)
        return BlockContext(shape, self.spacing, shared, self.values, options, self.holes, plan.whole)

    @functools.cached_property
    def _guide(self) -> CoarseResult:
        plan = self.survey.plan
        favoured = None if self.prior is None else self.prior.favoured(self.values, plan.shape)
        return CoarseResult.of(self.coarse, self.values, plan, self.options, favoured)
