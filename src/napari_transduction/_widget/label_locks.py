"""Locked labels, which neither lose nor gain a pixel."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QTimer

from .._annotation.accept import breaks_lock
from .._runtime.arrays import Array
from .connections import Connections, DragHook
from .levels import is_lazy
from .notes import note, notes_of
from .writing import take_back, write

_EDITING_MODES = ("paint", "erase", "fill", "polygon")


def locked_labels(layer: Labels | None) -> frozenset[int]:
    """Return the labels of a layer that nothing may change."""
    return frozenset(notes_of(layer).get("locked", ()))


def set_locked(layer: Labels, labels: Iterable[int]) -> None:
    """Lock these labels and no others."""
    note(layer, locked=sorted(labels))


class BrushGuard:
    """Takes back what napari's own tools do to a layer's locked labels. napari can preserve only all labels or none."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._hook = DragHook(self._on_press)
        self._before: Array | None = None
        """The pixels when the mouse was last pressed with one of those tools."""
        self._connections = Connections()

    def follow(self, layer: Labels | None) -> None:
        """Guard this layer and no other."""
        if layer is self._hook.layer:
            return
        self._hook.follow(layer)
        self._before = None
        self._connections.replace([] if layer is None else [(layer.events.paint, self._on_paint)])

    def _on_press(self, layer: Labels, event: Any) -> None:
        guarded = layer.mode in _EDITING_MODES and locked_labels(layer) and not is_lazy(layer)
        self._before = layer.data.copy() if guarded else None

    def _on_paint(self, event: Any) -> None:
        layer = event.source
        before = self._before
        locked = locked_labels(layer)
        self._before = None

        def restore() -> None:
            assert before is not None
            changed = np.nonzero(before != layer.data)
            painted = layer.data[changed]
            broken = breaks_lock(before[changed], painted, locked)
            if broken.any():
                take_back(layer, self._viewer)
                write(layer, tuple(axis[~broken] for axis in changed), painted[~broken], self._viewer)

        if before is not None:
            QTimer.singleShot(0, restore)  # a polygon is announced before it is painted
