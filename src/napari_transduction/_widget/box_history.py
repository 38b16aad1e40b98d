"""Undo and redo for boxes, in one order with the strokes. napari's Shapes layers have no history."""

from typing import Any, NamedTuple

import numpy as np
from napari.layers import Labels, Shapes

from .connections import Connections
from .key_bindings import REDO, UNDO, KeyBindings
from .layer_request import POINT_LABELS, labels_of


class _Drawn(NamedTuple):
    """The shapes of a layer."""

    corners: list[Any]
    kinds: list[str]
    labels: list[int]

    @classmethod
    def on(cls, layer: Shapes) -> "_Drawn":
        return cls([each.tolist() for each in layer.data], list(layer.shape_type), labels_of(layer))


class BoxHistory:
    """Takes over the keys for undo and redo on the boxes and the seeds, for as long as there are boxes."""

    def __init__(self) -> None:
        self.restoring = False
        self._boxes: Shapes | None = None
        self._seeds: Labels | None = None
        self._drawn = _Drawn([], [], [])
        # Each step holds the shapes on its other side, or None for a stroke, which the seeds' own history holds.
        self._done: list[_Drawn | None] = []
        self._undone: list[_Drawn | None] = []
        self._connections = Connections()
        self._keys = KeyBindings({UNDO: self._undo, REDO: self._redo})

    def follow(self, boxes: Shapes | None, seeds: Labels | None) -> None:
        """Begin a history for these layers, unless they have this one."""
        seeds = None if boxes is None else seeds
        if boxes is self._boxes and seeds is self._seeds:
            return
        self._keys.follow([boxes, seeds])
        self._boxes = boxes
        self._seeds = seeds
        self._done = []
        self._undone = []
        self._connections.replace([] if seeds is None else [(seeds.events.paint, self._on_stroke)])
        if boxes is not None:
            self._drawn = _Drawn.on(boxes)

    def note_change(self) -> None:
        """Make a step of whatever has been drawn, moved or removed."""
        assert self._boxes is not None
        if (drawn := _Drawn.on(self._boxes)) != self._drawn:
            self._done.append(self._drawn)
            self._undone = []
            self._drawn = drawn

    def _on_stroke(self) -> None:
        self._done.append(None)
        self._undone = []

    def _undo(self, _: Any) -> None:
        # Strokes from before there were boxes lie under all the steps.
        step = self._done.pop() if self._done else None
        self._undone.append(None if step is None else self._restore(step))
        if step is None and self._seeds is not None:
            self._seeds.undo()

    def _redo(self, _: Any) -> None:
        if not self._undone:
            return
        step = self._undone.pop()
        self._done.append(None if step is None else self._restore(step))
        if step is None and self._seeds is not None:
            self._seeds.redo()

    def _restore(self, drawn: _Drawn) -> _Drawn:
        """Show these shapes, and return those that they replace."""
        assert self._boxes is not None
        replaced = self._drawn
        self.restoring = True
        try:
            self._boxes.selected_data = set()
            self._boxes.remove(list(range(self._boxes.nshapes)))
            self._boxes.add([np.array(each) for each in drawn.corners], shape_type=drawn.kinds)
            self._boxes.features = self._boxes.features.assign(**{POINT_LABELS: drawn.labels})
        finally:
            self.restoring = False
        self._drawn = _Drawn.on(self._boxes)
        return replaced
