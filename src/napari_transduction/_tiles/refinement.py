"""From a solved coarse level to the task of any block."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .._arrays import Array
from .._boxes import Region, widen
from .._designer import Designer
from .._kernel import Kernel
from .._options import Options
from .._result import Segmentation
from .._sketch import Sketch
from .block import Block, Job
from .guide import Guide
from .plan import painted_target
from .priors import TiledPrior
from .samples import Sampler
from .sources import Source
from .survey import Painted, Survey
from .tasks import Progress

# Cells wider than this many coarse pixels are resolved well enough on the coarse grid, as regions are.
_RESOLVED = 6


@dataclass(eq=False)
class Refinement:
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
    survey: Survey
    #: The coarse level: its image, its seeds and its answer.
    designer: Designer
    painted: Painted
    coarse: Segmentation
    _job: Job | None = field(default=None, init=False)

    @functools.cached_property
    def values(self) -> Array:
        """The labels, ascending, in the smallest type that holds them; also any too small for the coarse grid."""
        values = np.union1d(self.coarse.label_values.astype(np.uint64), self.painted.values)
        if self.prior is not None:
            values = np.union1d(values, self.prior.values)
        return values.astype(np.min_scalar_type(int(values[-1])))

    def blocks(self, progress: Progress, *, probabilities: bool) -> Callable[[Region], Block]:
        """Give a function that makes the task of a box."""
        job = self._job = self._job or self._learn(progress)

        def block(region: Region) -> Block:
            outer, weight = widen(region, self.survey.plan.halo, job.shape), self.prior_weight
            return Block(
                job,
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

    def _learn(self, progress: Progress) -> Job:
        sampler = Sampler(
            self.image, self.seeds, self.mask, self.spacing, self.painted.labels, self.values, self._guide, self.survey
        )
        shared = sampler.learn(self.kernel, *self._target, progress)
        options = replace(self.options, prior=None, prior_weight=None)
        return Job(self.image.shape, self.spacing, shared, self.values, options, self.holes, self.survey.plan.whole)

    @functools.cached_property
    def _target(self) -> tuple[str | None, int | None]:
        """What blocks take the seeds for (None if they learn no prior), and the background's number."""
        plan, options = self.survey.plan, self.options
        if plan.whole or not isinstance(options.prior, str):
            return None, None
        target, background = painted_target(self.painted.labels, self.values, options.target, options.background)
        if target == "objects":
            sizes = np.unique(self.coarse.labels[self.coarse.labels > 0], return_counts=True)[1]
            pixels = np.median(sizes if sizes.size else 0) * math.prod(plan.factors)
            # A block can grow only cells that fit in its margin.
            if pixels ** (1 / sum(n > 1 for n in self.image.shape)) > max(*plan.halo, _RESOLVED * max(plan.factors)):
                target = "regions"
        return target, background

    @functools.cached_property
    def _guide(self) -> Guide:
        plan, seeds, sketch = self.survey.plan, self.painted.labels, None
        if self._target[0] == "regions":
            # Designed once more, so that a live overview, which asks for no blocks, keeps no more than it shows.
            design = self.designer.request(seeds, Options(self.options.target, self.options.background)).design
            sketch = Sketch.of(design, seeds, self.designer.image.mask, plan.stretches, self.spacing)
        favoured = None if self.prior is None else self.prior.favoured(self.values, plan.shape)
        return Guide.of(self.coarse, self.values, plan, self.options, favoured, sketch)
