"""Each label of a label image as a mask in its own box."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from .._runtime.arrays import Array, Bools


def label_masks(labels: Array) -> Iterator[tuple[int, Array, Bools]]:
    """Yield each label above 0, the index of its box's first pixel, and its mask in that box, with a margin of 1."""
    values = np.unique(labels[labels > 0])
    # find_objects makes a list as long as the highest label.
    ranks = np.searchsorted(values, labels, side="right") if values.max(initial=0) > labels.size else labels
    boxes = (box for box in ndimage.find_objects(ranks) if box is not None)
    for label, box in zip(values.tolist(), boxes, strict=True):
        yield label, np.array([side.start - 1 for side in box]), np.pad(labels[box] == label, 1)
