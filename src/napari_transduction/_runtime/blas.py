"""Keep NumPy's matrix products on the calling thread.

Ours are small and many, and `in_parallel` shares them out. BLAS's own threads would make them twenty times slower on a
busy machine, and their rounding would depend on the number of cores.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import threadpoolctl

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread. The limit is the whole process's, so the last thread to leave lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@functools.cache
def _controller() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()
