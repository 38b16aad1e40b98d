"""A layer's pixels in a project: labels as runs, and an image as the place of its file."""

import asyncio
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Labels, Layer
from napari.plugins.io import read_data_with_plugins

from .._annotation.checksum import checksum
from .._grid.boxes import Box
from .._grid.runs import Runs
from .._runtime.arrays import Array
from .levels import empty_labels
from .notes import notes_in, notes_of
from .reader import LayerData, layers_in
from .source_file import PLUGIN, file_of

#: Reads a file with a plugin.
Read = Callable[[str, str], list[LayerData]]
_SAMPLE_REACH = 256
_KNOWN: "WeakKeyDictionary[Layer, ImagePixels]" = WeakKeyDictionary()


def runs_record(runs: Runs) -> dict[str, Any]:
    """Give a record of a run-length encoded array."""
    lengths = runs.lengths.astype(np.min_scalar_type(runs.lengths.max()))
    return {"shape": runs.shape, "values": runs.values, "lengths": lengths}


def array_from(record: dict[str, Any]) -> Array:
    """Decode a `runs_record`."""
    return np.repeat(record["values"], record["lengths"].astype(np.intp)).reshape(record["shape"])


def holds_own_labels(layer: Layer) -> bool:
    """Tell whether a layer's pixels are labels that lie in memory, perhaps as the Zarr of `empty_labels`."""
    in_memory = isinstance(layer.data, np.ndarray) or str(getattr(layer.data, "store", "")).startswith("memory://")
    return isinstance(layer, Labels) and in_memory


def labels_record(data: Any) -> dict[str, Any]:
    """Copy labels: an array whole, and of a Zarr the chunks that have been written."""
    if isinstance(data, np.ndarray):
        return runs_record(Runs(data))
    blocks = [([side.start for side in box], runs_record(Runs(data[box]))) for box in _written_chunks(data)]
    return {"shape": data.shape, "type": data.dtype.str, "blocks": blocks}


def labels_from(record: dict[str, Any]) -> Any:
    """Decode a `labels_record`."""
    if "blocks" not in record:
        return array_from(record)
    data = empty_labels(tuple(record["shape"]), record["type"])
    for corner, block in record["blocks"]:
        data[tuple(slice(at, at + size) for at, size in zip(corner, block["shape"], strict=True))] = array_from(block)
    return data


def _written_chunks(data: Any) -> list[Box]:
    async def keys() -> list[str]:
        return [key async for key in data.store.list_prefix("c/")]

    # A thread of its own, since napari's console runs an event loop on this one.
    with ThreadPoolExecutor(1) as pool:
        places = sorted([int(at) for at in key.split("/")[1:]] for key in pool.submit(asyncio.run, keys()).result())
    return [tuple(slice(at * n, (at + 1) * n) for at, n in zip(place, data.chunks, strict=True)) for place in places]


class ImagePixels:
    """The pixels of one layer, with the file that they came from. `record` may run on any thread."""

    def __init__(self, layer: Layer) -> None:
        self._data = layer.data
        self._finest = layer.data[0] if layer.multiscale else layer.data
        self._file = file_of(layer)
        self._sampled: list[Any] | None = None
        self._found: tuple[int | None, int | None] | None = None
        """The pixels' checksum when the file was searched, and which of its layers held them."""

    @classmethod
    def of(cls, layer: Layer) -> "ImagePixels":
        """Return a layer's, which is kept so that its file is searched only once."""
        if layer not in _KNOWN or _KNOWN[layer]._data is not layer.data:
            _KNOWN[layer] = cls(layer)
        return _KNOWN[layer]

    def record(self, folder: Path, read: Read) -> dict[str, Any]:
        """Say where the file is, also from the project's `folder`. Pixels that no file holds are copied if they can."""
        in_memory = isinstance(self._finest, np.ndarray)
        now = checksum(self._finest) if in_memory else None
        if self._file is not None and (self._found is None or self._found[0] != now):
            parts = _parts(read, *self._file)
            self._found = now, next((at for at, part in enumerate(parts) if self._is_in(part)), None)
        if self._file is None or self._found is None or self._found[1] is None:
            if in_memory and self._data is self._finest and not self._data.any():  # probabilities after Accept
                return {"runs": runs_record(Runs(self._data))}
            levels = [self._data] if self._data is self._finest else list(self._data)
            return {"levels": list(map(np.asarray, levels))} if in_memory else {"sample": self._sample()}
        path, plugin = self._file
        record = {"path": path, "plugin": plugin, "part": self._found[1], "sample": self._sample()}
        with suppress(ValueError):  # on another drive
            record["relative"] = Path(os.path.relpath(path, folder)).as_posix()
        return record

    def _sample(self) -> list[Any]:
        """Read the sample of an image on disk only once."""
        if self._sampled is None or isinstance(self._finest, np.ndarray):
            self._sampled = _sample(self._finest)
        return self._sampled

    def _is_in(self, part: LayerData) -> bool:
        finest = _finest(part[0])
        if _sample(finest) != self._sample():
            return False
        return not isinstance(self._finest, np.ndarray) or checksum(np.asarray(finest)) == checksum(self._finest)


