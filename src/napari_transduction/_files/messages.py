"""Saying which file an error is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._grid.lazy import Sliceable
from .._runtime.errors import InputError


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Begin the message of any InputError with the file's path."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise InputError(f"{path}: {error}") from error


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Report any error as a damaged file, since each library has errors of its own for one."""
    with naming(path):
        try:
            yield
        except (ImportError, InputError, MemoryError):
            raise
        except Exception as error:
            raise InputError(f"it cannot be read ({type(error).__name__}: {error}).") from error


class Named:
    """Pixels on disk, whose file is named if a part of it turns out to be damaged."""

    def __init__(self, pixels: Sliceable, path: Path) -> None:
        self._pixels = pixels
        self._path = path
        self.shape = pixels.shape
        self.dtype = pixels.dtype
        self.chunks = getattr(pixels, "chunks", None)

    def __getitem__(self, key: Any) -> Any:
        with decoding(self._path):
            return self._pixels[key]
