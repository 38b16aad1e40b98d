"""An image as the classifier and the networks see it: resampled, in slices, and described in cells of two pixels."""

import functools
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from ..._runtime.arrays import Array, Bools, Floats, Integers
from ..filters import dilated_blur, smooth
from ..intensity import lattice
from .filter_bank import responses
from .resampling import Resampling

#: The networks take slices whose sides are multiples of this.
MULTIPLE = 16
_SAMPLES = 2000

T = TypeVar("T")


class Layout(NamedTuple):
    """What each column of a description is."""

    kinds: tuple[str, ...]
    levels: tuple[int, ...]

    def columns(self, kind: str, level: int | None = None) -> Bools:
        """Mark the columns of one kind, perhaps of one level."""
        return np.array([own == kind and level in (None, at) for own, at in zip(self.kinds, self.levels, strict=True)])


class View:
    """A box of an image, which begins at `starts`, with pixels `zoom` times as large as its finest.

    `channels` and their `leading` mixtures have shape (n, z, y, x). The view puts the thickest axis first, as slices.
    """

    def __init__(
        self,
        channels: Floats,
        leading: Floats,
        spacing: Array,
        mask: Bools | None,
        zoom: float = 1.0,
        starts: tuple[int, ...] = (0, 0, 0),
    ) -> None:
        shape = channels.shape[1:]
        self.ndim = 2 if shape[0] == 1 else 3
        self._slice_axis = 0 if self.ndim == 2 else int(np.argmax(spacing))
        self._mask = mask
        self._shape = shape
        order = self._swapped(range(3))
        spacing = np.where(np.arange(3) < 3 - self.ndim, np.inf, spacing[list(order)])
        # Thick steps are never divided, since that would only add pixels.
        steps = np.maximum(zoom / spacing, [1, min(zoom, 1), min(zoom, 1)])
        multiples = (1, MULTIPLE, MULTIPLE)
        self._pixels = Resampling.over(self._swapped(shape), steps.tolist(), self._swapped(starts), multiples)
        #: The size of the view's pixels along each of its axes; the finest is 1.
        self.spacing: Array = spacing * steps / zoom
        slices = max(1.0, 2 / self.spacing[0])
        first = round((starts[self._slice_axis] + self._pixels.origin[0] + 0.5) / steps[0] - 0.5)
        self._cells = Resampling.over(self._pixels.shape, (slices, 2, 2), (first, 0, 0))

        def resampled(planes: Floats) -> Floats:
            return self._pixels.forward(_filled(planes.swapaxes(1, 1 + self._slice_axis), mask, order, spacing))

        self._leading = resampled(leading)
        cells = self._cells.forward(self._leading)
        others = cells if channels is leading else self._cells.forward(resampled(channels))
        detail = np.sqrt(np.maximum(self._cells.forward(np.square(self._leading[:1]))[0] - np.square(cells[0]), 0))
        bank = list(responses(others, cells, detail, self.spacing * self._cells.steps / 2, self.ndim))
        self.layout = Layout(tuple(each.kind for each in bank), tuple(each.level for each in bank))
        #: A flat plane of the cells for each column.
        self.planes = [each.values.ravel() for each in bank]

    @property
    def shape(self) -> tuple[int, ...]:
        """The view's pixels."""
        return self._pixels.shape

    @property
    def finite_spacing(self) -> Array:
        """The spacing, with 1 for an axis that the image lacks."""
        return np.where(np.isfinite(self.spacing), self.spacing, 1)

    @functools.cached_property
    def high_passed(self) -> Floats:
        """The leading mixtures without what varies more slowly than the responses of kind "contrast"."""
        surround = functools.reduce(dilated_blur, [(0, gap, gap) for gap in (1, 2, 4, 8)], self._leading)
        return self._leading - surround

    @functools.cached_property
    def sample(self) -> Floats:
        """Describe pixels from all over the mask, in rows."""
        pixels = lattice(self._shape, self._mask)
        # The golden ratio keeps the choice out of step with the lattice's rows.
        chosen = np.sort(np.argsort(np.arange(len(pixels[0])) * 0.6180339887 % 1)[:_SAMPLES])
        return self.describe(self.cells_under(tuple(line[chosen] for line in pixels)))

    def cells_under(self, pixels: tuple[Array, ...]) -> Integers:
        """Give the flat index of the cell that holds each of some of the image's pixels."""
        return self.cells_of(self.points_under(pixels))

    def points_under(self, pixels: tuple[Array, ...]) -> tuple[Integers, ...]:
        """Index the view's pixel that is nearest to each of some of the image's."""
        return self._pixels.nearest_points(self._swapped(pixels))

    def covered(self) -> Bools:
        """Mark the view's pixels that lie on the image, and not in the padding round it."""
        covered = np.zeros(self.shape, bool)
        corners = self.points_under(tuple(np.array([0, count - 1]) for count in self._shape))
        covered[tuple(slice(first, last + 1) for first, last in corners)] = True
        return covered

    def cells_of(self, points: tuple[Array, ...]) -> Integers:
        """Give the flat index of the cell that holds each of some of the view's pixels."""
        return np.asarray(np.ravel_multi_index(self._cells.nearest_points(points), self._cells.shape))

    def describe(self, cells: Integers) -> Floats:
        """Give the responses of some cells, in rows."""
        return np.stack([plane.take(cells) for plane in self.planes], 1)

    def pooled(self, values: Floats, sigma: float) -> Floats:
        """Blur a flat plane of the cells by `sigma` of the view's pixels."""
        return smooth(values.reshape(1, *self._cells.shape), sigma, self.spacing * self._cells.steps).ravel()

    def in_slices(self, values: Floats) -> Floats:
        """Lay flat planes of the cells on every slice, as (slices, n, y / 2, x / 2)."""
        _, height, width = self._cells.shape
        along = self._cells._replace(source_shape=(self.shape[0], height, width), steps=(self._cells.steps[0], 1, 1))
        planes = along._replace(origin=(along.origin[0], 0, 0)).back(values.reshape(-1, *self._cells.shape))
        return planes.swapaxes(0, 1)

    def to_image(self, planes: Floats) -> Floats:
        """Interpolate planes of the view's pixels at the image's."""
        return self._pixels.back(planes).swapaxes(1, 1 + self._slice_axis)

    def image_pixels(self, points: tuple[Array, ...]) -> tuple[Integers, ...]:
        """Index the image's pixel that is nearest to each of some of the view's."""
        return self._swapped(self._pixels.nearest_pixels(points))

    def labels_from(self, labels: Array) -> Array:
        """Take an array on the image's pixels to the view's, by nearest neighbour."""
        taken: Array = labels[self.image_pixels(np.ix_(*map(np.arange, self.shape)))]
        return taken

    def labels_to_image(self, labels: Array) -> Array:
        """Undo `labels_from`."""
        taken: Array = labels[self.points_under(np.ix_(*map(np.arange, self._shape)))]
        return taken

    def _swapped(self, values: Iterable[T]) -> tuple[T, ...]:
        swapped = list(values)
        swapped[0], swapped[self._slice_axis] = swapped[self._slice_axis], swapped[0]
        return tuple(swapped)


def column_count(channels: int, ndim: int) -> int:
    """Count the responses that describe a cell."""
    blank = np.zeros((channels, ndim - 1, 1, 1), np.float32)
    return len(View(blank, blank[:3], np.ones(3), None).planes)


def _filled(planes: Floats, mask: Bools | None, order: tuple[int, ...], spacing: Array) -> Floats:
    """Continue the planes smoothly beyond the mask, whose edge would otherwise look like a structure."""
    if mask is None:
        return planes
    inside = mask.transpose(order)
    weighted = np.concatenate([planes * inside, inside[None]], dtype=np.float32)
    total = np.float32(1e-9) * weighted.mean((1, 2, 3), keepdims=True)
    for level in range(5):
        weighted = dilated_blur(weighted, tuple(np.rint(2**level / spacing).astype(int).tolist()))
        total = total + np.float32(16.0**-level) * weighted
    return np.where(inside, planes, total[:-1] / total[-1])
