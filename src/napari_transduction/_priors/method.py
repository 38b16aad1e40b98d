"""The interface of a method: it is fitted to an image and its seeds once, and then designs any box.

An image in memory is one box. Labels are indices of a `LabelMap`, and boxes have the three axes of a `PreparedImage`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from .._grid.boxes import Box
from .._paper.design import Design
from .._runtime.arrays import Integers
from .intensity import IntensityScale, lattice
from .prepared import PreparedImage

T = TypeVar("T")


class Reduced(NamedTuple):
    """An image and its seeds on a grid that fits in memory."""

    prepared: PreparedImage
    seeds: Integers
    #: Where the prepared image lies on that grid, and the size of a pixel of the grid in the image's own.
    box: Box
    factors: tuple[int, ...]
    #: The grid's finest step, in the image's.
    stretch: float = 1.0
    #: The margin in pixels that will be read with each box.
    margin: int = 0


class Piece(NamedTuple):
    """A box of an image at full resolution, and its seeds."""

    prepared: PreparedImage
    seeds: Integers
    #: The box's first pixel.
    starts: tuple[int, ...] = (0, 0, 0)

    def middle(self, pixels: float) -> Box:
        """Give a box of about so many pixels, round a pixel in the middle of the mask."""
        shape = np.array(self.prepared.shape)
        centre = shape // 2
        if (mask := self.prepared.mask) is not None:
            inside = np.transpose(lattice(mask.shape, mask))
            centre = inside[np.square(inside - inside.mean(0)).sum(1).argmin()]
        sides = np.ceil(shape * min(1, pixels / shape.prod()) ** (1 / max(1, self.prepared.ndim))).astype(int)
        starts = (centre - sides // 2).clip(0, shape - sides)
        return tuple(map(slice, starts.tolist(), (starts + sides).tolist()))


class Sample(Protocol):
    """What a method may see of an image that may not fit in memory."""

    @property
    def scale(self) -> IntensityScale:
        """The intensity scale at full resolution."""

    @property
    def reduced(self) -> Reduced:
        """The whole image, as finely as memory allows."""

    @property
    def pixel_size(self) -> float | None:
        """The finest step in the caller's unit, if a spacing was given."""

    @property
    def adaptations(self) -> dict[str, Any]:
        """How the image was last adapted to a model, by that model's digest. Seeds have no part in it."""

    def survey(self, describe: Callable[[Piece], T]) -> list[T]:
        """Describe pieces from all over the image, which hold seeds of each label. `describe` may be pickled."""


class Fitted(Protocol):
    """A method's fit to one image and its seeds. It can be pickled."""

    @property
    def scale(self) -> IntensityScale:
        """The scale of the prepared images that `design` takes."""

    @property
    def learns(self) -> bool:
        """It gives a prior, which may contradict a coarse solution anywhere."""

    @property
    def varies(self) -> bool:
        """Its prior may favour more than one label."""

    @property
    def smooth(self) -> bool:
        """Away from outlines its prior has no detail that the coarse level lacks, so blocks solve only a band."""

    def within(self, box: Box) -> "Fitted":
        """Keep only what a box needs."""

    def design(self, prepared: PreparedImage, box: Box, seeds: Integers, anchors: Integers) -> Design:
        """Design the system of a box, whose pixels are `prepared`.

        A label is offered only in the parts of the mask where it occurs in `anchors`.
        """


class Method(Protocol):
    """A way to choose edge weights, further seeds and a prior."""

    @property
    def scores_every_label(self) -> bool:
        """Its prior has a row for each label, and not two rows."""

    @property
    def many_objects(self) -> bool:
        """It expects objects too small for a coarse grid, which boxes need a wide margin to hold."""

    @property
    def finds_background(self) -> bool:
        """It needs no seeds of the background."""

    def fit(self, sample: Sample, background_index: int) -> Fitted:
        """Fit to a sample. `background_index` is that of the label that means "nothing here", or 0."""
