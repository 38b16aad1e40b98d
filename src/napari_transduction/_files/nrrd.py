"""NRRD, through pynrrd. Arrays are in the reverse of the header's order."""

import io
import math
import re
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np

from .._grid.axes import SPATIAL, UNNAMED
from .._runtime.arrays import Array
from .geometry import LPS_TO_RAS, SYMBOLS, Geometry, in_one_unit
from .segments import stacked_labels
from .slicer import merge_segments, segment_table
from .stored import ReadOptions, Stored

_TO_RAS = {
    "left-posterior-superior": LPS_TO_RAS,
    "lps": LPS_TO_RAS,
    "left-anterior-superior": np.diag([-1.0, 1, 1, 1]),
    "las": np.diag([-1.0, 1, 1, 1]),
    "right-anterior-superior": np.eye(4),
    "ras": np.eye(4),
}
# The bytes of each type, in all its spellings; the rest have 4.
_SIZES = {1: "char|8", 2: "short|16", 8: "double|long|64"}
# In ASCII, as Fiji writes and reads them.
_SPELLINGS = SYMBOLS | {"micrometer": "microns", "angstrom": "angstrom"}
# Slicer's headers are UTF-8. The bytes of any other encoding are passed on unchanged.
_TEXT = ("utf-8", "surrogateescape")


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Read the whole file; the layers of a Slicer segmentation are merged."""
    with path.open("rb") as file:
        header, parts = _read_header(file, path.parent)
        size = next((size for size, names in _SIZES.items() if re.search(names, header["type"])), 4)
        read_options.check_budget(size * math.prod(header["sizes"].tolist()))
        pixels = _read_parts(header, parts) if parts else nrrd.read_data(header, file, index_order="C")
    axes = _axes(header)
    geometry = _geometry(header, [letter in SPATIAL + UNNAMED for letter in axes[::-1]])
    if "Segment0_ID" in header:
        layers = np.moveaxis(pixels, axes.index("c"), 0) if "c" in axes else pixels[None]
        stack, legend = merge_segments(layers, header, read_options.overlap)
        return stacked_labels(stack, axes.replace("c", ""), geometry, legend)
    return Stored(pixels, axes, geometry, alpha="RGBA-color" in header.get("kinds", ()))


def companions(path: Path) -> list[Path]:
    """List the data files of a detached header."""
    with path.open("rb") as file:
        return _read_header(file, path.parent)[1]


def write(path: Path, stored: Stored) -> None:
    """Write in patient space. A name that ends in .seg.nrrd gets Slicer's table of segments."""
    pixels = np.asarray(stored.pixels)
    ndim = len(stored.axes.replace("c", ""))
    stack = "c" in stored.axes
    slicer = path.name.lower().endswith(".seg.nrrd") and not stack
    geometry = stored.geometry.for_itk()
    if slicer:
        geometry = stored.legend.get("placement") or geometry.itk or geometry
    affine = LPS_TO_RAS @ geometry.affine()
    # ITK wants as many axes as space has, so a plane that needs a third coordinate becomes a volume of one slice.
    if ndim == 2 and (slicer or affine[2, [0, 1, 3]].any()):
        pixels = pixels[..., None, :, :]
        ndim = 3
    header: dict[str, Any] = {"space": "left-posterior-superior"} if ndim == 3 else {"space dimension": 2}
    header["space directions"] = np.vstack([np.full((int(stack), ndim), np.nan), affine[:ndim, :ndim].T])
    header["space origin"] = affine[:ndim, 3]
    header["kinds"] = (["list"] if stack else []) + ["domain"] * ndim
    if geometry.unit:
        header["space units"] = [_SPELLINGS[geometry.unit]] * ndim
    if not slicer:
        pixels = np.moveaxis(pixels, 0, -1) if stack else pixels
        nrrd.write(str(path), pixels, header, index_order="C", compression_level=3)
        return
    # pynrrd writes only ASCII, so the table is added to its header afterwards.
    written = io.BytesIO()
    nrrd.write(written, pixels, header, index_order="C", compression_level=3)
    fields, data = written.getvalue().split(b"\n\n", 1)
    table = segment_table(pixels, stored.legend)
    lines = [f"{key}:={value}".encode(*_TEXT) for key, value in table.items()]
    path.write_bytes(b"\n".join([fields, *lines, b"", data]))


