"""A stroke on the finished labels, as the pixels of the mistake that it lies in."""

import threading
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from .._api.touch_up import touch_up
from .._grid.axes import Axes
from .._grid.boxes import whole
from .._runtime.arrays import Array, Integers
from .computed import Computed
from .request import Request


class Stroke(NamedTuple):
    """Pixels of one frame's space, and the label that they are to have, which may be 0."""

    frame: int
    pixels: tuple[Integers, ...]
    label: int

    @classmethod
    def between(cls, before: Array, after: Array, axes: Axes, frame: int) -> "Stroke | None":
        """Find what was painted, in two copies of a frame that have all the grid's axes."""
        index = np.unravel_index(np.flatnonzero(before != after), before.shape)
        if not len(index[0]):
            return None
        return cls(frame, tuple(index[axis] for axis in axes.space), int(after[index][0]))


def mistake_under(
    stroke: Stroke, request: Request, labels: Array, locked: Collection[int], cancel: threading.Event
) -> tuple[Integers, ...]:
    """List the pixels of a frame's `labels` that take a stroke's label. The image is read only round them."""
    image = request.image
    corner, channel_axis = image.read(stroke.frame, (slice(0, 1),) * labels.ndim)
    pixels = Computed(
        lambda box: image.read(stroke.frame, box)[0], labels.shape, corner.dtype, corner.shape[labels.ndim :]
    )
    eraser = None if stroke.label else int(labels.max()) + 1
    strokes = np.zeros(labels.shape, np.min_scalar_type(eraser or stroke.label))
    strokes[stroke.pixels] = eraser or stroke.label
    return touch_up(
        pixels,  # type: ignore[arg-type]
        labels,
        strokes,
        background=eraser,
        locked=locked,
        channel_axis=channel_axis,
        spacing=image.spacing,
        mask=None if request.mask is None else request.read(request.mask, stroke.frame, whole(labels.shape)),
        cancel=cancel,
    ).changed
