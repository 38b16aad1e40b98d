"""The clicks that a model has put into the seeds, and those that it holds in reserve."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from napari.layers import Labels

from .._grid.axes import Axes
from .._runtime.arrays import Array, Integers
from .notes import note, notes_of
from .writing import on_grid


class Find(NamedTuple):
    """A pixel of a frame's space that may lie in an object."""

    frame: int
    pixel: tuple[int, ...]
    score: float
    label: int
    """What it was last clicked with, or 0."""


class Finds:
    """One frame's finds. What has become of each is read from the seeds, so that it follows undo and the eraser."""

    def __init__(self, seeds: Labels, axes: Axes, frame: int) -> None:
        self._seeds = seeds
        self._axes = axes
        self._frame = frame
        noted = [Find(*each) for each in notes_of(seeds).get("finds", ())]
        self._others = [each for each in noted if each.frame != frame]
        self.all = [each for each in noted if each.frame == frame and len(each.pixel) == len(axes.space)]

    def replace(self, finds: Iterable[Find]) -> None:
        """Note these as the frame's finds."""
        self.all = list(finds)
        note(self._seeds, finds=[tuple(each) for each in (*self._others, *self.all)])

    def pixels(self, finds: list[Find]) -> tuple[Integers, ...]:
        """Give the index of some finds in the frame's space."""
        return tuple(np.array([each.pixel for each in finds], np.intp).reshape(-1, len(self._axes.space)).T)

    def index(self, finds: list[Find]) -> tuple[Integers, ...]:
        """Give their index in the seeds."""
        return on_grid(self._axes, self._frame, self.pixels(finds))

    def under(self, layer: Labels | None) -> list[int]:
        """List what a layer on the seeds' grid holds at each find."""
        if layer is None or layer.multiscale or layer.data.shape != self._axes.shape:
            return [0] * len(self.all)
        labels: Array = self._axes.squeeze(np.asarray(layer.data[self._axes.box(self._frame)]))
        return list(labels[self.pixels(self.all)].tolist())

    def clicked(self) -> list[Find]:
        """List the finds that are clicks now."""
        return [each for each, now in zip(self.all, self.under(self._seeds), strict=True) if now == each.label != 0]

    def rejected(self, background: int | None) -> list[Find]:
        """List the finds that were clicks, and are painted as background now."""
        pairs = zip(self.all, self.under(self._seeds), strict=True)
        return [each for each, now in pairs if each.label and now == background]
