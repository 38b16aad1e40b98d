"""A smooth, closed triangle mesh round each label of a volume."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from skimage import measure

from .._runtime.arrays import Array
from .label_masks import label_masks

# Taubin's smoothing: a step that shrinks and one that inflates, which together keep the volume.
_STEPS = (0.5, -0.53) * 20
# In voxels. Under half of one, so that thin parts stay.
_FURTHEST_MOVE = 0.4


class Mesh(NamedTuple):
    """(n, 3) vertices in voxels along z, y and x, and (m, 3) indices into them that wind anticlockwise from outside."""

    label: int
    vertices: Array
    faces: Array


def label_meshes(labels: Array) -> Iterator[Mesh]:
    """Yield each label's surface, by marching cubes and smoothing."""
    for label, corner, mask in label_masks(labels):
        # At exactly 0.5, voxels that meet at an edge would be a tie, which leaves the mesh open.
        vertices, faces, *_ = measure.marching_cubes(mask, 0.499, gradient_direction="ascent")
        yield Mesh(label, _smoothed(vertices.astype(float), faces) + corner, faces)


def _smoothed(vertices: Array, faces: Array) -> Array:
    starts = faces.ravel()
    ends = np.roll(faces, 1, axis=1).ravel()
    mean_of_neighbours = sparse.csr_array((1 / np.bincount(starts)[starts], (starts, ends)))
    moved = vertices.copy()
    for step in _STEPS:
        moved += step * (mean_of_neighbours @ moved - moved)
    return np.asarray(moved.clip(vertices - _FURTHEST_MOVE, vertices + _FURTHEST_MOVE))
