"""A box or a loop that a user has drawn round one object."""

from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Bools
from .boxes import Box, bounding_box, extent


class Enclosure(NamedTuple):
    """The pixels of `box` at which `inside` is true. If it is flat in a volume, it says nothing of the other slices."""

    box: Box
    #: Of the box's shape.
    inside: Bools

    @classmethod
    def of_box(cls, box: Box) -> "Enclosure":
        """Enclose all of a box."""
        return cls(box, np.broadcast_to(True, extent(box)))

    @classmethod
    def of_pixels(cls, marked: Bools) -> "Enclosure":
        """Enclose the marked pixels of an image, of which there must be one."""
        box = bounding_box(marked)
        return cls(box, marked[box].copy())
