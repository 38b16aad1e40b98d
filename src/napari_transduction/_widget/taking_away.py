"""Shift with the brush paints the background, and a click of it removes a cell that was found."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QTimer

from .brush import Brush
from .connections import DragHook
from .finding import Finding

# The mouse may move by this many pixels of the screen during a click.
_CLICK = 3


class TakingAway:
    """Holds the background on the brush of the seeds for the length of one such stroke."""

    def __init__(self, brush: Brush, finding: Finding) -> None:
        self._brush = brush
        self._finding = finding
        self.hook = DragHook(self._on_press)

    def _on_press(self, seeds: Labels, event: Any) -> Iterator[None]:
        if seeds.mode != "paint" or "Shift" not in event.modifiers or event.button != 1:
            return
        start = np.array(event.pos)
        yield from holding_label(seeds, self._brush.named_background(), event)
        # napari ends the stroke after this, so both are one undo step.
        if np.abs(event.pos - start).max() <= _CLICK:
            self._finding.reject_at(np.array(event.position))


def holding_label(layer: Labels, label: int, event: Any) -> Iterator[None]:
    """As part of a drag callback, paint with another label until the mouse is released."""
    before = layer.selected_label

    def hold(value: int) -> None:
        with layer.events.selected_label.blocker():
            layer.selected_label = value

    hold(label)
    try:
        yield from until_release(event)
    finally:
        QTimer.singleShot(0, lambda: hold(before))  # once napari has announced the stroke


def until_release(event: Any) -> Iterator[None]:
    """As part of a drag callback, wait for the mouse to be released."""
    yield
    while event.type == "mouse_move":
        yield
