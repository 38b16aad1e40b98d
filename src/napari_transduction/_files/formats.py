"""Which module reads and writes which file, and writing that leaves nothing half done."""

import importlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from .._extras import needs_extra
from .model import Choices, Stored

# Longest first, so that a name's whole ending is found.
MODULES = {
    ".ome.tiff": "tiff",
    ".ome.zarr": "ome_zarr",
    ".seg.nrrd": "nrrd",
    ".ome.tif": "tiff",
    ".nii.gz": "nifti",
    ".jpeg": "picture",
    ".nhdr": "nrrd",
    ".nrrd": "nrrd",
    ".tiff": "tiff",
    ".zarr": "ome_zarr",
    ".btf": "tiff",
    ".jpg": "picture",
    ".nii": "nifti",
    ".png": "picture",
    ".svs": "tiff",
    ".tif": "tiff",
}
READ_ONLY = {".jpeg": ".png", ".jpg": ".png", ".nhdr": ".nrrd", ".svs": ".ome.zarr", ".btf": ".ome.tif"}
"""Endings that are not written, and what stands in for each."""


def ending(path: Path) -> str | None:
    """Give the ending that names a path's format. Anything inside a Zarr is a Zarr, unless its own name differs."""
    known = next((end for end in MODULES if path.name.lower().endswith(end)), None)
    if known is None and (is_zarr(path) or (path.parent.name == "labels" and is_zarr(path.parent.parent))):
        return ".zarr"
    return known


def is_zarr(path: Path) -> bool:
    """Tell whether a Zarr array or group is stored at `path`."""
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def writes_zarr(path: Path) -> bool:
    """Tell whether output to `path` is OME-Zarr."""
    return MODULES.get(ending(path) or "") == "ome_zarr"


def read(path: Path, choices: Choices, *, labels: bool = False) -> Stored:
    """Open a file, reading as few pixels as its format allows. With `labels`, palettes give indices."""
    if not path.exists():
        raise ValueError("there is no such file.")
    stored: Stored = _module(path).read(path, choices, labels)
    return replace(stored, resident=stored.pixels.nbytes) if isinstance(stored.pixels, np.ndarray) else stored


def check_output(path: Path, *, overwrite: bool) -> None:
    """Refuse a destination of a format that is not written, or one that may not be replaced."""
    end = ending(path)
    if end in READ_ONLY:
        raise ValueError(f"{path}: {end} files are only read. Write {READ_ONLY[end]} instead.")
    try:
        _module(path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    check_replaceable(path, overwrite=overwrite)


def check_planes(path: Path, count: int) -> None:
    """Refuse a format that cannot hold the probabilities of `count` labels."""
    if ending(path) == ".png" and count != 2:
        raise ValueError(f"{path}: PNG holds the probability of one of two labels, not {count}. Write .tif instead.")


def check_replaceable(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace anything without leave, and a folder that is no Zarr even with it."""
    if path.is_dir() and not is_zarr(path) and any(path.iterdir()):
        raise FileExistsError(f"{path} is a folder of other files. Give another name.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Give another name, or allow it to be replaced (--overwrite).")


def write(path: Path, stored: Stored) -> None:
    """Write a NumPy array with axes (c)(z)yx. It is labels if it has no channel axis."""
    module = _module(path)
    with _drafted(path) as draft:
        module.write(draft, stored)
    if writes_zarr(path):
        module.register(path)


def move_into_place(draft: Path, path: Path) -> None:
    """Give a finished file or folder its name, removing an earlier one only once that is done."""
    if not path.is_dir() and not (draft.is_dir() and path.exists()):
        draft.replace(path)
        return
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".replaced-") as aside:
        path.rename(Path(aside, path.name))
        draft.rename(path)


@contextmanager
def _drafted(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=path.parent, prefix=".writing-"))
    try:
        yield folder / path.name
        move_into_place(folder / path.name, path)
    finally:
        shutil.rmtree(folder)


def _module(path: Path) -> ModuleType:
    end = ending(path)
    if end is None:
        raise ValueError(f"the name does not tell the format. Known endings: {', '.join(sorted(MODULES))}.")
    with needs_extra("files", f"Reading or writing {end} files"):
        return importlib.import_module(f"{__package__}.{MODULES[end]}")
