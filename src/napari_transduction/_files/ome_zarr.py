"""Zarr arrays and OME-Zarr up to 0.5, through zarr-python."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from .._boxes import split, whole
from .._errors import InputError
from .drafts import is_zarr
from .geometry import Geometry, in_one_unit
from .model import SPATIAL, UNNAMED, Choices, Stored
from .pyramid import Pyramid, ome_metadata, subsample

_LETTERS = {"z": "z", "y": "y", "x": "x", "c": "c", "channel": "c", "t": "t", "time": "t"}


class OnDisk:
    """A Zarr array that other processes open anew: one that cannot see the folder must fail, not read zeros."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._array: Any = zarr.open_array(self._path, mode="r")
        self.shape, self.dtype, self.chunks = self._array.shape, self._array.dtype, self._array.chunks

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_array": None}

    def __getitem__(self, key: Any) -> Any:
        return (zarr.open_array(self._path, mode="r") if self._array is None else self._array)[key]


def read(path: Path, choices: Choices, labels: bool) -> Stored:
    """Open the finest level of an image, the level that `path` names, or a bare array."""
    path = path.resolve()
    if any(each.suffix == ".partial" and is_zarr(each) for each in (path, path.parent)):
        raise InputError("it is an unfinished run. Give the command that began it again, to finish it.")
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        names: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
        axes = "".join(_LETTERS.get(str(name).lower(), UNNAMED) for name in names or [None] * node.ndim)
        stored = Stored(OnDisk(path), axes, in_blocks=True, header={"zarr_format": node.metadata.zarr_format})
        return _as_level(stored, *listed) if (listed := listed_level(path)) else stored
    ome = ome_metadata(path)
    if "multiscales" in ome:
        multiscale = ome["multiscales"][0]
        finest = multiscale["datasets"][0]
        return _as_level(read(path / finest["path"], choices, labels), multiscale, finest)
    inside = ome.get("labels") or sorted(name for name in node if name != "OME")
    if "bioformats2raw.layout" in ome and "plate" not in ome:
        series = sorted(inside, key=int)[choices.position_among(len(inside))]
        return replace(read(path / series, choices, labels), positions=len(inside))
    if len(inside) == 1:
        return read(path / inside[0], choices, labels)
    raise InputError(f"it is a group, not an image. Give the path of one inside it: {', '.join(inside) or 'none'}.")


def listed_level(path: Path) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """Give the image and the entry by which the group round `path` lists it as a level, if it does."""
    images = ome_metadata(path.parent).get("multiscales", [])
    return next(((image, each) for image in images for each in image["datasets"] if each["path"] == path.name), None)


def write(draft: Path, stored: Stored, path: Path) -> None:
    """Write an array that is in memory, with its pyramid, and move it to `path`."""
    ndim = len(stored.axes.replace("c", ""))
    pyramid = Pyramid(draft, path, stored, (1024 if ndim < 3 else 128,) * ndim)
    pyramid.levels[0][...] = stored.pixels
    for finer, coarser in itertools.pairwise(pyramid.levels):
        for region in split(whole(coarser.shape), coarser.chunks):
            subsample(finer, coarser, region)
    pyramid.publish()


def _as_level(stored: Stored, multiscale: dict[str, Any], dataset: dict[str, Any]) -> Stored:
    """Give an array the axes and geometry that its image lists for it."""
    if "coordinateSystems" in multiscale:
        raise InputError("it is OME-Zarr 0.6 or later. Convert it to 0.5.")
    # Before version 0.4 axes were bare names, and before 0.3 always these five.
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in multiscale.get("axes", "tczyx")]
    letters = [_LETTERS.get(axis.get("type", "")) or _LETTERS.get(axis["name"].lower(), UNNAMED) for axis in axes]
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    for step in dataset.get("coordinateTransformations", []) + (multiscale.get("coordinateTransformations") or []):
        scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1) + step.get("translation", 0)
    spatial = [letters.index(letter) for letter in SPATIAL if letter in letters]
    spatial = spatial or [index for index, axis in enumerate(axes) if axis.get("type") == "space"]
    units, geometry = [axes[axis].get("unit") for axis in spatial], Geometry()
    if any(units) or (scale[spatial] != 1).any() or shift[spatial].any():
        spacing, unit = in_one_unit(scale[spatial].tolist(), units)
        geometry = Geometry(spacing, unit, in_one_unit(shift[spatial].tolist(), units)[0])
    return replace(stored, axes="".join(letters), geometry=geometry)
