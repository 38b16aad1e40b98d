"""What a model holds: described examples from each image that it was taught on. It holds no fitted weights."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from ..._runtime.arrays import Array, Floats
from ..._runtime.errors import InputError
from ..intensity import IntensityScale
from .examples import Lesson
from .standard import Standard
from .viewpoint import Conversion

Taught: TypeAlias = Literal["classes", "objects"]
TARGETS: tuple[str, ...] = get_args(Taught)
_MOST_ROWS = 5000


class UnsuitedImage(InputError):
    """An image has other channels or dimensions than a model was taught on."""


class TaughtImage(NamedTuple):
    """One image's examples, and how it was described."""

    #: For classes its labels are label values, and for objects they are `Part`s.
    lesson: Lesson
    #: Raw rows from all over the image, and the standard that was applied to the lesson's.
    sample: Floats
    standard: Standard
    #: The range of each channel by which the image was stretched.
    low: Array
    span: Array
    #: The size of the view's pixels in the image's finest, and that of those in the caller's unit, or 0.
    zoom: float
    pixel_size: float


@dataclass(frozen=True, eq=False, repr=False)
class Teaching:
    """See `Model`, which adds the file."""

    target: Taught
    background: int | None
    ndim: int
    #: The first image's mixing of channels, and its leading directions. See `IntensityScale`.
    mixing: Floats
    directions: Floats
    images: tuple[TaughtImage, ...]
    least_score: float = 0.5

    def __repr__(self) -> str:
        return (
            f"<Model {self.digest[:12]} of {self.target}: {self.ndim}D, {_channels(self.channels)}, "
            f"background {self.background}, images: {len(self.images)}>"
        )

    @property
    def channels(self) -> int:
        """How many channels its images have."""
        return int(self.mixing.shape[1])

    @property
    def label_values(self) -> Array:
        """The classes, ascending. A model of objects has none."""
        taught = [each.lesson.labels for each in self.images if self.target == "classes"]
        return np.unique(np.concatenate([np.zeros(0, np.uint64), *taught]))

    @cached_property
    def lesson(self) -> Lesson:
        """The lessons of all the images. However many there are, fitting to them takes a bounded time."""
        return Lesson.joined([each.lesson for each in self.images]).thinned(_MOST_ROWS)

    @cached_property
    def digest(self) -> str:
        """A hash of the contents."""
        total = hashlib.sha256(repr((self.target, self.background, self.ndim, self.least_score)).encode())
        for image in self.images:
            for values in (self.mixing, *image.lesson, image.sample, *image.standard, *image[3:]):
                total.update(np.asarray(values).tobytes())
        return total.hexdigest()

    def check_suits(self, channels: int, shape: tuple[int, ...]) -> None:
        """Refuse an image with other channels or dimensions."""
        ndim = dimensions(shape)
        if (channels, ndim) != (self.channels, self.ndim):
            raise UnsuitedImage(
                f"The model was taught on {self.ndim}D images with {_channels(self.channels)}, but this image is "
                f"{ndim}D, of shape {shape}, with {_channels(channels)}. Check which axis holds its channels, or learn "
                "a model on images like it."
            )

    def conversion(self, own: IntensityScale, low: Array, span: Array) -> Conversion:
        """Bring an image's features to the model's, with each channel stretched by `low` and `span`."""
        return Conversion.between(own, low, span, self.mixing, self.directions)


def dimensions(shape: tuple[int, ...]) -> int:
    """3 for a volume, and otherwise 2. Axes of length 1 do not count."""
    return max(2, sum(length > 1 for length in shape))


def _channels(count: int) -> str:
    return "1 channel" if count == 1 else f"{count} channels"
