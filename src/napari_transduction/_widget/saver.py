"""Writing snapshots off the main thread, one after another."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from .._files.project import record_checksum, write_project
from .recovery import RunningMark, remove_old_files
from .snapshot import Snapshot

# Python waits for this thread at exit, so the last work is written too.
_THREAD = ThreadPoolExecutor(1, "transduction saver")


class Saver:
    """Writes a snapshot unless the file holds the same already."""

    def __init__(self) -> None:
        self._mark = RunningMark()
        self._written: tuple[Path, int] | None = None

    def save(self, snapshot: Snapshot, path: Path, *, always: bool = False) -> Future[None]:
        """Begin to write."""
        return _in_turn(partial(self._write, snapshot, path, always))

    def take_as_saved(self, snapshot: Snapshot, path: Path) -> Future[None]:
        """Note that a file which has just been opened holds this, so that looking at a project does not change it."""

        def take() -> None:
            self._written = path, record_checksum(snapshot.record(path.parent))

        return _in_turn(take)

    def finish(self) -> None:
        """Say that the work has ended in order, once all is written."""
        _in_turn(self._mark.remove)

    def _write(self, snapshot: Snapshot, path: Path, always: bool) -> None:
        record = snapshot.record(path.parent)
        state = path, record_checksum(record)
        if always or state != self._written or not path.exists():
            write_project(path, record | {"view": snapshot.view})
            self._written = state
            # The project is safe even where the user's own data folder cannot be written to.
            with suppress(OSError):
                self._mark.point_to(path)
                remove_old_files()


def _in_turn(work: Callable[[], None]) -> Future[None]:
    if threading.main_thread().is_alive():
        return _THREAD.submit(work)
    # Qt closes a script's window only while Python exits, when the thread has ended.
    work()
    done: Future[None] = Future()
    done.set_result(None)
    return done
