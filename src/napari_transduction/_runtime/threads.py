"""Run a kernel on all cores."""

import contextvars
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numba

from .cancel import check_cancelled

S = TypeVar("S")
T = TypeVar("T")

# Waking a thread costs about as much as one pass over this many pixels.
_WORK_PER_THREAD = 60_000
_single = contextvars.ContextVar("single_threaded", default=False)


def thread_limit() -> int:
    """How many threads the caller may use: ``NUMBA_NUM_THREADS``, or 1 inside `single_threaded`."""
    return 1 if _single.get() else int(numba.config.NUMBA_NUM_THREADS)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep kernels on the calling thread."""
    token = _single.set(True)
    try:
        yield
    finally:
        _single.reset(token)


def in_parallel(kernel: Callable[..., T], count: int, *args: Any, work: int) -> list[T]:
    """Call ``kernel(first, last, *args)`` on shares of ``range(count)``, and list what each share returns.

    `work` is the size of the whole job, in pixels visited once; a small job stays on the calling thread.
    ``NUMBA_NUM_THREADS`` limits the threads.
    """
    check_cancelled()
    shares = min(thread_limit(), count, work // _WORK_PER_THREAD)
    if shares <= 1:
        return [kernel(0, count, *args)]
    own, *others = (
        functools.partial(kernel, count * share // shares, count * (share + 1) // shares, *args)
        for share in range(shares)
    )
    pool = _pool(os.getpid())
    futures = [pool.submit(contextvars.copy_context().run, call) for call in others]
    # Taking back what no thread has begun means that nested and concurrent calls never wait for the pool.
    return [
        own(),
        *(call() if future.cancel() else future.result() for call, future in zip(others, futures, strict=True)),
    ]


def map_in_parallel(function: Callable[[S], T], items: Sequence[S], *, work: int) -> list[T]:
    """Apply a function to items that differ in cost. Each thread takes the next one that is waiting."""
    results: dict[int, T] = {}
    waiting = iter(range(len(items)))

    def share(first: int, last: int) -> None:
        for index in waiting:
            results[index] = function(items[index])

    in_parallel(share, len(items), work=work)
    return [results[index] for index in range(len(items))]


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS - 1, f"transduction-{process}")
