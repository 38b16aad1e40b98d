"""A coarse copy of a job, for an answer to show while the exact one is on its way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._api.segmenter import Segmenter
from .._grid.coarse import coarse_factors, enlarge, settle_cells, touched_cells
from .._runtime.arrays import Array, Bools

PREVIEW_PIXELS = 100_000


class Preview:
    """Segments the middle pixel of each block of an image. The arguments are those of `Segmenter`."""

    def __init__(self, image: Array, channel_axis: int | None, spacing: Sequence[float], mask: Bools | None) -> None:
        shape = image.shape[: len(spacing)]
        factors = coarse_factors(shape, spacing, PREVIEW_PIXELS)
        self._middles = [np.minimum(np.arange(0, n, f) + f // 2, n - 1) for n, f in zip(shape, factors, strict=True)]
        self._places = [np.arange(n) // f for n, f in zip(shape, factors, strict=True)]
        self._segmenter = Segmenter(
            self.sample(image),
            channel_axis=channel_axis,
            spacing=np.multiply(spacing, factors),
            mask=None if mask is None else self.sample(mask),
        )
        self._coarse: Array | None = None
        self._settled: tuple[Array, Array] | None = None

    def sample(self, array: Array) -> Array:
        """Take an array to the coarse grid. Axes after the spatial ones stay whole."""
        return array[np.ix_(*self._middles)]

    def labels(self, seeds: Array, **options: Any) -> Array:
        """Return rough labels on the full grid. A prior among the options lies on the coarse one."""
        coarse_seeds = np.zeros([len(middles) for middles in self._middles], seeds.dtype)
        if seeds.any():
            settle_cells(coarse_seeds, *touched_cells(seeds, self._places, coarse_seeds.shape))
        self._coarse = self._segmenter.segment(coarse_seeds, **options).labels
        labels = enlarge(self._coarse, self._places)
        if self._settled is None:
            return labels
        # Keep the fine outlines wherever the stroke changed nothing, or the whole stack would flicker.
        exact, before = self._settled
        return np.where(enlarge(self._coarse == before, self._places), exact, labels)

    def settle(self, exact: Array) -> None:
        """Take note of the exact labels that followed the last rough ones."""
        self._settled = None if self._coarse is None else (exact, self._coarse)
        self._coarse = None
