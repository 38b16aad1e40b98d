"""The folder in which work is kept until it is saved as a project, and the marks that a crash leaves there."""

import atexit
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

import psutil
from qtpy.QtCore import QStandardPaths

from .._files.project import ENDING

_FILES_KEPT = 20


def recovery_folder() -> Path:
    """Give the folder, among the user's application data."""
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("NAPARI_TRANSDUCTION_RECOVERY") or Path(data, "napari-transduction", "unsaved work"))


def new_recovery_file() -> Path:
    """Give a name for work that has none."""
    return recovery_folder() / f"{time.strftime('%Y-%m-%d %H.%M.%S')} {secrets.token_hex(2)}{ENDING}"


def remove_old_files() -> None:
    """Keep only the files that were written last."""
    for path in sorted(recovery_folder().glob(f"*{ENDING}"), key=_written, reverse=True)[_FILES_KEPT:]:
        path.unlink(missing_ok=True)


class RunningMark:
    """A file that names where one dock's work is saved. It outlives its process only after a crash."""

    def __init__(self) -> None:
        self._file = recovery_folder() / f"{os.getpid()}.{secrets.token_hex(4)}.running"
        atexit.register(self.remove)

    def point_to(self, path: Path) -> None:
        """Name the project that holds the work."""
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.write_bytes(os.fsencode(path))

    def remove(self) -> None:
        """Say that the work ended in order."""
        remove_mark(self._file)


def remove_mark(mark: Path) -> None:
    """Remove a mark, if there is one and its folder can be written to."""
    with suppress(OSError):
        mark.unlink()


def last_crash() -> tuple[Path, Path] | None:
    """Give the mark of the last process that crashed, and the project that holds its work."""
    with suppress(OSError):  # another napari may be removing its mark
        for mark in sorted(recovery_folder().glob("[0-9]*.running"), key=_written, reverse=True):
            if not psutil.pid_exists(int(mark.name.partition(".")[0])):
                path = Path(os.fsdecode(mark.read_bytes()))
                if path.is_file():
                    return mark, path
    return None


def _written(path: Path) -> float:
    return path.stat().st_mtime
