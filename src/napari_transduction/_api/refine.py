"""Section 5 put to use: free a band round each outline of a rough mask, and solve it again."""

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage import measure

from .._grid.checks import checked_labels, checked_number, numbers
from .._grid.image import checked_image
from .._grid.labels import LabelMap
from .._paper.result import Segmentation
from .._runtime.arrays import Integers
from .._runtime.cancel import cancellable
from .._runtime.errors import InputError
from .designer import Designer
from .options import Options, Threshold


def refine(
    image: ArrayLike,
    labels: ArrayLike,
    *,
    width: float | None = None,
    threshold: Threshold = Options.threshold,
    channel_axis: int | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
) -> Segmentation:
    """Move the outlines of a rough label image onto the image's edges.

    Parameters
    ----------
    image, channel_axis, spacing, mask, progress, cancel
        As for `segment`.
    labels : array_like
        The rough mask or label image, with 0 for the background. Every object keeps its core, so none vanishes.
    width : float, optional
        How far an outline may move, in steps along the finest axis. By default it follows the size of the objects.
    threshold : {"fixed", "adaptive"}, default "fixed"
        ``"adaptive"`` keeps nearer to the rough outline wherever the image leaves doubt.

    Returns
    -------
    Segmentation
        With the same label values; the background is label 0.
    """
    checked = checked_image(image, channel_axis, spacing, mask)
    rough = numbers("labels", labels)
    runs, values = checked_labels("labels", rough, checked.shape)
    if len(values) < 2:
        raise InputError(f"labels has no outline to refine: every pixel is {values[0]}.")
    width = None if width is None else checked_number("width", width, 1, 1e6)
    # Indices serve as the seeds' values, since the background, 0, is a label to solve for like any other.
    rough_map = LabelMap(values)
    has_background = bool(values[0] == 0)
    options = Options(background=1 if has_background else None, threshold=threshold)
    squeezed = checked.squeezed()
    indices = runs.decode(rough_map.indices(runs.values)).reshape(squeezed.shape)
    seeds = _cores(indices, squeezed.spacing, width, background_index=int(has_background)).reshape(rough.shape)
    dtype = rough.dtype.newbyteorder("=")
    with cancellable(cancel):
        design = Designer(checked, None).design(seeds, options)
        return design._replace(
            label_map=LabelMap(rough_map.to_values(design.label_map.values).astype(dtype)),
            label_values=rough_map.to_values(design.label_values).astype(dtype),
        ).solve(progress)


def _cores(labels: Integers, spacing: tuple[float, ...], width: float | None, *, background_index: int) -> Integers:
    """Keep the pixels deeper than `width` in their region, and the middle of any region that has none."""
    depth = np.full(labels.shape, np.inf, np.float32)
    for axis, step in enumerate(spacing):
        along = labels.swapaxes(0, axis)
        near = depth.swapaxes(0, axis)
        outline = along[1:] != along[:-1]
        for side in (near[1:], near[:-1]):
            side[outline] = np.minimum(side[outline], step / 2)
    distance, nearest = ndimage.distance_transform_edt(np.isinf(depth), spacing, return_indices=True)
    depth = distance + depth[*nearest]
    regions = measure.label(labels, connectivity=1)
    deepest = np.zeros(regions.max() + 1)
    np.maximum.at(deepest, regions.ravel(), depth.ravel())
    if width is None:
        objects = deepest[np.unique(regions[labels != background_index])]
        width = max(3.0, 0.33 * float(np.average(objects, weights=np.sqrt(objects))))
    # The medial axis is kept too, or a thin limb would have nothing to hold it.
    medial = (depth > 2.5) & (depth + 0.5 >= ndimage.maximum_filter(depth, [2 * int(2 / step) + 1 for step in spacing]))
    return np.where(medial | (depth >= np.minimum(width, 0.6 * deepest)[regions]), labels, 0)
