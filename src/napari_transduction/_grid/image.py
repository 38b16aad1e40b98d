"""An image in memory with its spacing and mask, checked."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError
from .._runtime.memory import require_memory
from .boxes import Box
from .checks import checked_channel_axis, checked_spacing, numbers, same_shape, step_ratios, taking_part
from .volume import VolumeAxes

#: Pixels are numbered in 32 bits, with room for a margin.
MOST_PIXELS = 1 << 30
TOO_LARGE = "Crop it, or segment it block by block, with TiledSegmenter or the command line."
# Types that numba cannot take, by their code, and what each is converted to.
_CONVERSIONS = {"b1": np.uint8, "f2": np.float32, "f16": np.float64}


class CheckedImage(NamedTuple):
    """A private copy of an image."""

    #: Finite values in the machine's byte order, of shape (channels, *shape).
    values: Array
    #: The finest step is 1.
    spacing: tuple[float, ...]
    #: False outside the caller's mask and where the image was not finite; None if nowhere.
    mask: Bools | None
    invalid_pixels: int
    #: The finest step in the caller's unit, if a spacing was given.
    pixel_size: float | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The spatial shape."""
        return self.values.shape[1:]

    def squeezed(self) -> "CheckedImage":
        """The same image without its axes of length 1."""
        axes = [axis for axis, length in enumerate(self.shape) if length > 1] or [0]
        shape = [self.shape[axis] for axis in axes]
        return self._replace(
            values=self.values.reshape(-1, *shape),
            spacing=step_ratios([self.spacing[axis] for axis in axes]),
            mask=None if self.mask is None else self.mask.reshape(shape),
        )

    def as_volume(self, shape: tuple[int, ...], spacing: tuple[float, ...]) -> "CheckedImage":
        """The same pixels with the three axes of a `VolumeAxes`."""
        mask = None if self.mask is None else self.mask.reshape(shape)
        return self._replace(values=self.values.reshape(-1, *shape), spacing=spacing, mask=mask)

    def cropped(self, box: Box) -> "CheckedImage":
        """A view of a box."""
        return self._replace(values=self.values[:, *box], mask=None if self.mask is None else self.mask[box])


def checked_image(
    image: ArrayLike, channel_axis: int | None, spacing: ArrayLike | None, mask: ArrayLike | None
) -> CheckedImage:
    """Check the four arguments that describe an image."""
    if (size := math.prod(getattr(image, "shape", ()))) > 1 << 24:  # before a lazy array is read
        require_memory(8 * size, TOO_LARGE)
    array = numbers("image", image, hidden=np.nan)
    channel_axis = checked_channel_axis(channel_axis, array.shape)
    array = array[None] if channel_axis is None else np.moveaxis(array, channel_axis, 0)
    shape = array.shape[1:]
    if not shape or not array.size:
        raise InputError(f"The image has no pixels: its shape is {np.shape(image)}.")
    VolumeAxes.of(shape)
    if math.prod(shape) > MOST_PIXELS:
        raise MemoryError(f"The image has more than {MOST_PIXELS:,} pixels. {TOO_LARGE}")

    values = np.array(array, _CONVERSIONS.get(array.dtype.str[1:], array.dtype.newbyteorder("=")), order="C")
    allowed = None if mask is None else taking_part(same_shape("mask", numbers("mask", mask), shape))
    inside, invalid = valid_pixels(values, allowed)
    if inside is not allowed:
        _fill_invalid(values)
    if inside is not None and not inside.any():
        raise InputError("The mask leaves no pixel to segment. It must be true, or not 0, where pixels take part.")
    if inside is not None and inside.all():
        inside = None
    return CheckedImage(values, checked_spacing(spacing, len(shape)), inside, invalid, finest_step(spacing, shape))


def is_grey(values: Array) -> bool:
    """Tell whether all channels of a (channels, *shape) array are equal, as in a grey picture that was saved as RGB."""
    return all(np.array_equal(values[0], channel, equal_nan=True) for channel in values[1:])


def finest_step(spacing: ArrayLike | None, shape: tuple[int, ...]) -> float | None:
    """Give the least of a checked spacing, along the axes that are longer than 1."""
    if spacing is None:
        return None
    steps = np.asarray(spacing, float)
    return float(steps.min(where=np.greater(shape, 1), initial=steps.max()))


def valid_pixels(values: Array, mask: Bools | None) -> tuple[Bools | None, int]:
    """Take the pixels that are NaN or infinite in any channel out of `mask`, and count those that were in it.

    `values` has its channels first. If all are finite, the very same `mask` comes back.
    """
    if values.dtype.kind != "f" or (finite := np.asarray(np.isfinite(values).all(0))).all():
        return mask, 0
    if mask is None:
        return finite, int(np.count_nonzero(~finite))
    return finite & mask, int(np.count_nonzero(~finite & mask))


def _fill_invalid(values: Array) -> None:
    """Give NaN and infinite pixels their channel's median, since patches and filters look at masked pixels too."""
    finite = np.isfinite(values).all(0)
    if not finite.any():
        raise InputError("Every pixel of the image is NaN or infinite. Check how it was loaded.")
    for channel in values:
        channel[~finite] = np.median(channel[finite])
