"""Section 5 put to use: free a band round each outline of a rough mask, and solve it again."""

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage import measure

from .._grid import checks
from .._paper.result import Segmentation
from .._runtime.arrays import Integers
from .._runtime.cancel import cancellable
from .._runtime.errors import InputError
from .designer import Designer
from .options import Options, Threshold
from .solve import solve


def refine(
    image: ArrayLike,
    labels: ArrayLike,
    *,
    width: float | None = None,
    threshold: Threshold = "fixed",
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
    threshold : {"fixed", "adaptive"}
        ``"adaptive"`` keeps nearer to the rough outline wherever the image leaves doubt.

    Returns
    -------
    Segmentation
        With the same label values; the background is label 0.
    """
    checked = checks.checked_image(image, channel_axis, spacing, mask)
    rough = checks.numbers("labels", labels)
    runs, values = checks.checked_labels("labels", rough, checked.shape)
    if len(values) < 2:
        raise InputError(f"labels has no outline to refine: every pixel is {values[0]}.")
    width = None if width is None else checks.checked_number("width", width, 1, 1e6)
    # Numbered from 1, since the background is a label to solve for like any other.
    numbered = runs.paint((np.searchsorted(values, runs.values.astype(values.dtype)) + 1).astype(np.int32))
    options = Options(background=1 if values[0] == 0 else None, threshold=threshold)
    grid = checked.squeezed()
    seeds = _cores(numbered.reshape(grid.shape), grid.spacing, width, background=values[0] == 0).reshape(rough.shape)
    with cancellable(cancel):
        request = Designer(checked, None).request(seeds, options)
        used, every = (values[numbers - 1].astype(rough.dtype) for numbers in (request.used, request.label_values))
        return solve(request._replace(options=Options(threshold=threshold), used=used, label_values=every), progress)


def _cores(labels: Integers, spacing: tuple[float, ...], width: float | None, *, background: bool) -> Integers:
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
        objects = deepest[np.unique(regions[labels > background])]
        width = max(3.0, 0.33 * float(np.average(objects, weights=np.sqrt(objects))))
    # Without its spine a limb would have nothing to hold it.
    spine = (depth > 2.5) & (depth + 0.5 >= ndimage.maximum_filter(depth, [2 * int(2 / step) + 1 for step in spacing]))
    cores: Integers = labels * (spine | (depth >= np.minimum(width, 0.6 * deepest)[regions]))
    return cores
