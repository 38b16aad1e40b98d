"""What a result says about its labels, and where it is least sure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .._compile import compiled
from .._result import Segmentation

# Doubt is averaged over a window this many of the finest pixels wide, since every outline is in doubt by one pixel.
_WINDOW = 9


def measure(result: Segmentation, *, spacing: Sequence[float] | None = None) -> dict[str, NDArray[Any]]:
    """Tabulate each label's size and mean confidence.

    Parameters
    ----------
    result : Segmentation
        What `segment` returned.
    spacing : sequence of float, optional
        The pixels' physical size along each axis.

    Returns
    -------
    dict of arrays
        The columns ``label``, ``pixels``, ``size`` (area or volume, in the units of `spacing`) and
        ``mean_confidence``. The background, and labels that won no pixel, have no row.
    """
    kind = np.promote_types(result.labels.dtype, np.uint16 if result.labels.dtype.kind != "f" else np.float32)
    values = result.label_values.astype(kind)
    counts, sums = _totals(result.labels.astype(kind, copy=False).ravel(), result.confidence.ravel(), values)
    found = counts > 0
    return {
        "label": values[found],
        "pixels": counts[found],
        "size": counts[found] * (1.0 if spacing is None else float(np.prod(spacing))),
        "mean_confidence": sums[found] / counts[found],
    }


@compiled
def _totals(
    labels: NDArray[Any], confidence: NDArray[np.float32], values: NDArray[Any]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    counts, sums = np.zeros(values.size, np.int64), np.zeros(values.size)
    start = 0
    while start < labels.size:
        stop, total = start, 0.0
        while stop < labels.size and labels[stop] == labels[start]:
            total += confidence[stop]
            stop += 1
        if labels[start] != 0:
            row = np.searchsorted(values, labels[start])
            counts[row] += stop - start
            sums[row] += total
        start = stop
    return counts, sums


def least_certain_place(
    result: Segmentation, *, spacing: Sequence[float] | None = None, skip: Sequence[Sequence[int]] = ()
) -> tuple[int, ...]:
    """Find the middle of the patch where the result is least sure, which is where a stroke helps most.

    Parameters
    ----------
    result : Segmentation
        What `segment` returned.
    spacing : sequence of float, optional
        As for `segment`.
    skip : sequence of positions
        Places already looked at. The answer keeps away from them.

    Returns
    -------
    tuple of int
        The index of a pixel.
    """
    confidence = result.confidence
    steps = np.ones(confidence.ndim) if spacing is None else np.array(spacing) / min(spacing)
    window = np.maximum(1, np.round(_WINDOW / steps)).astype(int)
    # Where no label applies, the confidence is 0 but nothing is in doubt.
    undecided = (confidence > 0) | (result.labels != 0)
    doubt = ndimage.uniform_filter(np.where(undecided, np.square(1 - confidence), np.float32(0)), window) * undecided
    for place in skip:
        doubt[tuple(slice(max(0, at - 3 * w), at + 3 * w + 1) for at, w in zip(place, window, strict=True))] = -1
    return tuple(int(index) for index in np.unravel_index(doubt.argmax(), doubt.shape))
