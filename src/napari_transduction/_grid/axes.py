"""Which axes of an array are space, time and channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .boxes import Box, whole

SPATIAL = "zyx"
#: The letter of an axis whose name does not tell what it is.
UNNAMED = "?"

_NAMES = {
    "t": ("t", "time", "frame", "frames", "timepoint"),
    "c": ("c", "ch", "channel", "channels"),
    "z": ("z", "depth", "plane", "slice"),
    "y": ("y", "row"),
    "x": ("x", "column"),
}


def letter_of(name: str) -> str:
    """Give t, c, z, y or x for the name of an axis in a file or a layer, or else `UNNAMED`."""
    return next((letter for letter, names in _NAMES.items() if name.strip().lower() in names), UNNAMED)


def role_of(name: str) -> str | None:
    """Give "t", "c" or "z" (any direction in space) for the name of an axis, or None if it does not tell."""
    letter = letter_of(name)
    if letter == UNNAMED:
        return None
    return "z" if letter in SPATIAL else letter


def candidate_axes(shape: Sequence[int], allowed: Sequence[str]) -> list[str]:
    """List the strings such as "tzyx" in which each axis has one of its `allowed` roles, the likeliest first.

    There may be one time axis, one of channels, and two or three in space, not counting more of length 1.
    """
    found = []
    for roles in product(*allowed):
        space = [axis for axis, role in enumerate(roles) if role == "z"]
        long = sum(shape[axis] > 1 for axis in space)
        if roles.count("t") <= 1 and roles.count("c") <= 1 and len(space) >= 2 and long <= 3:
            names = {space[-2]: "y", space[-1]: "x"}
            found.append("".join(names.get(axis, role) for axis, role in enumerate(roles)))
    return sorted(found, key=lambda axes: (-axes.count("z"), "t" not in axes, ["tczyx".index(a) for a in axes]))


def possible_axes(shape: Sequence[int], roles: Sequence[str | None]) -> list[str]:
    """Give the `candidate_axes` of an array on screen, of whose axes some have a known role."""
    if len(shape) > 5:
        raise InputError(f"The image has {len(shape)} axes. Keep at most time, channels and three of space.")
    # An axis of length 1 is nothing to ask about, and the two last axes are space unless named otherwise.
    unknown = ["z" if size == 1 or axis >= len(shape) - 2 else "ztc" for axis, size in enumerate(shape)]
    return candidate_axes(shape, [role or others for role, others in zip(roles, unknown, strict=True)])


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
        axes = [axis for axis, letter in enumerate(self.letters) if letter in SPATIAL]
        return tuple(axis for axis in axes if self.shape[axis] > 1 or axis in axes[-2:])

    @property
    def frame_count(self) -> int:
        """The length of the time axis, or 1."""
        return 1 if self.time is None else self.shape[self.time]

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
