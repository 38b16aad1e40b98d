"""Which axes of an array are space, time and channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .boxes import Box, whole

_NAMES = {
    "t": {"t", "time", "frame", "frames", "timepoint"},
    "c": {"c", "ch", "channel", "channels"},
    "z": {"z", "y", "x", "depth", "plane", "slice", "row", "column"},
}


def role_of(name: str) -> str | None:
    """Return "t", "c" or "z" (any direction in space) for an axis name, or None if the name does not tell."""
    return next((role for role, names in _NAMES.items() if name.strip().lower() in names), None)


def possible_axes(shape: Sequence[int], roles: Sequence[str | None]) -> list[str]:
    """List the strings such as "tzyx" that agree with what is known of each axis, the likeliest first."""
    if len(shape) > 5:
        raise InputError(f"The image has {len(shape)} axes. Keep at most time, channels and three of space.")
    # An axis of length 1 is nothing to ask about, and the two last axes are the picture unless named otherwise.
    known = [role or ("z" if size == 1 else None) for role, size in zip(roles, shape, strict=True)]
    known[-2:] = [role or "z" for role in known[-2:]]
    found = []
    for guess in product(*(role or "ztc" for role in known)):
        space = [axis for axis, role in enumerate(guess) if role == "z"]
        long = sum(shape[axis] > 1 for axis in space)
        if guess.count("t") <= 1 and guess.count("c") <= 1 and len(space) >= 2 and long <= 3:
            names = {space[-2]: "y", space[-1]: "x"}
            found.append("".join(names.get(axis, role) for axis, role in enumerate(guess)))
    return sorted(found, key=lambda axes: (-axes.count("z"), "t" not in axes, ["tczyx".index(a) for a in axes]))


def default_axes(possible: Sequence[str]) -> str | None:
    """Take unknown axes for space where there is room for that. Return None where someone has to say."""
    if not possible or (len(possible) > 1 and possible[0].count("z") == possible[1].count("z")):
        return None
    return possible[0]


@dataclass(frozen=True)
class Axes:
    """A grid of pixels with a letter for each axis. It converts between the whole grid and one frame's space."""

    letters: str
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        letters = self.letters
        if len(letters) != len(self.shape) or set(letters) - set("tczyx") or max(map(letters.count, "tc")) > 1:
            raise InputError(f"axes={letters!r} must give each of {len(self.shape)} axes one of t, c, z, y and x.")

    @property
    def time(self) -> int | None:
        """The time axis, if there is one."""
        return self.letters.index("t") if "t" in self.letters else None

    @property
    def channel(self) -> int | None:
        """The channel axis, if there is one."""
        return self.letters.index("c") if "c" in self.letters else None

    @property
    def space(self) -> tuple[int, ...]:
        """The spatial axes, less those of length 1 in front of the last two."""
        axes = [axis for axis, letter in enumerate(self.letters) if letter in "zyx"]
        return tuple(axis for axis in axes if self.shape[axis] > 1 or axis in axes[-2:])

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The shape of one frame."""
        return tuple(self.shape[axis] for axis in self.space)

    def box(self, frame: int, region: Box | None = None) -> Box:
        """Return the box on the whole grid that holds one frame, or a region of it."""
        box = list(whole(self.shape))
        if self.time is not None:
            box[self.time] = slice(frame, frame + 1)
        for axis, side in zip(self.space, region or (), strict=False):
            box[axis] = side
        return tuple(box)

    def squeeze(self, block: Array) -> Array:
        """Keep the spatial axes of one frame's block. What is painted on any channel counts."""
        if self.channel is not None:
            block = block.max(axis=self.channel, keepdims=True)
        return block.reshape([block.shape[axis] for axis in self.space])

    def expand(self, array: Array) -> Array:
        """Give a spatial array all the grid's axes, without a copy."""
        block = np.expand_dims(array, tuple(set(range(len(self.shape))) - set(self.space)))
        sizes = (self.shape[axis] if axis == self.channel else size for axis, size in enumerate(block.shape))
        return block if self.channel is None else np.broadcast_to(block, tuple(sizes))
