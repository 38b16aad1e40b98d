"""HDF5 datasets, through h5py. FILE.h5/NAME names one dataset of several, as in ilastik."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .._grid.axes import letter_of
from .._grid.boxes import Box
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .geometry import Geometry
from .stored import ReadOptions, Stored


@dataclass(frozen=True)
class _Dataset:
    """Opens the file for each read, so that it holds no handle and can be sent to other processes."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...] | None

    def __getitem__(self, key: Box) -> Array:
        with h5py.File(self.path, "r") as file:
            return np.asarray(file[self.name][key])


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Open a dataset, with ilastik's or HDF5's own axis names and Fiji's voxel size where it has them."""
    (container,) = companions(path)
    with h5py.File(container, "r") as file:
        images = _images(file)
        wanted = path.relative_to(container).as_posix()
        names = [name for name in images if wanted in (".", name) or name.startswith(f"{wanted}/")]
        if not names or (len(names) > 1 and read_options.position is None):
            if not images:
                raise InputError("it holds no dataset of numbers with two axes or more.")
            raise InputError(f"name one of its datasets, as in {container / images[0]}. It holds {', '.join(images)}.")
        name = names[read_options.position_among(len(names))]
        dataset = file[name]
        pixels = _Dataset(container.resolve(), name, dataset.shape, dataset.dtype, dataset.chunks)
        axes = "".join(letter_of(axis.label) for axis in dataset.dims)
        if "axistags" in dataset.attrs:
            axes = tagged_axes(dataset.attrs["axistags"])
        steps = tuple(np.ravel(dataset.attrs.get("element_size_um", ())).astype(float).tolist())
    geometry = Geometry(steps, "micrometer") if len(steps) > 1 and min(steps) > 0 else Geometry()
    return Stored(pixels, axes, geometry, in_blocks=pixels.chunks is not None, positions=len(names), name=name)


def companions(path: Path) -> list[Path]:
    """Give the file that holds the dataset at `path`."""
    return [next((each for each in path.parents if each.is_file()), path)]


def tagged_axes(axistags: str | bytes) -> str:
    """Give a letter for each axis that ilastik lists in JSON."""
    return "".join(letter_of(axis["key"]) for axis in json.loads(axistags)["axes"])


def _images(file: h5py.File) -> list[str]:
    names: list[str] = []
    file.visit(names.append)
    datasets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
    return [name for name, each in datasets.items() if each.ndim > 1 and each.dtype.kind in "buif"]
