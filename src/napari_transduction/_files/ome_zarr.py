"""Zarr arrays and OME-Zarr 0.4 and 0.5: pixels through zarr-python, metadata through yaozarrs."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from yaozarrs import v04, v05

from .model import SPATIAL, UNNAMED, Choices, Geometry, Stored, choose_position, in_one_unit

Array = Any
SMALLEST_LEVEL = 256
LETTERS = {"z": "z", "y": "y", "x": "x", "c": "c", "channel": "c", "t": "t", "time": "t"}


class OnDisk:
    """A Zarr array that other processes open anew: one that cannot see the folder must fail, not read zeros."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._array: Array = zarr.open_array(self._path, mode="r")
        self.shape, self.dtype, self.chunks = self._array.shape, self._array.dtype, self._array.chunks

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_array": None}

    def __getitem__(self, key: Any) -> Any:
        return (zarr.open_array(self._path, mode="r") if self._array is None else self._array)[key]


def read(path: Path, choices: Choices, labels: bool) -> Stored:
    """Open the finest level of an image, or a bare array."""
    if path.name.endswith(".partial"):
        raise ValueError("it is an unfinished run. Give the command that began it again, to finish it.")
    node = zarr.open(path.resolve(), mode="r")
    notes = {"zarr_format": node.metadata.zarr_format}
    if isinstance(node, zarr.Array):
        names: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
        axes = "".join(LETTERS.get(str(name).lower(), UNNAMED) for name in names or [None] * node.ndim)
        return Stored(OnDisk(path), axes, in_blocks=True, notes=notes)
    ome = _metadata(node)
    if "multiscales" not in ome:
        inside = ome.get("labels") or sorted(name for name in node if name != "OME")
        if "bioformats2raw.layout" in ome and "plate" not in ome:
            return read(path / sorted(inside, key=int)[choose_position(len(inside), choices.position)], choices, labels)
        if len(inside) == 1:
            return read(path / inside[0], choices, labels)
        raise ValueError(f"it is a group, not an image. Give the path of one inside it: {', '.join(inside) or 'none'}.")
    multiscale = ome["multiscales"][0]
    finest = multiscale["datasets"][0]
    pixels = OnDisk(path / finest["path"])
    # Before version 0.4 axes were bare names, and before 0.3 always these five.
    named = [axis if isinstance(axis, dict) else {"name": axis} for axis in multiscale.get("axes", "tczyx")]
    letters = [LETTERS.get(axis.get("type", "")) or LETTERS.get(axis["name"].lower(), UNNAMED) for axis in named]
    scale, shift = np.ones(len(named)), np.zeros(len(named))
    for step in finest.get("coordinateTransformations", []) + (multiscale.get("coordinateTransformations") or []):
        scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1) + step.get("translation", 0)
    order = [letters.index(letter) for letter in SPATIAL if letter in letters] or [
        index for index, axis in enumerate(named) if axis.get("type") == "space"
    ]
    units = [named[axis].get("unit") for axis in order]
    geometry = Geometry()
    if any(units) or (scale[order] != 1).any() or shift[order].any():
        geometry = Geometry(*in_one_unit(list(scale[order]), units), in_one_unit(list(shift[order]), units)[0])
    return Stored(pixels, "".join(letters), geometry, in_blocks=True, notes=notes)


def write(path: Path, stored: Stored) -> None:
    """Write an array that is in memory, with its pyramid."""
    ndim = len(stored.axes.replace("c", ""))
    chunks = (1,) * ("c" in stored.axes) + (1024 if ndim < 3 else 128,) * ndim
    levels = create(path, stored, chunks)
    levels[0][...] = stored.pixels
    for finer, coarser in itertools.pairwise(levels):
        for region in chunk_regions(coarser):
            subsample(finer, coarser, region)
    describe(path, stored, levels)


