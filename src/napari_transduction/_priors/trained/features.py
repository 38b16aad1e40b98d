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

    @property
    def ndim(self) -> int:
        """2 for an image of one slice, and otherwise 3."""
        return 2 if self.values.shape[1] == 1 else 3

    @property
    def slice_axis(self) -> int:
        """The axis with the thickest steps, which the network takes as its first."""
        return 0 if self.ndim == 2 else self.spacing.index(max(self.spacing))
