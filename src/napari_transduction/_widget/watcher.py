"""Hearing of every change to the layers that a result depends on."""

from collections.abc import Callable
from typing import Any

from napari.layers import Image, Labels, Layer

_CHANGES = ("data", "paint", "scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


class Watcher:
    """Calls `changed` when a watched layer changes, and `perhaps` when a Labels layer may have.

    Undo and redo announce themselves only as a redraw, which looks the same as any other.
    """

    def __init__(self, dims: Any, changed: Callable[[], None], perhaps: Callable[[Labels], None]) -> None:
        self._dims, self._changed, self._perhaps = dims, changed, perhaps
        self._connections: list[tuple[Any, Callable[..., None]]] = []
        self.layers: list[Layer] = []
        self._views: dict[int, Any] = {}

    def watch(self, layers: list[Layer], *, contrast: bool = False) -> None:
        """Watch these layers and no others."""
        for emitter, callback in self._connections:
            emitter.disconnect(callback)
        self._connections, self.layers = [], layers
        self._views = {id(layer): self._view() for layer in layers}
        for layer in layers:
            names = [*_CHANGES, *["contrast_limits"] * (contrast and isinstance(layer, Image))]
            if isinstance(layer, Labels):
                self._connections.append((layer.events.set_data, self._on_redraw))
            else:
                names.append("features")
            self._connections += [(layer.events[name], self._on_change) for name in names if name in layer.events]
        for emitter, callback in self._connections:
            emitter.connect(callback)

    def _view(self) -> Any:
        return self._dims.point, self._dims.order, self._dims.ndisplay

    def _on_change(self) -> None:
        self._changed()

    def _on_redraw(self, event: Any) -> None:
        layer, view = event.source, self._view()
        # Scrolling through slices redraws too, and must stay free.
        if view == self._views.get(id(layer)) and not layer.multiscale:
            self._perhaps(layer)
        self._views[id(layer)] = view
