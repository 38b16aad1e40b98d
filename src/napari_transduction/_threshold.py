"""Section 5: a threshold that adapts to a band between the seeds."""

import numpy as np

from ._arrays import Integers
from ._zones import Zones


def adaptive_labels(labels: Integers, painted: Integers, zones: Zones, spacing: tuple[float, ...]) -> None:
    """Give a pixel its second-best label where the seeds of that one are much the nearer."""
    from scipy import ndimage

    if painted.any():
        nearest = ndimage.distance_transform_edt(painted == 0, spacing, return_distances=False, return_indices=True)
        unknown = zones.unknown.reshape(labels.shape)
        margin = (zones.scores[0] - zones.scores[1]) / zones.total
        swap = (painted[tuple(nearest)][unknown] == zones.labels[1]) & (margin < 0.5)
        labels[unknown] = np.where(swap, zones.labels[1], zones.labels[0])
