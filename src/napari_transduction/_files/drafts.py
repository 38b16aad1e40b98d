"""Writing that replaces nothing without leave, and leaves nothing half done."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import InputError


def is_zarr(path: Path) -> bool:
    """Tell whether a Zarr array or group is stored at `path`."""
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def check_replaceable(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace anything without leave, and a folder that is no Zarr even with it."""
    if path.is_dir() and not is_zarr(path) and any(path.iterdir()):
        raise FileExistsError(f"{path} is a folder of other files. Give another name.")
    if path.exists() and not overwrite:
        raise FileExistsError(
            f"{path} exists. Give another name, or allow it to be replaced (--overwrite on the command line)."
        )


def check_apart(labels: Path, probabilities: Path) -> None:
    """Refuse two outputs of which one would replace the other."""
    one, other = labels.resolve(), probabilities.resolve()
    if one.is_relative_to(other) or other.is_relative_to(one):
        raise InputError(f"The labels, {labels}, and the probabilities would replace each other. Give two names.")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Give a hidden place to write what is to become `path`, and clear it afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        yield Path(folder, path.name)


def move_into_place(draft: Path, path: Path) -> None:
    """Give a finished file or Zarr its name, removing an earlier one only once that is done."""
    if not (draft.is_dir() and path.exists()):
        draft.replace(path)
        return
    with drafting(path) as aside:
        path.rename(aside)
        draft.rename(path)
