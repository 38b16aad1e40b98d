"""Meshes of labels as STL or OBJ, through trimesh. Coordinates are LPS, as in ITK and Slicer, in the image's unit."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trimesh

from .._grid.meshes import label_meshes
from .._runtime.errors import InputError
from .geometry import LPS_TO_RAS
from .legend import tagged_name
from .stored import Stored


def write(path: Path, stored: Stored) -> None:
    """Write all labels to one file. STL names no objects, so each of several also goes to one like NAME_2_liver.stl."""
    meshes = dict(_meshes(stored))
    if not meshes:
        raise InputError("The labels are empty, so there is no mesh to write.")
    if path.suffix == ".obj":
        trimesh.Scene(meshes).export(str(path), header="SPACE=LPS")
        return
    # With a file of the name that was asked for, a dialog or `overwrite` decides about replacing the whole set.
    trimesh.util.concatenate(list(meshes.values())).export(str(path))
    for name, mesh in meshes.items() if len(meshes) > 1 else ():
        mesh.export(str(path.with_stem(f"{path.stem}_{name}")))


def _meshes(stored: Stored) -> Iterator[tuple[str, trimesh.Trimesh]]:
    # From (z, y, x) indices. trimesh turns the faces over where the map is a reflection.
    to_world = (LPS_TO_RAS @ stored.geometry.for_itk().affine())[:, [2, 1, 0, 3]]
    for label, vertices, faces in label_meshes(np.asarray(stored.pixels)):
        yield (
            tagged_name(label, stored.legend),
            trimesh.Trimesh(vertices, faces, process=False).apply_transform(to_world),
        )
