"""Boxes and loops that are drawn round objects, as `segment` takes them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from skimage.draw import polygon2mask

from .._grid.boxes import Box, extent, overlap, spanning, within
from .._runtime.arrays import Array, Bools


class Loop(NamedTuple):
    """A polygon round one object, on one slice of a frame."""

    label: int
    frame: int
    corners: tuple[tuple[int, ...], ...]
    """Pixels in the frame's space."""

    @property
    def box(self) -> Box:
        """The box round the corners, which may reach beyond the image."""
        return spanning(np.transpose(self.corners))

    @property
    def plane(self) -> list[int]:
        """The axes that it was drawn along. A stray click or a straight line has fewer than two."""
        return [axis for axis, length in enumerate(extent(self.box)) if length > 1]


def boxes_in(loops: Iterable[Loop], frame: int, region: Box) -> dict[int, Box | Bools]:
    """Give each label's box, or the mask of its loop, within a region of one frame."""
    boxes: dict[int, Box | Bools] = {}
    for loop in loops:
        shared = overlap(loop.box, region)
        if loop.frame != frame or len(loop.plane) != 2 or shared is None:
            continue
        corners = np.array(loop.corners)[:, loop.plane]
        if _is_box(corners):
            boxes[loop.label] = within(shared, region)
            continue
        sides = [shared[axis] for axis in loop.plane]
        inside = polygon2mask(extent(tuple(sides)), corners - [side.start for side in sides])
        if inside.any():
            mask = np.zeros(extent(region), bool)
            mask[within(shared, region)] = inside.reshape(extent(shared))
            boxes[loop.label] = mask
    return boxes


def _is_box(corners: Array) -> bool:
    """Tell an upright rectangle, or its diagonal, from any other polygon."""
    return len(corners) in (2, 4) and all(len(np.unique(line)) == 2 for line in corners.T)
