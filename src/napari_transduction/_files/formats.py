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
from .drafts import drafting, files_of, is_zarr, move_into_place
from .messages import Named, decoding
from .stored import ReadOptions, Stored

#: The module for each ending. It has `read`, `write` or both, and `companions` if an input can span several files.
MODULES = {
    **dict.fromkeys((".tif", ".tiff", ".ome.tif", ".ome.tiff", ".btf", ".svs"), "tiff"),
    **dict.fromkeys((".zarr", ".ome.zarr"), "ome_zarr"),
    **dict.fromkeys((".nrrd", ".seg.nrrd", ".nhdr"), "nrrd"),
    **dict.fromkeys((".nii", ".nii.gz"), "nifti"),
    **dict.fromkeys((".png", ".jpg", ".jpeg"), "png_jpeg"),
    **dict.fromkeys((".dcm", ".dicom", ".ima"), "dicom"),
    **dict.fromkeys((".mha", ".mhd"), "metaimage"),
    **dict.fromkeys((".mrc", ".mrcs", ".rec", ".st", ".map"), "mrc"),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), "hdf5"),
    **dict.fromkeys((".zip", ".roi"), "imagej_rois"),
    **dict.fromkeys((".stl", ".obj"), "stl_obj"),
    ".ilp": "ilastik",
    ".czi": "czi",
    ".nd2": "nd2",
    ".lif": "lif",
}
KNOWN_ENDINGS = f"Known endings: {', '.join(sorted(MODULES))}."
#: The modules whose files can be the slices of a folder.
PLANE_FORMATS = ("tiff", "png_jpeg")
#: The extra that brings each module's library, where that is not "files".
_EXTRAS = dict.fromkeys(("dicom", "metaimage"), "medical") | dict.fromkeys(("czi", "nd2", "lif"), "microscopy")
_STAND_INS = {"dicom": ".nii.gz", "metaimage": ".nrrd"} | dict.fromkeys(
    ("mrc", "hdf5", "ilastik", "czi", "nd2", "lif"), ".tif"
)
#: Endings that are not written, and what stands in for each.
READ_ONLY = {".jpeg": ".png", ".jpg": ".png", ".nhdr": ".nrrd", ".svs": ".ome.zarr", ".btf": ".ome.tif", ".roi": ".zip"}
READ_ONLY |= {end: _STAND_INS[module] for end, module in MODULES.items() if module in _STAND_INS}


def ending(path: Path) -> str | None:
    """Give the ending that names a path's format. A Zarr needs none, and nor do labels inside one."""
    known = max((end for end in MODULES if path.name.lower().endswith(end)), key=len, default=None)
    if path.is_dir() and MODULES.get(known or "") != "ome_zarr":
        known = None
    if known is None and (is_zarr(path) or (path.parent.name == "labels" and is_zarr(path.parent.parent))):
        return ".zarr"
    return known


def stem(path: Path) -> str:
    """Give a path's name without the ending of its format."""
    end = ending(path)
    return path.name[: -len(end)] if end and path.name.lower().endswith(end) else path.name


def input_format(path: Path) -> str | None:
    """Name the module that reads `path`. It may also be a folder, a DICOM file with any name, or FILE.h5/DATASET."""
    if any(MODULES.get(ending(parent) or "") == "hdf5" and parent.is_file() for parent in path.parents):
        return "hdf5"
    if end := ending(path):
        return MODULES[end]
    if path.is_dir():
        return "dicom" if any(map(_is_dicom, visible(path))) else "slices"
    return "dicom" if _is_dicom(path) else None


def output_ending(image: Path) -> str:
    """Give the ending of the image's own format, or of one that stands in for it."""
    end = ending(image)
    return READ_ONLY.get(end, end) if end else _STAND_INS.get(input_format(image) or "", ".tif")


