"""The loop from a change to a job, and from its answers to the viewer."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QObject, QTimer

from .._errors import Cancelled, ConvergenceError
from .._jobs.axes import Axes
from .._jobs.measure import measure
from .._jobs.request import Answer, Incomplete, Request
from .._jobs.session import Session
from .._segmenter import segment
from .._warm_up import warm_up
from . import hints
from .display import Display
from .geometry import Grid
from .notes import notes_of
from .order import Order, contrast_windows
from .runner import Job, Runner
from .watcher import Watcher

EXPECTED = (ValueError, MemoryError, ConvergenceError, OSError, ImportError)
"""Errors whose message is meant for the user."""
# A job quicker than this many seconds shows no progress bar, which would only flicker.
_PATIENCE = 0.3


def _warm_up() -> None:
    warm_up()
    measure(segment([[0, 1]], np.array([[1, 2]], np.uint16)))


@cache
def _warming() -> threading.Thread:
    thread = threading.Thread(target=_warm_up, name="transduction warm-up", daemon=True)
    thread.start()
    return thread


class Controller:
    """Reads the controls, runs one job at a time, and keeps the result layers and the status line up to date."""

    def __init__(self, viewer: Any, parent: QObject) -> None:
        self.viewer = viewer
        self.display = Display(viewer)
        self.controls = self.display.controls
        self.runner = Runner()
        self.watcher = Watcher(viewer.dims, self.changed, self._perhaps_changed)
        self.stale = False
        """Whether something has changed that the result does not show yet."""
        self._afterwards: Callable[[], None] | None = None
        self._segmenting: Job | None = None
        self._session = Session()
        self._request: Request | None = None
        self._began, self._waiting, self._silent, self._remark = 0.0, False, False, ""
        self._soon, self._poll, self._patrol = QTimer(parent), QTimer(parent), QTimer(parent)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._follow)
        self._poll.timeout.connect(self._on_poll)
        self._patrol.timeout.connect(self._on_patrol)
        self._compiling = QTimer(parent)
        self._compiling.timeout.connect(self._on_compiling)
        if _warming().is_alive():
            self._compiling.start(2500)  # loading from the cache is over by then

    @property
    def idle(self) -> bool:
        """Whether the result has caught up with everything that was asked."""
        return self.runner.job is None and not self._soon.isActive()

    def say(self, text: str, *, fault: bool = False) -> None:
        """Put a line under the buttons."""
        self.controls.status.value, self._silent = text, False
        style = "border-left: 3px solid #e5484d; padding-left: 3px; font-weight: bold" if fault else ""
        if style != self.controls.status.native.styleSheet():
            self.controls.status.native.setStyleSheet(style)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn an expected error into the status line."""
        try:
            yield
        except EXPECTED as error:
            self.say(str(error), fault=not isinstance(error, Incomplete))

    def view(self) -> tuple[Grid, Axes, Any]:
        """Return the working grid, its axes, and the pixel that the sliders point at."""
        order = self._order()
        grid = order.level().grid
        pixel = np.floor(grid.from_viewer(self.viewer.dims.point, self.viewer) + 0.5)
        return grid, Axes(order.letters(), grid.shape), np.clip(pixel, 0, np.array(grid.shape) - 1).astype(int)

    def frame(self) -> int:
        """Return the frame in view, which is 0 without a time axis."""
        _, axes, pixel = self.view()
        return 0 if axes.time is None else int(pixel[axes.time])

    def order(self, *, last_frame: int | None = None, refine: bool = False) -> Order:
        """Read the controls, for the frame in view or from there to `last_frame`."""
        _, axes, pixel = self.view()
        controls, outputs = self.controls, self.display.outputs
        if controls.seeds.value is None and controls.points.value is None and controls.prior.value is None:
            raise Incomplete(hints.NO_SEEDS)
        declared = notes_of(controls.seeds.value).get("complete", ()) if len(axes.space) == 3 else ()
        if axes.time is None:
            return self._order(refine=refine, complete_slices=tuple(declared))
        first = int(pixel[axes.time])
        last = first if last_frame is None else last_frame
        previous = None
        if (
            outputs is not None
            and outputs.image is controls.image.value
            and outputs.carried.get(first) in outputs.boxes
        ):
            previous = outputs.labels, outputs.carried[first]
        step = 1 if last >= first else -1
        frames = tuple(range(first, last + step, step))
        return self._order(refine=refine, complete_slices=tuple(declared), frames=frames, previous=previous)

    def _order(self, **more: Any) -> Order:
        controls = self.controls
        if controls.image.value is None:
            raise Incomplete(hints.NO_IMAGE)
        images = (
            controls.image.value,
            *(layer for layer in controls.channels.value if layer is not controls.image.value),
        )
        return Order(
            images,
            controls.settings(),
            controls.seeds.value,
            controls.points.value,
            controls.prior.value,
            controls.mask.value,
            windows=contrast_windows(images) if controls.window.value else None,
            axes=controls.axes.value,
            region=controls.region.value,
            grow=controls.grow.value,
            done=controls.annotation.value,
            **more,
        )

    def segment(self, *, last_frame: int | None = None, refine: bool = False, asked: bool = True) -> None:
        """Start on the order that the controls give. `asked` is false when Live does it."""
        self._soon.stop()
        self.runner.drop()
        self._waiting, afterwards, self._afterwards = False, self._afterwards, None
        with self.reporting():
            order = self.order(last_frame=last_frame, refine=refine)
            request, grid = order.request()
            if asked and self.display.outputs is not None:
                self.display.outputs.keep_only(self.viewer.layers)
            session, self._request, self._remark, self._afterwards = self._session, request, "", afterwards
            self.start(
                Job(
                    lambda job: session.answers(request, provisional=True, progress=job.progress, cancel=job.cancel),
                    partial(self._show, order, grid),
                    partial(self._segmented, request),
                    long=len(request.frames) > 1,
                )
            )
            self._segmenting = self.runner.job

    def start(self, job: Job) -> None:
        """Run a job in place of the current one."""
        self._began, self._silent = time.perf_counter(), True
        self.runner.start(job)
        self._poll.start(4)

    def postponed(self, action: Callable[[], None]) -> bool:
        """If a result is on its way, do `action` once it is there, and return True."""
        if self._soon.isActive():
            self._soon.stop()
            self._follow()
        if self.runner.job is None:
            return False
        if self.runner.job is not self._segmenting:
            raise Incomplete("Wait for the job that is running, or cancel it.")
        self._afterwards = action
        return True

    def cancel(self) -> None:
        """Stop the job. What it has finished is still shown."""
        self._soon.stop()
        self._waiting, self._afterwards = False, None
        if self.runner.job is not None:
            self.runner.job.cancel.set()

    def drop(self) -> None:
        """Stop the job and forget all that it and earlier ones held. This touches nothing of Qt."""
        self.runner.drop()
        self._session, self._request, self._afterwards, self._segmenting = Session(), None, None, None

    def changed(self) -> None:
        """Take note that the result may be out of date. Some events come before their edit, so look a moment later."""
        if not self.display.changing:
            self._soon.start(0)

    def follow_live(self) -> None:
        """Begin or stop following edits."""
        if self.controls.live.value:
            self._patrol.start(500)
            self.changed()
        else:
            self._patrol.stop()

    def settle(self) -> None:
        """Take the seeds as they are now for those of the last job, so that only a further edit starts one."""
        self._soon.stop()
        self.stale = False
        with self.reporting():
            self._request = self.order().request()[0]

    def _follow(self) -> None:
        self.stale = True
        job = self.runner.job
        if job is not None and (job.long or not self.controls.live.value):
            self._waiting = True
        elif self.controls.live.value:
            self.segment(asked=False)
        else:
            with self.reporting():
                self._request = self.order().request()[0]
                if self.display.outputs is not None and self.display.outputs.answer is not None:
                    self.say("Press Segment to update the result, or turn on Live.")
                elif self.controls.prior.value is not None:
                    self.say("Press Segment, then paint over the prediction's mistakes.")
                else:
                    self.say(f"{self._what_to_paint()} Then press Segment.")

    def _what_to_paint(self) -> str:
        return hints.what_to_paint(self.controls.target.value, self.controls.background.number)

    def _perhaps_changed(self, layer: Labels) -> None:
        if self.display.changing or self._soon.isActive():
            return
        request = self._request
        if layer is self.controls.seeds.value and request and request.seeds and request.seeds.in_memory:
            with self.reporting():
                now = self.order().request()[0]
                same_frame = now.frames == request.frames
                if not (same_frame and now.seeds and np.array_equal(now.seeds.data, request.seeds.data)):
                    self.changed()
        else:
            self.changed()

    def _on_patrol(self) -> None:
        # Undo on a hidden layer emits no event at all.
        seeds, request = self.controls.seeds.value, self._request
        if seeds is not None and not seeds.visible and request and request.seeds and request.seeds.in_memory:
            with self.reporting():
                if request.frames == (self.frame(),):
                    self._perhaps_changed(seeds)

    def _on_poll(self) -> None:
        self.runner.poll()
        job, busy = self.runner.job, self.controls.busy.native
        if job is None:
            self._poll.stop()
            busy.hide()
            if self._waiting:
                self._waiting = False
                self.changed()
        elif time.perf_counter() - self._began > _PATIENCE:
            # magicgui's own setter would run the event loop from inside this slot.
            self.controls.progress.native.setValue(round(1000 * job.share))
            busy.show()
            if job is self._segmenting and self._silent:
                self.say("Segmenting…")

    def _on_compiling(self) -> None:
        self.controls.compiling.native.setVisible(_warming().is_alive())
        self._compiling.setInterval(300)
        if not _warming().is_alive():
            self._compiling.stop()

    def _show(self, order: Order, grid: Grid, answer: Answer) -> None:
        if edited := self.display.show(order, grid, answer):
            self._remark = f" Your edits are kept in '{edited.name}'."
        if answer.result is None:
            self.say("This is a provisional result. The exact one is on its way.")
        elif len(answer.request.frames) > 1:
            self.say(f"Frame {answer.frame} is done.")

    def report_end(self, error: Exception | None, cancelled: str = "Cancelled.") -> None:
        """Say why a job did not finish, if it did not."""
        if isinstance(error, Cancelled):
            self.say(cancelled)
        elif isinstance(error, EXPECTED):
            self.say(str(error), fault=True)
        elif error is not None:
            logging.getLogger("napari_transduction").error("The job failed.", exc_info=error)
            self.say(f"The job failed, and your strokes are safe. {type(error).__name__}: {error}", fault=True)

    def _segmented(self, request: Request, error: Exception | None) -> None:
        outputs, afterwards, self._afterwards = self.display.outputs, self._afterwards, None
        if error is None and outputs is not None and outputs.answer is not None:
            seconds = time.perf_counter() - self._began
            self.stale = self._waiting
            self.display.show_planes()
            self.say(hints.summary(outputs.answer, seconds) + self._remark)
            if afterwards is not None:
                with self.reporting():
                    afterwards()
            return
        frame = request.frames[0]
        if outputs is not None and outputs.image is self.controls.image.value and not outputs.edited(frame):
            with self.display.own_change():
                if isinstance(error, Incomplete) or outputs.provisional == frame:
                    outputs.clear([frame])
                self.display.show_planes()
        if isinstance(error, Incomplete):
            self.say(str(error) if request.region else f"Two labels are needed. {self._what_to_paint()}")
        else:
            self.report_end(error, "Cancelled." + " The finished frames stay." * (len(request.frames) > 1))
