"""Writing outputs under a temporary name, and renaming them once they are complete."""

import os
import secrets
import shutil
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .._runtime.errors import InputError


class NotRenamed(OSError):
    """Complete outputs could not be given their names. They stay where they were written."""


def is_zarr(path: Path) -> bool:
    """Tell whether a Zarr array or group is stored at `path`."""
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def check_replaceable(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace anything without `overwrite`, and a folder that is no Zarr even with it."""
    if path.is_dir() and not is_zarr(path) and any(path.iterdir()):
        raise FileExistsError(f"{path} is a folder of other files. Give another name.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Give another name, or allow it to be replaced with `overwrite`.")


def check_apart(labels: Path, probabilities: Path) -> None:
    """Refuse two outputs of which one would replace the other, also on a disk that ignores case."""
    one, other = (Path(unicodedata.normalize("NFC", str(p.resolve())).casefold()) for p in (labels, probabilities))
    if one.is_relative_to(other) or other.is_relative_to(one):
        raise InputError(f"The labels, {labels}, and the probabilities would replace each other. Give two names.")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Give a hidden place to write what is to become `path`, and clear it afterwards."""
    # Not tempfile's folders: on Windows, files made in one stay readable by their owner alone.
    folder = path.parent / f".writing-{secrets.token_hex(6)}"
    folder.mkdir(parents=True)
    keep = False
    try:
        yield folder / path.name.lower()
    except NotRenamed:
        keep = True
        raise
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


def files_of(draft: Path, path: Path) -> dict[Path, Path]:
    """Give the draft of each file by its final path. Beside the one asked for, a writer may make some with suffixes."""
    parts = sorted(part for part in draft.parent.iterdir() if part != draft)
    return {path: draft} | {path.with_name(path.stem + part.name.removeprefix(draft.stem)): part for part in parts}


def move_into_place(drafts: Mapping[Path, Path], *, overwrite: bool) -> None:
    """Rename each draft to its key, either all or none. Earlier outputs are removed only once that is done."""
    renames = []
    replaced = []
    for path, draft in drafts.items():
        check_replaceable(path, overwrite=overwrite)  # another program may have written it during the solve
        # Only a single file can be replaced in one step.
        if os.path.lexists(path) and (len(drafts) > 1 or draft.is_dir() or path.is_dir()):
            replaced.append(path.with_name(f"{path.name}.replaced-{secrets.token_hex(3)}"))
            renames.append((path, replaced[-1]))
        renames.append((draft, path))
    try:
        _rename_all(renames)
    except OSError as error:
        message = f"The output could not be renamed ({error}). It is kept at {', '.join(map(str, drafts.values()))}."
        if stranded := [str(path) for path in replaced if path.exists()]:
            message += f" The earlier one is at {', '.join(stranded)}."
        raise NotRenamed(message) from error
    for path in replaced:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _rename_all(renames: list[tuple[Path, Path]]) -> None:
    """Rename each source to its target, and undo that after an error or Ctrl+C."""
    begun = []
    try:
        for source, target in renames:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        # A single rename that took place has replaced the earlier file, so it must stand.
        for source, target in reversed(begun) if len(renames) > 1 else ():
            if not os.path.lexists(source):
                target.replace(source)
        raise