def find_pixels(
    record: dict[str, Any], folder: Path, read: Read, open_layers: Iterable[Layer]
) -> tuple[Any, dict[str, Any]] | None:
    """Give the data of an `ImagePixels.record`, and the notes that say where they are from.

    They are looked for as seen from the project's `folder`, where they were, in that folder, and among `open_layers`.
    """
    if "runs" in record:
        return array_from(record["runs"]), {}
    if "levels" in record:
        return record["levels"] if len(record["levels"]) > 1 else record["levels"][0], {}
    for data, notes in _candidates(record, folder, read, open_layers):
        if _sample(_finest(data)) == record["sample"]:
            return data, {name: notes[name] for name in ("source", "file") if notes.get(name)}
    return None


def _candidates(
    record: dict[str, Any], folder: Path, read: Read, open_layers: Iterable[Layer]
) -> Iterator[tuple[Any, dict[str, Any]]]:
    places = []
    if "path" in record:
        old = Path(record["path"])
        places = [Path(os.path.normpath(folder / record.get("relative", old))), old, folder / old.name]
    # Only files are read again, so that a project cannot make napari fetch an address.
    for path in (str(place) for place in places if place.exists() or place.parent.is_file()):
        parts = _parts(read, path, record["plugin"])
        if record["part"] < len(parts):
            data, *rest = parts[record["part"]]
            notes = notes_in(rest[0].get("metadata", {})) if rest else {}
            yield data, notes | {"file": (path, record["plugin"])}
    for layer in open_layers:
        if hasattr(layer, "level_shapes"):
            yield list(layer.data) if layer.multiscale else layer.data, notes_of(layer) | {"file": file_of(layer)}


def reading_once() -> Read:
    """Return a reader that keeps what it has read, since several layers often come from one file."""

    @cache
    def read(path: str, plugin: str) -> list[LayerData]:
        if plugin == PLUGIN:
            return layers_in(Path(path), quiet=True)
        return list(read_data_with_plugins([path], plugin)[0] or ())

    return read


def _parts(read: Read, path: str, plugin: str) -> list[LayerData]:
    """Read a file, or give nothing if it is gone or has become unreadable."""
    try:
        return read(path, plugin)
    except (OSError, ValueError):
        return []


def _finest(data: Any) -> Any:
    return data[0] if isinstance(data, list | tuple) else data


def _sample(pixels: Any) -> list[Any]:
    """Tell one image from another, also if it is too large to read: by its shape, type and middle."""
    long = np.argsort(pixels.shape, kind="stable")[-2:]
    reach = [_SAMPLE_REACH if axis in long else 0 for axis in range(len(pixels.shape))]
    middle = tuple(slice(max(0, n // 2 - r), n // 2 + r + 1) for n, r in zip(pixels.shape, reach, strict=True))
    return [[int(n) for n in pixels.shape], np.dtype(pixels.dtype).name, checksum(np.asarray(pixels[middle]))]
