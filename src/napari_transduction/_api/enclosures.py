"""Check the boxes and loops that a caller draws round objects."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import extent
from .._grid.checks import checked_label, numbers, same_shape, taking_part
from .._grid.enclosure import Enclosure
from .._runtime.errors import InputError

Boxes: TypeAlias = Mapping[int, tuple[slice | int, ...] | slice | ArrayLike]


def checked_enclosures(boxes: Boxes | None, shape: tuple[int, ...], background: int | None) -> dict[int, Enclosure]:
    """Give each label value's enclosure, within an image of `shape`."""
    if not isinstance(boxes, Mapping | None):
        raise InputError("boxes must map each label to its box, as in {2: np.s_[10:50, 20:80]}.")
    enclosures = {
        checked_label("Each key of boxes", key): _enclosure(key, box, shape) for key, box in (boxes or {}).items()
    }
    if background in enclosures:
        raise InputError(f"Label {background} is the background, which takes no box. Give the box an object's label.")
    return enclosures


def _enclosure(label: int, box: Any, shape: tuple[int, ...]) -> Enclosure:
    name = f"the box of label {label}"
    if isinstance(box, slice):
        box = (box,)
    if not (isinstance(box, tuple) and any(isinstance(side, slice) for side in box)):
        array = numbers(name, box)
        if array.ndim != len(shape):
            raise InputError(f"Give {name} as slices, such as np.s_[10:50, 20:80], or as a mask of the image's shape.")
        inside = taking_part(same_shape(name, array, shape))
        if not inside.any():
            raise InputError(f"The mask given as {name} is empty.")
        return Enclosure.of_pixels(inside)
    if len(box) != len(shape):
        raise InputError(f"There are {len(box)} sides in {name}, but the image has {len(shape)} spatial axes.")
    sides = tuple(_side(name, side, length) for side, length in zip(box, shape, strict=True))
    if min(extent(sides)) <= 0:
        raise InputError(f"No pixel of the image, whose shape is {shape}, lies in {name}: {box}.")
    return Enclosure.of_box(sides)


def _side(name: str, side: Any, length: int) -> slice:
    if isinstance(side, int | np.integer):
        side = slice(side, side + 1 or None)
    if not (isinstance(side, slice) and side.step in (None, 1)):
        raise InputError(f"Each side of {name} must be an index or a slice without a step, not {side!r}.")
    if not all(isinstance(end, int | np.integer | None) for end in (side.start, side.stop)):
        raise InputError(f"The sides of {name} must start and stop at whole numbers, not {side!r}.")
    return slice(*side.indices(length)[:2])
