"""Measurements of labels, and where a result is least sure."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage

from .._grid.axes import SPATIAL
from .._grid.boxes import widen
from .._grid.runs import Runs
from .._paper.result import Segmentation
from .._runtime.arrays import Array
from .label_pixels import LabelPixels

# Doubt is averaged over a window this many of the finest pixels wide, since every outline is in doubt by one pixel.
_WINDOW = 9


def measure(result: Segmentation, *, spacing: Sequence[float] | None = None) -> dict[str, Array]:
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
    # Adding up each run of one label first is many times quicker than looking up the label of every pixel.
    runs = Runs(result.labels)
    values, rows = np.unique(runs.values, return_inverse=True)
    pixels = np.bincount(rows, runs.lengths).astype(np.int64)
    confidence = np.bincount(rows, np.add.reduceat(result.confidence.ravel(), runs.starts)) / pixels
    found = values != 0
    return {
        "label": values[found].astype(np.promote_types(values.dtype, np.uint16)),
        "pixels": pixels[found],
        "size": pixels[found] * (1.0 if spacing is None else float(np.prod(spacing))),
        "mean_confidence": confidence[found],
    }


def measure_labels(
    labels: Array, channels: Mapping[str, Array], *, spacing: Sequence[float], pixel_size: float | None = None
) -> dict[str, Array]:
    """Tabulate each label's size, centroid and intensities, for (z)yx `labels` and named `channels` of that shape.

    The columns are ``label``, ``pixels``, ``size``, ``centroid_y`` and so on (from the first pixel's centre), and
    ``intensity_mean``, ``_std``, ``_min`` and ``_max``, which with several channels end in each one's name. Lengths
    are in the unit of `spacing`. A sheared pixel's area or volume is given as `pixel_size`.
    """
    pixels = LabelPixels(labels)
    size = float(np.prod(spacing)) if pixel_size is None else pixel_size
    table = {"label": pixels.values, "pixels": pixels.counts, "size": pixels.counts * size}
    for letter, centroid in zip(SPATIAL[-labels.ndim :], (pixels.centroids() * spacing).T, strict=True):
        table[f"centroid_{letter}"] = centroid
    for name, channel in channels.items():
        suffix = f"_{name}" if len(channels) > 1 else ""
        for statistic, column in pixels.statistics(channel).items():
            table[f"intensity_{statistic}{suffix}"] = column
    return table


def least_certain_place(
    result: Segmentation, *, spacing: Sequence[float] | None = None, skip: Sequence[Sequence[int]] = ()
) -> tuple[int, ...]:
    """Find the patch where the result is least sure, which is where a stroke helps most.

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
        The index of a doubtful pixel in it.
    """
    confidence = result.confidence
    steps = np.ones(confidence.ndim) if spacing is None else np.array(spacing) / min(spacing)
    window = np.maximum(1, np.round(_WINDOW / steps)).astype(int)
    # Where no label applies, the confidence is 0 but nothing is in doubt.
    reached = (confidence > 0) | (result.labels != 0)
    doubt = ndimage.uniform_filter(np.where(reached, np.square(1 - confidence), np.float32(0)), window) * reached
    for place in skip:
        doubt[tuple(slice(max(0, at - 3 * w), at + 3 * w + 1) for at, w in zip(place, window, strict=True))] = -1
    # A patch of doubt may have a sure middle, as a thin object between two outlines has.
    middle = np.array(np.unravel_index(doubt.argmax(), doubt.shape))
    patch = widen(tuple(map(slice, middle, middle + 1)), (window // 2).tolist(), doubt.shape)
    own = doubt[patch] * np.square(1 - confidence[patch])
    return tuple(
        int(at) + side.start for at, side in zip(np.unravel_index(own.argmax(), own.shape), patch, strict=True)
    )
