"""Independent tasks on local threads or on a Dask cluster, with progress and cancelling."""

import ctypes
import itertools
import logging
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from .._runtime.cancel import cancellable
from .._runtime.extras import needs_extra
from .._runtime.threads import single_threaded

# Left alone, glibc keeps what each thread has freed, which can double the memory that the blocks need.
_trim = getattr(ctypes.CDLL(None) if sys.platform == "linux" else None, "malloc_trim", int)

_log = logging.getLogger("napari_transduction")

# How soon a cancellation, or a change in the cluster's workers, is noticed.
_POLL_SECONDS = 0.5

Item = TypeVar("Item")
T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """Reports one stage of a job as the part from `low` to `high` of the whole, and stops it on request."""

    callback: Callable[[float], None] | None = None
    cancel: threading.Event | None = None
    low: float = 0.0
    high: float = 1.0

    def __call__(self, share: float) -> None:
        """Report a share of this stage."""
        self.check()
        if self.callback is not None:
            self.callback(self._overall(share))

    def check(self) -> None:
        """Raise `Cancelled` if that was asked for."""
        with cancellable(self.cancel):
            pass

    def stage(self, low: float, high: float) -> "Progress":
        """Give a part of this stage."""
        return replace(self, low=self._overall(low), high=self._overall(high))

    def _overall(self, share: float) -> float:
        return self.high if share >= 1 else min(self.high, self.low + share * (self.high - self.low))


class _Pool(NamedTuple):
    submit: Callable[[Callable[[], Any]], Future[Any]]
    #: How many tasks may be under way now.
    capacity: Callable[[], int]


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on `threads` of this process, or at `scheduler`, an address or a `distributed.Client`."""

    threads: int
    scheduler: Any = None

    def run(
        self,
        prepare: Callable[[Item], Callable[[], T]],
        items: Sequence[Item],
        collect: Callable[[Item, T], None],
        progress: Progress,
    ) -> None:
        """Run the task that `prepare` makes of each item, and hand its result to `collect` on the calling thread.

        Tasks are made only when a thread is nearly free, and run again if their worker dies.
        """
        waiting = iter(items)
        running: dict[Future[T], Item] = {}
        done = 0
        progress(0)
        with self._local(progress.cancel) if self.scheduler is None or not items else self._cluster() as pool:
            while done < len(items):
                for item in itertools.islice(waiting, max(pool.capacity() - len(running), 0)):
                    running[pool.submit(prepare(item))] = item
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    collect(running.pop(future), future.result())
                    done += 1
                    progress(done / len(items))
                progress.check()
        progress(1)

    def gather(self, tasks: Sequence[Callable[[], T]], progress: Progress) -> list[T]:
        """Run tasks whose results are small, and list those."""
        results: dict[int, T] = {}
        self.run(tasks.__getitem__, range(len(tasks)), results.__setitem__, progress)
        return [results[index] for index in range(len(tasks))]

    @contextmanager
    def _local(self, cancel: threading.Event | None) -> Iterator[_Pool]:
        def call(task: Callable[[], Any]) -> Any:
            with cancellable(cancel):
                return _call(task)

        with ThreadPoolExecutor(self.threads) as executor:  # whose end waits for running tasks, after an error too
            # `Plan` has memory for one block a thread.
            yield _Pool(lambda task: executor.submit(call, task), lambda: self.threads)

    @contextmanager
    def _cluster(self) -> Iterator[_Pool]:
        with needs_extra("cluster", "Running on a cluster"):
            import distributed

            from .pickling import pack
        threads = None

        def capacity() -> int:
            """Enough to keep every thread busy as workers come and go, without holding all blocks at once."""
            nonlocal threads
            before = threads
            threads = sum(client.nthreads().values())
            if threads == 0 and before != 0:
                # No error, since a queued or adaptive cluster starts its workers late.
                _log.warning("The scheduler at %s has no workers. Waiting for one.", client.scheduler.address)
            return int(2 * threads + 2)

        with ExitStack() as stack:
            client: Any = self.scheduler
            if not isinstance(client, distributed.Client):
                client = stack.enter_context(distributed.Client(client, set_as_default=False))
            executor = client.get_executor(pure=False)
            stack.callback(executor.shutdown, wait=False)  # which cancels what is still running
            try:
                yield _Pool(lambda task: executor.submit(_call_on_worker, pack(task)), capacity)
            except distributed.KilledWorker as error:
                raise MemoryError(
                    "Every worker that tried one of the blocks died, most likely for lack of memory. Give each worker "
                    "thread about 1 GB, or use smaller blocks."
                ) from error


def _call_on_worker(packed: bytes) -> Any:
    """Run a task on one core, since Dask gives each core a task of its own."""
    with single_threaded():
        return _call(pickle.loads(packed))


def _call(task: Callable[[], T]) -> T:
    try:
        return task()
    finally:
        _trim(0)
