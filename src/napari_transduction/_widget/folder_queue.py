"""Labelling the images of a folder one after another."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from napari.layers import Image, Layer

from .._annotation.request import Incomplete
from .._files.image_folder import QueueEntry, queue_entries
from .._runtime.errors import Cancelled, InputError
from .._runtime.extras import needs_extra
from .accepting import Accepting
from .controller import Controller
from .controls import KEYS
from .elements import refill
from .hints import count, what_to_paint
from .label_file import LabelFile
from .legend import colours_in, names_in, set_names, with_colours
from .notes import drop_notes, note, notes_of
from .painting import Painting
from .projects import Projects
from .reader import layers_in, prediction_in
from .runner import Job
from .source_file import file_of
from .teaching import Teaching

_NO_QUEUE = "Choose a folder under Folder of images, and press Start."


class _Carried(NamedTuple):
    """What one image hands on to the next that has no project yet."""

    names: dict[int, str]
    colours: dict[int, tuple[float, ...]]
    brush_size: int | None
    contrast_limits: Any
    region: str | None


class FolderQueue:
    """Shows one image of a folder at a time. Each has a project of its own, and is done once its labels are saved."""

    def __init__(
        self, controller: Controller, painting: Painting, accepting: Accepting, projects: Projects, teaching: Teaching
    ) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._painting = painting
        self._accepting = accepting
        self._projects = projects
        self._teaching = teaching
        self._entries: list[QueueEntry] = []
        self._at = 0
        self._file = LabelFile(controller, projects)
        projects.before_saving = self._follow_edits

    def start(self) -> None:
        """List the folder, and go to its first image that is not done."""
        controls = self._controls
        images = controls.images_folder.path
        if images is None:
            raise Incomplete(_NO_QUEUE)
        entries = queue_entries(images, controls.output_folder.path or images / "labels", controls.predictions.path)
        first = next((at for at, entry in enumerate(entries) if not entry.done), 0)
        self._leave()
        self._entries = entries
        self._at = first
        earlier = [entry.project for entry in entries if entry.project.exists()]
        text = ""
        if not earlier:  # later, the projects hold the user's choice
            with self._controller.display.own_change():
                controls.live.value = True
        elif not entries[first].project.exists():  # for its names and settings
            from_model = controls.from_model.value
            text = self._projects.open(max(earlier, key=lambda path: path.stat().st_mtime))
            controls.from_model.value |= from_model
        self._show(first, text)
        controls.open_fold(None)

    def save_and_next(self) -> None:
        """Accept the result, save the labels, and go on. A model that starts each image learns the corrections."""
        self._check_image()

        def finish(remark: str) -> None:
            self._accepting.finish_then(partial(self._save_and_next, remark))

        if self._controls.from_model.value and not self._entries[self._at].done:
            self._teaching.learn_then(finish)  # before Accept, which makes the model's own finds pass for the user's
        else:
            finish("")

    def previous(self) -> None:
        """Go back by one image."""
        if self._entries and not self._at:
            raise Incomplete("This is the first image.")
        self.go_to(self._at - 1)

    def on_choice(self) -> None:
        """Go to the image that is chosen in the list."""
        chosen = self._controls.queue.value
        self._list()  # it stays on this image unless the other opens
        self.go_to(chosen)

    def go_to(self, at: int) -> None:
        """Leave this image's work in its project. If it is done, its label file is brought up to date too."""
        if not self._entries:
            raise Incomplete(_NO_QUEUE)

        def leave() -> None:
            self._file.update(self._entries[self._at].labels)
            self._show(at)

        if self._entries[self._at].done and self._is_on_show():
            self._accepting.accept_then(leave)
        else:
            self._show(at)

    def export(self) -> None:
        """Write the images that are done, with their labels, as training data for the chosen tool."""
        with needs_extra("files", "Training data"):
            from .._files.training_data import write_training_data
        controller = self._controller
        done = [entry for entry in self._entries if entry.done]
        if not done:
            raise Incomplete(
                "No image is done yet. Label one, and press Save and next." if self._entries else _NO_QUEUE
            )
        if controller.postponed(self.export):
            return
        self._update_file()
        tool = self._controls.tool.value
        names = None if self._controls.target.value == "objects" else self._carried().names

        def work(job: Job) -> Iterator[Path]:
            yield write_training_data(done, tool, done[0].labels.parent, names, partial(_report, job))

        def say(path: Path) -> None:
            controller.status.say(f"Wrote {count(len(done), 'image')} for {tool} to {path}.")

        controller.start(Job(work, say, controller.status.report, long=True), if_slow="Writing training data…")

    def _save_and_next(self, remark: str) -> None:
        entry = self._entries[self._at]
        self._check_image()
        self._file.write(entry.labels)
        text = f"Saved {entry.labels.name}{'' if self._controls.annotation.value is not None else ', with no labels'}."
        text += remark
        waiting = [at for at, each in enumerate(self._entries) if not each.done]
        if self._at + 1 < len(self._entries) or waiting:
            self._show(self._at + 1 if self._at + 1 < len(self._entries) else waiting[0], text)
            return
        self._projects.save(entry.project)
        self._list()
        self._controller.status.say(f"{text} All {len(self._entries):,} are done, in {entry.labels.parent}.")

    def _follow_edits(self) -> None:
        with self._controller.status.reporting():  # the project is saved even if this fails
            self._update_file()

    def _update_file(self) -> None:
        """Bring a done image's label file up to date, unless another program has changed it."""
        if self._is_on_show():
            path = self._entries[self._at].labels
        elif name := notes_of(self._controls.image.value).get("label_file"):  # its project was opened by itself
            path = self._projects.path.parent.parent / name
        else:
            return
        if self._file.is_as_saved(path):
            self._file.update(path)

    def _show(self, at: int, text: str = "") -> None:
        """Close the image on show, and open another: its project, or else its labels, or else its prediction."""
        entry = self._entries[at]
        carried = self._carried()
        model = self._teaching.latest if self._controls.from_model.value else None
        # The model grows with the folder, so it moves on from the project of an image that is done.
        if model is not None and self._is_on_show() and self._entries[self._at].done:
            self._teaching.take_out_of_project()
        self._leave()
        self._at = at
        self._list()
        resumed = False
        try:
            if entry.project.exists():
                text += self._projects.open(entry.project)
                changed_elsewhere = entry.done and not self._file.is_as_saved(entry.labels)
                resumed = self._is_on_show() and not changed_elsewhere
            if not resumed:
                text += self._begin(entry, carried)
        finally:
            if model is not None:
                self._projects.extras["model"] = model
        if model is not None:
            self._projects.save(entry.project)
        hint = "It is done." if entry.done else what_to_paint(self._controls)
        if self._controls.prior.value is not None and not entry.done:
            hint = "Paint over the prediction's mistakes."
        self._controller.status.say(
            f"{text} Now {entry.name}, {at + 1:,} of {len(self._entries):,}. {hint} {KEYS['next']} saves.".strip()
        )
        if not resumed and self._controls.prior.value is not None:
            self._controller.segment()
        elif not resumed and not entry.done and model is not None:
            self._teaching.apply(model)

    def _leave(self) -> None:
        """Save the work on the image on show as its project, wherever automatic saving has gone since."""
        if self._is_on_show():
            self._projects.keep_in(self._entries[self._at].project)
            self._projects.save_now()

    def _begin(self, entry: QueueEntry, carried: _Carried) -> str:
        """Open an image that has no work of its own to go on with. Return anything to say."""
        controller = self._controller
        controls = self._controls
        images = [Layer.create(*each) for each in layers_in(entry.image, by_name=False) if each[2] == "image"]
        if not images:
            raise InputError(f"{entry.image} holds labels, not an image. Choose the next one in the list.")
        note(images[0], label_file=entry.labels.name)
        finished = prediction = None
        if entry.done:
            finished = prediction_in(entry.labels, images[0], f"{entry.name} accepted")
            note(finished, output=True, finished=True)
        elif entry.prediction is not None:
            prediction = prediction_in(entry.prediction, images[0], f"{entry.name} prediction")
            prediction.visible = False
            drop_notes(prediction, "finished")
            note(prediction, output=True)
        if controls.window.value and carried.contrast_limits is not None:
            images[0].contrast_limits = carried.contrast_limits
        text = self._projects.close()
        self._projects.keep_in(entry.project)
        self._projects.extras["queue entry"] = entry.name
        controller.display.add_inputs(
            [layer for layer in (*images, prediction, finished) if layer is not None], images[0]
        )
        controls.annotation.value = finished
        controls.prior.value = prediction
        if isinstance(prediction, Image):  # whose first plane is the background's
            controls.background.number = 1
        controls.region.value = carried.region
        self._painting.new_seeds()
        seeds = controls.seeds.value
        if carried.names:
            set_names(seeds, carried.names)
            seeds.colormap = with_colours(carried.colours, seeds.colormap)
        seeds.brush_size = carried.brush_size or seeds.brush_size
        controller.viewer.reset_view()
        controller.settle()
        if finished is not None:
            self._file.take_as_saved(entry.labels)
        return text

    def _carried(self) -> _Carried:
        controls = self._controls
        names: dict[int, str] = {}
        colours: dict[int, tuple[float, ...]] = {}
        # The name of one cell says nothing of the next image's.
        for layer in (controls.seeds.value, controls.annotation.value) if controls.target.value != "objects" else ():
            if layer is not None:
                names |= names_in(layer.features)
                colours |= colours_in(layer.colormap, names_in(layer.features))
        image = controls.image.value
        brush_size = controls.seeds.value.brush_size if self._is_on_show() and controls.seeds.value else None
        region = "seeds" if controls.region.value == "seeds" else None
        return _Carried(names, colours, brush_size, None if image is None else image.contrast_limits, region)

    def _is_on_show(self) -> bool:
        """Tell whether the chosen image is the current entry's, and was opened by the queue."""
        image = self._controls.image.value
        if image is None or not self._entries or (file := file_of(image)) is None:
            return False
        entry = self._entries[self._at]
        same_file = Path(file[0]).resolve() == entry.image.resolve()
        return same_file and self._projects.extras.get("queue entry") == entry.name

    def _check_image(self) -> None:
        if not self._entries:
            raise Incomplete(_NO_QUEUE)
        if not self._is_on_show():
            raise InputError(
                f"The chosen image is not {self._entries[self._at].name}. Choose that, or press Start again."
            )

    def _list(self) -> None:
        marks = [entry.done for entry in self._entries]
        choices = [(f"{'✓' if marks[at] else '○'}  {entry.name}", at) for at, entry in enumerate(self._entries)]
        refill(self._controls.queue, choices, self._at)
        self._controls.queue_progress.value = f"{sum(marks):,} of {len(marks):,} done"
        self._controls.queue_bar.native.show()


def _report(job: Job, share: float) -> None:
    if job.cancel.is_set():
        raise Cancelled
    job.progress(share)
