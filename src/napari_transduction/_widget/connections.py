"""Connections to napari's events that come and go together."""

from collections.abc import Callable, Iterable
from typing import Any

Connection = tuple[Any, Callable[..., None]]


class Connections:
    """Pairs of an emitter and a callback."""

    def __init__(self) -> None:
        self._connections: list[Connection] = []

    def replace(self, connections: Iterable[Connection]) -> None:
        """Connect these, and disconnect all that were connected before."""
        for emitter, callback in self._connections:
            emitter.disconnect(callback)
        self._connections = list(connections)
        for emitter, callback in self._connections:
            emitter.connect(callback)


class DragHook:
    """A callback that sees each press of the mouse on one layer before napari's tool does."""

    def __init__(self, callback: Callable[..., Any]) -> None:
        self._callback = callback
        self.layer: Any = None

    def follow(self, layer: Any) -> None:
        """Move to this layer, or to none."""
        if layer is self.layer:
            return
        if self.layer is not None:
            self.layer.mouse_drag_callbacks.remove(self._callback)
        self.layer = layer
        if layer is not None:
            layer.mouse_drag_callbacks.insert(0, self._callback)
