"""What every reader returns and every writer takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

SPATIAL = "zyx"
UNNAMED = "?"

# OME-Zarr's names, then the other spellings met in files; the first of those is the one written.
UNITS = {
    "meter": ("m",),
    "centimeter": ("cm",),
    "millimeter": ("mm",),
    "micrometer": ("µm", "μm", "um", "micron", "microns", "\\u00b5m"),
    "nanometer": ("nm",),
    "angstrom": ("Å", "å", "\\u00c5"),
    "inch": ("in", "inches"),
}
MILLIMETERS = dict(zip(UNITS, (1e3, 10, 1, 1e-3, 1e-6, 1e-7, 25.4), strict=True))


class Pixels(Protocol):
    """An array that may stay on disk until it is sliced: NumPy, Zarr, Dask or one of our readers."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Length of each axis."""

    @property
    def dtype(self) -> Any:
        """Type of one value."""

    def __getitem__(self, key: Any, /) -> Any: ...


@dataclass(frozen=True)
class Geometry:
    """Where the pixels lie. `spacing` and `origin` (the first pixel's centre) follow the spatial axes, z first."""

    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    origin: tuple[float, ...] | None = None
    patient: NDArray[np.float64] | None = None
    """For medical formats, the 4×4 map from an (x, y, z) index to RAS millimetres."""
    doubt: str | None = None
    """Why the file's spacing cannot be trusted, if so."""

    def to_patient(self) -> NDArray[np.float64]:
        """Give `patient`, or place the grid as ITK and Slicer place files that have no orientation."""
        if self.patient is not None:
            return self.patient
        size = MILLIMETERS.get(self.unit or "", 1.0)
        affine = np.eye(4)
        for axis, step in enumerate(reversed(self.spacing or ())):
            affine[axis, axis] = step * size
        for axis, start in enumerate(reversed(self.origin or ())):
            affine[axis, 3] = start * size
        return LPS_TO_RAS @ affine


LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Stored:
    """The contents of one file."""

    pixels: Pixels
    axes: str
    """One letter for each axis: z, y, x, c (channels), t (time), or ? where the file does not say."""
    geometry: Geometry = Geometry()
    alpha: bool = False
    """The last channel is opacity."""
    in_blocks: bool = False
    """Any block can be read without reading much else."""
    resident: int = 0
    """The bytes that are in memory already."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What a writer of the same format carries over: a header, a palette, names of segments."""


@dataclass(frozen=True)
class Choices:
    """The user's answers to what files leave open."""

    axes: str | None = None
    frame: int | None = None
    position: int | None = None
    overlap: str | None = None
    exif: str | None = None
    same_extent: bool = False
    room: float = math.inf
    """The bytes that reading one file may take."""

    def check_room(self, size: int) -> None:
        """Refuse a file of `size` bytes, once decoded, in a format that can only be read whole."""
        if 3 * size > self.room:
            raise ValueError(
                f"this format is read whole, which needs about {3 * size / 1e9:.3g} GB more than the libraries do. "
                "Raise --memory, or convert it to OME-Zarr or TIFF."
            )


def unit_name(spelling: str | None) -> str | None:
    """Give OME-Zarr's name for a unit of length, or None for any other unit."""
    spelling = (spelling or "").strip().lower()
    return next((name for name, others in UNITS.items() if spelling == name or spelling in others), None)


def in_one_unit(steps: list[float], spellings: list[str | None]) -> tuple[tuple[float, ...], str | None]:
    """Express lengths along several axes in the last one's unit."""
    names = [unit_name(spelling) for spelling in spellings]
    unit = names[-1]
    sizes = [MILLIMETERS[name] / MILLIMETERS[unit] if name and unit else 1 for name in names]
    return tuple(float(step * size) for step, size in zip(steps, sizes, strict=True)), unit


def choose_position(count: int, position: int | None) -> int:
    """Pick one of a file's separate images."""
    if count == 1:
        return 0
    if position is None or not 0 <= position < count:
        raise ValueError(f"it holds {count} positions or series. Choose one with --position 0 to {count - 1}.")
    return position
