"""A hidden file beside each output of a batch, by which the same command knows the cases that it has finished."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from .._files import formats
from .arguments import Command
from .measurements import rows_path

VERSION = 1


class Receipt:
    """What one case was asked to do, and what stood at its outputs when it began."""

    def __init__(self, command: Command) -> None:
        self._outputs = command.paths.outputs()
        self._path = command.paths.output.with_name(f".{command.paths.output.name}.receipt")
        self._rows = rows_path(command.paths.output) if command.measurements else None
        self._job = _digest(command)

    def finished(self) -> bool:
        """Tell whether an earlier run of this very case, on unchanged inputs, has written all outputs."""
        try:
            earlier = json.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError):  # none, or cut short by a power failure
            return False
        if (earlier.get("version"), earlier.get("job")) != (VERSION, self._job) or (
            self._rows and not self._rows.exists()
        ):
            return False
        return all(now not in (None, before) for now, before in zip(self._stamps(), earlier["before"], strict=True))

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record the case before it is solved, so that no interruption comes between its outputs and the record."""
        content = {"version": VERSION, "job": self._job, "before": self._stamps()}
        earlier = self._path.read_bytes() if self._path.exists() else None
        self._path.write_text(json.dumps(content), encoding="utf-8")
        try:
            yield
        finally:
            if not self.finished():
                self.remove()
                if earlier:  # another command's, which may yet be given again
                    self._path.write_bytes(earlier)

    def remove(self) -> None:
        """Forget the case."""
        self._path.unlink(missing_ok=True)

    def _stamps(self) -> list[str | None]:
        return [f"{path.stat().st_ino} {_stamp(path)}" if path.exists() else None for path in self._outputs]


def _digest(command: Command) -> str:
    """Hash all that decides the outputs. Files count by their size and time of change."""
    files = []
    for path in command.paths.inputs():
        for part in formats.parts(path):
            files += sorted(part.rglob("*")) if part.is_dir() else [part]
    stamps = [(str(file.resolve()), _stamp(file)) for file in files if file.is_file()]
    asked = replace(
        command,
        read_options=replace(command.read_options, budget=0),
        memory=0,
        memory_given=False,
        spare=0,
        quiet=False,
    )
    return hashlib.sha256(ascii((version("napari-transduction"), asked, stamps)).encode()).hexdigest()


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
