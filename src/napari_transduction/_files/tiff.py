"""Plain, ImageJ and OME TIFF, through tifffile."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from .._arrays import Array
from .._errors import InputError
from .._extras import needs_extra
from .geometry import SYMBOLS, Geometry, in_one_unit, unit_name
from .model import SPATIAL, UNNAMED, Choices, Stored
from .view import Along, View

# tifffile's axes: S (samples) and E (wavelengths) are channels too, and R and M are stage positions.
_LETTERS = {"Z": "z", "Y": "y", "X": "x", "C": "c", "S": "c", "E": "c", "T": "t"}
_POSITIONS = "RM"
_RESOLUTION_UNITS = {2: "inch", 3: "centimeter", 4: "millimeter", 5: "micrometer"}


@dataclass(frozen=True)
class _Series:
    """Opens the file for each read, so that it holds no handle and can be sent to other processes."""

    path: Path
    index: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, key: tuple[slice, ...]) -> Array:
        with tifffile.TiffFile(self.path) as file:
            series = file.series[self.index]
            if all(len(range(*part.indices(n))) == n for part, n in zip(key, self.shape, strict=False)):
                return series.asarray()
            if series.dataoffset is not None:
                holder = series.keyframe.parent  # An OME series may lie in another file of its set.
                dtype = self.dtype.newbyteorder(holder.byteorder)
                return np.array(np.memmap(holder.filehandle.path, dtype, "r", series.dataoffset, self.shape)[key])
            with needs_extra("files", "Reading part of a TIFF"):
                import zarr
            with series.aszarr(level=0) as store:
                return np.asarray(zarr.open_array(store, mode="r")[key])


def read(path: Path, choices: Choices, labels: bool) -> Stored:
    """Open one series at full resolution."""
    with tifffile.TiffFile(path) as file:
        positions = 1 if file.is_svs else len(file.series)  # A slide's others are its thumbnail and label.
        index = choices.position_among(positions)
        series, page = file.series[index], file.series[index].keyframe
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            with needs_extra("files", "This TIFF's compression"):
                import imagecodecs  # noqa: F401
        if labels and page.compression == tifffile.COMPRESSION.JPEG:
            raise InputError("JPEG compression alters label values. Save the labels without it.")
        if series.kind == "ome" and (missing := sum(each is None for each in series)):  # tifffile would read zeros
            raise InputError(f"{missing} of its planes are missing. Put all files of the set in one folder.")
        axes = "".join(_LETTERS.get(letter, UNNAMED) for letter in series.axes)
        alpha = series.axes.endswith("S") and any(page.extrasamples[-1:])
        if series.kind == "shaped" and "axes" not in (file.shaped_metadata or [{}])[index] and len(axes) > 2:
            # A bare array: tifffile has only guessed at colour, and takes any fourth channel for opacity.
            axes, alpha = UNNAMED * len(axes), alpha and series.dtype == np.uint8
        fixed = {}
        for axis, letter in enumerate(series.axes):
            if letter in _POSITIONS:
                fixed[axis] = choices.position_among(positions := series.shape[axis])
        kept = [axis for axis in range(len(axes)) if axis not in fixed]
        axes = "".join(axes[axis] for axis in kept)
        geometry = _geometry(file, index, "zyx" if "z" in axes or UNNAMED in axes else "yx")
        if page.colormap is not None and axes == "yx" and series.kind in ("generic", "uniform") and not labels:
            # In a microscope's file a colour map is only a way to show intensities; here the indices mean nothing.
            choices.check_room(6 * series.size)
            return Stored(page.colormap.T[series.asarray()], "yxc", geometry, positions=positions)
        source = _Series(path.resolve(), index, series.shape, series.dtype)
        pixels = View(source, [Along(axis, series.shape[axis]) for axis in kept], fixed)
        return Stored(pixels, axes, geometry, alpha=alpha, in_blocks=page.is_tiled, positions=positions)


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
            metadata[f"PhysicalSize{letter}Unit"] = SYMBOLS.get(geometry.unit or "", "pixel")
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
        unit = _RESOLUTION_UNITS.get(page.resolutionunit)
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
