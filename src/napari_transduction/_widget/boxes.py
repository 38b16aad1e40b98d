"""The Shapes layer whose rectangles and loops each give an object."""

from collections.abc import Collection
from typing import Any

from napari.layers import Labels, Shapes
from qtpy.QtCore import QTimer

from .box_history import BoxHistory
from .brush import Brush
from .connections import Connections
from .controller import Controller
from .layer_request import POINT_LABELS, labels_of
from .painting import Painting


class Boxes:
    """Makes that layer, and gives each shape a label."""

    def __init__(self, controller: Controller, brush: Brush, painting: Painting) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._brush = brush
        self._painting = painting
        self._connections = Connections()
        self._history = BoxHistory()
        self._layer: Shapes | None = None
        self._numbered = 0
        """How many of the shapes have their label."""

    def draw(self) -> None:
        """Take up the rectangle, or the tool that was last drawn with, on a new layer if there is none."""
        controls = self._controls
        if controls.seeds.value is None:
            self._painting.new_seeds()
        if controls.boxes.value is None:
            controls.boxes.value = self._painting.new_shapes(f"{controls.image.value.name} boxes", "yellow")
        self._controller.viewer.layers.selection.active = controls.boxes.value
        if not controls.boxes.value.mode.startswith("add_"):
            controls.boxes.value.mode = "add_rectangle"

    def follow(self, layer: Shapes | None, seeds: Labels | None) -> None:
        """Look after this layer, whose undo steps mix with those of the seeds."""
        if layer is not self._layer:
            self._layer = layer
            self._connections.replace([] if layer is None else [(layer.events.data, self._on_data)])
            self._numbered = len(labels_of(layer))
            if layer is not None:
                self._number(layer)
        self._history.follow(layer, seeds)

    def _on_data(self, event: Any) -> None:
        if self._history.restoring:
            self._numbered = event.source.nshapes
            return
        if event.action in ("added", "changed", "removed"):
            self._number(event.source)
            self._history.note_change()
        if event.action == "added" and event.source.mode.startswith("add_") and not self._brush.clicking:
            # For corrections, once napari has finished with the drag. Cells come by the dozen, and keep the tool.
            QTimer.singleShot(0, self._brush.take_up)

    def _number(self, layer: Shapes) -> None:
        """Give a new shape the label on the brush if that is unused, and else the next. Strokes then add to it."""
        brush = self._brush
        seeds = self._controls.seeds.value
        labels = labels_of(layer)[: self._numbered]
        self._numbered = layer.nshapes
        if len(labels) == layer.nshapes:
            return
        # napari has given the new shapes the label of the last.
        _set_labels(layer, labels + [0] * (layer.nshapes - len(labels)))
        first = max(2, brush.next_label())
        fresh = list(range(first, first + layer.nshapes - len(labels)))
        held = 0 if seeds is None else seeds.selected_label
        if len(fresh) == 1 and held not in (0, self._controls.background.number) and brush.is_unused(held):
            fresh = [held]
        _set_labels(layer, labels + fresh)
        if seeds is not None:
            brush.select(brush.next_label() if brush.clicking else fresh[-1])


def _set_labels(layer: Shapes, labels: list[int]) -> None:
    layer.features = layer.features.assign(**{POINT_LABELS: labels})


def remove_boxes(layer: Shapes, labels: Collection[int]) -> None:
    """Remove the shapes that have one of these labels."""
    if spent := [at for at, label in enumerate(labels_of(layer)) if label in labels]:
        layer.remove(spent)
