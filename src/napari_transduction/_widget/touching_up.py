"""Touch up: each stroke on the finished labels takes the whole mistake that it lies in, as one undo step."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QTimer

from .._annotation.request import Incomplete
from .._annotation.touching_up import Stroke, mistake_under
from .._grid.axes import Axes
from .._runtime.arrays import Array, Integers
from .._runtime.errors import InputError
from .accepting import Accepting
from .brush import Brush
from .connections import Connections, DragHook
from .controller import Controller
from .hints import NO_RESULT, NO_SEEDS, count
from .key_bindings import UNDO, KeyBindings
from .label_locks import locked_labels
from .levels import is_lazy
from .provenance import numbers_of
from .runner import Job
from .taking_away import holding_label, until_release
from .world_grid import WorldGrid
from .writing import is_writable, on_grid, take_back, write

_HOW = "Stroke a mistake to give it the brush's label. Shift takes away, and Ctrl-Z takes a stroke back."


class TouchingUp:
    """While the switch is on, the brush paints on the layer under Accept into, and its strokes are replaced."""

    def __init__(self, controller: Controller, brush: Brush, accepting: Accepting) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._brush = brush
        self._accepting = accepting
        self._hook = DragHook(self._on_press)
        self._connections = Connections()
        self._strokes: deque[Stroke] = deque()
        """Those that wait for their turn."""
        self._unwritten: Stroke | None = None
        """The one whose mistake is being found."""
        self._keys = KeyBindings({UNDO: self._undo})
        self._job: Job | None = None
        self._painting = False
        """Whether the layer holds a stroke that has not been taken off it yet."""
        self._held: Callable[[], None] | None = None
        """A write that waits for that, since it would otherwise pass for part of the stroke."""

    def on_switch(self) -> None:
        """Accept any result and begin, or go back to the seeds."""
        seeds = self._controls.seeds.value
        if self._controls.touch_up.value:
            self._show_switch(False)  # until it has worked
            self._accepting.accept_then(partial(self._begin, 0 if seeds is None else seeds.selected_label))
        elif self._hook.layer is not None:
            self.return_to_seeds()
            self._brush.take_next_label()
            self._controller.status.say(NO_SEEDS if seeds is None else "Click the next object.")

    def return_to_seeds(self) -> None:
        """Turn the switch off, if it is on, and make the seeds the active layer."""
        if self._hook.layer is not None:
            self.stop()
            self._brush.take_up()

    def follow_choices(self) -> None:
        """Offer the switch if there is anything to touch up, and turn it off if another layer is chosen."""
        controls = self._controls
        outputs = self._controller.display.outputs
        result = outputs is not None and outputs.labels is not None
        controls.touch_up.native.setEnabled(result or controls.annotation.value is not None)
        if self._hook.layer is not controls.annotation.value:
            self.stop()
        elif self._hook.layer is not None and controls.seeds.value is not None:
            self._connections.replace([(controls.seeds.value.events.paint, self._on_seeds_paint)])

    def stop(self) -> None:
        """Turn the switch off."""
        if self._hook.layer is not None:
            self._hook.layer.mode = "pan_zoom"  # or the next click would paint over finished labels
        self.detach()
        self._show_switch(False)

    def detach(self) -> None:
        """Let go of the layer. This touches nothing of Qt."""
        self._hook.follow(None)
        self._keys.follow([])
        self._connections.replace([])
        self._brush.finished = None

    def _show_switch(self, on: bool) -> None:
        with self._controls.touch_up.changed.blocked():
            self._controls.touch_up.value = on

    def _begin(self, painted: int) -> None:
        layer = self._controls.annotation.value
        seeds = self._controls.seeds.value
        if layer is None:
            raise Incomplete(NO_RESULT)
        if is_lazy(layer) or not is_writable(layer):
            raise InputError(f"Touch up needs writable labels in memory, unlike '{layer.name}'. Paint seeds instead.")
        if not WorldGrid.of(layer).same_as(self._controller.builder.view().grid):
            raise InputError(f"'{layer.name}' does not lie on the image. Give both the same shape, scale and position.")
        self._hook.follow(layer)
        self._keys.follow([layer])
        self._show_switch(True)
        self._brush.finished = layer
        layer.selected_label = numbers_of(seeds, layer).get(painted) or int(layer.data.max()) or 1
        if seeds is not None:
            layer.brush_size = seeds.brush_size
        self.follow_choices()
        layer.visible = True
        self._brush.take_up()
        self._controller.settle()
        self._controller.status.say(_HOW)

    def _is_working(self) -> bool:
        return self._job is not None and self._controller.is_running(self._job)

    def _undo(self, layer: Labels) -> None:
        """Take back the last stroke. One that is not written yet is in no history, and is only forgotten."""
        if self._strokes:
            self._strokes.pop()
        elif self._unwritten is not None and self._is_working():
            self._unwritten = None
        else:
            layer.undo()
        self._controller.status.say(_HOW)

    def _on_seeds_paint(self) -> None:
        if not self._controller.display.changing:
            self.stop()

    def _on_press(self, layer: Labels, event: Any) -> Iterator[None]:
        if layer.mode not in ("paint", "erase") or event.button != 1 or self._painting:
            return
        view = self._controller.builder.view()
        before = layer.data[view.axes.box(view.frame)].copy()
        self._painting = True
        try:
            yield from holding_label(layer, 0, event) if "Shift" in event.modifiers else until_release(event)
        finally:
            # By then napari has made the stroke an undo step.
            QTimer.singleShot(0, partial(self._take_stroke, layer, before, view.axes, view.frame))

    def _take_stroke(self, layer: Labels, before: Array, axes: Axes, frame: int) -> None:
        held = self._held
        self._held = None
        self._painting = False
        with self._controller.status.reporting():
            stroke = Stroke.between(before, layer.data[axes.box(frame)], axes, frame)
            if stroke is not None:
                with self._controller.display.own_change():
                    take_back(layer, self._controller.viewer)
                self._strokes.append(stroke)
            if held is not None:
                held()
            if not self._is_working():
                self._start_next(layer)

    def _start_next(self, layer: Labels) -> None:
        controller = self._controller
        if layer is not self._controls.annotation.value:
            self._strokes.clear()
        if not self._strokes or self._painting:
            return
        stroke = self._strokes.popleft()
        request = controller.builder.build_image(stroke.frame)
        axes = request.image.axes
        labels = axes.squeeze(layer.data[axes.box(stroke.frame)]).copy()
        locked = locked_labels(layer)
        self._job = Job(
            lambda job: [mistake_under(stroke, request, labels, locked, job.cancel)],
            partial(self._write, layer, axes, stroke),
            partial(self._on_end, layer),
            long=True,
        )
        self._unwritten = stroke
        controller.start(self._job, if_slow="Touching up…")

    def _write(self, layer: Labels, axes: Axes, stroke: Stroke, pixels: tuple[Integers, ...]) -> None:
        controller = self._controller
        if self._painting:
            self._held = partial(self._write, layer, axes, stroke, pixels)
            return
        if stroke is not self._unwritten:
            return
        self._unwritten = None
        if not np.size(pixels):
            controller.status.say("Nothing changed: the stroke lies outside the mask, or its labels are locked.")
        else:
            with controller.display.own_change():
                write(layer, on_grid(axes, stroke.frame, pixels), stroke.label, controller.viewer)
            changed = count(len(pixels[0]), "pixel")
            done = f"Gave {changed} to label {stroke.label}." if stroke.label else f"Took {changed} away."
            controller.status.say(f"{done} {_HOW}")

    def _on_end(self, layer: Labels, error: Exception | None) -> None:
        if error is not None:
            self._strokes.clear()
        self._controller.status.report(error)
        self._start_next(layer)
