"""Section 5 put to use: free a band round each outline of a rough mask, and solve it again."""

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from . import _inputs
from ._result import Segmentation
from ._segmenter import Segmenter


def refine(
    image: ArrayLike,
    labels: ArrayLike,
    *,
    width: float | None = None,
    channel_axis: int | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
) -> Segmentation:
    """Move the outlines of a rough label image onto the image's edges."""
    segmenter = Segmenter(image, channel_axis=channel_axis, spacing=spacing, mask=mask)
    rough = _inputs.numbers("labels", labels)
    background = int(rough.max()) + 1
    seeds = np.where(rough == 0, background, rough.astype(np.uint32))
    size = 2 * int(width or 4) + 1
    seeds[ndimage.maximum_filter(seeds, size) != ndimage.minimum_filter(seeds, size)] = 0
    return segmenter.segment(seeds, background=background, threshold="adaptive", progress=progress, cancel=cancel)
