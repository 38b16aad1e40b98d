"""An array whose boxes are worked out when they are read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._grid.boxes import Box
from .._runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Computed:
    """A function of a box of space, as a `Sliceable`. Further axes come whole."""

    compute: Callable[[Box], Array]
    space: tuple[int, ...]
    dtype: Any
    channels: tuple[int, ...] = ()
    chunks: tuple[int, ...] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """Length of each axis."""
        return self.space + self.channels

    def __getitem__(self, key: Box) -> Array:
        return self.compute(key[: len(self.space)]).astype(self.dtype, copy=False)
