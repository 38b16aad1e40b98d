"""The dock widget: it wires the controls to their actions, and follows the viewer for as long as it is docked."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from magicgui.widgets import Container, Label, Widget
from qtpy.QtOpenGLWidgets import QOpenGLWidget

from .._runtime.errors import InputError
from .accepting import Accepting
from .boxes import Boxes
from .brush import Brush
from .cleaning import Cleaning
from .complete import complete_slices_of
from .connections import Connection, Connections
from .controller import Controller
from .controls import KEYS
from .defaults import Defaults
from .display import Display
from .elements import OnHide
from .exporting import Exporting
from .file_dialogs import FileDialogs
from .finding import Finding
from .folder_queue import FolderQueue
from .key_bindings import KeyBindings
from .label_actions import LabelActions
from .label_list import LabelList
from .label_locks import BrushGuard
from .multiscale import MultiscaleActions
from .painting import Painting
from .projects import Projects
from .recovery import recovery_folder
from .result_actions import ResultActions
from .switching import Switching
from .taking_away import TakingAway
from .teaching import Teaching
from .touching_up import TouchingUp
from .version import too_old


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
        self._viewer = viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self._attached = False
        if advice := too_old():
            notice = Label(value=advice)
            notice.native.setWordWrap(True)
            self.append(notice)
            return
        self._viewer_connections = Connections()
        self._layer_connections = Connections()
        self._display = Display(viewer)
        self.controls = self._display.controls
        self.controller = Controller(self._display, self.native)
        self._brush = Brush(viewer, self.controls)
        self._defaults = Defaults(viewer, self.controls, self._brush)
        self._painting = Painting(self.controller, self._brush)
        self._boxes = Boxes(self.controller, self._brush, self._painting)
        self._finding = Finding(self.controller, self._brush)
        self._taking_away = TakingAway(self._brush, self._finding)
        self._accepting = Accepting(self.controller, self._brush, self._painting)
        self._touching_up = TouchingUp(self.controller, self._brush, self._accepting)
        self._switching = Switching(self.controller)
        self._result_actions = ResultActions(self.controller)
        self._multiscale = MultiscaleActions(self.controller)
        self._cleaning = Cleaning(self.controller, self._brush, self._accepting)
        self._exporting = Exporting(self.controller, self._accepting)
        self._guard = BrushGuard(viewer)
        self._label_actions = LabelActions(self.controller, self._brush, self._painting, self._accepting)
        self.label_list = LabelList(self.controller, self.native)
        self.projects = Projects(self.controller, self.native)
        self._teaching = Teaching(self.controller, self._brush, self._painting, self._finding, self.projects)
        self._queue = FolderQueue(self.controller, self._painting, self._accepting, self.projects, self._teaching)
        self._hiding = OnHide(self.native, self._reporting(self.projects.autosave))  # as when napari is closed
        self.extend(self.controls.lay_out())
        self.native.layout().setSpacing(4)
        self.native.setMinimumWidth(345)  # which leaves the list room for names

        for control, action in self._actions():
            control.changed.connect(self._reporting(action))
        self._keys = KeyBindings({KEYS[name]: self._reporting(action) for name, action in self._key_actions()})
        self.native_parent_changed.connect(self._on_parent)
        # Qt holds a bound method weakly. It would call a closure even after Python has collected it, and crash.
        self.native.destroyed.connect(self._detach)
        self._attach()
        self._defaults.on_seeds()
        self._defaults.on_annotation()
        self._finding.on_seeds()

    @property
    def idle(self) -> bool:
        """Whether the result has caught up with everything that was asked."""
        return self.controller.idle

    def reset_choices(self, *_: Any) -> None:
        """List the viewer's layers again."""
        if self._attached:
            for choice in self.controls.layer_choices:
                choice.reset_choices()

    def _actions(self) -> list[tuple[Any, Callable[[], None]]]:
        """List what each control does. A control with several actions does them in this order."""
        controls = self.controls
        controller = self.controller
        defaults = self._defaults
        finish = self._result_actions
        projects = self.projects
        files = FileDialogs(self.native, controls)
        solving = controls.segment, controls.carry, controls.refine, controls.find, controls.apply_model
        inputs = [*controls.layer_choices, controls.window, controls.axes]
        settings = [controls.target, controls.background, controls.grow, controls.trust, *controls.method.widgets]
        return [
            *((each, self._touching_up.return_to_seeds) for each in solving),
            (controls.new_seeds, self._switching.choose_new_image),
            (controls.touch_up, self._touching_up.on_switch),
            (controls.cutoff, self._display.follow_cutoff),
            (controls.cutoff, self._switching.remember),
            (controls.segment, controller.segment),
            (controls.cancel, controller.cancel),
            (controls.live, controller.follow_live),
            (controls.carry, controller.carry),
            (controls.refine, partial(controller.segment, refine=True)),
            (controls.accept, self._accepting.accept),
            (controls.new_seeds, partial(self._go_live, self._painting.new_seeds)),
            (controls.draw_box, partial(self._go_live, self._boxes.draw)),
            (controls.rest, self._brush.follow_rest),
            (controls.draw_region, self._painting.draw_region),
            (controls.complete, self._declare_complete),
            (controls.confidence, self._display.show_planes),
            (controls.uncertain, finish.go_to_least_certain),
            (controls.copy, finish.copy_as_python),
            (controls.save, partial(files.ask, finish.save_settings, "Settings (*.json)", "settings.json")),
            (controls.load, partial(files.ask, finish.load_settings, "Settings (*.json)")),
            (
                controls.export,
                partial(files.ask, self._multiscale.export, "OME-Zarr (*.zarr)", "labels.ome.zarr"),
            ),
            (controls.find, self._teaching.find_the_rest),
            (controls.forget_model, self._teaching.forget),
            (controls.more_finds, self._finding.follow_slider),
            (controls.save_model, lambda: files.ask_for_model(self._teaching.save, new=True)),
            (controls.apply_model, lambda: files.ask_for_model(self._apply_model, new=False)),
            (controls.from_model, self._switching.remember),
            (controls.seeds, self._finding.on_seeds),
            (controls.start, self._queue.start),
            (controls.queue, self._queue.on_choice),
            (controls.previous, self._queue.previous),
            (controls.next, self._queue.save_and_next),
            (controls.training, self._queue.export),
            (controls.split, self._cleaning.split),
            (controls.fill_holes, self._cleaning.fill_holes),
            (controls.drop_small, self._cleaning.drop_small),
            (controls.smooth, self._cleaning.smooth),
            (controls.save_labels, lambda: files.ask_for_labels(self._exporting.save_labels)),
            (controls.save_measurements, lambda: files.ask_for_table(self._exporting.save_measurements)),
            (controls.save_project, lambda: files.ask_for_new_project(projects.save, projects.named_path)),
            (controls.open_project, lambda: files.ask_for_project(projects.open)),
            (controls.unsaved, lambda: files.ask_for_project(projects.open, recovery_folder())),
            (controls.recover, projects.recover),
            (controls.refine_view, self._multiscale.refine_view),
            (controls.level, self._multiscale.describe),
            (controls.image, self._switching.on_image),
            (controls.axes, defaults.note_axes),
            (controls.seeds, defaults.on_seeds),
            (controls.seeds, self._painting.cancel_merge),
            (controls.points, defaults.on_points),
            (controls.annotation, defaults.on_annotation),
            *(
                (each, partial(defaults.not_seeds, each))
                for each in (controls.prior, controls.mask, controls.annotation)
            ),
            *((each, partial(defaults.not_finished, each)) for each in (controls.prior, controls.mask, controls.seeds)),
            (controls.prior, self._brush.fit_background),
            (controls.target, self._brush.begin_cells),
            (controls.target, self._finding.describe),
            (controls.target, defaults.note_painting),
            (controls.background, defaults.note_painting),
            *((control, self._on_inputs) for control in inputs),
            *((control, controller.changed) for control in settings),
            *((each, self._switching.remember) for each in (*inputs, *settings, controls.advance, controls.confidence)),
        ]

    def _go_live(self, take_up_tool: Callable[[], None]) -> None:
        self._touching_up.stop()
        take_up_tool()
        self.controls.live.value = True

    def _apply_model(self, path: str) -> None:
        self._switching.choose_new_image()
        self._teaching.open(path)

    def _key_actions(self) -> list[tuple[str, Callable[[], None]]]:
        return [
            ("segment", self.controls.segment.native.click),
            ("touch_up", self.controls.touch_up.native.toggle),
            ("live", self.controls.live.native.toggle),
            ("accept", self._accepting.accept),
            ("swap", self._brush.swap),
            ("pick", self._painting.pick),
            ("merge", self._painting.merge),
            ("complete", self.controls.complete.native.toggle),
            ("uncertain", self._result_actions.go_to_least_certain),
            ("next", self._queue.save_and_next),
            ("previous", self._queue.previous),
        ]

    def _reporting(self, action: Callable[[], Any]) -> Callable[..., None]:
        def run(*_: Any) -> None:
            with self.controller.status.reporting():
                action()

        return run

    def _attach(self) -> None:
        self._attached = True
        layers = self._viewer.layers.events
        dims = self._viewer.dims.events
        callbacks: dict[Any, Any] = {
            layers.inserted: self._on_inserted,
            layers.removing: self._before_removal,
            layers.removed: self._on_removed,
            layers.renamed: self.reset_choices,
            dims.axis_labels: self._on_axis_labels,
            **dict.fromkeys((dims.point, dims.order, dims.ndisplay), self._on_view),
        }
        self._viewer_connections.replace([*callbacks.items(), (dims.point, self.controller.follow_view)])
        # Bindings from napari's preferences are in the keymaps of the viewer's classes.
        preferred = [key for kind in type(self._viewer).__mro__ for key in getattr(kind, "class_keymap", ())]
        self._keys.follow([self._viewer], taken=preferred)
        self.label_list.attach()
        self.projects.attach()
        self.reset_choices()
        self._switching.on_image()
        for layer in list(self._viewer.layers):
            self._switching.open_sample(layer)
        self._on_inputs()

    def _detach(self) -> None:
        """Let go of the viewer. This also runs while Qt destroys the widget, so it touches no control."""
        self._attached = False
        self.controller.drop()
        self.controller.watcher.watch([])
        self._display.turn_to(None)
        self._switching.forget()
        self._brush.follow(None, None)
        self._guard.follow(None)
        self._boxes.follow(None, None)
        self._touching_up.detach()
        self._taking_away.hook.follow(None)
        self.label_list.detach()
        self.projects.detach()
        self._viewer_connections.replace([])
        self._layer_connections.replace([])
        self._keys.follow([])

    def _on_parent(self) -> None:
        docked = self.native.parent() is not None
        if docked and not self._attached:
            self._attach()
        elif self._attached and not docked:
            self._reporting(self.projects.autosave)()
            self.controls.live.value = False
            self._touching_up.stop()
            self._detach()

    def _on_inserted(self, event: Any) -> None:
        self.reset_choices()
        self._switching.add_channel(event.value)
        self._switching.open_sample(event.value)
        self._offer()

    def _before_removal(self, event: Any) -> None:
        with self.controller.status.reporting():
            self.projects.before_removal(self._viewer.layers[event.index])
        # napari 0.10 sends OpenGL commands when a layer goes, to whichever context is current. If that is not the
        # canvas's, a later redraw crashes the process, and the user's strokes with it.
        window = self.native
        while window.parentWidget() is not None:
            window = window.parentWidget()
        for canvas in window.findChildren(QOpenGLWidget):
            canvas.makeCurrent()

    def _on_removed(self, event: Any) -> None:
        outputs = self._display.outputs
        if outputs is not None and event.value is outputs.labels:
            self.controller.drop()
            self._display.leave_labels()
            self.controller.status.say("The result was removed. Press Segment for a new one.")
        self.label_list.forget()
        self.reset_choices()
        self._offer()

    def _offer(self) -> None:
        self._touching_up.follow_choices()
        self._display.offer_cutoff()

    def _on_inputs(self) -> None:
        if not self._attached:
            return
        controller = self.controller
        controls = self.controls
        image = controls.image.value
        seeds = controls.seeds.value
        controls.channels.reset_choices()
        chosen = [choice.value for choice in controls.layer_choices]
        layers = [layer for layer in self._viewer.layers if layer in chosen or layer in controls.channels.value]
        if any(layer not in layers for layer in controller.watcher.layers):
            controller.drop()  # its answer would belong to layers that are no longer chosen
        controller.watcher.watch(layers, [seeds], contrast=controls.window.value)
        self._brush.follow(seeds, controls.points.value)
        self._guard.follow(controls.annotation.value)
        self._boxes.follow(controls.boxes.value, seeds)
        self._taking_away.hook.follow(seeds)
        connections: list[Connection] = (
            [] if seeds is None else [(seeds.events.selected_label, self._display.follow_brush)]
        )
        if image is not None:
            connections += [(image.events[name], self._describe) for name in ("data", "units", "axis_labels")]
        self._layer_connections.replace(connections)
        self._describe()
        self._offer()
        controller.changed()

    def _on_axis_labels(self) -> None:
        before = self.controls.axes.value
        self._describe()
        if self.controls.axes.value != before:
            self.controller.changed()

    def _describe(self) -> None:
        self._defaults.fit_image()
        self._multiscale.describe()
        self._on_view()

    def _on_view(self) -> None:
        declared = complete_slices_of(self.controls.seeds.value)
        here = None
        if declared:
            with suppress(InputError):
                here = self._painting.slice_in_view()
        with self.controls.complete.changed.blocked():
            self.controls.complete.value = here in declared

    def _declare_complete(self) -> None:
        try:
            self._painting.declare_complete(self.controls.complete.value)
        finally:
            self._on_view()
