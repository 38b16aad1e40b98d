"""Any image as a (z, y, x) volume: its axes of length 1 are dropped, and others of length 1 put in front."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from .._runtime.errors import InputError
from .boxes import Box, whole
from .checks import step_ratios

T = TypeVar("T")

TOO_MANY_AXES = "Name its channel_axis, or segment one time point at a time."


class VolumeAxes(NamedTuple):
    """The way between an image's spatial shape and the volume's."""

    image_shape: tuple[int, ...]

    @classmethod
    def of(cls, shape: Sequence[int]) -> "VolumeAxes":
        """Refuse a shape that no volume can hold."""
        if sum(length > 1 for length in shape) > 3:
            raise InputError(f"The image has more than three spatial axes: {tuple(shape)}. {TOO_MANY_AXES}")
        return cls(tuple(shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """The volume's shape."""
        return self.take(self.image_shape, 1)

    def take(self, values: Sequence[T], filler: T) -> tuple[T, ...]:
        """Take one value for each of the image's axes to the volume's."""
        kept = [value for value, length in zip(values, self.image_shape, strict=True) if length > 1]
        return (filler,) * (3 - len(kept)) + tuple(kept)

    def spacing(self, steps: Sequence[float]) -> tuple[float, ...]:
        """Give the volume's steps, of which the finest is 1."""
        finest = min((step for step, length in zip(steps, self.image_shape, strict=True) if length > 1), default=1.0)
        return step_ratios(self.take(steps, finest))

    def to_volume(self, box: Box) -> Box:
        """Take a box of the image to the volume."""
        return self.take(box, slice(0, 1))

    def to_image(self, box: Box) -> Box:
        """Take a box of the volume to the image."""
        sides = list(whole(self.image_shape))
        long = [axis for axis, length in enumerate(self.image_shape) if length > 1]
        for axis, side in zip(reversed(long), reversed(box), strict=False):
            sides[axis] = side
        return tuple(sides)
