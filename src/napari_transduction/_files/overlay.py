"""Bringing a file onto the image's grid through world space, where that is exact."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._grid.alignment import TOLERANCE, align, snap
from .._grid.lazy import AxisMap, LazyArray, Sliceable
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .geometry import Geometry, millimeters, scaled
from .stored import ReadOptions, Stored


class Overlaid(NamedTuple):
    """A file on the image's grid, or on a coarser one of the same extent."""

    pixels: Sliceable
    #: The 4×4 map from the image's (x, y, z) index to the file's own RAS coordinates, where that is known.
    placement: Array | None = None


def overlay(stored: Stored, grid: tuple[int, ...], image: Geometry, read_options: ReadOptions) -> Overlaid:
    """Show a file, whose last axes are the image's, on the image's `grid`."""
    pixels = stored.pixels
    own = stored.geometry
    shape = pixels.shape[-len(grid) :]
    if read_options.same_extent:
        if np.greater(shape, grid).any():
            raise InputError(f"its grid {shape} is finer than the image's {grid}. {_remedy(shape, grid)}")
        return Overlaid(pixels)
    if own.patient is not None and image.patient is not None:
        if shape == grid and _same_but_for_spacing(own.patient, image.patient):
            return Overlaid(pixels)
        found = _in_patient_space(pixels, own, grid, image, read_options.transform)
    elif shape == grid and (own.origin is None or image.origin is None):
        return Overlaid(pixels, own.patient)
    else:
        # A small file at the very corner may as well be a smaller copy, unless Slicer, which always crops, saved it.
        cropped = own.patient is not None and ("segments" in stored.legend or own.patient[:3, 3].any())
        found = None
        if cropped:
            found = _fit(pixels, own, grid, image.affine(), image.unit)
            found = found or _fit(pixels, own, grid, (image.itk or image).affine(), None)
        found = found or _along_own_axes(pixels, own, grid, image)
    if found is None:
        raise InputError(
            f"its grid {shape} does not coincide with the image's {grid} in world space. {_remedy(shape, grid)}"
        )
    return found


def _in_patient_space(
    pixels: Sliceable, own: Geometry, grid: tuple[int, ...], image: Geometry, transform: str | None
) -> Overlaid | None:
    """Map by the image's sform or its qform, since programs differ in which one they follow."""
    by_sform = _fit(pixels, own, grid, image.affine(), image.unit)
    # A file with two transforms of its own has kept the image's, so its sform goes with the image's sform.
    if image.qform is None or own.qform is not None or transform == "sform":
        return by_sform
    by_qform = _fit(pixels, own, grid, image.qform, image.unit)
    if transform == "qform":
        return by_qform
    if by_sform is None or by_qform is None:
        return by_sform or by_qform
    for found in (by_sform, by_qform):
        if found.pixels is pixels:  # it was saved on the image's own grid
            return found
    shown = by_sform.pixels, by_qform.pixels
    if len({each.axes for each in shown if isinstance(each, LazyArray)}) == 1:
        return by_sform
    raise InputError(
        "it fits the image's sform in one place and its qform in another. Give `transform=qform` if it was made in "
        "3D Slicer or ITK-SNAP, or `transform=sform` if with NiBabel, FSL or SPM."
    )


def _along_own_axes(pixels: Sliceable, own: Geometry, grid: tuple[int, ...], image: Geometry) -> Overlaid | None:
    """Map by spacing and origin alone, where one of the two files has no directions."""
    shape = pixels.shape[-len(grid) :]
    # An uncalibrated pyramid counts in pixels of its finest level.
    spacing = image.spacing or (None if own.unit else (1.0,) * len(grid))
    if own.spacing is None or spacing is None:
        raise InputError(
            f"its shape is {shape} and the image's {grid}, and nothing places one on the other. {_remedy(shape, grid)}"
        )
    origin = image.translation() if any(own.origin or ()) else image.origin
    plain = Geometry(spacing, image.unit or own.unit, origin)
    size = millimeters(plain.unit) / millimeters(own.unit or plain.unit)
    steps = own.spacing
    if own.unknown_depth or image.unknown_depth:
        steps = (spacing[0] * size * round(grid[0] / shape[0]), *steps[1:]) if shape[0] <= grid[0] else steps
    mapping = np.linalg.solve(scaled(plain.affine(), size), replace(own, spacing=steps, patient=None).affine())
    mapped = _mapped(pixels, mapping, grid, placed=own.origin is not None)
    return None if mapped is None else Overlaid(mapped)


