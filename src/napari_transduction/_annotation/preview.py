"""A coarse copy of a frame, for an answer to show while the exact one is on its way."""

from collections.abc import Sequence

import numpy as np

from .._api.options import SolveKeywords
from .._api.segmenter import Segmenter
from .._grid.coarse import CoarseGrid
from .._priors.user import UserPrior
from .._runtime.arrays import Array, Bools

PREVIEW_PIXELS = 100_000


class Preview:
    """Segments a subsampled image, whose channels come last. The arguments are those of `Segmenter`."""

    def __init__(self, image: Array, channel_axis: int | None, spacing: Sequence[float], mask: Bools | None) -> None:
        self._grid = CoarseGrid.at_most(PREVIEW_PIXELS, image.shape[: len(spacing)], spacing)
        # Averaging would read every pixel, and delay the first answer.
        self._segmenter = Segmenter(
            self._grid.sample(image),
            channel_axis=channel_axis,
            spacing=np.multiply(spacing, self._grid.factors),
            mask=None if mask is None else self._grid.sample(mask),
        )
        self._coarse: Array | None = None
        self._settled: tuple[Array, Array] | None = None

    def labels(self, seeds: Array, options: SolveKeywords) -> Array:
        """Return rough labels on the full grid."""
        if isinstance(prior := options.get("prior"), UserPrior):
            options = options | {"prior": prior.map(self._grid.sample)}
        self._coarse = self._segmenter.segment(self._grid.seeds(seeds), **options).labels
        labels = self._grid.enlarge(self._coarse)
        if self._settled is None:
            return labels
        # Keep the fine outlines wherever the stroke changed nothing, or the whole result would flicker.
        exact, before = self._settled
        return np.where(self._grid.enlarge(self._coarse == before), exact, labels)

    def settle(self, exact: Array) -> None:
        """Take note of the exact labels that followed the last rough ones."""
        self._settled = None if self._coarse is None else (exact, self._coarse)
        self._coarse = None
