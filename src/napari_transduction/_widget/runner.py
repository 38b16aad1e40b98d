"""Work off the main thread, where the newest job wins. No Qt: the owner polls."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from .._errors import Cancelled


@dataclass(eq=False)
class Job:
    """Work that yields results, and what to do with them on the main thread."""

    work: Callable[["Job"], Iterable[Any]]
    on_result: Callable[[Any], None]
    on_end: Callable[[Exception | None], None]
    """Gets the error, `Cancelled` included, or None. It is not called for a job that a newer one replaced."""
    long: bool = False
    """Whether strokes should wait for it, rather than replace it."""
    cancel: threading.Event = field(default_factory=threading.Event)
    share: float = 0.0
    _results: deque[Any] = field(default_factory=deque)
    _error: Exception | None = None
    _ended: threading.Event = field(default_factory=threading.Event)

    def progress(self, share: float) -> None:
        """Record how far the work has come."""
        self.share = share


class Runner:
    """Runs one job at a time."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self._turn = threading.Lock()

    def start(self, job: Job) -> None:
        """Drop the current job and its results, and start this one as soon as that has let go."""
        self.drop()
        self.job = job
        # A daemon, so that a compilation or a slow read never keeps a closed napari alive.
        threading.Thread(target=self._run, args=(job,), name="transduction", daemon=True).start()

    def drop(self) -> None:
        """Stop the current job, and deliver nothing more of it."""
        if self.job is not None:
            self.job.cancel.set()
        self.job = None

    def poll(self) -> None:
        """Deliver one result that is ready, or else the job's end. The screen is redrawn between the two."""
        if (job := self.job) is None:
            return
        if job._results:
            job.on_result(job._results.popleft())
        elif job._ended.is_set() and not job._results:
            self.job = None
            job.on_end(job._error)

    def _run(self, job: Job) -> None:
        with self._turn:
            try:
                if job.cancel.is_set():
                    raise Cancelled
                for result in job.work(job):
                    job._results.append(result)
                    # Frames must not pile up faster than they are shown.
                    while len(job._results) > 2 and not job.cancel.wait(0.01):
                        pass
            except (Cancelled, ValueError, MemoryError) as error:
                job._error = error.with_traceback(None)  # its frames hold the job's arrays
            except Exception as error:
                job._error = error
            finally:
                job._ended.set()
