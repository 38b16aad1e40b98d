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

from .._files import unfinished
from .._files.drafts import move_into_place
from .._files.ngff import list_labels
from .._files.pyramid import Pyramid, subsample
from .._files.stored import Stored
from .._grid.boxes import Box, split, whole
from .._runtime.arrays import Array
from .workers import Progress, Workers

_LOG = "unfinished.log"
_ZARR_METADATA = ("zarr.json", ".zgroup", ".zarray", ".zattrs")


class Export:
    """Outputs in the making: labels, then any probabilities. Each lies in NAME.partial, with no image metadata.

    The caller holds the locks of the outputs.
    """

    def __init__(
        self,
        outputs: dict[Path, Stored],
        block: tuple[int, ...],
        fingerprint: dict[str, Any],
        *,
        memory: int,
        overwrite: bool,
    ) -> None:
        self._drafts = drafts = {path: unfinished.draft_of(path) for path in outputs}
        self._overwrite = overwrite
        job = json.loads(json.dumps(fingerprint | {"outputs": [path.name for path in outputs]}, default=repr))
        resumable = [unfinished.resumable(draft, job, overwrite=overwrite) for draft in drafts.values()]
        for draft in drafts.values():
            if all(resumable):
                _clear_metadata(draft)
                continue
            if draft.exists():
                shutil.rmtree(draft)
            unfinished.begin(draft, job, memory)
        self._pyramids = {path: Pyramid(drafts[path], path, like, block) for path, like in outputs.items()}
        self._finest = [pyramid.levels[0] for pyramid in self._pyramids.values()]
        self._log = next(iter(drafts.values())) / _LOG
        self._log.touch()
        #: How many pixels of the blocks written so far were invalid, and how many unreached.
        self.left_out = np.zeros(2, int)

    def missing(self, boxes: Sequence[Box], progress: Progress) -> list[int]:
        """List the blocks still to solve. One counts as done only if it reads back as it was written."""
        entries = [line.split() for line in self._log.read_text(encoding="ascii", errors="replace").splitlines()]
        logged = {entry[0]: entry[1:4] for entry in entries if entry[4:] == ["done"]}
        missing = []
        for index, box in enumerate(boxes):
            progress(index / len(boxes))
            checksum, *counts = logged.get(str(index), [""])
            if checksum and checksum == self._read_back(box):
                self.left_out += [int(count) for count in counts]
            else:
                missing.append(index)
        return missing

    def write(self, index: int, box: Box, arrays: Sequence[Array], left_out: tuple[int, int]) -> None:
        """Store one block of each output, and then note that it is done."""
        for level, array in zip(self._finest, arrays, strict=True):
            level[box] = array
        self.left_out += left_out
        with self._log.open("a", encoding="ascii") as log:
            log.write(f"\n{index} {_checksum(arrays)} {left_out[0]} {left_out[1]} done")

    def finish(self, workers: Workers, progress: Progress) -> None:
        """Fill the pyramids, describe them, and give them their names."""
        steps = [pair for pyramid in self._pyramids.values() for pair in itertools.pairwise(pyramid.levels)]
        for number, (finer, coarser) in enumerate(steps):
            # Each task writes one whole chunk, so no two touch the same file.
            chunks = split(whole(coarser.shape), coarser.chunks)
            stage = progress.stage(1 - 0.25**number, 1 - 0.25 ** (number + 1))
            workers.gather([functools.partial(subsample, finer, coarser, chunk) for chunk in chunks], stage)
        for pyramid in self._pyramids.values():
            pyramid.describe()
        move_into_place(dict(reversed(self._drafts.items())), overwrite=self._overwrite)
        for path in self._drafts:
            list_labels(path)
            (path / _LOG).unlink(missing_ok=True)
            (path / unfinished.RECORD).unlink()

    def _read_back(self, box: Box) -> str | None:
        try:
            return _checksum([level[box] for level in self._finest])
        except (RuntimeError, ValueError):  # a chunk cut short by a power failure
            return None


def _checksum(arrays: Sequence[Array]) -> str:
    return "-".join(str(zlib.crc32(np.ascontiguousarray(array).data)) for array in arrays)


def _clear_metadata(draft: Path) -> None:
    """Remove the metadata of a draft and its levels, to be written anew: a power failure may have left it empty."""
    for folder in filter(Path.is_dir, (draft, *draft.iterdir())):
        for name in _ZARR_METADATA:
            (folder / name).unlink(missing_ok=True)
