"""Predict all the labels of an image, and remember each prediction while the seeds round it stay the same."""

from collections.abc import Collection

import numpy as np

from ..._grid.boxes import Box, whole
from ..._runtime.arrays import Array, Integers
from ..._runtime.compile import compiled
from ..._runtime.threads import in_parallel
from .cues import Task
from .features import Features
from .prediction import Prediction
from .prompts import Prompts
from .ranking import rank
from .search import Found, search
from .strokes import Strokes

# About what one search costs, in `in_parallel`'s pixels.
_WORK = 100_000

_Memory = dict[object, list[tuple[Found, int]]]


class Searcher:
    """Searches one image. The result never depends on what was searched before."""

    def __init__(self, features: Features) -> None:
        self.features = features
        # By task and starting boxes: the latest results, each with a hash of the seeds that it saw.
        self._known: _Memory = {}

    def find(self, prompts: Prompts, task: Task, without: Collection[int] = ()) -> list[Prediction]:
        """Predict each prompted label, but for the background and those in `without`.

        As in an active-set method, the network is shown a speck only once an answer without it has contradicted it.
        """
        seeds = prompts.seeds
        background = prompts.background
        strokes = Strokes.of(seeds)
        withheld = strokes.specks()
        known: _Memory = {}
        while True:
            shown = seeds
            if withheld.any():
                shown = seeds.copy()
                shown.put(strokes.pixels[np.repeat(withheld, strokes.sizes)], 0)
            predictions = self._search_all(prompts._replace(seeds=shown), task, without, known)
            if not withheld.any():
                break
            best = rank(predictions, self.features, whole(seeds.shape), background, None, seeds.dtype).labels[0]
            contradicted = withheld & strokes.differ_from(best)
            if not contradicted.any():
                break
            withheld &= ~contradicted
        self._known = known
        return predictions

    def _search_all(self, prompts: Prompts, task: Task, without: Collection[int], used: _Memory) -> list[Prediction]:
        """Search for each label unless its result is known, and add all the results to `used`."""
        boxes = prompts.starts(self.features.spacing)
        labels = [label for label in boxes if label != prompts.background and label not in without]
        keys = {label: (task, *((part.start, part.stop) for box in boxes[label] for part in box)) for label in labels}
        results = {}
        for label, key in keys.items():
            for found, digest in [*used.get(key, ()), *self._known.get(key, ())]:
                if digest == _digest(prompts, label, found.seen):
                    results[label] = found, digest
                    break
        missing = [label for label in labels if label not in results]
        waiting = iter(missing)

        def work(first: int, last: int) -> None:
            # Searches differ in cost, so each thread takes the next one that is waiting.
            for label in waiting:
                found = search(self.features, prompts, label, task, *boxes[label])
                results[label] = found, _digest(prompts, label, found.seen)

        in_parallel(work, len(missing), work=_WORK * len(missing))
        for label, key in keys.items():
            used.setdefault(key, []).append(results[label])
        return [results[label][0].prediction._replace(label=label) for label in labels]


def _digest(prompts: Prompts, label: int, box: Box) -> int:
    """Hash the prompts in a box as the network sees them: as this label, the background or another."""
    bounds = np.array([(part.start, part.stop) for part in box])
    arrays = [each for each in (prompts.seeds, prompts.rough) if each is not None]
    parts: list[object] = [_hash_seeds(each, label, prompts.background, bounds) for each in arrays]
    if enclosure := prompts.enclosures.get(label):
        parts += [repr(enclosure.box), np.packbits(enclosure.inside).tobytes()]
    return hash(tuple(parts))


@compiled
def _hash_seeds(seeds: Integers, label: int, background: int, box: Array) -> int:
    total = np.uint64(0)
    for z in range(box[0, 0], box[0, 1]):
        for y in range(box[1, 0], box[1, 1]):
            row = seeds[z, y, box[2, 0] : box[2, 1]]
            start = (z * seeds.shape[1] + y) * seeds.shape[2] + box[2, 0]
            painted = False
            for x in range(len(row)):
                painted |= row[x] != 0
            for x in range(len(row) if painted else 0):
                if not row[x]:
                    continue
                role = 1 if row[x] == label else 2 if row[x] == background else 3
                # SplitMix64's finaliser.
                mixed = np.uint64(4 * (start + x) + role) * np.uint64(0x9E3779B97F4A7C15)
                mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                total += mixed ^ (mixed >> np.uint64(31))
    return total  # type: ignore[return-value]
