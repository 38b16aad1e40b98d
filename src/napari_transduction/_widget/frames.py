"""The result's array: what was solved on each frame, and which pixels the user has edited since."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._annotation.request import Answer
from .._grid.axes import Axes
from .._grid.boxes import Box, enclosing, extent, padded, within
from .._grid.runs import Runs
from .._runtime.arrays import Array, Bools
from .levels import empty_labels


@dataclass(frozen=True, eq=False)
class FrameRecord:
    """What is kept of a frame's `Answer`. The region is in the frame's space."""

    region: Box
    table: dict[str, Array]
    fingerprint: object
    """A `Fingerprint`, or in a reopened project its digest."""
    carried: bool
    refined: bool
    numbers: Mapping[int, int]
    split: tuple[int, ...]
    erased: Runs | None

    @classmethod
    def of(cls, answer: Answer) -> Self:
        """Keep what is small."""
        carried = answer.carried_from is not None
        refined = answer.request.refine
        numbers = answer.numbers or {}
        return cls(
            answer.region, answer.table, answer.fingerprint, carried, refined, numbers, answer.split, answer.erased
        )


@dataclass(frozen=True, eq=False)
class Frame:
    """What was written into one frame."""

    box: Box
    """On the whole grid. The rest of the frame is 0."""
    written: Runs
    edits: Runs | None
    """True at the pixels that hold the user's edits, which no solve overwrites."""
    solved: FrameRecord | None
    """None if the frame holds edits only."""


class Frames(Mapping[int, Frame]):
    """Writes results into an array, and lists the frames that hold something."""

    def __init__(self, axes: Axes, dtype: Any, written: Mapping[int, Frame] | None = None) -> None:
        self.axes = axes
        self.data = empty_labels(axes.shape, dtype)
        self.sources: dict[int, int] = {}
        """The frame that each frame's labels are carried from."""
        self._frames = dict(written or {})

    def __getitem__(self, at: int) -> Frame:
        return self._frames[at]

    def __iter__(self) -> Iterator[int]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    def write(self, answer: Answer) -> None:
        """Replace a frame's result, round the edits."""
        box = self.axes.box(answer.frame, answer.region)
        self._put(answer.frame, box, self.axes.expand(answer.labels), FrameRecord.of(answer))
        self.sources.pop(answer.frame, None)
        if answer.carried_from is not None:
            self.sources[answer.frame] = answer.carried_from

    def clear(self, at: int) -> None:
        """Take a frame's result away, and leave its edits."""
        if (old := self.get(at)) is None:
            return
        if old.edits is None:
            self.data[self._frames.pop(at).box] = 0
        else:
            self._put(at, old.box, np.zeros_like(old.written.decode()), None)

    def _put(self, at: int, box: Box, block: Array, solved: FrameRecord | None) -> None:
        old = self.get(at)
        block = block.astype(self.data.dtype, copy=False)
        edits = None
        if old is not None and old.edits is not None:
            outer = enclosing(old.box, box)
            edited = padded(old.edits.decode(), old.box, outer)
            block = np.where(edited, self.data[outer], padded(block, box, outer))
            box = outer
            edits = Runs(edited)
        elif old is not None and old.box != box:
            self.data[old.box] = 0
        self.data[box] = block
        self._frames[at] = Frame(box, Runs(block), edits, solved)

    def edited(self, box: Box) -> Bools:
        """Tell which pixels hold the user's edits, in a box that encloses all that was written."""
        edited = np.zeros(extent(box), bool)
        for frame in self.values():
            if frame.edits is not None:
                edited[within(frame.box, box)] = frame.edits.decode()
        return edited

    def differs(self, at: int, box: Box | None = None) -> bool:
        """Tell whether the array has been edited in what was written on a frame, or in `box`."""
        if at in self:
            box = self[at].box if box is None else enclosing(box, self[at].box)
        return box is not None and not np.array_equal(self.data[box], self._written(at, box))

    def differs_anywhere(self) -> bool:
        """Tell whether the array has been edited. Of one on disk, only the boxes that were written are read."""
        return any(self.differs(at, box) for at, box in self._searched(self.data))

    def copied_from(self, data: Any) -> "Frames":
        """Return frames with a copy of `data`, in which all that differs from what was written counts as edits."""
        copied = Frames(self.axes, np.promote_types(self.data.dtype, data.dtype))
        copied.sources = dict(self.sources)
        for at, box in self._searched(data):
            block = np.asarray(data[box])
            edited = block != self._written(at, box)
            old = self.get(at)
            if old is not None and not edited.any():
                copied.data[old.box] = old.written.decode()
                copied._frames[at] = old
            elif edited.any():
                if old is not None and old.edits is not None:
                    edited |= padded(old.edits.decode(), old.box, box)
                copied.data[box] = block
                frame = Frame(box, Runs(block), Runs(edited), None)
                copied._frames[at] = frame if old is None else replace(frame, solved=old.solved)
        return copied

    def _searched(self, data: Any) -> list[tuple[int, Box]]:
        """List the boxes to look for edits in, those of frames with a result first and in their order."""
        if not isinstance(data, np.ndarray):
            return [(at, frame.box) for at, frame in self.items()]
        return [(at, self.axes.box(at)) for at in dict.fromkeys([*self, *range(self.axes.frame_count)])]

    def _written(self, at: int, box: Box) -> Array:
        frame = self.get(at)
        if frame is None:
            return np.broadcast_to(np.uint8(0), extent(box))
        block = frame.written.decode()
        return block if frame.box == box else padded(block, frame.box, box)
