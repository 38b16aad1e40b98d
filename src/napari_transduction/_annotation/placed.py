"""An array seen on another grid of pixels, read one box at a time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._grid.boxes import Box, extent
from .._grid.checks import numbers
from .._runtime.arrays import Array

# Transforms are floats that went through files, so "exact" allows this share of a pixel across the whole grid.
_SLACK = 0.02


@dataclass(frozen=True, eq=False)
class Placed:
    """Any sliceable array, with the rule that finds its pixel under each pixel of a grid. Beyond it lies 0."""

    data: Any
    steps: tuple[tuple[int | None, float, float], ...]
    """For each axis of the grid: the data's axis (None if it has none), and the slope and offset of its index."""
    lead: tuple[int, ...] = ()
    """Indices into the data's first axes, to choose one plane of a stack."""

    @classmethod
    def as_is(cls, data: Any, ndim: int) -> Self:
        """Place an array that lies on the grid already."""
        return cls(data, tuple((axis, 1.0, 0.0) for axis in range(ndim)))

    @classmethod
    def through(cls, data: Any, grid_to_data: Array, shape: tuple[int, ...], *, exact: bool) -> Self | None:
        """Place an array by a homogeneous matrix. Return None if its axes are oblique to the grid's.

        With `exact`, also return None unless every pixel of the data is a whole number of the grid's pixels.
        """
        linear = grid_to_data[:-1, :-1]
        offsets = grid_to_data[:-1, -1]
        sources = np.abs(linear).argmax(axis=0)
        slopes = linear[sources, np.arange(len(shape))]
        stray = np.abs(linear).sum(axis=0) - np.abs(slopes)
        if len(set(sources)) < len(shape) or np.any(stray * shape > _SLACK):
            return None
        if exact:
            sizes = 1 / np.abs(slopes)
            edges = (-0.5 - offsets[sources]) / slopes + 0.5
            drift = np.abs(sizes - sizes.round()) * np.abs(slopes) * shape
            if np.any(drift > _SLACK) or np.any(np.abs(edges - edges.round()) > _SLACK):
                return None
        return cls(data, tuple(zip(sources.tolist(), slopes.tolist(), offsets[sources].tolist(), strict=True)))

    @property
    def in_memory(self) -> bool:
        """Whether reading is free."""
        return isinstance(self.data, np.ndarray) and not isinstance(self.data, np.memmap)

    def frozen(self, box: Box) -> Self:
        """Return a placement that holds its own copy of a box, safe from later painting."""
        if not self.in_memory:
            return self
        return type(self)(self.read(box).copy(), tuple((axis, 1.0, -side.start) for axis, side in enumerate(box)))

    def read(self, box: Box, hidden: float = 0) -> Array:
        """Return a box of the grid, with `hidden` for what a masked array hides."""
        sizes = self.data.shape[len(self.lead) :]
        sources = {}
        targets = []
        picks = []
        for side, (source, slope, offset) in zip(box, self.steps, strict=True):
            if source is None:
                targets.append(slice(None))
                continue
            index = np.floor(np.arange(side.start, side.stop) * slope + offset + 0.5).astype(np.intp)
            inside = np.flatnonzero((index >= 0) & (index < sizes[source]))
            if not inside.size:
                return np.zeros(extent(box), self.data.dtype)
            index = index[inside]
            stride = max(1, int(np.gcd.reduce(index - index.min())))
            sources[source] = slice(int(index.min()), int(index.max()) + 1, stride)
            targets.append(slice(inside[0], inside[-1] + 1))
            picks.append((index - index.min()) // stride)
        block = numbers("A layer", self.data[self.lead + tuple(sources[axis] for axis in sorted(sources))], hidden)
        colour = block.shape[len(sources) :]
        block = np.moveaxis(block, list(sources), range(len(sources)))
        for axis, pick in enumerate(picks):
            if not np.array_equal(pick, np.arange(block.shape[axis])):
                block = block.take(pick, axis)
        block = np.expand_dims(block, [axis for axis, step in enumerate(self.steps) if step[0] is None])
        if block.shape == extent(box) + colour:
            return block
        padded = np.zeros(extent(box) + colour, block.dtype)
        padded[tuple(targets)] = block
        return padded