def create(path: Path, like: Stored, chunks: Sequence[int]) -> list[Array]:
    """Open, or make empty, the levels of a pyramid. No program takes it for an image until `describe`."""
    version = like.notes.get("zarr_format", 3)
    group = zarr.open_group(path.resolve(), mode="a", zarr_format=version)
    layout: dict[str, Any] = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
    if version == 3:
        layout = {"dimension_names": list(like.axes)}
    return [
        group.require_array(
            str(level),
            shape=shape,
            dtype=like.pixels.dtype,
            chunks=tuple(map(min, chunks, shape)),
            fill_value=0,
            **layout,
        )
        for level, (shape, _) in enumerate(_pyramid(like))
    ]


def chunk_regions(array: Array) -> Iterator[tuple[slice, ...]]:
    """Give the box of each chunk."""
    sides = zip(array.shape, array.chunks, strict=True)
    return itertools.product(*([slice(at, min(at + side, n)) for at in range(0, n, side)] for n, side in sides))


def subsample(finer: Array, coarser: Array, region: tuple[slice, ...]) -> None:
    """Fill a box of a level with every second pixel of the one before: labels cannot be averaged."""
    steps = [1 if a == b else 2 for a, b in zip(finer.shape, coarser.shape, strict=True)]
    coarser[region] = finer[tuple(slice(p.start * s, p.stop * s, s) for p, s in zip(region, steps, strict=True))]


def describe(path: Path, like: Stored, levels: list[Array]) -> None:
    """Write the metadata that makes the levels an image, or labels if there is no channel axis."""
    geometry, stack = like.geometry, "c" in like.axes
    ndim = len(like.axes) - stack
    unit = {"unit": geometry.unit} if geometry.unit else {}
    scale = [1.0] * stack + list(geometry.spacing or [1.0] * ndim)
    shift = [0.0] * stack + list(geometry.origin or [0.0] * ndim)
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": np.multiply(scale, factors).tolist()},
                {"type": "translation", "translation": shift},
            ],
        }
        for level, (_, factors) in enumerate(_pyramid(like))
    ]
    axes = [{"name": a, "type": "channel"} if a == "c" else {"name": a, "type": "space"} | unit for a in like.axes]
    name = "probabilities" if stack else "labels"
    fields: dict[str, Any] = {"multiscales": [{"name": name, "axes": axes, "datasets": datasets}]}
    group = zarr.open_group(path, mode="r+")
    models: Any = v05 if group.metadata.zarr_format == 3 else v04
    model = models.Image if stack else models.LabelImage
    if not stack:
        fields["image-label"] = {"version": "0.5" if models is v05 else "0.4"}
    _set_metadata(group, model.model_validate(fields).model_dump(mode="json", by_alias=True, exclude_none=True))


def register(path: Path) -> None:
    """List labels that were written to IMAGE/labels/NAME in that image, so that viewers open both."""
    image = path.parent.parent
    if path.parent.name == "labels" and any((image / name).is_file() for name in ("zarr.json", ".zgroup")):
        version = zarr.open_group(image, mode="r").metadata.zarr_format
        group = zarr.open_group(path.parent, mode="a", zarr_format=version)
        listed = _metadata(group)
        names = list(dict.fromkeys([*listed.get("labels", []), path.name]))
        _set_metadata(group, listed | {"labels": names} | ({"version": "0.5"} if version == 3 else {}))


def _metadata(group: zarr.Group) -> dict[str, Any]:
    attributes: dict[str, Any] = group.attrs.asdict()
    return dict(attributes.get("ome", attributes))


def _set_metadata(group: zarr.Group, fields: dict[str, Any]) -> None:
    group.attrs.update({"ome": fields} if group.metadata.zarr_format == 3 else fields)


def _pyramid(like: Stored) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Give each level's shape and factors, halving the finest axes until thick slices are matched."""
    shape, factors = np.array(like.pixels.shape), np.ones(len(like.axes), int)
    spatial = np.array([letter != "c" for letter in like.axes])
    spacing = np.ones(len(shape))
    spacing[spatial] = like.geometry.spacing or 1
    while True:
        yield tuple(shape.tolist()), tuple(factors.tolist())
        if shape[spatial].max() <= SMALLEST_LEVEL:
            return
        steps = np.where(spatial & (shape > 1), spacing * factors, np.inf)
        halved = np.where(steps < 1.5 * steps.min(), 2, 1)
        shape, factors = -(-shape // halved), factors * halved
