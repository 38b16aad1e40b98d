"""Find the rest, Save model and Apply model."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels

from .._annotation.lessons import Lesson
from .._annotation.request import Incomplete
from .._api.learning import Found
from .._api.model import Model
from .._grid.boxes import whole
from .._priors.learnt.teaching import UnsuitedImage
from .._runtime.arrays import Array
from .._runtime.errors import Cancelled, InputError
from .brush import Brush
from .controller import Controller
from .finding import Finding
from .finds import Finds
from .hints import CLICK_FIRST
from .kept_model import KeptModel, kept, model_in
from .levels import is_lazy
from .notes import note, noted_for, notes_of
from .painting import Painting
from .projects import Projects
from .runner import Job
from .world_grid import WorldGrid


class Teaching:
    """Keeps one model with the project. Teaching an image again replaces what that image taught before."""

    def __init__(
        self, controller: Controller, brush: Brush, painting: Painting, finding: Finding, projects: Projects
    ) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._brush = brush
        self._painting = painting
        self._finding = finding
        self._projects = projects
        self._latest: KeptModel | None = None

    @property
    def latest(self) -> KeptModel | None:
        """The model that this dock has last taught or read, or else the project's."""
        return self._latest or self._projects.extras.get("model")

    def forget(self) -> None:
        """Go on without a model."""
        self._latest = None
        self._projects.extras.pop("model", None)
        self._controller.status.say("The next model will know nothing of other images.")

    def take_out_of_project(self) -> None:
        """Go on with the model, but leave no copy of it in this project."""
        self._latest = self.latest
        self._projects.extras.pop("model", None)

    def find_the_rest(self) -> None:
        """Teach the model the cells that are labelled or rejected on the frame in view, and click the others."""
        if self._controls.target.value != "objects":
            raise Incomplete(CLICK_FIRST)
        if not self._controller.postponed(self.find_the_rest):
            earlier = self._earlier()
            self._find(earlier, *self._lesson(earlier))

    def save(self, path: str) -> None:
        """Teach the model the frame in view too, and write it to a file."""
        target = self._controls.target.value
        if target == "regions":
            raise Incomplete("A model learns cells or textures. Choose one of them under Painting.")
        if self._controller.postponed(partial(self.save, path)):
            return
        earlier = self._earlier()
        lesson, _ = self._lesson(earlier)
        least_score = self._finding.least_score

        def work(job: Job) -> Iterator[KeptModel]:
            model = _taught(earlier, lesson, target, least_score, job)
            model.save(path)
            yield kept(model, earlier)

        def done(record: KeptModel) -> None:
            self._keep(record, taught=True)
            self._controller.status.say(f"Saved {Path(path).name}. It is kept with the project too.")

        self._start(work, done, "Teaching the model…")

    def learn_then(self, action: Callable[[str], None]) -> None:
        """Teach the model what the user has corrected or accepted on this image, if anything, and then do `action`.

        That is given a remark, and is done also if the teaching fails or is cancelled.
        """
        if self._controller.postponed(partial(self.learn_then, action)):
            return
        latest = self.latest
        target = self._controls.target.value
        if latest is None or latest["target"] != target:
            action("")
            return
        earlier = self._without_this_image(latest)
        try:
            lesson, _ = self._lesson(latest)
        except InputError as error:
            action(_not_taught(error))
            return
        if lesson.is_empty:
            action("")
            return
        least_score = self._finding.least_score

        def work(job: Job) -> Iterator[KeptModel]:
            yield kept(_taught(earlier, lesson, target, least_score, job), earlier)

        def end(error: Exception | None) -> None:
            self._controller.status.report(error)
            action(" The model has learnt from it." if error is None else _not_taught(error))

        job = Job(work, partial(self._keep, taught=True), end, long=True)
        self._controller.start(job, if_slow="Teaching the model…")

    def open(self, path: str) -> None:
        """Read a model's file, and apply it."""
        model = Model.load(path)
        record = kept(model)
        latest = self.latest
        # The file does not say which image was taught last, and the dock's own copy does.
        self.apply(latest if latest is not None and latest["checksum"] == record["checksum"] else record)
        self._finding.show_least_score(model.least_score)

    def apply(self, record: KeptModel) -> None:
        """Click the objects that a model finds, or make its classes the prior."""
        with self._controller.display.own_change():
            self._controls.target.value = record["target"]
        lesson, finds = self._lesson(record)
        if record["target"] == "objects":
            self._find(record if lesson.is_empty else self._without_this_image(record), lesson, finds)
            return

        def work(job: Job) -> Iterator[tuple[Array, int | None]]:
            model = model_in(record)
            yield lesson.classify(model, job.progress, job.cancel), model.background

        self._start(work, lambda answer: self._predict(record, lesson, *answer), "Applying the model…", solve=True)

    def _find(self, earlier: KeptModel | None, lesson: Lesson, finds: Finds) -> None:
        def work(job: Job) -> Iterator[tuple[Found, KeptModel]]:
            found = lesson.find(model_in(earlier) if earlier else None, job.progress, job.cancel)
            yield found, kept(found.model, earlier)

        def done(answer: tuple[Found, KeptModel]) -> None:
            self._keep(answer[1], taught=True)
            self._brush.named_background()
            self._finding.put(finds, lesson.request.frames[0], answer[0])
            self._brush.take_up()

        self._start(work, done, "Looking for cells…", solve=True)

    def _predict(self, record: KeptModel, lesson: Lesson, labels: Array, background: int | None) -> None:
        controls = self._controls
        image = controls.image.value
        axes = lesson.request.image.axes
        data = np.zeros(axes.shape, labels.dtype)
        data[axes.box(lesson.request.frames[0])] = axes.expand(labels)
        style = {"name": f"{image.name} prediction", "visible": False, "metadata": noted_for(image, output=True)}
        layer = self._controller.viewer.add_layer(Labels(data, **style, **WorldGrid.of(self._brush.seeds).placement))
        controls.background.number = background
        controls.prior.value = layer
        self._brush.take_up()
        self._keep(record, taught=False)

    def _start(self, work: Callable[[Job], Any], done: Callable[[Any], None], doing: str, solve: bool = False) -> None:
        self._controller.start(Job(work, done, partial(self._on_end, solve), long=True), if_slow=doing)

    def _on_end(self, solve: bool, error: Exception | None) -> None:
        if isinstance(error, UnsuitedImage):
            error = InputError(f"{error} For that, press New model.")
        self._controller.status.report(error)
        if solve and error is None:
            self._controls.live.value = True
            self._controller.segment()

    def _keep(self, record: KeptModel, *, taught: bool) -> None:
        self._latest = self._projects.extras["model"] = record
        if taught:
            note(self._controls.image.value, taught=record["checksum"])

    def _earlier(self) -> KeptModel | None:
        """Give the model without what this image has last taught it, if it is of the kind that is being painted."""
        record = self._projects.extras.get("model") or self._latest
        if record is None or record["target"] != self._controls.target.value:
            return None
        return self._without_this_image(record)

    def _without_this_image(self, record: KeptModel) -> KeptModel | None:
        return record["earlier"] if notes_of(self._controls.image.value).get("taught") == record["checksum"] else record

    def _lesson(self, earlier: KeptModel | None) -> tuple[Lesson, Finds]:
        """Freeze the frame in view. The model's own clicks are no examples."""
        controls = self._controls
        if controls.seeds.value is None:
            with self._controller.display.own_change():
                self._painting.new_seeds()
        seeds = self._brush.seeds
        view = self._controller.builder.view()
        if is_lazy(seeds) or not WorldGrid.of(seeds).same_as(view.grid):
            raise InputError("A model needs seeds in memory, on the image's own pixels. Press New, on a coarse level.")
        request = self._controller.builder.build().freeze()[0]
        finds = Finds(seeds, view.axes, view.frame)
        painted = request.read_seeds(view.frame).copy()
        painted[finds.pixels(finds.clicked())] = 0
        outputs = self._controller.display.outputs
        if request.loops and outputs is not None and outputs.frames.axes == view.axes:
            solved = view.axes.squeeze(outputs.frames.data[view.axes.box(view.frame)])
            painted = np.where(np.isin(solved, [loop.label for loop in request.loops]), solved, painted)
        accepted = None
        if request.accepted is not None:
            accepted = request.read(request.accepted.labels, view.frame, whole(painted.shape)).copy()
        labelled = np.isin(painted, (0, controls.background.number or 0), invert=True).any() or np.any(accepted)
        if earlier is None and not labelled:
            raise Incomplete(CLICK_FIRST if controls.target.value == "objects" else "Paint each texture first.")
        rejected = np.transpose(finds.pixels(finds.rejected(controls.background.number)))
        spacing = request.image.spacing
        calibrated = set(spacing) != {1} or view.grid.units[view.axes.space[-1]].is_compatible_with("m")
        return Lesson(request, spacing if calibrated else None, painted, accepted, rejected), finds


def _taught(earlier: KeptModel | None, lesson: Lesson, target: str, least_score: float, job: Job) -> Model:
    model = model_in(earlier) if earlier else None
    if target == "objects":
        model = lesson.find(model, job.progress, job.cancel).model.with_least_score(least_score)
    else:
        model = lesson.teach_classes(model, job.progress, job.cancel)
    if job.cancel.is_set():
        raise Cancelled
    return model


def _not_taught(error: Exception) -> str:
    return f" The model has not learnt from it. {'' if isinstance(error, Cancelled) else error}".rstrip()
