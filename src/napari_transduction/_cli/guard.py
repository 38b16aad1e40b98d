"""Refusing outputs that would change an input."""

from collections.abc import Hashable, Iterable
from pathlib import Path

from .._files import formats
from .._runtime.errors import InputError


class Guard:
    """The inputs of a command, with their data files, under whatever name or link they are reached."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        #: The inputs that a file or Zarr is part of, and an input that lies in each folder.
        self._parts: dict[Hashable, list[Path]] = {}
        self._folders: dict[Hashable, Path] = {}
        for path in inputs:
            for part in map(Path.resolve, formats.parts(path)):
                self._parts.setdefault(_identity(part), []).append(path)
                self._folders |= dict.fromkeys(map(_identity, part.parents), path)

    def check(self, output: Path, image: Path) -> None:
        """Refuse an output that is an input, holds one or lies in one, unless as labels of its own `image`."""
        written = output.resolve()
        changed = list(self._parts.get(_identity(written), []))
        if held := self._folders.get(_identity(written)):
            changed.append(held)
        for parent in written.parents:
            as_labels = written.parent.name == "labels" and parent != written.parent
            changed += [path for path in self._parts.get(_identity(parent), []) if not (as_labels and path == image)]
        if changed:
            raise InputError(f"Writing {output} would change the input {changed[0]}. Give another name.")


def _identity(path: Path) -> Hashable:
    """Give what all names of one file share: its inode, where it exists and the file system has inodes."""
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status and status.st_ino else path
