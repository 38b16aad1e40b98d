"""Hearing of every change to the layers that a result depends on."""

from collections.abc import Callable
from typing import Any

from napari.layers import Image, Labels, Layer

from .._jobs.session import checksum
from .pyramid import is_lazy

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
        self._sums: dict[int, int | None] = {}

    def watch(self, layers: list[Layer], seeds: Labels | None = None, *, contrast: bool = False) -> None:
        """Watch these layers and no others. The caller has a copy of the `seeds` to compare them with."""
        for emitter, callback in self._connections:
            emitter.disconnect(callback)
        self._connections, self.layers = [], layers
        self._views = {id(layer): self._view() for layer in layers}
        others = [layer for layer in layers if isinstance(layer, Labels) and layer is not seeds and not is_lazy(layer)]
        self._sums = {id(layer): checksum(layer.data) for layer in others}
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

    def _on_change(self, event: Any) -> None:
        if id(event.source) in self._sums:
            self._sums[id(event.source)] = None  # the edit may not have been made yet
        self._changed()

    def _on_redraw(self, event: Any) -> None:
        layer, view = event.source, self._view()
        # Scrolling through slices redraws too, and must stay free.
        scrolled, self._views[id(layer)] = view != self._views.get(id(layer)), view
        if scrolled or layer.multiscale:
            return
        if id(layer) not in self._sums or is_lazy(layer):
            self._perhaps(layer)
        elif (now := checksum(layer.data)) != self._sums[id(layer)]:
            self._sums[id(layer)] = now
            self._changed()
