"""Bringing a file onto the image's grid through world space, where that is exact."""

import math
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .geometry import Geometry
from .view import Along, View

# How far, in pixels, two grids may lie apart and still count as one; headers hold rounded numbers.
_SLACK = 0.05


def overlay(pixels: View, own: Geometry, grid: tuple[int, ...], image: Geometry, same_extent: bool) -> View:
    """Show `pixels`, whose last axes are the image's, on its `grid`. One coarser over the same extent stays so."""
    shape = pixels.shape[-len(grid) :]
    if same_extent:
        if np.greater(shape, grid).any():
            raise InputError(f"its grid {shape} is finer than the image's {grid}. {_remedy(shape, grid)}")
        return pixels
    if own.patient is not None and image.patient is not None:
        if shape == grid and _same_but_for_spacing(own.patient, image.patient):
            return pixels
    elif shape == grid and (own.origin is None or image.origin is None):
        return pixels
    elif own.spacing is None or image.spacing is None:
        raise InputError(
            f"its shape is {shape} and the image's {grid}, and nothing places one on the other. {_remedy(shape, grid)}"
        )
    else:
        own, image = (
            replace(own, patient=None, unit=own.unit or image.unit),
            replace(image, patient=None, unit=image.unit or own.unit),
        )
    # Index i of the file is index `steps @ i + shift` of the image, with axes in array order.
    mapping, order = np.linalg.solve(image.to_patient(), own.to_patient()), np.arange(len(grid))[::-1]
    exact_steps, shift = mapping[np.ix_(order, order)], mapping[order, 3]
    steps = np.rint(exact_steps).astype(int)
    in_plane = len(grid) == 3 or abs(mapping[2, 3]) < _SLACK
    if in_plane and (np.abs(exact_steps - steps) @ shape < _SLACK * np.abs(steps).max()).all():
        if _is_coarser_level(steps, shift, shape, grid):
            return pixels
        placed = own.patient is not None or own.origin is not None
        turn = np.array_equal(steps @ steps.T, np.eye(len(grid)))
        if placed and turn and np.allclose(shift, np.rint(shift), atol=_SLACK):
            return _turned(pixels, steps, np.rint(shift).astype(int), grid)
    raise InputError(
        f"its grid {shape} does not coincide with the image's {grid} in world space. {_remedy(shape, grid)}"
    )


def _same_but_for_spacing(own: Array, image: Array) -> bool:
    """Tell whether a file has the image's placement at a spacing of 1, as scripts that copy a bare affine leave."""
    return np.allclose(own, image / np.append(np.linalg.norm(image[:3, :3], axis=0), 1), atol=1e-3)


def _is_coarser_level(steps: Array, shift: Array, shape: tuple[int, ...], grid: tuple[int, ...]) -> bool:
    factors = np.diag(steps)
    covers = np.abs(factors * shape - grid) < factors
    # Pyramids place a coarse pixel at the middle of its fine ones, or at the first.
    aligned = (shift > -_SLACK) & (shift < (factors - 1) / 2 + _SLACK)
    return bool(factors.max() > 1 and np.array_equal(steps, np.diag(factors)) and (covers & aligned).all())


def _turned(pixels: View, steps: Array, shift: Array, grid: tuple[int, ...]) -> View:
    """Flip, transpose, crop and pad."""
    lead, shape = len(pixels.shape) - len(grid), pixels.shape[-len(grid) :]
    along, common = [Along(0, pixels.shape[0])] * lead, []
    for row, first, n in zip(steps, shift.tolist(), grid, strict=True):
        axis = int(np.flatnonzero(row)[0])
        step = int(row[axis])
        along.append(Along(lead + axis, n, -step * first, step))
        low = first if step > 0 else first - shape[axis] + 1
        common.append(max(0, min(low + shape[axis], n) - max(low, 0)))
    # A file that mostly misses the image, or has its shape and yet sticks out, has a wrong header.
    if math.prod(common) < 0.5 * min(math.prod(shape), math.prod(grid)) or (shape == grid != tuple(common)):
        raise InputError(
            f"in world space it does not lie on the image, whose origin or direction differs. {_remedy(shape, grid)}"
        )
    return View(pixels, along)


def _remedy(shape: tuple[int, ...], grid: tuple[int, ...]) -> str:
    if shape != grid and sorted(shape) == sorted(grid):
        return "Its axes seem to be in another order. Transpose it to the image's."
    resample = "Resample it to the image with nearest-neighbour interpolation."
    if np.greater(shape, grid).any():
        return resample
    return f"{resample} If it does cover the image from edge to edge, give --same-extent."
