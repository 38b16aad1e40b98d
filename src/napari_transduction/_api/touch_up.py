"""Correct a label image where strokes say so, and nowhere else."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import Box, extent
from .._grid.checks import (
    checked_channel_axis,
    checked_label,
    checked_labels,
    checked_spacing,
    numbers,
    same_shape,
    taking_part,
)
from .._grid.image import CheckedImage, checked_image
from .._grid.labels import LabelMap, holding
from .._grid.lazy import sliceable
from .._grid.volume import VolumeAxes
from .._priors.corrector import Corrector
from .._runtime.arrays import Array
from .._runtime.cancel import cancellable
from .._runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class TouchUp:
    """What `touch_up` returns.

    Attributes
    ----------
    labels : ndarray
        The corrected labels, as a new array.
    changed : tuple of ndarray
        The indices of the pixels that changed.
    previous : ndarray
        Their values before, so that ``labels[changed] = previous`` undoes it exactly.
    """

    labels: Array
    changed: tuple[Array, ...]
    previous: Array


def touch_up(
    image: ArrayLike,
    labels: ArrayLike,
    strokes: ArrayLike,
    *,
    background: int | None = None,
    locked: Iterable[int] = (),
    channel_axis: int | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    cancel: threading.Event | None = None,
) -> TouchUp:
    """Give the whole of the mistake that each stroke lies in to that stroke's label.

    A pixel changes only if changed pixels join it to a stroke, and only to that stroke's label. The image is read only
    round the mistakes, so it may be a Dask or Zarr array.

    Parameters
    ----------
    image, channel_axis, spacing, mask, cancel
        As for `segment`. Pixels outside the mask stay as they are.
    labels : array_like
        Any label image, with 0 for nothing and no negative value.
    strokes : array_like
        A label value where painted, and 0 elsewhere. A new value adds an object. A stroke that agrees with `labels`
        changes nothing, and its pixels are kept from other strokes.
    background : int, optional
        Strokes of this value erase.
    locked : iterable of int
        Values of `labels` that neither lose nor gain a pixel.

    Returns
    -------
    TouchUp
        The labels, and what changed.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.kron([[0, 0, 0, 0], [0, 9, 9, 0], [0, 0, 0, 0]], np.ones((20, 20)))
    >>> labels = np.zeros(image.shape, int)
    >>> labels[20:40, 20:45] = 2
    >>> strokes = np.zeros_like(labels)
    >>> strokes[30, 52] = 2
    >>> int(touch_up(image, labels, strokes).labels[25, 56])
    2
    """
    pixels = sliceable("image", image, hidden=np.nan)
    channel_axis = checked_channel_axis(channel_axis, pixels.shape)
    shape = tuple(length for axis, length in enumerate(pixels.shape) if axis != channel_axis)
    axes = VolumeAxes.of(shape)
    steps = checked_spacing(spacing, len(shape))
    allowed = None if mask is None else same_shape("mask", numbers("mask", mask), shape)
    present = numbers("labels", labels)
    highest = checked_labels("labels", present, shape)[1][-1]
    runs, painted = checked_labels("strokes", numbers("strokes", strokes), shape)
    label_map = LabelMap(painted[painted > 0], None if background is None else checked_label("background", background))
    values = label_map.to_labels(np.arange(len(label_map) + 1))
    fixed = _checked_locks(locked)
    corrected = np.array(present, holding(present.dtype, int(max(values.max(), highest))), order="C")

    def read(box: Box) -> CheckedImage:
        crop = axes.to_image(box)
        at = crop if channel_axis is None else (*crop[:channel_axis], slice(None), *crop[channel_axis:])
        checked = checked_image(pixels[at], channel_axis, steps, None if allowed is None else allowed[crop])
        return checked.as_volume(extent(box), axes.spacing(steps))

    corrections = []
    if len(label_map):
        indices = label_map.seed_indices(runs).reshape(axes.shape)
        if allowed is not None:
            indices *= taking_part(allowed).reshape(axes.shape)
        corrector = Corrector(read, axes.spacing(steps), corrected.reshape(axes.shape), indices, values, 0, fixed)
        with cancellable(cancel):
            corrections = corrector.correct()
    changed = np.unique(np.concatenate([np.empty(0, np.intp), *(each.pixels for each in corrections)]))
    where = np.unravel_index(changed, shape)
    differs = corrected[where] != present[where]
    where = tuple(line[differs] for line in where)
    return TouchUp(corrected, where, present[where])


def _checked_locks(locked: Any) -> list[int]:
    if isinstance(locked, str) or not isinstance(locked, Iterable):
        raise InputError(f"locked must be a list of label values, such as [3], not {locked!r}.")
    return [0 if value == 0 else checked_label("Each of locked", value) for value in locked]
