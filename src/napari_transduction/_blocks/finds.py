"""The objects that a model finds in an image in blocks, as further seeds."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._grid.boxes import Box, extent
from .._grid.lazy import LazyArray
from .._grid.volume import VolumeAxes
from .._priors import Teaching
from .._priors.learnt.finder import Finder
from .._priors.method import Piece
from .._runtime.arrays import Array, Integers
from .sampler import Sampler
from .workers import Progress


@dataclass(frozen=True, eq=False)
class SeedsWithClicks:
    """See `Sliceable`. Painted seeds, and at each of some `pixels`, in raster order, a label from `first` on."""

    painted: LazyArray
    pixels: Integers
    first: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The image's."""
        return self.painted.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The smallest that holds the labels."""
        return np.min_scalar_type(self.first + len(self.pixels))

    def __getitem__(self, key: Box) -> Array:
        ranges = [range(*part.indices(length)) for part, length in zip(key, self.shape, strict=True)]
        box = tuple(slice(each.start, each.stop) for each in ranges)
        seeds = self.painted[box].astype(self.dtype)
        start, stop = np.searchsorted(self.pixels[:, 0], [box[0].start, box[0].stop]).tolist()
        local = self.pixels[start:stop] - [part.start for part in box]
        inside = np.flatnonzero(np.all((local >= 0) & (local < extent(box)), 1))
        seeds[*local[inside].T] = inside.astype(np.uint64) + np.uint64(self.first + start)
        return seeds[tuple(slice(None, None, each.step) for each in ranges)]


def with_finds(sampler: Sampler, model: Teaching, highest: int, progress: Progress) -> SeedsWithClicks:
    """Search every block. The labels follow `highest`, in the same order as in memory."""
    find = functools.partial(_find, Finder.fit(model, sampler), model.least_score, sampler.label_map.background_index)
    shape = sampler.plan.grid.fine_shape
    found = np.concatenate([np.zeros((0, 3), np.intp), *sampler.over_blocks(find, progress)])
    flat = np.ravel_multi_index(tuple(found.T), VolumeAxes(shape).take(shape, 1))
    return SeedsWithClicks(sampler.inputs.seeds, np.transpose(np.unravel_index(np.unique(flat), shape)), highest + 1)


def _find(finder: Finder, least_score: float, background_index: int, piece: Piece, inner: Box) -> Integers:
    """Give the finds within a block's own box, as pixels of the whole image."""
    pixels, scores = finder.find(piece, background_index)
    local = pixels - [part.start for part in inner]
    kept: Integers = pixels[(scores >= least_score) & np.all((local >= 0) & (local < extent(inner)), 1)] + piece.starts
    return kept
