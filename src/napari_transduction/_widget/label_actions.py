"""What the user does in the list of labels: pick, go to, name, colour and lock."""

from collections.abc import Callable
from functools import partial

from napari.layers import Labels
from qtpy.QtCore import QModelIndex
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog

from .._annotation.request import Incomplete
from .accepting import Accepting
from .brush import Brush
from .controller import Controller
from .label_locks import locked_labels, set_locked
from .label_table import MEAN, NAME, NUMBER, SIZE, Row
from .legend import colours_in, set_names, with_colours
from .painting import Painting
from .provenance import note_numbers


class LabelActions:
    """Carries out clicks and edits in the list, on every layer that shows the label."""

    def __init__(self, controller: Controller, brush: Brush, painting: Painting, accepting: Accepting) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._brush = brush
        self._painting = painting
        self._accepting = accepting
        table = self._controls.labels
        self._model = table.model
        table.model.colour_of = self._colour_of
        table.model.on_name = partial(self._reporting, self.set_name)
        table.model.on_lock = partial(self._reporting, self.set_lock)
        table.native.clicked.connect(self._on_click)
        table.native.doubleClicked.connect(self._on_double_click)

    def pick(self, row: Row) -> None:
        """Put a label on the brush, on new seeds if there are none."""
        controls = self._controls
        if row.locked:
            raise Incomplete(f"Label {row.number} is locked. Unlock it to add to it.")
        if self._brush.finished is not None:
            self._brush.select_finished(0 if row.remark == "background" else row.number)
            return
        if row.painted_as is None:
            raise Incomplete(f"These seeds use label {row.number} for something else. Press New to add to that object.")
        if controls.seeds.value is None:
            self._begin_painting()
        if controls.annotation.value is not None and row.accepted:
            note_numbers(self._brush.seeds, controls.annotation.value, {row.painted_as: row.number})
        self._brush.select(row.painted_as)
        self._brush.take_up()
        self._brush.seeds.mode = "paint"

    def go_to(self, row: Row) -> None:
        """Move the sliders and the camera to a label."""
        if row.place is not None:
            view = self._controller.builder.view()
            pixel = view.pixel.copy()
            pixel[list(view.axes.space)] = row.place
            self._controller.display.centre_on(view.grid, pixel)

    def set_name(self, row: Row, name: str) -> None:
        """Name a label."""
        controls = self._controls
        outputs = self._controller.display.outputs
        if controls.seeds.value is None and not self._layers_of(row):
            self._begin_painting()
        for layer, label in self._layers_of(row):
            if outputs is not None and layer is outputs.labels:
                outputs.set_name(label, name)
            else:
                set_names(layer, {label: name})

    def set_colour(self, row: Row, colour: tuple[float, ...]) -> None:
        """Give a label this red, green and blue."""
        with self._controller.display.own_change():
            for layer, label in self._layers_of(row):
                layer.colormap = with_colours({label: colour}, layer.colormap)

    def set_lock(self, row: Row, locked: bool) -> None:
        """Lock or unlock a label. A result is accepted first, since solving it again would move the other labels."""
        self._accepting.accept_then(partial(self._set_lock, row.number, locked))

    def _begin_painting(self) -> None:
        self._painting.new_seeds()
        self._controls.live.value = True

    def _set_lock(self, number: int, locked: bool) -> None:
        controller = self._controller
        annotation = self._controls.annotation.value
        if annotation is None:
            raise Incomplete(f"Label {number} has no pixels to lock. Segment it first.")
        others = locked_labels(annotation) - {number}
        set_locked(annotation, others | {number} if locked else others)
        seeds = self._controls.seeds.value
        if locked and seeds is not None and seeds.selected_label == number:
            self._brush.take_next_label()
        controller.status.say(f"Label {number} is {'locked' if locked else 'unlocked'}.")

    def _layers_of(self, row: Row) -> list[tuple[Labels, int]]:
        """List the layers that show a label, each with its value there. The finished labels come first."""
        outputs = self._controller.display.outputs
        layers = [
            (self._controls.annotation.value, row.number if row.accepted else None),
            (self._controls.seeds.value, row.painted_as),
            (outputs and outputs.labels, row.painted_as),
        ]
        return [(layer, label) for layer, label in layers if layer is not None and label is not None]

    def _colour_of(self, row: Row) -> tuple[float, ...] | None:
        layers = self._layers_of(row)
        if not layers:
            return None
        layer, label = layers[0]
        return colours_in(layer.colormap, [label]).get(label)

    def _on_click(self, index: QModelIndex) -> None:
        row = self._model.rows[index.row()]
        if index.column() in (NUMBER, NAME):
            self._reporting(self.pick, row)
        elif index.column() in (SIZE, MEAN):
            self._reporting(self.go_to, row)

    def _on_double_click(self, index: QModelIndex) -> None:
        if index.column() == NUMBER:
            row = self._model.rows[index.row()]
            now = QColor.fromRgbF(*self._colour_of(row) or (1, 1, 1))
            colour = QColorDialog.getColor(now, self._controls.labels.native, f"Colour of label {row.number}")
            if colour.isValid():
                self._reporting(self.set_colour, row, (colour.redF(), colour.greenF(), colour.blueF()))

    def _reporting(self, action: Callable[..., None], *arguments: object) -> None:
        with self._controller.status.reporting():
            action(*arguments)
