"""An image in memory, as the sample from which a method learns."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .._grid.boxes import whole
from .._runtime.arrays import Integers
from .intensity import IntensityScale
from .method import Piece, Reduced
from .prepared import PreparedImage

T = TypeVar("T")


class WholeImage(NamedTuple):
    """See `Sample`. `seeds` has the prepared image's shape."""

    prepared: PreparedImage
    seeds: Integers
    pixel_size: float | None = None

    @property
    def scale(self) -> IntensityScale:
        """The prepared image's own."""
        return self.prepared.scale

    @property
    def reduced(self) -> Reduced:
        """The image as it is."""
        return Reduced(self.prepared, self.seeds, whole(self.prepared.shape), (1, 1, 1))

    @property
    def adaptations(self) -> dict[str, Any]:
        """The prepared image keeps them."""
        return self.prepared.adaptations

    def survey(self, describe: Callable[[Piece], T]) -> list[T]:
        """Describe the image as one piece."""
        return [describe(Piece(self.prepared, self.seeds))]
