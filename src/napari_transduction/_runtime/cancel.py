"""Stopping a solve from another thread, without handing the event down through every step of it."""

import contextlib
import contextvars
import threading
from collections.abc import Iterator

from .errors import Cancelled

_event: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("cancel", default=None)


@contextlib.contextmanager
def cancellable(event: threading.Event | None) -> Iterator[None]:
    """Make `check_cancelled` watch `event`, on this thread and in the shares of its `in_parallel` calls."""
    token = _event.set(event)
    try:
        check_cancelled()
        yield
    finally:
        _event.reset(token)


def check_cancelled() -> None:
    """Raise `Cancelled` if the watched event is set. `in_parallel` calls this before every kernel."""
    if (event := _event.get()) is not None and event.is_set():
        raise Cancelled("The segmentation was cancelled.")
