"""Work off the main thread, where the newest job wins. No Qt: the owner polls."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from .._runtime.errors import Cancelled, InputError


class Job:
    """Work that yields results, and what to do with them on the main thread.

    `on_end` gets the error, `Cancelled` included, or None. Strokes wait for a `long` job, rather than replace it.
    """

    def __init__(
        self,
        work: Callable[["Job"], Iterable[Any]],
        on_result: Callable[[Any], None],
        on_end: Callable[[Exception | None], None],
        *,
        long: bool = False,
    ) -> None:
        self._work = work
        self.on_result = on_result
        self.on_end = on_end
        self.long = long
        self.cancel = threading.Event()
        self.ended = threading.Event()
        self.share = 0.0
        self.results: deque[Any] = deque()
        self.error: Exception | None = None

    def progress(self, share: float) -> None:
        """Record how far the work has come."""
        self.share = share

    def run(self, turn: threading.Lock) -> None:
        """Do the work, once the job before it has let go of `turn`."""
        with turn:
            try:
                if self.cancel.is_set():
                    raise Cancelled
                for result in self._work(self):
                    self.results.append(result)
                    # Frames must not pile up faster than they are shown.
                    while len(self.results) > 2 and not self.cancel.wait(0.01):
                        pass
            except (Cancelled, InputError, MemoryError) as error:
                self.error = error.with_traceback(None)  # its frames hold the job's arrays
            except Exception as error:
                self.error = error
            finally:
                self.ended.set()


class Runner:
    """Runs one job at a time. superqt's workers would lose a RuntimeError, and hold up napari's exit."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self._turn = threading.Lock()

    def start(self, job: Job) -> None:
        """Drop the current job, and start this one."""
        self.drop()
        self.job = job
        # A daemon, so that a compilation or a slow read never keeps a closed napari alive.
        threading.Thread(target=job.run, args=(self._turn,), name="transduction", daemon=True).start()

    def drop(self) -> None:
        """Stop the current job, and deliver nothing more of it, not even its end."""
        if self.job is not None:
            self.job.cancel.set()
        self.job = None

    def poll(self) -> None:
        """Deliver one result that is ready, or else the job's end. The screen is redrawn between the two."""
        if (job := self.job) is None:
            return
        ended = job.ended.is_set()
        if job.results:
            job.on_result(job.results.popleft())
        elif ended:
            self.job = None
            job.on_end(job.error)
