"""Bringing a file onto the image's grid through world space, where that is exact."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .geometry import Geometry, millimeters, scaled
from .stored import Pixels, ReadOptions, Stored
from .view import Along, View

# How far, in pixels, two grids may lie apart and still count as one; headers hold rounded numbers.
_SLACK = 0.05


class Overlaid(NamedTuple):
    """A file on the image's grid, or on a coarser one of the same extent."""

    pixels: Pixels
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
    pixels: Pixels, own: Geometry, grid: tuple[int, ...], image: Geometry, transform: str | None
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
    if by_sform.pixels == by_qform.pixels:
        return by_sform
    raise InputError(
        "it fits the image's sform in one place and its qform in another. Give --transform qform if it was made in "
        "3D Slicer or ITK-SNAP, or --transform sform if with NiBabel, FSL or SPM."
    )


def _along_own_axes(pixels: Pixels, own: Geometry, grid: tuple[int, ...], image: Geometry) -> Overlaid | None:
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


def _fit(pixels: Pixels, own: Geometry, grid: tuple[int, ...], image: Array, unit: str | None) -> Overlaid | None:
    """Map by the image's affine in `unit`: converted, or else as bare numbers, which ITK and scripts copy."""
    for size in (millimeters(unit) / millimeters(own.unit), 1):
        placement = scaled(image, size)
        mapped = _mapped(pixels, np.linalg.solve(placement, own.affine()), grid, placed=True)
        if mapped is not None:
            return Overlaid(mapped, placement)
    return None


def _mapped(pixels: Pixels, mapping: Array, grid: tuple[int, ...], *, placed: bool) -> Pixels | None:
    """Apply a 4×4 map from the file's (x, y, z) index to the image's, or give None if that needs resampling."""
    shape = pixels.shape[-len(grid) :]
    # Index i of the file is index `exact_steps @ i + shift` of the image, with axes in array order.
    order = np.arange(len(grid))[::-1]
    exact_steps = mapping[np.ix_(order, order)]
    shift = mapping[order, 3]
    steps = np.rint(exact_steps).astype(int)
    if len(grid) == 2 and abs(mapping[2, 3]) >= _SLACK:
        return None
    if _is_coarser_level(exact_steps, shift, shape, grid):
        return pixels
    whole_steps = (np.abs(exact_steps - steps) @ shape < _SLACK).all()
    turn = np.array_equal(steps @ steps.T, np.eye(len(grid)))
    if placed and whole_steps and turn and np.allclose(shift, np.rint(shift), atol=_SLACK):
        return _turned(pixels, steps, np.rint(shift).astype(int), grid)
    return None


def _same_but_for_spacing(own: Array, image: Array) -> bool:
    """Tell whether a file has the image's placement at a spacing of 1, as scripts that copy a bare affine leave."""
    return np.allclose(own, image / np.append(np.linalg.norm(image[:3, :3], axis=0), 1), atol=1e-3)


def _is_coarser_level(steps: Array, shift: Array, shape: tuple[int, ...], grid: tuple[int, ...]) -> bool:
    factors = np.diag(steps)
    # Some pyramids shrink by a whole factor and round the shape; others stretch the pixels from edge to edge.
    whole = np.rint(factors)
    rounded = (np.abs(whole * shape - grid) < whole) & (np.abs(factors - whole) * shape < _SLACK * whole)
    stretched = np.abs(factors * shape - grid) < _SLACK * factors
    straight = np.abs(steps - np.diag(factors)) @ shape < _SLACK * factors
    # Pyramids place a coarse pixel at the middle of its fine ones, or at the first.
    aligned = (shift > -_SLACK) & (shift < (factors - 1) / 2 + _SLACK)
    coarser = factors.max() >= 1.5 and np.less_equal(shape, grid).all()
    return bool(coarser and ((rounded | stretched) & straight & aligned).all())


def _turned(pixels: Pixels, steps: Array, shift: Array, grid: tuple[int, ...]) -> Pixels | None:
    """Flip, transpose, crop and pad."""
    lead = len(pixels.shape) - len(grid)
    shape = pixels.shape[-len(grid) :]
    if shape == grid and not shift.any() and np.array_equal(steps, np.eye(len(grid))):
        return pixels
    along = [Along(0, pixels.shape[0])] * lead
    common = []
    for row, first, n in zip(steps, shift.tolist(), grid, strict=True):
        axis = int(np.flatnonzero(row)[0])
        step = int(row[axis])
        along.append(Along(lead + axis, n, -step * first, step))
        low = first if step > 0 else first - shape[axis] + 1
        common.append(max(0, min(low + shape[axis], n) - max(low, 0)))
    # A file that mostly misses the image, or has its shape and yet sticks out, has a wrong header.
    if math.prod(common) < 0.5 * min(math.prod(shape), math.prod(grid)) or (shape == grid != tuple(common)):
        return None
    return View(pixels, along)


def _remedy(shape: tuple[int, ...], grid: tuple[int, ...]) -> str:
    if shape != grid and sorted(shape) == sorted(grid):
        return "Its axes seem to be in another order. Transpose it to the image's."
    resample = "Resample it to the image with nearest-neighbour interpolation."
    if np.greater(shape, grid).any():
        return resample
    return f"{resample} If it does cover the image from edge to edge, give --same-extent."
