"""Plain, ImageJ and OME TIFF, through tifffile."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from .._grid.axes import SPATIAL, UNNAMED
from .._grid.lazy import Sliceable
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .._runtime.extras import needs_extra
from .axis_order import at_position
from .geometry import SYMBOLS, Geometry, calibrated, millimeters
from .legend import from_image_label, to_image_label
from .opacity import is_piecewise_constant
from .orientation import oriented
from .palette import palette_labels
from .stored import ReadOptions, Stored

# tifffile's axes: S (samples) and E (wavelengths) are channels too, and R and M are stage positions.
_LETTERS = {"Z": "z", "Y": "y", "X": "x", "C": "c", "S": "c", "E": "c", "T": "t", "R": "p", "M": "p"}
_RESOLUTION_UNITS = {2: "inch", 3: "centimeter", 4: "millimeter", 5: "micrometer"}
# In dots per inch: what editors write by default, in either unit.
_USUAL_PRINT = (72, 96, 150, 300, 600)
# The finest that printers are set to.
_FINEST_PRINT = 2400
# TIFF has no tag for the names of labels, so they are JSON in this one, which all kinds of TIFF leave free.
_LEGEND_TAG = "PageName"
_LEGEND_START = '{"image-label":'


@dataclass(frozen=True)
class _Series:
    """Opens the file for each read, so that it holds no handle and can be sent to other processes."""

    path: Path
    index: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    level: int = 0

    def __getitem__(self, key: tuple[slice, ...]) -> Array:
        with tifffile.TiffFile(self.path) as file:
            series = file.series[self.index].levels[self.level]
            if all(len(range(*part.indices(n))) == n for part, n in zip(key, self.shape, strict=False)):
                return series.asarray()
            if series.dataoffset is not None:
                holder = series.keyframe.parent  # An OME series may lie in another file of its set.
                dtype = self.dtype.newbyteorder(holder.byteorder)
                return np.array(np.memmap(holder.filehandle.path, dtype, "r", series.dataoffset, self.shape)[key])
            with needs_extra("files", "Reading part of a TIFF"):
                import zarr
            with file.series[self.index].aszarr(level=self.level) as store:
                return np.asarray(zarr.open_array(store, mode="r")[key])


@dataclass(frozen=True)
class _Calibrated:
    """Values as ImageJ shows them under a straight-line calibration, by which it also stores signed integers."""

    source: Sliceable
    offset: float
    slope: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int16 if (self.offset, self.slope) == (-32768, 1) else np.float32)

    def __getitem__(self, key: tuple[slice, ...]) -> Array:
        values: Array = self.source[key].astype(np.float32)
        values *= self.slope
        values += self.offset
        return values.astype(self.dtype, copy=False)


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Open one series at full resolution."""
    with tifffile.TiffFile(path) as file:
        positions = 1 if file.is_svs else len(file.series)  # A slide's others are its thumbnail and label.
        index = read_options.position_among(positions)
        series = file.series[index]
        page = file.series[index].keyframe
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            with needs_extra("files", "This TIFF's compression"):
                import imagecodecs  # noqa: F401
        if labels and page.compression == tifffile.COMPRESSION.JPEG:
            raise InputError("JPEG compression alters label values. Save the labels without it.")
        if series.kind == "ome" and (missing := sum(each is None for each in series)):  # tifffile would read zeros
            raise InputError(f"{missing} of its planes are missing. Put all files of the set in one folder.")
        axes = "".join(_LETTERS.get(letter, UNNAMED) for letter in series.axes)
        source: Sliceable = _Series(path.resolve(), index, series.shape, series.dtype)
        alpha = series.axes.endswith("S") and any(page.extrasamples[-1:])
        if series.kind == "shaped" and "axes" not in (file.shaped_metadata or [{}])[index] and len(axes) > 2:
            # A bare array: tifffile has only guessed at colour, and tags any fourth channel as opacity.
            axes = UNNAMED * len(axes)
            alpha = alpha and series.dtype.kind == "u"
            alpha = alpha and (series.dtype == np.uint8 or is_piecewise_constant(source))
        elif alpha and series.dtype.kind == "f":
            alpha = is_piecewise_constant(source)
        imagej = file.imagej_metadata or {}
        if imagej.get("cf") == 0 and series.dtype.kind == "u" and {"c0", "c1"} <= imagej.keys():
            source = _Calibrated(source, float(imagej["c0"]), float(imagej["c1"]))
        geometry = replace(_geometry(file, index, "zyx" if "z" in axes or UNNAMED in axes else "yx"), itk=_in_itk(page))
        header = {"print resolution": (page.resolution, page.resolutionunit)} if _is_for_print(page) else {}
        stored = Stored(source, axes, geometry, alpha, in_blocks=page.is_tiled, positions=positions, header=header)
        coarser = enumerate(series.levels[1:], 1)
        levels = tuple(_Series(path.resolve(), index, each.shape, each.dtype, level) for level, each in coarser)
        stored = at_position(replace(stored, levels=levels, channel_names=_channel_names(file, index)), read_options)
        axes = stored.axes
        if (text := str(page.tags.valueof(_LEGEND_TAG))).startswith(_LEGEND_START):
            stored = replace(stored, is_labels=True, legend=from_image_label(json.loads(text)["image-label"]))
        # In a microscope's file a colour map is only a way to show intensities.
        if page.colormap is not None and axes == "yx" and series.kind in ("generic", "uniform"):
            stored = _through_palette(stored, page.colormap.T, read_options, labels)
        rows = len(axes) - 2 - series.axes.endswith("S")
        return oriented(stored, page.tags.valueof("Orientation"), rows, read_options)


