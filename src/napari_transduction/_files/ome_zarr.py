"""Zarr arrays and OME-Zarr up to 0.5, through zarr-python."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from .._grid.axes import SPATIAL, letter_of
from .._grid.boxes import split, whole
from .._runtime.errors import InputError
from .drafts import is_zarr
from .geometry import Geometry, in_one_unit
from .legend import from_image_label
from .ngff import Multiscale, listed_level, multiscales, ome_metadata, series
from .pyramid import Pyramid, subsample
from .stored import ReadOptions, Stored


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Open the finest level of an image, the level that `path` names, or a bare array."""
    path = path.resolve()
    if any(each.suffix == ".partial" and is_zarr(each) for each in (path, path.parent)):
        raise InputError("it is an unfinished run. Give the command that began it again, to finish it.")
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        names: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
        axes = "".join(letter_of(str(name)) for name in names or [None] * node.ndim)
        stored = Stored(node, axes, in_blocks=True, header={"zarr_format": node.metadata.zarr_format})
        return _as_level(stored, *listed) if (listed := listed_level(path)) else stored
    if images := multiscales(path):
        finest = path / images[0].entry["datasets"][0]["path"]
        return _described(_as_level(read(finest, read_options, labels), images[0], 0), images[0])
    if inside := series(path):
        return replace(
            read(path / inside[read_options.position_among(len(inside))], read_options, labels), positions=len(inside)
        )
    inside = ome_metadata(path).get("labels") or sorted(each.name for each in path.iterdir() if is_zarr(each))
    inside = [name for name in inside if name not in ("OME", "labels")] or inside
    if len(inside) == 1:
        return read(path / inside[0], read_options, labels)
    raise InputError(f"it is a group, not an image. Give the path of one inside it: {', '.join(inside) or 'none'}.")


def companions(path: Path) -> list[Path]:
    """Give the image of which `path` is one level, if it is."""
    listed = listed_level(path.resolve())
    return [listed[0].path] if listed else []


def write(draft: Path, stored: Stored, path: Path) -> None:
    """Write an array with its pyramid in `draft`, laid out for its final `path`."""
    ndim = len(stored.axes.lstrip("tc"))
    pyramid = Pyramid(draft, path, stored, (1024 if ndim < 3 else 128,) * ndim)
    finest = pyramid.levels[0]
    for region in split(whole(finest.shape), finest.chunks):
        finest[region] = np.asarray(stored.pixels[region])
    for finer, coarser in itertools.pairwise(pyramid.levels):
        for region in split(whole(coarser.shape), coarser.chunks):
            subsample(finer, coarser, region)
    pyramid.describe()


def _described(stored: Stored, image: Multiscale) -> Stored:
    """Add what an image's group says beyond its finest level."""
    ome = ome_metadata(image.path)
    coarser = [image.path / each["path"] for each in image.entry["datasets"][1:]]
    return replace(
        stored,
        levels=tuple(zarr.open_array(each, mode="r") for each in coarser if is_zarr(each)),
        channel_names=tuple(str(each.get("label", "")) for each in ome.get("omero", {}).get("channels", ())),
        attached=tuple(image.path / "labels" / name for name in ome_metadata(image.path / "labels").get("labels", ())),
        is_labels="image-label" in ome,
        legend=from_image_label(ome.get("image-label") or {}),
    )


def _as_level(stored: Stored, image: Multiscale, level: int) -> Stored:
    """Give an array the axes and geometry that its image lists for it."""
    if "coordinateSystems" in image.entry:
        raise InputError("it is OME-Zarr 0.6 or later. Convert it to 0.5.")
    axes = image.axes
    letters = image.letters
    scale, shift = image.transform(level)
    spatial = [letters.index(letter) for letter in SPATIAL if letter in letters]
    spatial = spatial or [index for index, axis in enumerate(axes) if axis.get("type") == "space"]
    units = [axes[axis].get("unit") for axis in spatial]
    geometry = Geometry()
    if any(units) or (scale[spatial] != 1).any() or shift[spatial].any():
        spacing, unit = in_one_unit(scale[spatial].tolist(), units)
        # Writers give a step that they do not know as 1, with no unit.
        unknown = len(spatial) == 3 and any(units) and not units[0] and image.transform(0)[0][spatial[0]] == 1
        geometry = Geometry(spacing, unit, in_one_unit(shift[spatial].tolist(), units)[0], unknown_depth=bool(unknown))
    return replace(stored, axes=letters, geometry=geometry)
