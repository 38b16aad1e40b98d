"""Saving, opening and recovering projects, and saving automatically."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from napari.layers import Image, Labels, Layer
from napari.utils.notifications import show_info
from qtpy.QtCore import QObject, Qt, QTimer
from qtpy.QtWidgets import QApplication

from .._annotation.request import Incomplete
from .._files.project import ENDING, read_project
from .controller import Controller
from .layer_records import kind_of
from .levels import is_lazy
from .notes import notes_of
from .pixel_records import holds_own_labels
from .recovery import last_crash, new_recovery_file, recovery_folder, remove_mark
from .saver import Saver
from .snapshot import Snapshot, layers_of, results_in, show_project
from .source_file import file_of

AUTOSAVE_SECONDS = 30
_UNNAMED = "Your work is kept automatically, under Unsaved work."


class Projects:
    """Keeps everything in the viewer in one file: the user's project, or else one in the recovery folder."""

    def __init__(self, controller: Controller, parent: QObject) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._viewer = controller.viewer
        self.extras: dict[str, Any] = {}
        """Further plain values and arrays that are saved with the project, and are back once it is opened."""
        self.before_saving: Callable[[], None] | None = None
        """Brings other files up to date with the work, and may change `extras`."""
        self._saver = Saver()
        self._saving: Future[None] | None = None
        self._attached = False
        self._removing = False
        """Whether the user has removed a layer since the event loop last ran."""
        self._crash = last_crash()
        self._controls.recover.native.setVisible(self._crash is not None)
        self.keep_in(None)
        self._timer = QTimer(parent)
        self._timer.timeout.connect(self._on_timer)
        self._timer.start(round(1000 * AUTOSAVE_SECONDS))
        self._removed = QTimer(parent)
        self._removed.setSingleShot(True)
        self._removed.timeout.connect(self._on_removed)

    @property
    def named(self) -> bool:
        """Whether the work goes to a file that the user has chosen."""
        return self.path.parent != recovery_folder()

    @property
    def named_path(self) -> Path | None:
        """That file, if there is one."""
        return self.path if self.named else None

    def keep_in(self, path: Path | None) -> None:
        """From now on save automatically to this file, or for None to a new one in the recovery folder."""
        self.path = new_recovery_file() if path is None else path
        self._controls.project.value = f"Saved automatically to {self.path.name}." if self.named else _UNNAMED

    def attach(self) -> None:
        """Begin to save automatically."""
        self._attached = True

    def detach(self) -> None:
        """Stop. A crash that the user has been told of is not offered again. This touches nothing of Qt."""
        if self._attached:
            self._attached = False
            self._saver.finish()
            if self._crash is not None:
                remove_mark(self._crash[0])

    def save(self, path: str | Path) -> None:
        """Write the project, and go on saving to it."""
        given = Path(path).absolute()
        file = given if given.suffix == ENDING else given.with_name(given.name + ENDING)
        if file not in (given, self.path) and file.exists():  # the dialog has asked about the other name
            raise FileExistsError(f"{file} exists. Choose it in the dialog to replace it, or give another name.")
        if not any(map(kind_of, self._viewer.layers)):
            raise Incomplete("There is nothing to save yet. Open an image first.")
        self._saver.save(self._snapshot(), file, always=True).result()
        self.keep_in(file)
        text = f"Saved {file.name}. From now on it is kept up to date."
        if unstored := [layer.name for layer in self._viewer.layers if _is_unstored(layer)]:
            text += f" '{unstored[0]}' has no file and is not in memory: add it yourself before you open the project."
        self._controller.status.say(text)

    def open(self, path: str | Path) -> str:
        """Save and close what is open, and show a project. Return what `close` does."""
        file = Path(path).absolute()
        self._wait()
        if file == self.path:
            self.save_now()
        record = read_project(file)
        layers = layers_of(record, file.parent, list(self._viewer.layers))
        kept = self.close()
        show_project(self._controller, record, layers)
        self.extras = record["extras"]
        missing = [each for each, layer in zip(record["layers"], layers, strict=True) if layer is None]
        if missing:  # saving to this project now would drop the image from it
            where = missing[0]["pixels"].get("path", "a script")
            self._controller.status.say(
                f"The image '{missing[0]['keywords']['name']}' from {where} is gone or has changed. Open it, or put it "
                "beside the project, and open the project again.",
                fault=True,
            )
            return kept
        self.keep_in(file)
        self._saving = self._saver.take_as_saved(self._snapshot(), file)
        self._controller.status.say(f"Opened {file.name}.{kept}")
        return kept

    def recover(self) -> None:
        """Open the work of the last napari that crashed."""
        assert self._crash is not None
        mark, path = self._crash
        self.open(path)
        remove_mark(mark)
        self._crash = last_crash()
        self._controls.recover.native.setVisible(self._crash is not None)

    def close(self) -> str:
        """Save the work, and take its layers away. Return anything to say about where it is."""
        saved = self.save_now()
        text = " What was open is under Save and open ▸ Unsaved work." if saved and not self.named else ""
        layers = [layer for layer in self._viewer.layers if kind_of(layer) or "surface_of" in notes_of(layer)]
        self._controller.drop()
        self._controls.image.value = None
        with self._controller.display.own_change():
            self._controller.display.remove(
                [layer for layer in layers if not (isinstance(layer, Labels) and _is_unstored(layer))]
            )
        self.extras = {}
        self.keep_in(None)
        return text

    def autosave(self) -> None:
        """Begin to save, if there is work."""
        if self._attached and (snapshot := self._snapshot()).holds_work:
            self._saving = self._saver.save(snapshot, self.path)

    def before_removal(self, layer: Layer) -> None:
        """Keep a copy in the recovery folder before the user removes a layer, since napari cannot undo that."""
        display = self._controller.display
        if display.changing or not kind_of(layer):
            return
        if any(layer in state.planes.values() for state in results_in(display).values()):
            return
        if not self._removing:
            self._removing = True
            self._removed.start(0)
            if (snapshot := self._snapshot()).holds_work:
                if self.named:
                    self._saver.save(snapshot, new_recovery_file())
                self._saving = self._saver.save(snapshot, self.path)
        if not self.named:
            self.keep_in(None)
        elif layer in (self._controls.image.value, self._controls.annotation.value):  # the user is starting afresh
            show_info(f"{self.path.name} keeps '{layer.name}', and is no longer saved to automatically.")
            self.keep_in(None)

    def _on_removed(self) -> None:
        self._removing = False

    def save_now(self) -> bool:
        """Save and wait, unless all that is open can be read from its files again. Return whether it was saved."""
        snapshot = self._snapshot()
        images = [layer for layer in self._viewer.layers if isinstance(layer, Image)]
        erased = bool(images) and self.named and self.path.exists()
        if not (snapshot.holds_work or erased or not all(map(file_of, images))):
            return False
        self._saver.save(snapshot, self.path).result()
        return True

    def _wait(self) -> None:
        if self._saving is not None:
            self._saving.exception()

    def _snapshot(self) -> Snapshot:
        if self.before_saving is not None:
            self.before_saving()
        return Snapshot(self._controller.display, self.extras)

    def _on_timer(self) -> None:
        saving = self._saving
        # Copying large labels would make a stroke stutter.
        busy = QApplication.mouseButtons() != Qt.MouseButton.NoButton or (saving is not None and not saving.done())
        self._timer.setInterval(round(1000 * (min(1, AUTOSAVE_SECONDS) if busy else AUTOSAVE_SECONDS)))
        if busy or not self._attached:
            return
        self._saving = None
        with self._controller.status.reporting():
            self.autosave()
            if saving is not None and (error := saving.exception()) is not None:
                if not isinstance(error, OSError | MemoryError):
                    raise error
                raise OSError(f"Your work could not be saved automatically: {error}. Save the project elsewhere.")


def _is_unstored(layer: Layer) -> bool:
    """Tell whether a project can neither hold a layer's pixels nor say where they are."""
    return isinstance(layer, Image | Labels) and is_lazy(layer) and not holds_own_labels(layer) and not file_of(layer)
