"""The coarser grid on which the regions of a large image are weighed."""

import math
from functools import cached_property

import numpy as np

from .._arrays import Array, Bools, Integers
from .._boxes import whole
from .._coarse import cell_counts, cell_sums, coarse_factors, settle_cells, touched_cells
from .._design import Design, Prior
from .._inputs import step_ratios
from .._sketch import Sketch
from .scene import Scene

# A mask is too fine for the grid if it fills less than this share of its coarse pixels, or walls take more than this.
_FILLED, _WALLED = 0.75, 0.01


class WorkingGrid:
    """An image of shape (channels, ...) and its mask, averaged down to at most `WORKING_PIXELS`."""

    def __init__(self, image: Array, spacing: tuple[float, ...], mask: Bools | None) -> None:
        shape = image.shape[1:]
        self._image, self._spacing, self._mask = image, spacing, mask
        self._factors = factors = coarse_factors(shape, spacing)
        self._places = [np.arange(n) // factor for n, factor in zip(shape, factors, strict=True)]
        self._counts = cell_counts(whole(shape), factors) if mask is None else cell_sums(mask, whole(shape), factors)
        self._inside: Bools | None = None
        # The numbered parts of a mask that has several, and which are too small for walls to keep them apart.
        self._parts: Integers | None = None
        self._small = np.zeros(0, bool)
        self._too_fine = False
        if mask is not None:
            self._take_mask(mask)

    def _take_mask(self, mask: Bools) -> None:
        from scipy import ndimage  # slow to import

        from .._mask_walls import TILE, mask_walls

        touched, volume = self._counts > 0, math.prod(self._factors)
        walls = mask_walls(mask, self._factors)
        self._inside = touched & ~walls
        self._too_fine = self._counts[touched].mean() < _FILLED * volume or walls[touched].mean() > _WALLED
        parts, count = ndimage.label(mask)
        if count > 1:
            self._parts, self._small = parts, np.bincount(parts.ravel()) <= (TILE + 1) ** mask.ndim * volume

    @cached_property
    def scene(self) -> Scene:
        """What the design knows of the averaged image."""
        image = self._image if self._mask is None else self._image * self._mask
        means = cell_sums(image, whole(image.shape[1:]), self._factors) / np.maximum(self._counts, 1)
        return Scene(means, step_ratios(np.multiply(self._spacing, self._factors).tolist()), self._inside)

    def shrink(self, seeds: Integers, label_count: int) -> Integers | None:
        """Bring seeds to this grid, unless on it a label could be lost to the mask, or cross it."""
        if self._too_fine or (self._parts is not None and self._small[self._parts[seeds != 0]].any()):
            return None
        coarse = np.zeros(self._counts.shape, seeds.dtype)
        where, what = touched_cells(seeds, self._places, coarse.shape)
        settle_cells(coarse, where, what)
        if self._inside is None:
            return coarse
        coarse *= self._inside
        return coarse if len(np.unique(what[coarse.take(where) == what])) == label_count else None

    def enlarge(self, design: Design, shrunk: Integers, seeds: Integers) -> tuple[Integers, Prior]:
        """Give the seeds and prior at full resolution, from a design made here of the `shrunk` seeds."""
        islands = None
        if self._parts is not None:
            unseeded = np.ones(len(self._small), bool)
            unseeded[self._parts[seeds != 0]] = False
            islands = unseeded[self._parts]
        sketch = Sketch.of(design, shrunk, self._inside, self._factors, self._spacing)
        return sketch.enlarge(self._places, seeds, self._mask, islands)
