"""From a solved coarse level to the task of any block."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .._api.designer import Designer
from .._api.options import Options
from .._grid.boxes import Box, widen
from .._grid.labels import LabelMap
from .._paper.kernel import Kernel
from .._paper.result import Segmentation
from .._priors import WeightsOnly, method_for
from .block import Block, BlockContext
from .block_designer import BlockDesigner
from .coarse_result import CoarseResult
from .downsampler import CoarseLabels, CoarsePrior
from .inputs import LazyInputs
from .plan import Plan
from .sampler import Sampler
from .workers import Progress, Workers


@dataclass(eq=False)
class BlockFactory:
    """A job's inputs at full resolution, and its coarse level. What blocks share is worked out on first use."""

    inputs: LazyInputs
    spacing: tuple[float, ...]
    pixel_size: float | None
    kernel: Kernel | None
    options: Options
    #: The image may hold NaN or infinite pixels.
    has_invalid: bool
    plan: Plan
    workers: Workers
    coarse_designer: Designer
    coarse_seeds: CoarseLabels
    coarse_prior: CoarsePrior | None
    coarse: Segmentation
    _designer: BlockDesigner | None = field(default=None, init=False)

    @functools.cached_property
    def label_map(self) -> LabelMap:
        """The labels, in the smallest type that holds them; also any too small for the coarse grid."""
        values = np.union1d(self.coarse.label_values.astype(np.uint64), self.coarse_seeds.values)
        if self.coarse_prior is not None:
            values = np.union1d(values, self.coarse_prior.values)
        return LabelMap(values.astype(np.min_scalar_type(int(values[-1]))), self.options.background)

    def blocks(self, progress: Progress, *, probabilities: bool) -> Callable[[Box], Block]:
        """Give a function that makes the task of a box."""
        designer = self._designer = self._designer or self._fit(progress)
        options = replace(self.options, prior=None, prior_weight=None)
        context = BlockContext(self.spacing, self.label_map, self.coarse_seeds.values, options, self.has_invalid)

        def block(box: Box) -> Block:
            outer = widen(box, self.plan.halo, designer.shape)
            coarse = self._coarse_result.around(outer)
            return Block(context, designer.within(outer), box, outer, coarse, self.inputs.crop(outer), probabilities)

        return block

    def _fit(self, progress: Progress) -> BlockDesigner:
        sampler = Sampler(
            self.inputs,
            self.spacing,
            self.label_map,
            self.coarse_designer,
            self.coarse_seeds.labels,
            self.plan,
            self._coarse_result.best > 0,
            self.pixel_size,
            self.workers,
            progress,
        )
        method = (
            WeightsOnly() if self.plan.whole else method_for(self.options.target, self.options.prior, self.label_map)
        )
        kernel = sampler.scaled(self.kernel)
        return BlockDesigner(self.plan.grid.fine_shape, kernel, method.fit(sampler, self.label_map.background_index))

    @functools.cached_property
    def _coarse_result(self) -> CoarseResult:
        prior_best = None
        if self.coarse_prior is not None:
            dense = self.coarse_prior.prior.dense(self.coarse_seeds.values, self.options.background, self.plan.shape)
            prior_best = dense.reindexed(self.label_map).best_labels().reshape(self.plan.shape)
        return CoarseResult.of(self.coarse, self.label_map, self.plan, self.options.threshold, prior_best)