def _fit(pixels: Sliceable, own: Geometry, grid: tuple[int, ...], image: Array, unit: str | None) -> Overlaid | None:
    """Map by the image's affine in `unit`: converted, or else as bare numbers, which ITK and scripts copy."""
    for size in (millimeters(unit) / millimeters(own.unit), 1):
        placement = scaled(image, size)
        mapped = _mapped(pixels, np.linalg.solve(placement, own.affine()), grid, placed=True)
        if mapped is not None:
            return Overlaid(mapped, placement)
    return None


def _mapped(pixels: Sliceable, mapping: Array, grid: tuple[int, ...], *, placed: bool) -> Sliceable | None:
    """Apply a 4×4 map from the file's (x, y, z) index to the image's, or give None if that needs resampling."""
    shape = pixels.shape[-len(grid) :]
    if len(grid) == 2 and abs(mapping[2, 3]) >= TOLERANCE:
        return None
    in_array_order = [*reversed(range(len(grid))), 3]
    axes = align(mapping[np.ix_(in_array_order, in_array_order)], shape, grid)
    if axes is None:
        return None
    if _is_coarser_level(axes, shape):
        return pixels
    axes = snap(axes, shape) if placed else None
    if axes is None or any(abs(each.step) != 1 for each in axes):
        return None
    return _shown_along(pixels, axes)


def _same_but_for_spacing(own: Array, image: Array) -> bool:
    """Tell whether a file has the image's placement at a spacing of 1, as scripts that copy a bare affine leave."""
    return np.allclose(own, image / np.append(np.linalg.norm(image[:3, :3], axis=0), 1), atol=1e-3)


def _is_coarser_level(axes: tuple[AxisMap, ...], shape: tuple[int, ...]) -> bool:
    """Tell whether a file of `shape` covers the grid as a level of its pyramid would."""
    source_axes, grid, starts, steps = map(np.array, zip(*axes, strict=True))
    factors = 1 / steps
    # Some pyramids shrink by a whole factor and round the shape; others stretch the pixels from edge to edge.
    whole = np.rint(factors)
    rounded = (np.abs(whole * shape - grid) < whole) & (np.abs(factors - whole) * shape < TOLERANCE * whole)
    stretched = np.abs(factors * shape - grid) < TOLERANCE * factors
    # Pyramids place a coarse pixel at the middle of its fine ones, or at the first.
    first_centre = -starts * factors
    aligned = (first_centre > -TOLERANCE) & (first_centre < (factors - 1) / 2 + TOLERANCE)
    in_order = source_axes == np.arange(len(shape))
    return bool(factors.max() >= 1.5 and ((rounded | stretched) & aligned & in_order & (shape <= grid)).all())


def _shown_along(pixels: Sliceable, axes: tuple[AxisMap, ...]) -> Sliceable | None:
    """Flip, transpose, crop and pad the last axes."""
    as_stored = LazyArray.of(pixels).axes
    lead = len(as_stored) - len(axes)
    shifted = tuple(each._replace(axis=lead + each.axis) for each in axes if each.axis is not None)
    shown = LazyArray(pixels, as_stored[:lead] + shifted)
    if shown.axes == as_stored:
        return pixels
    shape = pixels.shape[lead:]
    grid = shown.shape[lead:]
    sides = zip(axes, shown.native_shape[lead:], strict=True)
    common = tuple(np.count_nonzero((each.indices() >= 0) & (each.indices() < n)) for each, n in sides)
    # A file that mostly misses the image, or has its shape and yet sticks out, has a wrong header.
    if math.prod(common) < 0.5 * min(math.prod(shape), math.prod(grid)) or (shape == grid != common):
        return None
    return shown


def _remedy(shape: tuple[int, ...], grid: tuple[int, ...]) -> str:
    if shape != grid and sorted(shape) == sorted(grid):
        return "Its axes seem to be in another order. Transpose it to the image's."
    resample = "Resample it to the image with nearest-neighbour interpolation."
    if np.greater(shape, grid).any():
        return resample
    return f"{resample} If it does cover the image from edge to edge, give `same_extent`."
