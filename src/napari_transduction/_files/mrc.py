"""MRC and CCP4 maps, through mrcfile."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from .._grid.axes import UNNAMED
from .._grid.boxes import Box
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .geometry import Geometry
from .stored import ReadOptions, Stored


@dataclass(frozen=True)
class _Data:
    """Maps the file for each read, so that it holds no handle and can be sent to other processes."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, key: Box) -> Array:
        with _open(self.path) as file:
            return np.array(file.data[key])


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Open the sections, rows and columns as z, y and x."""
    with _open(path) as file:
        if file.data is None:
            raise InputError("it holds less data than its header says. Copy or export it again.")
        pixels = _Data(path.resolve(), file.data.shape, file.data.dtype)
        header = file.header
        cell_axes = [int(header.maps) - 1, int(header.mapr) - 1, int(header.mapc) - 1]
        if sorted(cell_axes) != [0, 1, 2]:
            cell_axes = [2, 1, 0]
        with np.errstate(divide="ignore", invalid="ignore"):
            spacing = np.array(file.voxel_size.item())[cell_axes]
        origin = np.array(header.origin.item())[cell_axes]
        if not origin.any():  # CCP4 maps count their start in voxels
            origin = spacing * [header.nzstart, header.nystart, header.nxstart]
        # Tomograms are often marked as stacks of images, so that mark does not rule out depth.
        axes = f"{UNNAMED}yx" if file.is_image_stack() else "tzyx"[-len(pixels.shape) :]
    ndim = min(len(axes), 3)
    spacing = spacing[-ndim:]
    if not (np.isfinite(spacing) & (spacing > 0)).all():
        return Stored(pixels, axes)
    return Stored(pixels, axes, Geometry(tuple(spacing.tolist()), "angstrom", tuple(origin[-ndim:].tolist())))


def _open(path: Path) -> Any:
    # Microscopes and older programs leave out fields that MRC2014 asks for.
    return mrcfile.mmap(path, permissive=True)
