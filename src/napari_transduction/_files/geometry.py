"""Where pixels lie, and the units in which files say so."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

#: By OME-Zarr's name: the size in millimetres, OME-TIFF's symbol, and other spellings met in files.
_UNITS = {
    "meter": (1e3, "m"),
    "centimeter": (10, "cm"),
    "millimeter": (1, "mm"),
    "micrometer": (1e-3, "µm", "μm", "um", "micron", "microns", "micrometre", "\\u00b5m"),
    "nanometer": (1e-6, "nm"),
    "angstrom": (1e-7, "Å", "å", "\\u00c5"),
    "inch": (25.4, "in", "inches"),
}
SYMBOLS = {name: str(entry[1]) for name, entry in _UNITS.items()}


@dataclass(frozen=True)
class Geometry:
    """Where the pixels lie. `spacing` and `origin` (the first pixel's centre) follow the spatial axes, z first."""

    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    origin: tuple[float, ...] | None = None
    #: For medical formats, the 4×4 map from an (x, y, z) index to RAS coordinates in `unit`.
    patient: NDArray[np.float64] | None = None
    #: The same by a NIfTI file's qform, if it also has an sform and the two differ.
    qform: NDArray[np.float64] | None = None
    #: Where ITK, and so 3D Slicer, puts the file, if not at the numbers above.
    itk: "Geometry | None" = None
    #: Why the file's spacing cannot be trusted, if so.
    doubt: str | None = None
    #: The file gives no distance between slices, so the first step of `spacing` means nothing.
    unknown_depth: bool = False

    def affine(self) -> NDArray[np.float64]:
        """Give `patient`, or else lay the grid along the LPS axes as ITK does. Lengths are in `unit`."""
        if self.patient is not None:
            return self.patient
        affine = np.eye(4)
        for axis, step in enumerate(reversed(self.spacing or ())):
            affine[axis, axis] = step
        for axis, start in enumerate(reversed(self.origin or ())):
            affine[axis, 3] = start
        return LPS_TO_RAS @ affine

    def translation(self) -> tuple[float, ...] | None:
        """Give `origin`, or a medical image's origin measured along its own axes, for formats with no directions."""
        if self.patient is None or self.spacing is None:
            return self.origin
        directions = self.patient[:3, : len(self.spacing)]
        along = self.patient[:3, 3] @ directions / np.linalg.norm(directions, axis=0)
        return tuple(along[::-1].tolist()) if along.any() else None

    def for_itk(self) -> "Geometry":
        """Give the geometry of a NIfTI or NRRD output: ITK's, unless that would lose a microscope's calibration."""
        return self.itk if self.itk and (self.patient is not None or self.spacing is None) else self


def scaled(affine: NDArray[np.float64], factor: float) -> NDArray[np.float64]:
    """Multiply the world coordinates of a 4×4 map, as a change of unit does."""
    return np.diag([factor, factor, factor, 1.0]) @ affine


def unit_name(spelling: str | None) -> str | None:
    """Give OME-Zarr's name for a unit of length, or None for any other unit."""
    spelling = (spelling or "").strip().lower()
    return next((name for name, entry in _UNITS.items() if spelling in (name, *entry)), None)


def millimeters(spelling: str | None) -> float:
    """Give the size of a unit. An unknown one is taken for a millimetre, as ITK takes it."""
    return float(_UNITS[unit_name(spelling) or "millimeter"][0])


def in_one_unit(lengths: Sequence[float], spellings: Sequence[str | None]) -> tuple[tuple[float, ...], str | None]:
    """Express lengths along several axes in the last one's unit."""
    unit = unit_name(spellings[-1])
    sizes = [millimeters(each) / millimeters(unit) if unit and unit_name(each) else 1 for each in spellings]
    return tuple(float(length * size) for length, size in zip(lengths, sizes, strict=True)), unit


def calibrated(steps: Sequence[float], units: Sequence[str | None]) -> Geometry:
    """Give the geometry of a microscope's steps along (z)yx, of which any that it does not know is 0 or NaN."""
    spacing, unit = in_one_unit([abs(step) for step in steps], units)
    known = [step > 0 for step in spacing]
    if all(known):
        return Geometry(spacing, unit)
    if all(known[-2:]):
        return Geometry((1.0, *spacing[-2:]), unit, unknown_depth=True)
    return (
        Geometry(unit=unit, doubt="it gives the size of its pixels along some axes only") if any(known) else Geometry()
    )
