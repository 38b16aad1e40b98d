"""One block at full resolution: free a band round the coarse outlines, hold the rest, and solve the same system."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from .._api.options import Options
from .._grid.boxes import Box, within
from .._grid.image import CheckedImage, checked_image, valid_pixels
from .._grid.labels import LabelMap
from .._grid.lazy import LazyArray
from .._grid.runs import Runs
from .._paper.design import Design
from .._paper.result import Segmentation
from .._priors.dense import DensePrior
from .._runtime.arrays import Array, Bools, Floats, Integers
from .block_designer import BlockDesigner
from .boundary import rim, solve_block, with_boundary
from .coarse_result import CoarseResult
from .inputs import LazyInputs


@dataclass(frozen=True)
class BlockContext:
    """What all blocks have in common."""

    spacing: tuple[float, ...]
    label_map: LabelMap
    #: The values of the seeds in the whole image.
    painted_values: Array
    #: Without the prior and its weight, of which each block has its own part.
    options: Options
    #: The image may hold NaN or infinite pixels, so every block has to look at it.
    has_invalid: bool


class BlockResult(NamedTuple):
    """A block's result. Labels that are all alike have been shrunk to one pixel."""

    labels: Array
    probabilities: Floats | None
    invalid: int
    unreached: int


class _BlockPrior(NamedTuple):
    """A caller's prior in one block."""

    dense: DensePrior
    #: False where a stroke overturned it on the coarse grid; that stroke may lie in another block.
    active: Bools
    #: Where its best label is neither the coarse prior's nor the coarse result's.
    disputed: Bools


