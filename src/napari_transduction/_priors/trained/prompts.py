"""All that the network is told about the labels, and its planes on a grid."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box, enclosing, extent, widen
from ..._grid.enclosure import Enclosure
from ..._runtime.arrays import Floats, Integers
from . import cues
from .boxes import label_boxes, seed_boxes
from .grid import Grid, mark


class Prompts(NamedTuple):
    """Arrays are (z, y, x), and hold label indices, with 0 where they say nothing."""

    seeds: Integers
    #: The index that means "nothing here", or 0.
    background: int
    enclosures: Mapping[int, Enclosure] = MappingProxyType({})
    #: Labels that are roughly right: interpolated slices, or a result to correct.
    rough: Integers | None = None

    def planes(self, label: int, grid: Grid) -> Floats:
        """Make the network's planes for one label, with only the prompts filled in."""
        planes = np.zeros((cues.PLANES, *grid.shape), np.float32)
        mark(self.seeds, label, self.background, grid, planes[cues.PROMPTS])
        if label in self.enclosures:
            _draw(self.enclosures[label], grid, planes[cues.BOX])
        if self.rough is not None:
            marks = np.zeros((3, *grid.shape), np.float32)
            mark(self.rough, label, self.background, grid, marks)
            own, others, background = marks
            planes[cues.MASK] = own - np.maximum(background, others / 2)
        return planes

    def starts(self, spacing: Sequence[float]) -> dict[int, tuple[Box, Box]]:
        """Give for each label a box that its search must always hold, and the box to look in first."""
        starts = seed_boxes(self.seeds, spacing)
        if self.rough is not None:
            for label, box in label_boxes(self.rough).items():
                tight = starts[label][0] if label in starts else box
                starts[label] = tight, enclosing(tight, box)
        for label, (box, _) in self.enclosures.items():
            tight = enclosing(starts[label][0], box) if label in starts else box
            # An object that is enclosed on one slice is taken to be as deep as it is wide.
            reach = max(np.multiply(extent(box), spacing)) / 2
            margins = [math.ceil(reach / step) * (side == 1) for side, step in zip(extent(box), spacing, strict=True)]
            starts[label] = tight, widen(tight, margins, self.seeds.shape)
        return starts


def _draw(enclosure: Enclosure, grid: Grid, plane: Floats) -> None:
    """Set a plane to 1 inside an enclosure and -1 outside. Off the slice of a flat one it stays 0."""
    cells = []
    pixels = []
    for part, first, step, count in zip(enclosure.box, *grid, strict=True):
        start = max(0, math.floor(part.start / step - first))
        stop = max(start, min(count, math.ceil(part.stop / step - first)))
        centres = ((first + np.arange(start, stop) + 0.5) * step).astype(int)
        cells.append(slice(start, stop))
        pixels.append(centres.clip(part.start, part.stop - 1) - part.start)
    sides = zip(cells, enclosure.inside.shape, strict=True)
    plane[tuple(part if side == 1 else slice(None) for part, side in sides)] = -1
    plane[tuple(cells)] = np.where(enclosure.inside[np.ix_(*pixels)], 1, -1)
