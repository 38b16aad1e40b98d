"""The dock widget: it wires the controls to their actions, and follows the viewer for as long as it is docked."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from magicgui.widgets import Container, Widget
from napari.utils.key_bindings import coerce_keybinding
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QFileDialog

from .._jobs.axes import Axes, default_axes
from .brush import Brush
from .controller import Controller
from .controls import KEYS
from .finish import Finish
from .geometry import Grid
from .large import Large
from .notes import note, notes_of

_WORDS = {"t": "time", "c": "channels", "z": "depth"}


class TransductionWidget(Container[Widget]):
    """Paint a few strokes, and get the whole segmentation.

    Parameters
    ----------
    napari_viewer : napari.Viewer
        The viewer whose layers it works on.
    """

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(labels=False)
        # napari may hand over a proxy, whose layers would never be the same objects twice.
        self._viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self._attached = False
        self._axes_asked: Any = None
        self.controller = controller = Controller(self._viewer, self.native)
        self.controls = controls = controller.controls
        self.brush = brush = Brush(controller)
        self.finish = finish = Finish(controller, brush)
        self.large = large = Large(controller)
        self.extend(controls.lay_out())
        self.native.layout().setSpacing(4)
        self.native.setMinimumWidth(290)

        for button, action in (
            (controls.segment, controller.segment),
            (controls.cancel, controller.cancel),
            (controls.accept, finish.accept),
            (controls.new_seeds, brush.new_seeds),
            (controls.draw_region, brush.draw_region),
            (controls.carry, lambda: controller.segment(last_frame=controls.last_frame.value)),
            (controls.refine, lambda: controller.segment(refine=True)),
            (controls.uncertain, finish.go_to_least_certain),
            (controls.copy, finish.copy_as_python),
            (controls.refine_view, large.refine_view),
            (controls.export, lambda: self._ask_path(True, "labels.ome.zarr", "OME-Zarr (*.zarr)", large.export)),
            (controls.save, lambda: self._ask_path(True, "settings.json", "Settings (*.json)", finish.save_settings)),
            (controls.load, lambda: self._ask_path(False, "", "Settings (*.json)", finish.load_settings)),
            (controls.level, large.describe),
            (controls.live, controller.follow_live),
            (controls.confidence, controller.display.show_planes),
            (controls.complete, self._declare_complete),
            (controls.image, self._on_image),
            (controls.seeds, self._on_seeds),
            (controls.points, self._on_points),
            (controls.prior, self._on_prior),
            (controls.annotation, lambda: self._not_seeds(controls.annotation.value)),
            (controls.mask, lambda: self._not_seeds(controls.mask.value)),
            (controls.target, brush.begin_cells),
            (controls.target, self._note_painting),
            (controls.background, self._note_painting),
        ):
            button.changed.connect(self._reporting(action))
        for choice in (*controls.layer_choices, controls.window, controls.axes):
            if choice is not controls.annotation:
                choice.changed.connect(self._on_inputs)
        for control in (controls.target, controls.background, controls.grow, controls.trust, *controls.method.widgets):
            control.changed.connect(self._reporting(controller.changed))
        actions = {
            "segment": controller.segment,
            "live": controls.live.native.toggle,
            "accept": finish.accept,
            "swap": brush.swap,
            "pick": brush.pick,
            "merge": brush.merge,
            "complete": controls.complete.native.toggle,
            "uncertain": finish.go_to_least_certain,
        }
        self._keys = {coerce_keybinding(KEYS[name]): self._reporting(action) for name, action in actions.items()}
        self._watched_seeds: Any = None
        self.native_parent_changed.connect(self._on_parent)
        self.native.destroyed.connect(self._reporting(self._detach))
        self._attach()
        self._on_seeds()

    @property
    def idle(self) -> bool:
        """Whether the result has caught up with everything that was asked."""
        return self.controller.idle

    def reset_choices(self, *_: Any) -> None:
        """List the viewer's layers again."""
        if self._attached:
            for choice in self.controls.layer_choices:
                choice.reset_choices()

    def _reporting(self, action: Callable[[], Any]) -> Callable[..., None]:
        def run(*_: Any) -> None:
            with self.controller.reporting():
                action()

        return run

    def _connections(self) -> list[tuple[Any, Any]]:
        layers, dims = self._viewer.layers.events, self._viewer.dims.events
        return [
            (layers.inserted, self._on_inserted),
            (layers.removing, self._before_removal),
            (layers.removed, self._on_removed),
            (layers.renamed, self.reset_choices),
            (dims.axis_labels, self._on_inputs),
            *((emitter, self._on_view) for emitter in (dims.point, dims.order, dims.ndisplay)),
        ]

    def _attach(self) -> None:
        self._attached = True
        for emitter, callback in self._connections():
            emitter.connect(callback)
        for key, action in self._keys.items():
            self._viewer.keymap.setdefault(key, action)  # the user's own bindings stay
        self.reset_choices()
        self._on_inputs()

    def _detach(self) -> None:
        """Let go of the viewer. This also runs while Qt destroys the widget, so it touches no control."""
        self._attached = False
        self.controller.drop()
        self.controller.watcher.watch([])
        self.controller.display.leave_outputs()
        self.brush.follow(None, None)
        self._watch_selected_label(None)
        for emitter, callback in self._connections():
            emitter.disconnect(callback)
        for key, action in self._keys.items():
            if self._viewer.keymap.get(key) is action:
                del self._viewer.keymap[key]

    def _on_parent(self) -> None:
        docked = self.native.parent() is not None
        if docked and not self._attached:
            self._attach()
        elif self._attached and not docked:
            self.controls.live.value = False
            self._detach()

    def _on_inserted(self, event: Any) -> None:
        self.reset_choices()
        if "image" in notes_of(event.value):  # a sample, which brings its own image
            self.controls.seeds.value = event.value

    def _before_removal(self) -> None:
        # napari 0.10 sends OpenGL commands when a layer goes, to whichever context is current. If that is not the
        # canvas's, a later redraw crashes the process, and the user's strokes with it.
        window = self.native
        while window.parentWidget() is not None:
            window = window.parentWidget()
        for canvas in window.findChildren(QOpenGLWidget):
            canvas.makeCurrent()

    def _on_removed(self, event: Any) -> None:
        controller, outputs = self.controller, self.controller.display.outputs
        if outputs is not None and event.value is outputs.image:
            controller.display.leave_outputs()
        elif outputs is not None and event.value is outputs.labels:
            controller.drop()
            controller.display.leave_labels()
            controller.say("The result was removed. Press Segment for a new one.")
        self.reset_choices()

    def _on_inputs(self) -> None:
        if not self._attached:
            return
        controller, controls = self.controller, self.controls
        controls.channels.reset_choices()
        chosen = [choice.value for choice in controls.layer_choices if choice is not controls.annotation]
        layers = [layer for layer in self._viewer.layers if layer in chosen or layer in controls.channels.value]
        if any(layer not in layers for layer in controller.watcher.layers):
            controller.drop()  # its answer would belong to layers that are no longer chosen
        controller.watcher.watch(layers, controls.seeds.value, contrast=controls.window.value)
        self.brush.follow(controls.seeds.value, controls.points.value)
        self._watch_selected_label(controls.seeds.value)
        self._describe_image()
        controller.changed()

    def _describe_image(self) -> None:
        """Show the controls that this image calls for."""
        controls, image = self.controls, self.controls.image.value
        possible: list[str] = []
        if image is not None:
            with suppress(ValueError):  # the status line reports it
                possible = Grid.of(image).possible_axes(self._viewer.dims.axis_labels)
        if (id(image), possible) != self._axes_asked:
            self._axes_asked = id(image), possible
            choices: list[tuple[str, str | None]] = [(_in_words(letters), letters) for letters in possible]
            if default_axes(possible) is None:
                choices.insert(0, ("(please choose)", None))
            with controls.axes.changed.blocked():
                controls.axes.native.clear()
                controls.axes.choices = lambda _: choices
        controls.axes.visible = len(possible) > 1
        axes = None if image is None or not controls.axes.value else Axes(controls.axes.value, Grid.of(image).shape)
        frames = 1 if axes is None or axes.time is None else axes.shape[axes.time]
        controls.time_fold.native.setVisible(frames > 1)
        if controls.last_frame.max != frames - 1:
            controls.last_frame.max = controls.last_frame.value = frames - 1
        controls.complete.native.setVisible(axes is not None and len(axes.space) == 3)
        self.large.describe()
        self._on_view()

    def _on_view(self) -> None:
        declared, here = notes_of(self.controls.seeds.value).get("complete", ()), None
        if declared:
            with suppress(ValueError):
                here = self.brush.slice_in_view()
        with self.controls.complete.changed.blocked():
            self.controls.complete.value = any(here == tuple(entry) for entry in declared)

    def _declare_complete(self) -> None:
        try:
            self.brush.declare_complete(self.controls.complete.value)
        finally:
            self._on_view()

    def _on_image(self) -> None:
        # The next image of a series has the same shape, and must not be accepted into the last one's labels.
        self.controls.annotation.value = None

    def _on_seeds(self) -> None:
        controls, notes = self.controls, notes_of(self.controls.seeds.value)
        self.brush.follow(controls.seeds.value, controls.points.value)
        for name in ("image", "prior"):
            choice = getattr(controls, name)
            # napari numbers a name that is taken, so the newest layer that begins with it is the one meant.
            named = [layer for layer in choice.choices if layer and layer.name.partition(" [")[0] == notes.get(name)]
            if named or "image" in notes:
                choice.value = named[-1] if named else choice.value if name == "image" else None
        if "target" in notes:
            controls.background.number = notes.get("background")
            controls.target.value = notes["target"]
        if "annotation" in notes:
            named = [layer for layer in controls.annotation.choices if layer and layer.name == notes["annotation"]]
            controls.annotation.value = named[0] if named and named[0] is not controls.seeds.value else None
        if "image" in notes and (seeds := controls.seeds.value).mode == "pan_zoom":  # a sample, just opened
            seeds.brush_size, seeds.selected_label, seeds.mode = 4, 2, "paint"
        self.brush.begin_cells()
        self._note_painting()

    def _note_painting(self) -> None:
        """Keep what is being painted with the seeds, for when they are chosen again or the dock is opened again."""
        controls = self.controls
        if controls.seeds.value is not None:
            note(controls.seeds.value, target=controls.target.value, background=controls.background.number)

    def _on_points(self) -> None:
        if self.controls.points.value is not None:
            self.controls.target.value = "objects"

    def _on_prior(self) -> None:
        self._not_seeds(self.controls.prior.value)
        self.brush.fit_background()

    def _not_seeds(self, layer: Any) -> None:
        # The only Labels layer is taken for the seeds until it turns out to be something else.
        if layer is not None and layer is self.controls.seeds.value:
            self.controls.seeds.value = None

    def _watch_selected_label(self, seeds: Any) -> None:
        if self._watched_seeds is not None:
            self._watched_seeds.events.selected_label.disconnect(self._on_selected_label)
        self._watched_seeds = seeds
        if seeds is not None:
            seeds.events.selected_label.connect(self._on_selected_label)

    def _on_selected_label(self) -> None:
        outputs = self.controller.display.outputs
        if outputs is not None and outputs.follows(self._watched_seeds.selected_label):
            self.controller.display.show_planes()

    def _ask_path(self, save: bool, name: str, kinds: str, action: Callable[[str], None]) -> None:
        ask = QFileDialog.getSaveFileName if save else QFileDialog.getOpenFileName
        if path := ask(self.native, "Transduction", name, kinds)[0]:
            action(path)


def _in_words(letters: str) -> str:
    return ", ".join(_WORDS.get(letter, letter) for letter in letters)