def companions(path: Path) -> list[Path]:
    """List the files of an OME set."""
    with tifffile.TiffFile(path) as file:
        names = ElementTree.fromstring(file.ome_metadata or "<OME/>").iterfind(".//{*}UUID[@FileName]")
        return [path.parent / name for name in {each.attrib["FileName"] for each in names}]


def write(path: Path, stored: Stored) -> None:
    """Write ImageJ's kind, or OME where the name asks for it or ImageJ has no such pixel type."""
    pixels = np.asarray(stored.pixels)
    axes = stored.axes.upper()
    geometry = stored.geometry
    ome = ".ome." in path.name.lower() or pixels.dtype not in (np.uint8, np.uint16, np.float32) or pixels.nbytes > 2**31
    spatial = axes.lstrip("TC")
    steps = dict(zip(spatial, geometry.spacing or (), strict=False))
    # ImageJ's kind has no axes of length 1, so it is used for those only to keep a calibration.
    imagej = not ome and (bool(steps) or min(pixels.shape[:-2], default=2) > 1)
    resolution, unit = stored.header.get("print resolution", (None, "none"))
    if steps:
        resolution = (1 / steps["X"], 1 / steps["Y"])
        unit = "none"
    metadata: dict[str, Any] = {}
    if ome:
        for letter, step in steps.items():
            metadata[f"PhysicalSize{letter}"] = step
            metadata[f"PhysicalSize{letter}Unit"] = SYMBOLS.get(geometry.unit or "", "pixel")
    elif imagej:
        if axes == "CZYX":
            pixels = pixels.swapaxes(0, 1)
            axes = "ZCYX"
        if steps:
            metadata["unit"] = "micron" if geometry.unit == "micrometer" else geometry.unit or "pixel"
        if "Z" in steps:
            metadata["spacing"] = steps["Z"]
        for letter, start in zip(steps, geometry.translation() or (), strict=False):
            metadata[f"{letter.lower()}origin"] = -start / steps[letter]
    legend = json.dumps({"image-label": to_image_label(stored.legend)})
    tifffile.imwrite(
        path,
        pixels,
        ome=ome,
        imagej=imagej,
        bigtiff=pixels.nbytes > 2**31,
        photometric="minisblack",
        compression="zlib",
        resolution=resolution,
        resolutionunit=unit,
        metadata=metadata | {"axes": axes},
        extratags=[] if "C" in axes else [(_LEGEND_TAG, "s", 0, legend, True)],
    )


