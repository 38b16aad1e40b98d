"""Keeping the list of labels up to date with the layers."""

from contextlib import suppress
from functools import partial

from napari.layers import Labels
from qtpy.QtCore import QObject, QTimer

from .._runtime.errors import InputError
from .connections import Connections
from .controller import Controller
from .current_labels import CurrentLabels
from .label_locks import locked_labels
from .label_rows import label_rows
from .label_table import Row
from .placing import place_seeds
from .provenance import numbers_of
from .runner import Job, Runner
from .watcher import Watcher

_MILLISECONDS = 100


class LabelList:
    """Measures the labels off the main thread after each change, once the solver has finished."""

    def __init__(self, controller: Controller, parent: QObject) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._table = controller.controls.labels
        self._watcher = Watcher(controller.viewer.dims, self.changed, self.changed)
        self._connections = Connections()
        self._runner = Runner()
        self._attached = False
        self._stale = True
        self._seen: object = None
        self._rows: list[Row] = []
        self._unit = self._table.model.unit
        self._timer = QTimer(parent)
        self._timer.timeout.connect(self._poll)
        self._timer.start(_MILLISECONDS)

    @property
    def idle(self) -> bool:
        """Whether the list shows the layers as they are."""
        return not self._stale and self._runner.job is None and self._seen == self._choices()

    def attach(self) -> None:
        """Begin to follow the layers."""
        self._attached = True
        self._stale = True

    def detach(self) -> None:
        """Let go of the layers. This touches nothing of Qt."""
        self._attached = False
        self.forget()

    def forget(self) -> None:
        """Let go of the layers until the next look at them."""
        self._runner.drop()
        self._watcher.watch([])
        self._connections.replace([])
        self._stale = True

    def changed(self, *_: object) -> None:
        """Take note that the list is out of date."""
        self._stale = True

    def _choices(self) -> object:
        """Sum up what changes the list without an event of a watched layer."""
        controller = self._controller
        controls = self._controls
        outputs = controller.display.outputs
        frame = None
        with suppress(InputError):  # the status line reports it
            frame = controller.builder.view().frame
        result = None if outputs is None else (outputs.serial, outputs.provisional, len(outputs.frames))
        layers = [layer.unique_id for layer in (controls.image.value, *self._layers()) if layer is not None]
        locked = locked_labels(controls.annotation.value)
        return frame, result, layers, controls.axes.value, controls.background.number, locked, controls.touch_up.value

    def _layers(self) -> list[Labels]:
        outputs = self._controller.display.outputs
        layers = self._controls.seeds.value, self._controls.annotation.value, outputs and outputs.labels
        return [layer for layer in layers if layer is not None]

    def _poll(self) -> None:
        if not self._attached or self._table.editing or not self._controller.idle:
            return
        with self._controller.status.reporting():
            self._runner.poll()
            self._runner.poll()  # its end
            if self._runner.job is None and not self.idle:
                self._measure()

    def _measure(self) -> None:
        controller = self._controller
        controls = self._controls
        seeds = controls.seeds.value
        annotation = controls.annotation.value
        layers = self._layers()
        self._stale = False
        self._seen = self._choices()
        self._watcher.watch([layer for layer in (controls.image.value, *layers) if layer is not None], layers)
        connections = [(layer.events[name], self.changed) for layer in layers for name in ("features", "colormap")]
        connections += [
            (layer.events.selected_label, self._follow_brush) for layer in filter(None, (seeds, annotation))
        ]
        self._connections.replace(connections)
        try:
            current = CurrentLabels.of(controller)
            frame = controller.builder.view().frame
            strokes = None if seeds is None else place_seeds(seeds, controller.builder.chosen().level(), current.axes)
        except InputError:  # the status line reports it
            self._show(self._unit, [])
            return
        numbers = numbers_of(seeds, annotation)
        work = partial(
            label_rows, current, frame, strokes, numbers, controls.background.number, locked_labels(annotation)
        )
        self._runner.start(Job(lambda job: [work()], partial(self._show, current.unit), self._on_end))

    def _on_end(self, error: Exception | None) -> None:
        if not isinstance(error, InputError):  # which Accept reports, when it matters
            self._controller.status.report(error)

    def _show(self, unit: str, rows: list[Row]) -> None:
        self._rows = rows
        self._unit = unit
        self._follow_brush()

    def _follow_brush(self, *_: object) -> None:
        """Show the rows, with one for the label on the brush and one for the next unused label."""
        if self._table.editing:
            self._stale = True
            return
        seeds = self._controls.seeds.value
        finished = self._controls.touch_up.value
        painted = self._controls.annotation.value if finished else seeds
        on_brush = None if painted is None else painted.selected_label
        rows = self._rows
        if self._controls.image.value is not None:
            used = {label for row in rows for label in (row.number, row.painted_as or 0)}
            # New seeds take label 1 for the background.
            unused = max([*used, 1 if seeds is None and self._controls.target.value != "classes" else 0]) + 1
            extra = sorted({on_brush or unused, unused} - used)
            rows = rows + [Row(label, label, "", "new label", None, None, None, False) for label in extra]
        self._table.model.show(rows, self._unit)
        numbers = (row.number for row in rows if on_brush and (row.number if finished else row.painted_as) == on_brush)
        self._table.highlight(next(numbers, None))
