"""The metadata of OME-Zarr (NGFF) groups: images, their levels, collections and lists of labels."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from .._grid.axes import SPATIAL, letter_of
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .drafts import is_zarr
from .locks import locked

AXIS_TYPES = {"c": "channel", "t": "time"}


class Multiscale(NamedTuple):
    """The image whose group lies at `path`, with its entry under "multiscales"."""

    path: Path
    entry: dict[str, Any]

    @property
    def axes(self) -> list[dict[str, Any]]:
        """Each axis as version 0.4 describes it. Before that axes were bare names, and before 0.3 always five."""
        listed = self.entry.get("axes", "tczyx")
        return [a if isinstance(a, dict) else {"name": a, "type": AXIS_TYPES.get(a, "space")} for a in listed]

    @property
    def letters(self) -> str:
        """A letter for each axis, as in `Stored`."""
        return "".join(letter_of(a["type"] if a.get("type") in AXIS_TYPES.values() else a["name"]) for a in self.axes)

    def transform(self, level: int) -> tuple[Array, Array]:
        """Give a level's scale and translation along each axis, in that axis' unit."""
        scale = np.ones(len(self.axes))
        shift = np.zeros(len(self.axes))
        for holder in (self.entry["datasets"][level], self.entry):
            for step in holder.get("coordinateTransformations") or []:
                scale = scale * step.get("scale", 1)
                shift = shift * step.get("scale", 1) + step.get("translation", 0)
        return scale, shift


def ome_metadata(path: Path) -> dict[str, Any]:
    """Give what the group at `path`, if there is one, says in the terms of OME-Zarr."""
    attributes: dict[str, Any] = zarr.open(path, mode="r").attrs.asdict() if is_zarr(path) else {}
    return dict(attributes.get("ome", attributes))


def describe(group: zarr.Group, fields: dict[str, Any]) -> None:
    """Store OME-Zarr metadata: version 0.5 in Zarr 3, and 0.4 in Zarr 2."""
    group.attrs.update({"ome": fields | {"version": "0.5"}} if group.metadata.zarr_format == 3 else fields)


def multiscales(path: Path) -> list[Multiscale]:
    """List the images that the group at `path` describes. There is usually one, or none."""
    return [Multiscale(path, entry) for entry in ome_metadata(path).get("multiscales", [])]


def listed_level(path: Path) -> tuple[Multiscale, int] | None:
    """Give the image of which the array at `path` is a level, and the level's number."""
    for parent in path.parents:
        for image in multiscales(parent):
            for level, dataset in enumerate(image.entry["datasets"]):
                if parent / dataset["path"] == path:
                    return image, level
    return None


def series(path: Path) -> list[str]:
    """List the images of a bioformats2raw collection in order. Any other group has none."""
    ome = ome_metadata(path)
    if "bioformats2raw.layout" not in ome or "plate" in ome:
        return []
    numbered = [each.name for each in path.iterdir() if each.name.isdecimal() and is_zarr(each)]
    return list(ome_metadata(path / "OME").get("series") or sorted(numbered, key=int))


def owner(path: Path) -> Path | None:
    """Give the group GROUP for a path GROUP/labels/NAME."""
    path = path.absolute()
    return path.parent.parent if path.parent.name == "labels" and is_zarr(path.parent.parent) else None


def labels_path(path: Path, position: int | None) -> Path:
    """Move STORE/labels/NAME into the image at `position` if STORE is a collection, where readers would not see it."""
    store = owner(path)
    if store is None:
        return path
    names = series(store)
    if len(names) == 1 or position in range(len(names)):
        return path.parent.parent / names[(position or 0) % len(names)] / "labels" / path.name
    if names or {"plate", "well"} & ome_metadata(store).keys():
        raise InputError(f"{store} holds several images. Write to labels/{path.name} inside one of them.")
    return path


def spatial_axes(path: Path, ndim: int) -> str:
    """Give the letters "zyx" or "yx", in the order of the image if `path` is IMAGE/labels/NAME."""
    usual = SPATIAL[-ndim:]
    group = owner(path)
    orders = ["".join(a for a in image.letters if a in usual) for image in (multiscales(group) if group else [])]
    return next((order for order in orders if len(order) == ndim), usual)


def list_labels(path: Path) -> None:
    """Add labels at IMAGE/labels/NAME to that image's list. Labels elsewhere need none."""
    image = owner(path)
    if image is None:
        return
    version = zarr.open_group(image, mode="r").metadata.zarr_format
    with locked(image / "labels", patience=60):  # other runs may be adding other labels
        listed = ome_metadata(image / "labels")
        listed["labels"] = list(dict.fromkeys([*listed.get("labels", []), path.name]))
        describe(zarr.open_group(image / "labels", mode="a", zarr_format=version, use_consolidated=False), listed)
        # Readers look nowhere else for what a group with consolidated metadata holds.
        for group in filter(is_zarr, (image, image.parent)):
            if zarr.open_group(group, mode="r").metadata.consolidated_metadata is not None:
                with warnings.catch_warnings(action="ignore"):  # that version 3 does not specify it yet
                    zarr.consolidate_metadata(group, zarr_format=version)
