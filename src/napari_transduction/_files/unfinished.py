"""The folder in which a blockwise output lies until it is complete, and its record of the job."""

import json
from pathlib import Path
from typing import Any

from .._runtime.errors import InputError

RECORD = "unfinished.json"
# Recorded, but not compared: another budget does no harm if it leads to the same blocks.
_BUDGET = "memory"


def draft_of(path: Path) -> Path:
    """Give the folder in which the output at `path` is made."""
    return path.with_name(f"{path.name}.partial")


def begin(draft: Path, job: dict[str, Any], memory: int) -> None:
    """Make the folder, and record the `job` and its budget in bytes."""
    draft.mkdir(parents=True)
    (draft / RECORD).write_text(json.dumps(job | {_BUDGET: memory}), encoding="utf-8")


def earlier_budget(draft: Path) -> int | None:
    """Give the bytes of memory with which an unfinished run began, if there is one."""
    return _record(draft).get(_BUDGET) if (draft / RECORD).is_file() else None


def resumable(draft: Path, job: dict[str, Any], *, overwrite: bool) -> bool:
    """Tell whether a draft is of this very job. Refuse if it is of another, unless it may be replaced."""
    if not draft.exists() or not any(draft.iterdir()):
        return False
    if not (draft / RECORD).is_file():
        raise FileExistsError(f"{draft} is in the way, and is no unfinished run. Move it, or give another name.")
    earlier = _record(draft)
    if not earlier:
        return False
    memory = earlier.pop(_BUDGET, None)
    changed = [name for name in job | earlier if job.get(name) != earlier.get(name)]
    if changed and not overwrite:
        began = f" It began with a memory of {memory} bytes." if memory and _BUDGET in " ".join(changed) else ""
        raise InputError(
            f"{draft} is an unfinished run that cannot be resumed, because these have changed: {', '.join(changed)}."
            f"{began} Restore them, or start afresh by deleting it or allowing it to be replaced with `overwrite`."
        )
    return not changed


def _record(draft: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((draft / RECORD).read_bytes()))
    except ValueError:  # stopped before anything was solved
        return {}