@dataclass(frozen=True)
class Block:
    """The task of solving `box` together with its margin, `outer`, to which `inputs` are cropped."""

    context: BlockContext
    designer: BlockDesigner
    box: Box
    outer: Box
    coarse: CoarseResult
    inputs: LazyInputs
    probabilities: bool

    def __call__(self) -> BlockResult:
        """Solve. A block that is plainly one label never reads the image."""
        label_map = self.context.label_map
        inner = within(self.box, self.outer)
        painted = self.inputs.seeds.read()
        pixels = self.inputs.image.read() if self.context.has_invalid else None
        inside, invalid = self._inside(pixels)
        if inside is None and self._is_uniform() and not painted.any():
            return BlockResult(label_map.to_labels(self.coarse.best[(slice(1),) * len(inner)]), None, 0, 0)

        inside = np.ones(painted.shape, bool) if inside is None else inside
        taking_part = np.count_nonzero(inside[inner])
        exact = self.coarse.plan.whole
        if self.inputs.prior is None and self.designer.kernel is None and not exact and not inside.all():
            inside = self._without_islands(inside, painted)
        seeds = label_map.seed_indices(Runs(painted * inside))
        indices = self.coarse.enlarge(self.coarse.best, self.outer) * inside
        prior = None if exact else self._read_prior(indices)
        free = np.zeros_like(inside) if exact else self._free(indices, seeds, inside, prior)
        solved = None
        if free[inner].any():
            pixels = self.inputs.image.read() if pixels is None else pixels
            image = checked_image(pixels, 0, self.context.spacing, inside)
            design = self._design(image, seeds, indices, prior)
            if self.designer.fitted.smooth:
                free &= self.coarse.band((design.best_labels(image.mask) != indices) & inside, self.outer)
            design = with_boundary(design, image, free, self.coarse, self.outer, self.context.options)
            solved = solve_block(design, image, self.context.options.tolerance)
            np.copyto(indices, solved.labels, where=free)
        planes = self._planes(indices[inner], seeds[inner], free[inner], solved) if self.probabilities else None
        unreached = int(taking_part - np.count_nonzero(indices[inner]))
        return BlockResult(label_map.to_labels(indices[inner]), planes, invalid, unreached)

    def _is_uniform(self) -> bool:
        """Tell whether the coarse result is one label here, and nothing but a seed could add to that."""
        if self.designer.fitted.varies or self.inputs.prior is not None or self.probabilities:
            return False
        return bool(self.coarse.best.min() == self.coarse.best.max() > 0)

    def _inside(self, pixels: Array | None) -> tuple[Bools | None, int]:
        """Mark the pixels that take part, unless all do, and count the invalid ones without the margin."""
        mask = None if self.inputs.mask is None else self.inputs.mask.read()
        inside = mask if pixels is None else valid_pixels(pixels, mask)[0]
        if inside is None or inside.all():
            return None, 0
        invalid = ~inside if mask is None else mask & ~inside
        return inside, int(np.count_nonzero(invalid[within(self.box, self.outer)]))

    def _without_islands(self, inside: Bools, painted: Array) -> Bools:
        """Drop the parts of the mask that end within the box and hold no seed. The coarse grid misses small ones."""
        parts, count = ndimage.label(inside)
        reached = np.zeros(count + 1, bool)
        reached[parts[(painted != 0) | rim(self.outer, self.designer.shape, [1] * inside.ndim)]] = True
        kept: Bools = reached[parts] & inside
        return kept

    def _read_prior(self, coarse_best: Integers) -> _BlockPrior | None:
        if self.inputs.prior is None or self.coarse.prior_best is None:
            return None
        context = self.context
        prior = self.inputs.prior.map(LazyArray.read)
        dense = prior.dense(context.painted_values, context.label_map.background, coarse_best.shape)
        dense = dense.reindexed(context.label_map)
        best = dense.best_labels().reshape(coarse_best.shape)
        finer = best != self.coarse.enlarge(self.coarse.prior_best, self.outer)
        chosen = best == coarse_best
        return _BlockPrior(dense, active=finer | chosen, disputed=(best > 0) & finer & ~chosen)

    def _free(self, coarse_best: Integers, seeds: Integers, inside: Bools, prior: _BlockPrior | None) -> Bools:
        """Mark the pixels whose coarse label may be wrong."""
        if self.designer.fitted.learns:
            # Nothing reaches a box that has neither a coarse label nor a seed.
            return inside if coarse_best.any() or seeds.any() else np.zeros_like(inside)
        disputed = (coarse_best == 0) | ((seeds != 0) & (seeds != coarse_best))
        if prior is not None:
            disputed |= prior.disputed
        return self.coarse.band(disputed & inside, self.outer) & inside

    def _design(self, image: CheckedImage, seeds: Integers, coarse_best: Integers, prior: _BlockPrior | None) -> Design:
        weight = self.inputs.prior_weight
        design = self.designer.design(image, seeds, coarse_best, self.outer)
        if prior is not None:
            # As in memory, strokes overturn regions only at the default weight.
            design = prior.dense.added_to(design, image.mask, prior.active if weight is None else None)
        weights = weight.read() if isinstance(weight, LazyArray) else weight
        return design.reweighted(image.mask, weights, self.context.options.trust)

    def _planes(self, indices: Integers, seeds: Integers, free: Bools, solved: Segmentation | None) -> Floats:
        """Give the probabilities without the margin: the solved ones where it was free, and coarse ones elsewhere."""
        coarse = self.coarse
        planes = np.zeros((len(self.context.label_map), *indices.shape), np.float32)
        held = (indices > 0) & ~free
        for index in np.unique(coarse.labels[coarse.scores > 0]):
            np.copyto(planes[index - 1], coarse.probability(index, self.box), where=held)
        if solved is not None:
            for index in solved.label_values.tolist():
                np.copyto(planes[index - 1], solved.probability(index)[within(self.box, self.outer)], where=free)
        if self.context.options.seed_weight == np.inf:
            marked: Any = np.nonzero(seeds)
            planes[:, *marked] = 0
            planes[seeds[marked] - 1, *marked] = 1
        return planes