def _through_palette(stored: Stored, palette: Array, read_options: ReadOptions, labels: bool) -> Stored:
    """Give the colours of an indexed picture, or its labels. `palette` is (n, 3) 16-bit RGB."""
    rows, columns = stored.pixels.shape
    if labels and stored.in_blocks:
        return stored
    read_options.check_budget((1 if labels else 6) * rows * columns)
    indices = stored.pixels[:, :].astype(np.min_scalar_type(len(palette) - 1), copy=False)
    if labels:
        opaque = np.insert(palette >> 8, 3, 255, axis=1).astype(np.uint8)
        return replace(stored, pixels=palette_labels(indices, opaque)[0])
    return replace(stored, pixels=palette[indices], axes="yxc", in_blocks=False, levels=())


def _channel_names(file: tifffile.TiffFile, index: int) -> tuple[str, ...]:
    images = ElementTree.fromstring(file.ome_metadata or "<OME/>").findall("{*}Image/{*}Pixels")[index : index + 1]
    return tuple(channel.get("Name", "") for image in images for channel in image.iterfind("{*}Channel"))


def _is_for_print(page: tifffile.TiffPage) -> bool:
    """Tell whether the resolution tags hold a print resolution, which says nothing of the size of what is shown."""
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    dpi = max(page.resolution) * 25.4 / millimeters(unit)
    return (unit == "inch" and 1 < dpi <= _FINEST_PRINT) or (unit == "centimeter" and round(dpi) in _USUAL_PRINT)


def _in_itk(page: tifffile.TiffPage) -> Geometry:
    """ITK reads the resolution tags, in inches or centimetres, and neither ImageJ's nor OME's calibration."""
    across, down = page.resolution
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    if unit not in ("inch", "centimeter") or min(across, down) <= 0 or "XResolution" not in page.tags:
        return Geometry()
    return Geometry((millimeters(unit) / down, millimeters(unit) / across))


def _geometry(file: tifffile.TiffFile, index: int, spatial: str) -> Geometry:
    if file.ome_metadata:
        images = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")
        sizes = images[index].attrib if index < len(images) else {}
        if "PhysicalSizeX" in sizes:
            steps = [float(sizes.get(f"PhysicalSize{letter}", "nan")) for letter in spatial.upper()]
            return calibrated(steps, [sizes.get(f"PhysicalSize{letter}Unit", "µm") for letter in spatial.upper()])
    page = file.series[index].keyframe
    across, down = page.resolution
    imagej = file.imagej_metadata or {}
    if min(across, down) <= 0 or (across == down == 1 and not {"unit", "spacing"} & imagej.keys()):
        return Geometry()
    if _is_for_print(page) and "unit" not in imagej and "spacing" not in imagej:
        return Geometry()
    if not imagej:
        # The resolution tags say nothing of depth.
        unit = _RESOLUTION_UNITS.get(page.resolutionunit)
        return Geometry((1 / down, 1 / across), unit) if spatial == "yx" else Geometry()
    # ImageJ leaves out a depth of 1, and units that equal x's.
    steps = [float(imagej.get("spacing", 1)), 1 / down, 1 / across][-len(spatial) :]
    geometry = calibrated(steps, [str(imagej.get(f"{letter}unit", imagej.get("unit"))) for letter in spatial])
    if geometry.spacing is None or not any(f"{letter}origin" in imagej for letter in SPATIAL):
        return geometry
    origin = [-float(imagej.get(f"{letter}origin", 0)) for letter in spatial]
    return Geometry(geometry.spacing, geometry.unit, tuple(np.multiply(origin, geometry.spacing).tolist()))
