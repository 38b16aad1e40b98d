"""Images and their labels, laid out as Cellpose, StarDist and nnU-Net read them for training."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
import tifffile

from .._grid.lazy import LazyArray
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from . import formats
from .axis_order import arrange_for_viewing
from .drafts import drafting, move_into_place
from .geometry import Geometry, millimeters, scaled
from .image_folder import QueueEntry
from .legend import default_name
from .messages import naming
from .stored import ReadOptions, Stored

_OPTIONS = ReadOptions(position=0, overlap="first", exif="ignore")
_TIFF_NAMES = {"Cellpose": ("{}.tif", "{}_masks.tif"), "StarDist": ("images/{}.tif", "masks/{}.tif")}


class _Example(NamedTuple):
    """One image, or one frame of a time-lapse."""

    name: str
    #: With the axes c(z)yx.
    channels: Array
    labels: Array
    geometry: Geometry


def write_training_data(
    entries: Sequence[QueueEntry],
    tool: str,
    parent: Path,
    names: Mapping[int, str] | None,
    progress: Callable[[float], None],
) -> Path:
    """Write a new folder in `parent`, and return it. `names` are those of the classes, or None for objects."""
    title = re.sub(r"[\W_]", "", entries[0].image.parent.name) or "Images"
    folders = (f"Dataset{n:03d}_{title}" if tool == "nnU-Net" else f"{tool.lower()}-{n}" for n in count(1))
    # Never an earlier one, which may hold a trained model by now.
    path = next(parent / name for name in folders if not (parent / name).exists())
    examples = _examples(entries, progress)
    with drafting(path) as draft:
        if tool == "nnU-Net":
            _write_nnunet(draft, examples, None if names is None else _classes(entries, names))
        else:
            _write_tiffs(draft, examples, *_TIFF_NAMES[tool])
        move_into_place({path: draft}, overwrite=False)
    return path


def _write_tiffs(folder: Path, examples: Iterator[_Example], image_name: str, labels_name: str) -> None:
    """Write images with any channels last, and objects numbered from 1."""
    for example in examples:
        values = np.union1d(example.labels, np.zeros(1, example.labels.dtype))
        labels = np.searchsorted(values, example.labels).astype(np.uint16 if len(values) <= 2**16 else np.uint32)
        image = example.channels[0] if len(example.channels) == 1 else np.moveaxis(example.channels, 0, -1)
        for name, pixels in ((image_name, image), (labels_name, labels)):
            path = folder / name.format(example.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(path, pixels, photometric="minisblack")


def _classes(entries: Sequence[QueueEntry], names: Mapping[int, str]) -> dict[int, str]:
    """Name each label that any file holds."""
    values = set().union(*(np.unique(_labels(entry)).tolist() for entry in entries))
    return {value: names.get(value) or default_name(value) for value in sorted(values - {0})}


def _write_nnunet(folder: Path, examples: Iterator[_Example], classes: dict[int, str] | None) -> None:
    """Write a raw dataset of version 2, whose classes must be numbered from 1 without gaps."""
    titles = dict.fromkeys(["background", *(["object"] if classes is None else classes.values())])
    numbers = {title: number for number, title in enumerate(titles)}
    table = np.array([0, *(numbers[title] for title in (classes or {}).values())], np.min_scalar_type(len(numbers)))
    counts = []
    for example in examples:
        counts.append(len(example.channels))
        if counts[-1] != counts[0]:
            raise InputError(f"{example.name} has {counts[-1]} channels and others {counts[0]}, which nnU-Net refuses.")
        if classes is None:
            labels = (example.labels != 0).astype(np.uint8)
        else:
            labels = table[np.searchsorted([0, *classes], example.labels)]
        files = {f"imagesTr/{example.name}_{at:04d}": channel for at, channel in enumerate(example.channels)}
        geometry = example.geometry.for_itk()
        affine = scaled(geometry.affine(), millimeters(geometry.unit))
        for name, pixels in (files | {f"labelsTr/{example.name}": labels}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(pixels.T, affine, dtype=pixels.dtype), folder / f"{name}.nii.gz")
    dataset = {
        "channel_names": {str(at): f"channel {at}" for at in range(counts[0])},
        "labels": numbers,
        "numTraining": len(counts),
        "file_ending": ".nii.gz",
    }
    (folder / "dataset.json").write_text(json.dumps(dataset, indent=2) + "\n", encoding="utf-8")


def _examples(entries: Sequence[QueueEntry], progress: Callable[[float], None]) -> Iterator[_Example]:
    """Read one entry after another. Of a time-lapse, give the frames that hold labels."""
    for done, entry in enumerate(entries):
        progress(done / len(entries))
        image = _read(entry.image)
        channels = LazyArray.of(image.pixels).read()
        channels = channels if "c" in image.axes else channels[None]
        labels = _labels(entry)
        if labels.squeeze().shape != channels[0].squeeze().shape:
            raise InputError(f"{entry.labels} has the shape {labels.shape}, and its image {channels.shape[1:]}.")
        labels = labels.reshape(channels.shape[1:])
        if "t" not in image.axes:
            yield _Example(entry.name, channels, labels, image.geometry)
            continue
        for frame in [at for at, each in enumerate(labels) if each.any()] or [0]:
            yield _Example(f"{entry.name}_t{frame:03d}", channels[:, frame], labels[frame], image.geometry)


def _labels(entry: QueueEntry) -> Array:
    return LazyArray.of(_read(entry.labels, labels=True).pixels).read()


def _read(path: Path, *, labels: bool = False) -> Stored:
    with naming(path):
        return arrange_for_viewing(formats.read(path, _OPTIONS, labels=labels))
