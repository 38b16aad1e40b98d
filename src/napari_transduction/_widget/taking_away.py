"""Shift with the brush paints the background."""

from collections.abc import Iterator
from typing import Any

from napari.layers import Labels
from qtpy.QtCore import QTimer

from .brush import Brush
from .connections import DragHook
from .controls import Controls
from .writing import widen


class TakingAway:
    """Holds the background on the brush of the seeds for the length of one such stroke."""

    def __init__(self, controls: Controls, brush: Brush) -> None:
        self._controls = controls
        self._brush = brush
        self.hook = DragHook(self._on_press)

    def _on_press(self, seeds: Labels, event: Any) -> Iterator[None]:
        background = self._controls.background
        if seeds.mode != "paint" or "Shift" not in event.modifiers or event.button != 1:
            return
        if background.number is None:
            background.number = max(self._brush.next_label(), seeds.selected_label + 1)
        widen(seeds, background.number or 0)
        yield from holding_label(seeds, background.number or 0, event)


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
