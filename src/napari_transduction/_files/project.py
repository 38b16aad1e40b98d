"""The project file: one JSON record and the arrays within it, in NumPy's uncompressed zip. Loading runs no code."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .drafts import drafting, move_into_place

ENDING = ".transduction"
FORMAT = "napari-transduction project"
VERSION = 1
_ARRAY = "stored array"


def write_project(path: Path, record: dict[str, Any]) -> None:
    """Write plain values and arrays, nested in any way. An earlier file is replaced once this one is on the disk."""
    text, arrays = _packed({"format": FORMAT, "version": VERSION} | record)
    with drafting(path) as draft:
        with draft.open("wb") as file:
            np.savez(file, *arrays, record=np.frombuffer(text, np.uint8))
            file.flush()
            os.fsync(file.fileno())
        move_into_place({path: draft}, overwrite=True)


def read_project(path: Path) -> dict[str, Any]:
    """Read a record back. Its tuples have become lists, and its keys text."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as store:
            text = store["record"].tobytes()
            record = dict(json.loads(text, object_hook=lambda each: store[each[_ARRAY]] if _ARRAY in each else each))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a project, or is damaged ({error}).") from error
    if record.pop("format", None) != FORMAT:
        raise InputError(f"{path} is not a project.")
    if (version := record.pop("version", None)) != VERSION:
        raise InputError(
            f"{path} has version {version}, and this release reads {VERSION}. Upgrade napari-transduction."
        )
    return record


def record_checksum(record: dict[str, Any]) -> int:
    """Return a number that changes when a record does."""
    text, arrays = _packed(record)
    checksum = zlib.crc32(text)
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, checksum)
    return checksum


def _packed(record: dict[str, Any]) -> tuple[bytes, list[Array]]:
    """Give the JSON, in which each array is replaced by the name that `np.savez` gives it, and those arrays."""
    arrays: list[Array] = []

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f"A project cannot hold a {type(value).__name__}.")
        arrays.append(value)
        return {_ARRAY: f"arr_{len(arrays) - 1}"}

    return json.dumps(record, default=plain).encode(), arrays