def _read_header(file: BinaryIO, folder: Path) -> tuple[dict[str, Any], list[Path]]:
    """Give the fields and any data files, and leave `file` where attached data begins."""
    lines = []
    while line := file.readline().rstrip():
        lines.append(line.decode(*_TEXT))  # pynrrd would drop what is not ASCII
    end = next((at + 1 for at, text in enumerate(lines) if re.match(r"data ?file: *LIST( |$)", text)), len(lines))
    header = nrrd.read_header(lines[:end] or [""])
    named = header.pop("data file", None) or header.pop("datafile", None)
    if named is None:
        return header, []
    names = lines[end:] or [named]
    if pattern := re.fullmatch(r"(.*%\d*d.*?) +(-?\d+) +(-?\d+) +(-?\d+)( +\d+)?", named):
        first, last, step = map(int, pattern.group(2, 3, 4))
        names = [pattern[1] % number for number in range(first, last + np.sign(step), step)]
    return header, [folder.absolute() / name for name in names]


def _read_parts(header: dict[str, Any], parts: list[Path]) -> Array:
    """Read data files that each hold an equal share of the array, in order."""
    share = header | {"dimension": 1, "sizes": np.array([math.prod(header["sizes"].tolist()) // len(parts)])}
    pixels: Array = np.concatenate([nrrd.read_data(share | {"data file": str(part)}) for part in parts])
    return pixels.reshape(header["sizes"][::-1])


def _axes(header: dict[str, Any]) -> str:
    if "kinds" in header:
        sequence = any(key.endswith("index values") for key in header)  # Slicer's time series are lists.
        named = {"domain": "s", "space": "s", "time": "t", "list": "t" if sequence else "c", "???": "?", "none": "?"}
        kinds = [named.get(kind, "c") for kind in header["kinds"]]
    elif "space directions" in header:
        kinds = ["s" if _is_direction(row) else "c" for row in header["space directions"]]
    else:
        return UNNAMED * int(header["dimension"])
    spatial = iter("xyz")
    return "".join(next(spatial, "t") if kind == "s" else kind for kind in kinds)[::-1]


def _is_direction(row: Any) -> bool:
    return row is not None and bool(np.isfinite(row).all())


def _geometry(header: dict[str, Any], spatial: list[bool]) -> Geometry:
    if "space directions" not in header:
        steps = np.abs(header.get("spacings", np.full(len(spatial), np.nan)))
        known = [axis for axis in np.flatnonzero(spatial)[::-1] if steps[axis] > 0]
        units = header.get("units", [None] * len(spatial))
        return Geometry(*in_one_unit(list(steps[known]), [units[axis] for axis in known])) if known else Geometry()
    directions = np.array([row for row in header["space directions"] if _is_direction(row)])[:3, :3]
    ndim, world = directions.shape
    origin = np.asarray(header.get("space origin", np.zeros(world)))[:world]
    to_ras = _TO_RAS.get(header.get("space", "").lower().removesuffix("-time"))
    units = header.get("space units", ["mm" if to_ras is not None else None] * world)[:world]
    sizes, unit = in_one_unit([1] * len(units), units[::-1])
    directions = directions * sizes[::-1]
    origin = origin * sizes[::-1]
    spacing = tuple(np.linalg.norm(directions, axis=1)[::-1].tolist())
    if to_ras is None and np.array_equal(np.sign(directions), np.eye(ndim, world)):
        return Geometry(spacing, unit, tuple(origin[:ndim][::-1].tolist()))
    affine = np.eye(4)
    affine[:world, :ndim] = directions.T
    affine[:world, 3] = origin
    if ndim == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    # ITK and Slicer take a space without an anatomical name for LPS.
    return Geometry(spacing, unit, patient=(LPS_TO_RAS if to_ras is None else to_ras) @ affine)
