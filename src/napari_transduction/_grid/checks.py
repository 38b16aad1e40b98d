"""Checks of what callers pass in, each with a message that names the cause and the remedy."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError
from .._runtime.memory import require_memory
from .runs import Runs

#: Pixels are numbered in 32 bits, with room for a margin.
MOST_PIXELS = 1 << 30
TOO_LARGE = "Crop it, or segment it block by block with `napari-transduction segment --memory`."


class Image(NamedTuple):
    """A private copy of an image, ready for a kernel."""

    #: Finite values in the machine's byte order, channels first.
    values: Array
    #: The finest step is 1.
    spacing: tuple[float, ...]
    #: False outside the caller's mask and where the image was not finite; None if nowhere.
    mask: Bools | None
    invalid_pixels: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The spatial shape."""
        return self.values.shape[1:]

    def squeezed(self) -> "Image":
        """The same image without its axes of length 1."""
        axes = [axis for axis, length in enumerate(self.shape) if length > 1] or [0]
        shape = [self.shape[axis] for axis in axes]
        spacing = [self.spacing[axis] for axis in axes]
        return self._replace(
            values=self.values.reshape(-1, *shape),
            spacing=step_ratios(spacing),
            mask=None if self.mask is None else self.mask.reshape(shape),
        )


def checked_image(
    image: ArrayLike, channel_axis: int | None, spacing: ArrayLike | None, mask: ArrayLike | None
) -> Image:
    """Check the four arguments that describe an image."""
    if (size := math.prod(getattr(image, "shape", ()))) > 1 << 24:  # before a lazy array is read
        require_memory(8 * size, TOO_LARGE)
    array = numbers("image", image, hidden=np.nan)
    if channel_axis is None:
        array = array[None]
    elif isinstance(channel_axis, int | np.integer) and -array.ndim <= channel_axis < array.ndim:
        array = np.moveaxis(array, channel_axis, 0)
    else:
        raise InputError(f"channel_axis={channel_axis!r} is not an axis of an image of shape {array.shape}.")
    shape = array.shape[1:]
    if not shape or not array.size:
        raise InputError(f"The image has no pixels: its shape is {np.shape(image)}.")
    if sum(length > 1 for length in shape) > 3:
        raise InputError(
            f"The image has more than three spatial axes: {shape}. "
            "Name its channel_axis, or segment one time point at a time."
        )
    if math.prod(shape) > MOST_PIXELS:
        raise MemoryError(f"The image has more than {MOST_PIXELS:,} pixels. {TOO_LARGE}")
    native = {"b1": np.uint8, "f2": np.float32, "f16": np.float64}.get(
        array.dtype.str[1:], array.dtype.newbyteorder("=")
    )
    values = np.array(array, native, order="C")
    inside = None if mask is None else taking_part(same_shape("mask", numbers("mask", mask), shape))
    invalid = 0
    if values.dtype.kind == "f" and not (finite := np.isfinite(values).all(0)).all():
        invalid = int(np.count_nonzero(~finite if inside is None else ~finite & inside))
        inside = finite if inside is None else finite & inside
        if not finite.any():
            raise InputError("Every pixel of the image is NaN or infinite. Check how it was loaded.")
        for channel in values:  # patches and filters still look at masked pixels
            channel[~finite] = np.median(channel[finite])
    if inside is not None and not inside.any():
        raise InputError("The mask leaves no pixel to segment. It must be true, or not 0, where pixels take part.")
    return Image(
        values, checked_spacing(spacing, len(shape)), None if inside is None or inside.all() else inside, invalid
    )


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
