"""Which module reads and writes which file, and what each format can hold."""

import importlib
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from .._errors import InputError
from .._extras import needs_extra
from .drafts import drafting, is_zarr, move_into_place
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
KNOWN_ENDINGS = f"Known endings: {', '.join(sorted(MODULES))}."
#: Endings that are not written, and what stands in for each.
READ_ONLY = {".jpeg": ".png", ".jpg": ".png", ".nhdr": ".nrrd", ".svs": ".ome.zarr", ".btf": ".ome.tif"}


def ending(path: Path) -> str | None:
    """Give the ending that names a path's format. A Zarr needs none, and nor do labels inside one."""
    known = next((end for end in MODULES if path.name.lower().endswith(end)), None)
    if known is None and (is_zarr(path) or (path.parent.name == "labels" and is_zarr(path.parent.parent))):
        return ".zarr"
    return known


def writes_zarr(path: Path) -> bool:
    """Tell whether output to `path` is OME-Zarr."""
    return MODULES.get(ending(path) or "") == "ome_zarr"


def read(path: Path, choices: Choices, *, labels: bool = False) -> Stored:
    """Open a file, reading as few pixels as its format allows. With `labels`, palettes give indices."""
    if not path.exists():
        raise InputError("there is no such file.")
    stored: Stored = _module(path).read(path, choices, labels)
    return replace(stored, resident=stored.pixels.nbytes) if isinstance(stored.pixels, np.ndarray) else stored


def whole_image(path: Path) -> Path:
    """Give the OME-Zarr of which `path` is one level, or else `path` itself."""
    return path.parent if is_zarr(path.parent) and _module(path.parent).listed_level(path) else path


def check_written(path: Path) -> None:
    """Refuse a destination of a format that is not written."""
    if (end := ending(path)) is None:
        raise InputError(f"{path}: the name does not tell the format. {KNOWN_ENDINGS}")
    if end in READ_ONLY:
        raise InputError(f"{path}: {end} files are only read. Write {READ_ONLY[end]} instead.")
    _module(path)


def check_holds(path: Path, shape: tuple[int, ...], *, highest: int = 1, planes: int = 2) -> None:
    """Refuse a format that cannot hold this spatial shape, a label so high, or so many planes of probabilities."""
    if ending(path) != ".png":
        return
    if sum(n > 1 for n in shape) > 2:
        raise InputError(f"{path}: PNG cannot hold a volume. Write .tif, .nii.gz, .nrrd or .ome.zarr instead.")
    if highest > 65_535:
        raise InputError(f"{path}: PNG holds labels up to 65,535, not {highest:,}. Write .tif instead.")
    if planes != 2:
        raise InputError(f"{path}: PNG holds the probability of one of two labels, not {planes}. Write .tif instead.")


def write(path: Path, stored: Stored) -> None:
    """Write a NumPy array with axes (c)(z)yx. It is labels if it has no channel axis."""
    module = _module(path)
    with drafting(path) as draft:
        if writes_zarr(path):
            module.write(draft, stored, path)  # where it goes decides its layout
        else:
            module.write(draft, stored)
            move_into_place(draft, path)


def _module(path: Path) -> ModuleType:
    if (end := ending(path)) is None:
        raise InputError(f"the name does not tell the format. {KNOWN_ENDINGS}")
    with needs_extra("files", f"Reading or writing {end} files"):
        return importlib.import_module(f"{__package__}.{MODULES[end]}")
