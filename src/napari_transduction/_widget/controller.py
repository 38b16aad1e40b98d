"""The loop from a change to a job, and from its answers to the viewer."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QObject, QTimer

from .._annotation.fingerprint import fingerprint
from .._annotation.request import Answer, Incomplete, Request
from .._annotation.session import Session
from .._runtime.errors import InputError
from . import hints
from .display import Display
from .layer_request import LayerRequest
from .request_builder import RequestBuilder
from .runner import Job, Runner
from .status import Status
from .watcher import Watcher
from .world_grid import WorldGrid

# A job quicker than this many seconds shows no progress bar, which would only flicker.
_PROGRESS_DELAY = 0.3


class Controller:
    """Runs one job at a time, and keeps the result layers and the status line up to date."""

    def __init__(self, display: Display, parent: QObject) -> None:
        self.viewer = display.viewer
        self.controls = display.controls
        self.display = display
        self.builder = RequestBuilder(display)
        self.status = Status(self.controls, parent)
        self.watcher = Watcher(self.viewer.dims, self.changed, self._perhaps_changed)
        self.stale = False
        """Whether something has changed that the result does not show yet."""
        self._runner = Runner()
        self._session = Session()
        self._segmenting: Job | None = None
        self._afterwards: Callable[[], None] | None = None
        self._seen: Request | None = None
        """The inputs as they were last read, to tell an undo from a mere redraw."""
        self._deferred = False
        """Whether a change waits for the running job to end."""
        self._began = 0.0
        self._checked_frame: int | None = None
        """The frame in view, once it is known to be up to date."""
        self._debounce = QTimer(parent)
        self._poll = QTimer(parent)
        self._hidden_check = QTimer(parent)
        self._debounce.setSingleShot(True)
        self._debounce.timeout.connect(self._follow)
        self._poll.timeout.connect(self._on_poll)
        self._hidden_check.timeout.connect(self._check_hidden_seeds)

    @property
    def idle(self) -> bool:
        """Whether the result has caught up with everything that was asked."""
        return self._runner.job is None and not self._debounce.isActive()

    def is_running(self, job: Job) -> bool:
        """Tell whether a job has been started, and has neither ended nor been replaced."""
        return self._runner.job is job

    def segment(
        self,
        *,
        asked: bool = True,
        frame: int | None = None,
        last_frame: int | None = None,
        source: int | None = None,
        refine: bool = False,
    ) -> None:
        """Start on the request that `RequestBuilder.build` gives. `asked` is false when Live does it."""
        self._debounce.stop()
        self._runner.drop()
        afterwards = self._afterwards
        self._afterwards = None
        self._deferred = False
        with self.status.reporting():
            try:
                layer_request = self.builder.build(frame=frame, last_frame=last_frame, source=source, refine=refine)
                self.display.follow_image(layer_request.level().grid)
                request, grid = layer_request.freeze()
            except InputError:
                self._withdraw(frame)
                raise
            if asked and self.display.outputs is not None:
                self.display.outputs.planes.keep_only(self.viewer.layers)
            session = self._session
            self._seen = request
            self._afterwards = afterwards
            self._segmenting = Job(
                lambda job: session.answers(
                    request, on_preview=job.results.append, progress=job.progress, cancel=job.cancel
                ),
                partial(self._show, layer_request, grid),
                partial(self._segmented, request),
                long=len(request.frames) > 1,
            )
            self.start(self._segmenting, if_slow="Segmenting…")

    def carry(self) -> None:
        """Carry the labels from the frame in view to the one under To frame, with any edits of its result."""
        outputs = self.display.outputs
        view = self.builder.view()
        last = self.controls.last_frame.value
        edited = outputs is not None and outputs.axes == view.axes and outputs.has_edits(view.frame)
        if not edited or last == view.frame:
            self.segment(last_frame=last)
        elif self.outdated(view.frame) or (outputs and not outputs.solved(view.frame) and self._painted(view.frame)):
            self._afterwards = self.carry
            self.segment()
        else:
            following = view.frame + 1 if last > view.frame else view.frame - 1
            self.segment(frame=following, last_frame=last, source=view.frame)

    def _painted(self, frame: int) -> bool:
        return bool(self.builder.build(frame=frame).freeze()[0].read_seeds(frame).any())

    def start(self, job: Job, if_slow: str | None = None) -> None:
        """Run a job in place of the current one."""
        self._began = time.perf_counter()
        self.status.if_slow = if_slow
        self._runner.start(job)
        self._poll.start(4)

    def postponed(self, action: Callable[[], None], *, update: bool = False) -> bool:
        """If a result is on its way, do `action` once it is there, and return True.

        With `update`, a result that is out of date is solved again first.
        """
        if self._debounce.isActive():
            self._debounce.stop()
            self._follow()
        if self._runner.job is None:
            outputs = self.display.outputs
            frames = () if outputs is None or not update else outputs.frames
            frame = next(filter(self.outdated, frames), None)
            if outputs is None or frame is None:
                return False
            solved = outputs.solved(frame)
            assert solved is not None
            with self.display.own_change():
                self.display.go_to(frame)
            self._afterwards = action
            self.segment(frame=frame, refine=solved.refined and isinstance(self.controls.prior.value, Labels))
        elif self._runner.job is self._segmenting:
            self._afterwards = action
        else:
            raise Incomplete("Wait for the job that is running, or cancel it.")
        return True

    def outdated(self, frame: int) -> bool:
        """Tell whether a frame holds a result that the dock's inputs would not give.

        This compares the inputs themselves, since napari does not announce every edit.
        """
        outputs = self.display.outputs
        solved = None if outputs is None else outputs.solved(frame)
        if outputs is None or solved is None:
            return False
        try:
            request, grid = self.builder.build(frame=frame, refine=solved.refined).freeze()
            if request.image.axes != outputs.axes or not grid.identical_to(outputs.grid):
                return True
            if request.carried_from is not None and not solved.carried:
                return True
            return not fingerprint(request, frame, solved.region, carried=solved.carried).matches(solved.fingerprint)
        except InputError:
            return True

    def _withdraw(self, frame: int | None) -> None:
        """After a solve has failed, stop showing a frame's result if it is out of date."""
        display = self.display
        if display.outputs is None:
            return
        frame = display.frame_in_view() if frame is None else frame
        if not self.outdated(frame):
            return
        if self.builder.has_seeds_or_prior or display.can_be_solved_again():
            display.clear(frame)
        else:
            display.leave_labels()  # with its seeds gone, it could not be solved again

    def follow_view(self) -> None:
        """With Live on, solve a frame again that comes into view with a result that is out of date."""
        display = self.display
        if not self.controls.live.value or display.outputs is None or display.changing or not self.idle:
            return
        frame = display.frame_in_view()
        if frame != self._checked_frame and self.outdated(frame):
            self.changed()
        self._checked_frame = frame

    def cancel(self) -> None:
        """Stop the job. What it has finished is still shown."""
        self._debounce.stop()
        self._deferred = False
        self._afterwards = None
        if self._runner.job is not None:
            self._runner.job.cancel.set()

    def drop(self) -> None:
        """Stop the job and forget all that it and earlier ones held. This touches nothing of Qt."""
        self._runner.drop()
        self._session = Session()
        self._seen = None
        self._afterwards = None
        self._segmenting = None

    def changed(self) -> None:
        """Take note that the result may be out of date. Some events come before their edit, so look a moment later."""
        if not self.display.changing:
            self.stale = True
            self._debounce.start(0)

    def follow_live(self) -> None:
        """Begin or stop following edits."""
        if self.controls.live.value:
            self._hidden_check.start(500)
            self.changed()
        else:
            self._hidden_check.stop()

    def settle(self) -> None:
        """Take the seeds as they are now for those of the last job, so that only a further edit starts one."""
        self._debounce.stop()
        self.stale = False
        self.watcher.settle()
        with suppress(InputError):  # the seeds may have been let go of
            self._seen = self.builder.build().freeze()[0]

    def _follow(self) -> None:
        controls = self.controls
        job = self._runner.job
        outputs = self.display.outputs
        if controls.touch_up.value:  # whose strokes are no seeds
            return
        if job is not None and (job.long or not controls.live.value):
            self._deferred = True
        elif controls.live.value:
            self.segment(asked=False)
        else:
            with self.status.reporting():
                self._seen = self.builder.build().freeze()[0]
                solved = outputs is not None and len(outputs.frames) > 0
                self.status.say(hints.before_solving(controls, solved=solved))

    def _perhaps_changed(self, layer: Labels) -> None:
        if self.display.changing or self._debounce.isActive():
            return
        seen = self._seen
        if layer is self.controls.seeds.value and seen and seen.seeds and seen.seeds.in_memory:
            with self.status.reporting():
                now = self.builder.build().freeze()[0]
                if not (
                    now.frames == seen.frames
                    and now.seeds
                    and np.array_equal(now.seeds.source[...], seen.seeds.source[...])
                ):
                    self.changed()
        else:
            self.changed()

    def _check_hidden_seeds(self) -> None:
        # Undo on a hidden layer emits no event at all.
        seeds = self.controls.seeds.value
        seen = self._seen
        if seeds is not None and not seeds.visible and seen and seen.seeds and seen.seeds.in_memory:
            with self.status.reporting():
                if seen.frames == (self.builder.view().frame,):
                    self._perhaps_changed(seeds)

    def _on_poll(self) -> None:
        with self.status.reporting():
            self._runner.poll()
        if (job := self._runner.job) is None:
            self._poll.stop()
            self.status.show_progress(None)
            if self._deferred:
                self._deferred = False
                self.changed()
            with self.status.reporting():
                self.follow_view()
        elif time.perf_counter() - self._began > _PROGRESS_DELAY:
            self.status.show_progress(job.share)

    def _show(self, layer_request: LayerRequest, grid: WorldGrid, answer: Answer) -> None:
        self.display.show(layer_request, grid, answer)
        self._checked_frame = answer.frame
        if answer.result is None:
            self.status.say("This is a provisional result. The exact one is on its way.")
        elif len(answer.request.frames) > 1:
            self.status.say(f"Frame {answer.frame} is done.")

    def _segmented(self, request: Request, error: Exception | None) -> None:
        display = self.display
        outputs = display.outputs
        afterwards = self._afterwards
        self._afterwards = None
        if error is None and outputs is not None and outputs.answer is not None:
            seconds = time.perf_counter() - self._began
            self.stale = self._deferred or self._debounce.isActive()
            display.show_planes()
            edited = outputs.frames[outputs.answer.frame].edits is not None
            remarks = hints.about_edits(display.kept, edited=edited) + hints.about_axes(self.controls)
            display.kept = None
            self.status.say(hints.after_solving(outputs.answer, seconds) + remarks)
            if afterwards is not None:
                afterwards()
            return
        frame = request.frames[0]
        if outputs is not None and (outputs.provisional == frame or isinstance(error, InputError)):
            self._withdraw(frame if outputs.axes == request.image.axes else None)
            display.show_planes()
        self._checked_frame = frame
        if isinstance(error, Incomplete) and not request.region:
            needed = "An object is" if self.controls.finds_background else "Two labels are"
            self.status.say(f"{needed} needed. {hints.what_to_paint(self.controls)}")
        else:
            self.status.report(
                error, "Cancelled. The finished frames stay." if len(request.frames) > 1 else "Cancelled."
            )
