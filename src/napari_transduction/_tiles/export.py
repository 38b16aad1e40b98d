"""Writing blocks to OME-Zarr, so that a run can resume and never looks finished before it is."""

import functools
import itertools
import json
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Array
from .._boxes import Region, split, whole
from .._errors import InputError
from .._files.model import Stored
from .._files.pyramid import Pyramid, subsample
from .tasks import Progress, Workers

_RECORD = "unfinished.json"
_LOG = "unfinished.log"


class Export:
    """Outputs in the making: labels, then any probabilities. Each lies in NAME.partial, with no image metadata."""

    def __init__(
        self, outputs: dict[Path, Stored], block: tuple[int, ...], fingerprint: dict[str, Any], *, overwrite: bool
    ) -> None:
        drafts = {path: path.with_name(f"{path.name}.partial") for path in outputs}
        record = json.loads(json.dumps(fingerprint | {"outputs": [path.name for path in outputs]}, default=repr))
        resumable = [_resumable(draft, record, overwrite) for draft in drafts.values()]
        if not all(resumable):
            for draft in drafts.values():
                if draft.exists():
                    shutil.rmtree(draft)
                draft.mkdir(parents=True)
                (draft / _RECORD).write_text(json.dumps(record), encoding="utf-8")
        self._pyramids = {path: Pyramid(drafts[path], path, like, block) for path, like in outputs.items()}
        self._finest = [pyramid.levels[0] for pyramid in self._pyramids.values()]
        self._log = next(iter(drafts.values())) / _LOG
        self._log.touch()
        #: How many pixels of the blocks written so far were invalid, and how many unreached.
        self.left_out = np.zeros(2, int)

    def missing(self, regions: Sequence[Region], progress: Progress) -> list[int]:
        """List the blocks still to solve. One counts as done only if it reads back as it was written."""
        entries = [line.split() for line in self._log.read_text(encoding="ascii", errors="replace").splitlines()]
        logged = {entry[0]: entry[1:4] for entry in entries if entry[4:] == ["done"]}
        missing = []
        for index, region in enumerate(regions):
            progress(index / len(regions))
            checksum, *counts = logged.get(str(index), [""])
            if checksum and checksum == self._read_back(region):
                self.left_out += [int(count) for count in counts]
            else:
                missing.append(index)
        return missing

    def write(self, index: int, region: Region, arrays: Sequence[Array], left_out: tuple[int, int]) -> None:
        """Store one block of each output, and then note that it is done."""
        for level, array in zip(self._finest, arrays, strict=True):
            level[..., *region] = array
        self.left_out += left_out
        with self._log.open("a", encoding="ascii") as log:
            log.write(f"\n{index} {_checksum(arrays)} {left_out[0]} {left_out[1]} done")

    def finish(self, workers: Workers, progress: Progress) -> None:
        """Fill the pyramids, describe them, and give them their names, the labels last."""
        steps = [pair for pyramid in self._pyramids.values() for pair in itertools.pairwise(pyramid.levels)]
        for number, (finer, coarser) in enumerate(steps):
            # Each task writes one whole chunk, so no two touch the same file.
            chunks = split(whole(coarser.shape), coarser.chunks)
            stage = progress.stage(1 - 0.25**number, 1 - 0.25 ** (number + 1))
            workers.gather([functools.partial(subsample, finer, coarser, chunk) for chunk in chunks], stage)
        for path, pyramid in reversed(self._pyramids.items()):
            pyramid.publish()
            (path / _LOG).unlink(missing_ok=True)
            (path / _RECORD).unlink()

    def _read_back(self, region: Region) -> str | None:
        try:
            return _checksum([level[..., *region] for level in self._finest])
        except (RuntimeError, ValueError):  # a chunk cut short by a power failure
            return None


def _checksum(arrays: Sequence[Array]) -> str:
    return "-".join(str(zlib.crc32(np.ascontiguousarray(array).data)) for array in arrays)


def _resumable(draft: Path, record: dict[str, Any], overwrite: bool) -> bool:
    """Tell whether a draft is of this very job. Refuse if it is of another, unless it may be replaced."""
    if not draft.exists() or not any(draft.iterdir()):
        return False
    if not (draft / _RECORD).is_file():
        raise FileExistsError(f"{draft} is in the way, and is no unfinished run. Move it, or give another name.")
    try:
        earlier = json.loads((draft / _RECORD).read_bytes())
    except ValueError:  # stopped before anything was solved
        return False
    changed = [name for name in record | earlier if record.get(name) != earlier.get(name)]
    if changed and not overwrite:
        raise InputError(
            f"{draft} is an unfinished run that cannot be resumed, because these have changed: {', '.join(changed)}. "
            "Restore them, or start afresh by deleting it or allowing it to be replaced (--overwrite)."
        )
    return not changed
