"""Checks of what callers pass in, each with a message that names the cause and the remedy."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError
from .runs import Runs


def checked_spacing(spacing: ArrayLike | None, ndim: int) -> tuple[float, ...]:
    """Check a spacing, and give its ratios."""
    steps = np.ones(ndim) if spacing is None else numbers("spacing", spacing).astype(float)
    if steps.shape != (ndim,) or not np.all(np.isfinite(steps) & (steps > 0)):
        raise InputError(f"spacing must be {ndim} positive numbers, one for each spatial axis, not {spacing!r}.")
    return step_ratios(steps.tolist())


def step_ratios(steps: Sequence[float]) -> tuple[float, ...]:
    """Each step over the finest, rounded so that a change of unit gives the very same numbers."""
    return tuple(float(f"{step / min(steps):.6g}") for step in steps)


def taking_part(mask: Array) -> Bools:
    """Where a mask is neither 0 nor NaN."""
    inside: Bools = (mask > 0) | (mask < 0)
    return inside


def numbers(name: str, value: Any, hidden: float = 0) -> Array:
    """The value as an array of real numbers, with `hidden` wherever a masked array hides one."""
    if np.ma.is_masked(value):
        value = np.where(value.mask, hidden, value.data)
    if (array := np.asarray(value)).dtype.kind not in "buif":
        raise InputError(f"{name} must be an array of real numbers, not {type(value).__name__} holding {array.dtype}.")
    return array


def same_shape(name: str, array: Array, shape: tuple[int, ...]) -> Array:
    """The array, if it has the image's spatial shape."""
    if array.shape != shape:
        extra = array.ndim + 1 == len(shape)
        remedy = "If the extra axis holds channels, name it as channel_axis." if extra else "They must be on one grid."
        raise InputError(f"The shape of {name} is {array.shape}, but the image's is {shape}. {remedy}")
    return array


def checked_labels(name: str, labels: Array, shape: tuple[int, ...]) -> tuple[Runs, Array]:
    """Check a label image, and return its runs and its ascending values, 0 included if it occurs."""
    runs = Runs(same_shape(name, labels, shape))
    values = np.unique(runs.values)
    if values.dtype.kind == "f" and not (np.all(values == np.floor(values)) and float(values[-1]) < 2**64):
        raise InputError(f"The values of {name} must be whole numbers. Was the array resized with interpolation?")
    if values[0] < 0:
        raise InputError(
            f"The values of {name} must not be negative, but one is {values[0]}. To leave pixels out, use mask."
        )
    return runs, values.astype(np.uint64)


def checked_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse anything but one of the words `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def checked_number(name: str, value: object, low: float, high: float = math.inf) -> float:
    """Refuse anything but a number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= float(value) <= high):
        limits = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a number {limits}, not {value!r}.")
    return float(value)


def checked_label(name: str, value: object) -> int:
    """Refuse anything but a label value."""
    if not (isinstance(value, Real) and 1 <= value < 1 << 64 and value % 1 == 0):  # type: ignore[operator]
        raise InputError(f"{name} must be a label value, a whole number of 1 or more, not {value!r}. 0 means unmarked.")
    return int(value)  # type: ignore[call-overload,no-any-return]


def checked_indices(name: str, values: object, length: int) -> list[int]:
    """Refuse anything but a sequence of indices of an axis of `length`, and count them from the front."""
    indices: list[Any] = list(values) if isinstance(values, Iterable) else [None]
    if not all(isinstance(index, int | np.integer) and not isinstance(index, bool) for index in indices):
        raise InputError(f"{name} must be a list of indices, such as [0, 4]. np.flatnonzero makes one from a mask.")
    if outside := [index for index in indices if not -length <= index < length]:
        raise InputError(f"{name} holds {outside[0]}, but there are only {length}, counted from 0.")
    return [int(index) % length for index in indices]


def checked_channel_axis(channel_axis: object, shape: tuple[int, ...]) -> int | None:
    """Refuse anything but None or an axis of an image of `shape`, and count it from the front."""
    if channel_axis is None:
        return None
    if not (isinstance(channel_axis, int | np.integer) and -len(shape) <= channel_axis < len(shape)):
        raise InputError(f"channel_axis={channel_axis!r} is not an axis of an image of shape {shape}.")
    return int(channel_axis) % len(shape)