def visible(folder: Path) -> list[Path]:
    """List what a folder holds by name, without hidden files."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def writes_zarr(path: Path) -> bool:
    """Tell whether output to `path` is OME-Zarr."""
    return MODULES.get(ending(path) or "") == "ome_zarr"


def read(path: Path, read_options: ReadOptions, *, labels: bool = False) -> Stored:
    """Open a file, reading as few pixels as its format allows. With `labels`, palettes give indices."""
    with decoding(path):
        if not path.exists() and not any(parent.is_file() for parent in path.parents):
            raise InputError("there is no such file.")
        if input_format(path) == "stl_obj":
            raise InputError("meshes are only written. Give the labels that it was made from.")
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


def check_written(path: Path, axes: str = "yx") -> None:
    """Refuse a destination of a format that is not written, or not with the time or channels among `axes`."""
    if (end := ending(path)) is None:
        raise InputError(f"{path}: the name does not tell the format. {KNOWN_ENDINGS}")
    if end in READ_ONLY:
        raise InputError(f"{path}: {end} files are only read. Write {READ_ONLY[end]} instead.")
    if "c" in axes and MODULES[end] in ("imagej_rois", "stl_obj"):
        raise InputError(f"{path}: {end} files hold labels, not probabilities. Write .tif instead.")
    if "t" in axes and MODULES[end] in ("nrrd", "png_jpeg", "stl_obj"):
        raise InputError(f"{path}: {end} files hold no time series. Write .tif, .nii.gz, .ome.zarr or .zip instead.")
    _module(path)


def check_holds(path: Path, shape: tuple[int, ...], *, lowest: int = 0, highest: int = 1, planes: int = 2) -> None:
    """Refuse a format that cannot hold this spatial shape, these labels, or so many planes of probabilities."""
    if MODULES.get(ending(path) or "") == "stl_obj" and len(shape) < 3:
        raise InputError(f"{path}: a mesh needs a volume. For outlines in a plane, write ImageJ ROIs, as .zip.")
    if ending(path) != ".png":
        return
    if sum(n > 1 for n in shape) > 2:
        raise InputError(f"{path}: PNG cannot hold a volume. Write .tif, .nii.gz, .nrrd or .ome.zarr instead.")
    if lowest < 0:
        raise InputError(f"{path}: PNG holds no label below 0, such as {lowest}. Write .tif instead.")
    if highest > 65_535:
        raise InputError(f"{path}: PNG holds labels up to 65,535, not {highest:,}. Write .tif instead.")
    if planes != 2:
        raise InputError(f"{path}: PNG holds the probability of one of two labels, not {planes}. Write .tif instead.")


def write(outputs: Mapping[Path, Stored], *, overwrite: bool = False) -> list[Path]:
    """Write arrays with axes (c)(z)yx or t(z)yx, all or none, and list the files. One without channels is labels."""
    with ExitStack() as stack:
        drafts = {path: stack.enter_context(drafting(path)) for path in outputs}
        for path, stored in outputs.items():
            if writes_zarr(path):
                _module(path).write(drafts[path], stored, path)  # where it goes decides its layout
            else:
                _module(path).write(drafts[path], stored)
        drafts = {name: file for path, draft in drafts.items() for name, file in files_of(draft, path).items()}
        move_into_place(drafts, overwrite=overwrite)
    for path in filter(writes_zarr, outputs):
        from .ngff import list_labels  # which needs Zarr

        list_labels(path)
    return list(drafts)


def _is_dicom(path: Path) -> bool:
    if not path.is_file():
        return False
    if end := ending(path):
        return MODULES[end] == "dicom"
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _module(path: Path) -> ModuleType:
    if (name := input_format(path)) is None:
        raise InputError(f"the name does not tell the format. {KNOWN_ENDINGS}")
    with needs_extra(_EXTRAS.get(name, "files"), f"Reading or writing {ending(path) or name.upper()} files"):
        return importlib.import_module(f"{__package__}.{name}")
