"""Independent tasks on Dask's local threads or on a cluster, with progress and cancelling."""

import ctypes
import itertools
import logging
import pickle
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from .._runtime.cancel import cancellable
from .._runtime.extras import needs_extra
from .._runtime.threads import single_threaded

with needs_extra("tiles", "Segmenting block by block"):
    import dask.threaded

# Left alone, glibc keeps what each thread has freed, which can double the memory that the blocks need.
_trim = getattr(ctypes.CDLL(None) if sys.platform == "linux" else None, "malloc_trim", int)

_log = logging.getLogger("napari_transduction")

Item = TypeVar("Item")
Result = TypeVar("Result")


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


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on `threads` of this process, or at `scheduler`, an address or a `distributed.Client`."""

    threads: int
    scheduler: Any = None

    def run(
        self,
        prepare: Callable[[Item], Callable[[], Result]],
        items: Sequence[Item],
        collect: Callable[[Item, Result], None],
        progress: Progress,
    ) -> None:
        """Run the task that `prepare` makes of each item, and hand its result to `collect` on the calling thread.

        Tasks are made only when there is room for them, and run again if their worker dies.
        """
        done = itertools.count(1)

        def finished(index: int, result: Result) -> None:
            collect(items[index], result)
            progress(next(done) / len(items))

        def here(index: int) -> Result:
            with cancellable(progress.cancel):
                return _call(prepare(items[index]))

        progress(0)
        if self.scheduler is None:
            self._on_threads(here, len(items), finished)
        elif items:
            self._on_cluster(enumerate(map(prepare, items)), finished, progress.check)
        progress(1)

    def gather(self, tasks: Sequence[Callable[[], Result]], progress: Progress) -> list[Result]:
        """Run tasks whose results are small, and list those."""
        results: dict[int, Result] = {}
        self.run(tasks.__getitem__, range(len(tasks)), results.__setitem__, progress)
        return [results[index] for index in range(len(tasks))]

    def _on_threads(self, task: Callable[[int], Any], count: int, finished: Callable[[int, Any], None]) -> None:
        # Results travel in a list that is emptied on arrival, since Dask keeps each one to the end.
        graph = {("block", index): (lambda index: [task(index)], index) for index in range(count)}
        # Handed to this one call, since a Callback that is registered would see every thread's graphs.
        hooks = (None, None, None, lambda key, result, *_: finished(key[1], result.pop()), None)
        with ThreadPoolExecutor(self.threads) as pool:  # whose end waits for running tasks, after an error too
            dask.threaded.get(graph, list(graph), pool=pool, callbacks=[hooks], chunksize=1)

    def _on_cluster(
        self,
        tasks: Iterator[tuple[int, Callable[[], Any]]],
        finished: Callable[[int, Any], None],
        check: Callable[[], None],
    ) -> None:
        with needs_extra("cluster", "Running on a cluster"):
            import distributed

            from .pickling import pack
        with ExitStack() as stack:
            client: Any = self.scheduler
            if not isinstance(client, distributed.Client):
                client = stack.enter_context(distributed.Client(client, set_as_default=False))
            running: dict[str, tuple[int, Any]] = {}
            arrivals: queue.SimpleQueue[str] = queue.SimpleQueue()
            threads = None
            try:
                while True:
                    before = threads
                    threads = sum(client.nthreads().values())
                    if threads == 0 and before != 0:
                        # No error, since a queued or adaptive cluster starts its workers late.
                        _log.warning("The scheduler at %s has no workers. Waiting for one.", client.scheduler.address)
                    # Enough to keep every thread busy as workers come and go, without holding all blocks at once.
                    room = 2 * threads + 2 - len(running)
                    for index, task in itertools.islice(tasks, max(room, 0)):
                        future = client.submit(_call_on_worker, pack(task), pure=False)
                        running[future.key] = index, future
                        future.add_done_callback(lambda each: arrivals.put(each.key))
                    if not running:
                        return
                    with suppress(queue.Empty):
                        index, future = running.pop(arrivals.get(timeout=0.5))
                        finished(index, future.result())
                    check()
            except distributed.KilledWorker as error:
                raise MemoryError(
                    "Every worker that tried one of the blocks died, most likely for lack of memory. Give each worker "
                    "thread about 1 GB, or use smaller blocks."
                ) from error
            finally:
                for _, future in running.values():
                    future.release()


def _call_on_worker(packed: bytes) -> Any:
    """Run a task on one core, since Dask gives each core a task of its own."""
    with single_threaded():
        return _call(pickle.loads(packed))


def _call(task: Callable[[], Result]) -> Result:
    try:
        return task()
    finally:
        _trim(0)
