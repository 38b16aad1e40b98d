"""Which module reads and writes which file, and what each format can hold."""

import importlib
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from .._runtime.errors import InputError
from .._runtime.extras import needs_extra
from .drafts import drafting, is_zarr, move_into_place
from .messages import Named, decoding
from .stored import ReadOptions, Stored

#: The module for each ending. It has `read` and `write`, and `companions` if an input can span several files.
MODULES = {
    **dict.fromkeys((".tif", ".tiff", ".ome.tif", ".ome.tiff", ".btf", ".svs"), "tiff"),
    **dict.fromkeys((".zarr", ".ome.zarr"), "ome_zarr"),
    **dict.fromkeys((".nrrd", ".seg.nrrd", ".nhdr"), "nrrd"),
    **dict.fromkeys((".nii", ".nii.gz"), "nifti"),
    **dict.fromkeys((".png", ".jpg", ".jpeg"), "png_jpeg"),
}
KNOWN_ENDINGS = f"Known endings: {', '.join(sorted(MODULES))}."
#: Endings that are not written, and what stands in for each.
READ_ONLY = {".jpeg": ".png", ".jpg": ".png", ".nhdr": ".nrrd", ".svs": ".ome.zarr", ".btf": ".ome.tif"}


def ending(path: Path) -> str | None:
    """Give the ending that names a path's format. A Zarr needs none, and nor do labels inside one."""
    known = max((end for end in MODULES if path.name.lower().endswith(end)), key=len, default=None)
    if known is None and (is_zarr(path) or (path.parent.name == "labels" and is_zarr(path.parent.parent))):
        return ".zarr"
    return known


def writes_zarr(path: Path) -> bool:
    """Tell whether output to `path` is OME-Zarr."""
    return MODULES.get(ending(path) or "") == "ome_zarr"


def read(path: Path, read_options: ReadOptions, *, labels: bool = False) -> Stored:
    """Open a file, reading as few pixels as its format allows. With `labels`, palettes give indices."""
    with decoding(path):
        if not path.exists():
            raise InputError("there is no such file.")
        stored: Stored = _module(path).read(path, read_options, labels)
    if isinstance(stored.pixels, np.ndarray):
        return replace(stored, resident=stored.pixels.nbytes)
    return replace(stored, pixels=Named(stored.pixels, path))


def parts(path: Path) -> list[Path]:
    """List all that makes up an input: with a header its data files, and with a level its whole OME-Zarr."""
    # A file that cannot be read is reported when its pixels are asked for.
    with suppress(InputError, ImportError), decoding(path):
        if companions := getattr(_module(path), "companions", None):
            return [path, *companions(path)]
    return [path]


def destination(path: Path, position: int | None) -> Path:
    """Give where an output is written: at `path`, or for labels of a bioformats2raw store, inside its image."""
    if not writes_zarr(path):
        return path
    from .ngff import labels_path  # which needs Zarr

    return labels_path(path, position)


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


def write(outputs: Mapping[Path, Stored], *, overwrite: bool = False) -> None:
    """Write arrays with axes (c)(z)yx, either all or none. One is labels if it has no channel axis."""
    with ExitStack() as stack:
        drafts = {path: stack.enter_context(drafting(path)) for path in outputs}
        for path, stored in outputs.items():
            if writes_zarr(path):
                _module(path).write(drafts[path], stored, path)  # where it goes decides its layout
            else:
                _module(path).write(drafts[path], stored)
        move_into_place(drafts, overwrite=overwrite)
    for path in filter(writes_zarr, outputs):
        from .ngff import list_labels  # which needs Zarr

        list_labels(path)


def _module(path: Path) -> ModuleType:
    if (end := ending(path)) is None:
        raise InputError(f"the name does not tell the format. {KNOWN_ENDINGS}")
    with needs_extra("files", f"Reading or writing {end} files"):
        return importlib.import_module(f"{__package__}.{MODULES[end]}")
