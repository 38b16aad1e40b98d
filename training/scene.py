"""A labelled image to learn from."""

from typing import NamedTuple

from napari_transduction._runtime.arrays import Array, Bools, Floats, Integers

UNKNOWN = 0
BACKGROUND = 1


class Scene(NamedTuple):
    """An image of shape (channels, ...) and its truth, in which structures are numbered from 2."""

    image: Floats
    truth: Integers
    #: The finest step is 1.
    spacing: Array
    #: The structures are many objects of one kind.
    cells: bool
    mask: Bools | None = None
