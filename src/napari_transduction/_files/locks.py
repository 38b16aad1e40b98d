"""Keeping two runs from writing one output, through filelock."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from .drafts import check_replaceable


@contextmanager
def reserving(outputs: Iterable[Path], *, overwrite: bool) -> Iterator[None]:
    """Lock outputs against other runs, and refuse any that may not be replaced."""
    with ExitStack() as stack:
        for path in outputs:
            stack.enter_context(locked(path))
            check_replaceable(path, overwrite=overwrite)
        yield


@contextmanager
def locked(path: Path, patience: float = 0) -> Iterator[None]:
    """Lock `path` against other threads and processes, waiting up to `patience` seconds. A killed run holds none."""
    file = path.parent.resolve() / f".{path.name}.lock"
    file.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(file, is_singleton=True)  # so that the thread that holds it may take it again
    try:
        lock.acquire(timeout=patience)
    except filelock.Timeout:
        raise FileExistsError(f"Another run is writing {path}. Wait for it, or give another name.") from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            # Removed while held, so that no other run's lock is removed. On Windows, filelock does it on release.
            with suppress(OSError):
                file.unlink()
        lock.release()
