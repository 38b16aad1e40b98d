"""Plain, ImageJ and OME TIFF, through tifffile."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray

from .._extras import needs_extra
from .model import SPATIAL, UNITS, UNNAMED, Choices, Geometry, Stored, choose_position, in_one_unit, unit_name
from .view import Along, View

LETTERS = {"Z": "z", "Y": "y", "X": "x", "C": "c", "S": "c", "E": "c", "T": "t"}
POSITIONS = "RM"
RESOLUTION_UNITS = {2: "inch", 3: "centimeter", 4: "millimeter", 5: "micrometer"}


@dataclass(frozen=True)
class _Series:
    """Opens the file for each read, so that it holds no handle and can be sent to other processes."""

    path: Path
    index: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, key: tuple[slice, ...]) -> NDArray[Any]:
        with tifffile.TiffFile(self.path) as file:
            series = file.series[self.index]
            if all(len(range(*part.indices(n))) == n for part, n in zip(key, self.shape, strict=False)):
                return series.asarray()
            if series.dataoffset is not None:
                order = self.dtype.newbyteorder(file.byteorder)
                return np.array(np.memmap(self.path, order, "r", series.dataoffset, self.shape)[key])
            with needs_extra("files", "Reading part of a TIFF"):
                import zarr
            with series.aszarr(level=0) as store:
                return np.asarray(zarr.open_array(store, mode="r")[key])


def read(path: Path, choices: Choices, labels: bool) -> Stored:
    """Open one series at full resolution."""
    with tifffile.TiffFile(path) as file:
        # A slide's other series are its thumbnail and label.
        index = 0 if file.is_svs else choose_position(len(file.series), choices.position)
        series, page = file.series[index], file.series[index].keyframe
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            with needs_extra("files", "This TIFF's compression"):
                import imagecodecs  # noqa: F401
        if labels and page.compression == tifffile.COMPRESSION.JPEG:
            raise ValueError("JPEG compression alters label values. Save the labels without it.")
        axes = "".join(LETTERS.get(letter, UNNAMED) for letter in series.axes)
        alpha = series.axes.endswith("S") and any(page.extrasamples[-1:])
        if series.kind == "shaped" and "axes" not in (file.shaped_metadata or [{}])[index] and len(axes) > 2:
            axes = UNNAMED * len(axes)  # A bare array: tifffile has only guessed at colour.
        stored = _Series(path.resolve(), index, series.shape, series.dtype)
        fixed = {
            axis: choose_position(series.shape[axis], choices.position)
            for axis, letter in enumerate(series.axes)
            if letter in POSITIONS
        }
        kept = [axis for axis in range(len(axes)) if axis not in fixed]
        pixels = View(stored, [Along(axis, series.shape[axis]) for axis in kept], fixed)
        axes = "".join(axes[axis] for axis in kept)
        geometry = _geometry(file, index, "zyx" if "z" in axes or UNNAMED in axes else "yx")
        return Stored(pixels, axes, geometry, alpha=alpha, in_blocks=page.is_tiled)


def write(path: Path, stored: Stored) -> None:
    """Write ImageJ's kind, or OME where the name asks for it or ImageJ has no such pixel type."""
    pixels, axes, geometry = np.asarray(stored.pixels), stored.axes.upper(), stored.geometry
    ome = ".ome." in path.name.lower() or pixels.dtype not in (np.uint8, np.uint16, np.float32) or pixels.nbytes > 2**31
    spatial = axes.replace("C", "")
    steps = dict(zip(spatial, geometry.spacing or (), strict=False))
    metadata: dict[str, Any] = {}
    if ome:
        for letter, step in steps.items():
            metadata[f"PhysicalSize{letter}"] = step
            metadata[f"PhysicalSize{letter}Unit"] = UNITS[geometry.unit][0] if geometry.unit else "pixel"
    else:
        if axes == "CZYX":
            pixels, axes = pixels.swapaxes(0, 1), "ZCYX"
        if steps:
            metadata["unit"] = "micron" if geometry.unit == "micrometer" else geometry.unit or "pixel"
        if "Z" in steps:
            metadata["spacing"] = steps["Z"]
        for letter, start in zip(steps, geometry.origin or (), strict=False):
            metadata[f"{letter.lower()}origin"] = -start / steps[letter]
    tifffile.imwrite(
        path,
        pixels,
        ome=ome,
        imagej=not ome,
        bigtiff=pixels.nbytes > 2**31,
        photometric="minisblack",
        compression="zlib",
        resolution=(1 / steps["X"], 1 / steps["Y"]) if steps else None,
        resolutionunit="none",
        metadata=metadata | {"axes": axes},
    )


def _geometry(file: tifffile.TiffFile, index: int, spatial: str) -> Geometry:
    if file.ome_metadata:
        images = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")
        sizes = images[index].attrib if index < len(images) else {}
        if "PhysicalSizeX" in sizes:
            steps = [float(sizes.get(f"PhysicalSize{letter}", "nan")) for letter in spatial.upper()]
            return _calibrated(steps, [sizes.get(f"PhysicalSize{letter}Unit", "µm") for letter in spatial.upper()])
    page = file.series[index].keyframe
    across, down = page.resolution
    imagej = file.imagej_metadata or {}
    if min(across, down) <= 0 or (across == down == 1 and not {"unit", "spacing"} & imagej.keys()):
        return Geometry()
    if not imagej:
        # Scanners and editors write a print resolution, which says nothing of depth.
        unit = RESOLUTION_UNITS.get(page.resolutionunit)
        return Geometry((1 / down, 1 / across), unit) if spatial == "yx" else Geometry()
    # ImageJ leaves out a depth of 1, and units that equal x's.
    steps = [float(imagej.get("spacing", 1)), 1 / down, 1 / across][-len(spatial) :]
    geometry = _calibrated(steps, [str(imagej.get(f"{letter}unit", imagej.get("unit"))) for letter in spatial])
    if geometry.spacing is None or not any(f"{letter}origin" in imagej for letter in SPATIAL):
        return geometry
    origin = [-float(imagej.get(f"{letter}origin", 0)) for letter in spatial]
    return Geometry(geometry.spacing, geometry.unit, tuple(np.multiply(origin, geometry.spacing).tolist()))


def _calibrated(steps: list[float], units: list[str | None]) -> Geometry:
    spacing, unit = in_one_unit([abs(step) for step in steps], units)
    if all(step > 0 for step in spacing):
        return Geometry(spacing, unit)
    return Geometry(unit=unit_name(units[-1]), doubt="it gives the size of its pixels along some axes only")
