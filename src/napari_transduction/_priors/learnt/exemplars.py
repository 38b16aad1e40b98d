"""Segmented objects as examples for the classifier: their cores, their rims, and what lies round them."""

import enum
from collections.abc import Iterator, Mapping

import numpy as np
from scipy import ndimage

from ..._grid.boxes import Box, widen
from ..._runtime.arrays import Array, Bools, Floats, Integers
from ..._runtime.cancel import check_cancelled
from .examples import Examples, evenly
from .view import View

#: Images are resampled until a typical object has this size in pixels.
SIZE = 8.0
# Smaller objects stay somewhat smaller, since enlarging adds no detail.
_LEAST_ZOOM = 0.4
_CORE_DEPTH = 0.5
_MOST_MEASURED = 200


class Part(enum.IntEnum):
    """The classifier's classes."""

    BACKGROUND = 1
    AROUND = 2
    REJECTED = 3
    RIM = 4
    CORE = 5


#: The network is given the log-odds of each of these sets of parts.
GROUPS = ((Part.RIM, Part.CORE), (Part.CORE,))


def sizes_of(objects: Integers, spacing: Array) -> Array:
    """Measure objects of shape (z, y, x): the geometric mean of the inscribed radius and that of an equal ball."""
    long = np.greater(objects.shape, 1)
    ndim = max(2, int(long.sum()))
    ball = np.pi if ndim == 2 else 4 * np.pi / 3
    sizes = []
    for _, depth in _depths(objects, spacing, _MOST_MEASURED):
        radius = (np.count_nonzero(depth) * np.prod(spacing[long]) / ball) ** (1 / ndim)
        sizes.append(np.sqrt(radius * depth.max()))
    return np.array(sizes)


def zoom_for(size: float) -> float:
    """Give the zoom of a `View` in which objects of this size have the one that the network knows."""
    return max(float(size) / SIZE, _LEAST_ZOOM)


def relative_depth(objects: Integers, spacing: Array) -> Floats:
    """Give each pixel's distance to its object's outline, as a share of that object's greatest."""
    relative = np.zeros(objects.shape, np.float32)
    for box, depth in _depths(objects, spacing, objects.size):
        relative[box] += depth / depth.max()
    return relative


def exemplars(view: View, objects: Integers, marked: Mapping[Part, Bools] | None = None) -> Examples:
    """Describe some of an image's objects, numbered from 1, and pixels that are `marked` as other parts."""
    objects = view.labels_from(objects)
    spacing = view.finite_spacing
    depth = relative_depth(objects, spacing)
    around = ndimage.maximum_filter(objects > 0, 2 * np.floor(SIZE / 2 / spacing).astype(int) + 1)
    parts = np.select([depth > _CORE_DEPTH, depth > 0, around], [Part.CORE, Part.RIM, Part.AROUND])
    points = np.nonzero(parts)
    cells = [view.cells_of(points)]
    labels = [parts[points]]
    # These are taken at the image's own pixels, since a thin stroke may pass between the view's.
    for part, pixels in (marked or {}).items():
        cells.append(view.cells_under(np.nonzero(pixels)))
        labels.append(np.full(len(cells[-1]), part))
    return Examples.of(view, np.concatenate(cells), np.concatenate(labels))


def can_teach(parts: Integers) -> bool:
    """Tell whether there are examples both of cores and of something that is no object."""
    return bool(np.any(parts == Part.CORE) and not np.isin(parts, GROUPS[0]).all())


def _depths(objects: Integers, spacing: Array, most: int) -> Iterator[tuple[Box, Array]]:
    """Give the distance transform of at `most` so many objects, each in its box. The image's edge is no outline."""
    found = [(label, box) for label, box in enumerate(ndimage.find_objects(objects), 1) if box]
    for label, tight in (found[index] for index in evenly(len(found), most)):
        check_cancelled()
        box = widen(tight, [1] * objects.ndim, objects.shape)
        yield box, ndimage.distance_transform_edt(objects[box] == label, spacing)
