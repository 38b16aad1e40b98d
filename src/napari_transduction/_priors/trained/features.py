"""An image as the network takes it."""

from typing import NamedTuple

from ..._runtime.arrays import Bools, Floats


class Features(NamedTuple):
    """At most three channels on one scale."""

    #: Shape (channels, z, y, x), from about 0 to 1, and 0 outside the mask.
    values: Floats
    #: The finest step is 1.
    spacing: tuple[float, ...]
    mask: Bools | None

    @property
    def shape(self) -> tuple[int, ...]:
        """The spatial shape."""
        return self.values.shape[1:]
