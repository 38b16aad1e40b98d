"""How a result joins the finished labels, given the dock's choices."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from napari.layers import Image

from .._annotation.accept import Additions, additions
from .._grid.axes import Axes
from .._grid.boxes import Box, enclosing, within
from .._runtime.arrays import Array
from .controls import Controls
from .frames import FrameRecord, Frames
from .label_locks import locked_labels
from .provenance import numbers_of


@dataclass(frozen=True, eq=False)
class Acceptance:
    """All that decides what Accept writes, but for the pixels. It refers to no layer, so any thread may use it."""

    axes: Axes
    records: dict[int, FrameRecord]
    classes: bool
    numbers: dict[int, int]
    locked: frozenset[int]

    @classmethod
    def of(cls, controls: Controls, frames: Frames) -> Self:
        """Read the controls, for a result of these frames."""
        annotation = controls.annotation.value
        return cls(
            frames.axes,
            {at: frame.solved for at, frame in frames.items() if frame.solved is not None},
            controls.target.value == "classes" or isinstance(controls.prior.value, Image),
            numbers_of(controls.seeds.value, annotation),
            locked_labels(annotation),
        )

    def additions(self, labels: Array, before: Array, box: Box, highest: int) -> Additions:
        """Work out what is written into `before`, a box of the finished labels, whose `highest` may lie elsewhere."""
        known: dict[int, int] = {}
        split = np.zeros(labels.shape, bool)
        erased = np.zeros(labels.shape, bool)
        for at, record in self.records.items():
            known |= record.numbers
            solved = self.axes.box(at, record.region)
            if enclosing(solved, box) != box:
                continue
            part = within(solved, box)
            if record.split:
                split[part] = np.isin(before[part], record.split)
            if record.erased is not None:
                erased[part] = self.axes.expand(record.erased.decode())
        return additions(
            labels,
            before,
            renumber=not self.classes,
            highest=highest,
            known={} if self.classes else known | self.numbers,
            split=split,
            erased=erased,
            locked=self.locked,
        )
