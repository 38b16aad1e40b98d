"""Detecting every change to the layers that a result depends on."""

from collections.abc import Callable, Collection
from typing import Any

from napari.layers import Labels, Layer

from .._annotation.checksum import checksum
from .connections import Connections
from .levels import is_lazy

_CHANGES = ("data", "paint", "scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


class Watcher:
    """Calls `changed` when a watched layer changes, and `perhaps` when a Labels layer may have.

    Undo and redo announce themselves only as a redraw, which looks the same as any other.
    """

    def __init__(self, dims: Any, changed: Callable[[], None], perhaps: Callable[[Labels], None]) -> None:
        self._dims = dims
        self._changed = changed
        self._perhaps = perhaps
        self._connections = Connections()
        self.layers: list[Layer] = []
        self._slices: dict[Layer, object] = {}
        self._checksums: dict[Layer, int | None] = {}

    def watch(self, layers: list[Layer], unchecked: Collection[Layer] = (), *, contrast: bool = False) -> None:
        """Watch these layers and no others. Whether the `unchecked` ones have changed is for the caller to find out."""
        labels = [layer for layer in layers if isinstance(layer, Labels)]
        self.layers = layers
        self._slices = {layer: self._slice_of(layer) for layer in labels}
        checked = [layer for layer in labels if layer not in unchecked and not is_lazy(layer)]
        self._checksums = {layer: checksum(layer.data) for layer in checked}
        connections = [(layer.events.set_data, self._on_redraw) for layer in labels]
        for layer in layers:
            names = list(_CHANGES)
            if layer not in labels:
                names += ["features", "contrast_limits"] if contrast else ["features"]
            connections += [(layer.events[name], self._on_change) for name in names if name in layer.events]
        self._connections.replace(connections)

    def settle(self) -> None:
        """Take the layers as they are now for unchanged."""
        self._checksums = {layer: checksum(layer.data) for layer in self._checksums if not is_lazy(layer)}

    def _slice_of(self, layer: Layer) -> object:
        """Describe the view along the layer's own axes, since only those make napari redraw it."""
        dims = self._dims
        lacking = self._dims.ndim - layer.ndim
        order = [(axis - lacking, axis in dims.displayed) for axis in dims.order if axis >= lacking]
        return dims.point[-layer.ndim :], order

    def _on_change(self, event: Any) -> None:
        if getattr(event, "action", None) == "adding":  # a shape that is still being drawn
            return
        if event.source in self._checksums:
            self._checksums[event.source] = None  # the edit may not have been made yet
        self._changed()

    def _on_redraw(self, event: Any) -> None:
        layer = event.source
        before = self._slices[layer]
        self._slices[layer] = self._slice_of(layer)
        if before != self._slices[layer] or layer.multiscale:
            return  # scrolling through slices redraws too, and must stay free
        if layer not in self._checksums or is_lazy(layer):
            self._perhaps(layer)
        elif (now := checksum(layer.data)) != self._checksums[layer]:
            self._checksums[layer] = now
            self._changed()
