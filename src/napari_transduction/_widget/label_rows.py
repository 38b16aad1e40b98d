"""The rows of the list of labels, from arrays. This runs off the main thread."""

from collections.abc import Collection
from math import prod

import numpy as np

from .._annotation.label_pixels import LabelPixels
from .._grid.lazy import LazyArray
from .._grid.runs import Runs
from .._runtime.arrays import Array
from .current_labels import CurrentLabels
from .label_table import Row

# A frame with more pixels than this is too slow to measure after every edit.
_MOST_PIXELS = 1 << 29


def label_rows(
    current: CurrentLabels,
    frame: int,
    seeds: LazyArray | None,
    numbers: dict[int, int],
    background: int | None,
    locked: Collection[int],
) -> list[Row]:
    """List each label that a frame holds, that is painted on it or that has a name, and the background.

    `numbers` gives the accepted object that a label of the seeds adds to.
    """
    measured: dict[int, tuple[float, float | None, tuple[int, ...]]] = {}
    painted_as = {number: label for label, number in numbers.items() if number != label}
    painted = set(current.painted_names)
    accepted = set(current.finished_names)
    if prod(current.axes.frame_shape) <= _MOST_PIXELS:
        labels, renumbered = current.read(frame)
        painted_as |= renumbered
        measured = _measured(current, frame, LabelPixels(labels))
        box = current.axes.box(frame)
        if current.finished is not None:
            accepted.update(_values(current.finished[box]))
        if seeds is not None and seeds.in_memory:
            painted.update(_values(seeds[box]))
    taken = set(painted_as.values())
    listed = (painted - taken) | measured.keys() | current.finished_names.keys() | {*locked, background or 0}
    rows = []
    for number in sorted(listed - {0}):
        label = painted_as.get(number, None if number in taken else number)
        is_background = number == background and number not in measured
        if label == background and not is_background:
            label = None
        size, mean, place = measured.get(number, (None, None, None))
        name = current.name_of(number, painted_as)
        remark = "background" if is_background else ""
        rows.append(Row(number, label, name, remark, size, mean, place, number in locked, number in accepted))
    return rows


def _values(labels: Array) -> list[int]:
    return list(np.unique(Runs(np.asarray(labels)).values).tolist())


def _measured(
    current: CurrentLabels, frame: int, pixels: LabelPixels
) -> dict[int, tuple[float, float | None, tuple[int, ...]]]:
    """Give each label's size, its mean on the first channel unless that is on disk, and a pixel of it."""
    sizes = pixels.counts * current.pixel_size
    means = [None] * len(sizes)
    if len(sizes) and all(image.pixels.in_memory for image in current.images.values()):
        means = pixels.mean(next(iter(current.channels(frame).values()))).tolist()
    rows = zip(sizes.tolist(), means, map(tuple, pixels.middles().tolist()), strict=True)
    return dict(zip(pixels.values.tolist(), rows, strict=True))
