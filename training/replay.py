"""Batches from a replay buffer, which worker processes keep filling. A GPU learns faster than examples are made."""

import collections
import itertools
import math
import threading
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from . import examples
from .sources import Sources

# Examples of one shape are stored together, once they come to this many cells. A worker's parcels cost more to pass on.
_CELLS_PER_PARCEL = 20_000
_CELLS_PER_WORKER_PARCEL = 150_000
# In a batch, an example counts for at least this many cells.
_LEAST_CELLS = 4000
_USES = 4


class _Parcels(data.IterableDataset):
    def __init__(self, sources: Sources, seed: list[int]) -> None:
        self._sources = sources
        self._seed = seed

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        worker = data.get_worker_info()
        waiting = collections.defaultdict(list)
        for example in examples.examples(
            np.random.default_rng([*self._seed, worker.id if worker else 0]), self._sources
        ):
            some = waiting[example.planes.shape]
            some.append(example)
            if len(some) * example.planes[0].size >= (_CELLS_PER_WORKER_PARCEL if worker else _CELLS_PER_PARCEL):
                planes = torch.stack([torch.from_numpy(each.planes).bfloat16().movedim(0, -1) for each in some])
                yield planes, torch.from_numpy(np.stack([each.samples for each in some]))
                some.clear()


class Replay:
    """Keeps the latest examples of each shape on `device`, about `cells` cells in all.

    With no `workers`, the calling thread makes new examples as it goes, so that each is used about `_USES` times.
    """

    def __init__(self, sources: Sources, seed: list[int], device: torch.device, cells: int, workers: int) -> None:
        self._device = device
        self._cells = cells // len(examples.SHAPES[sources.ndim])
        # New cells that are due, for those used so far.
        self._owed = 0.0
        self._rng = np.random.default_rng(seed)
        self._stored: dict[tuple[int, ...], tuple[Tensor, Tensor]] = {}
        #: How many examples of each shape have been made.
        self.made: collections.Counter[tuple[int, ...]] = collections.Counter()
        loader = data.DataLoader(_Parcels(sources, seed), None, num_workers=workers, pin_memory=device.type == "cuda")
        self._parcels = iter(loader)
        self._take()
        self._thread = threading.Thread(target=self._keep_taking, daemon=True) if workers else None
        self._stopped = False
        if self._thread:
            self._thread.start()

    def close(self) -> None:
        """Stop the workers."""
        self._stopped = True
        if self._thread:
            self._thread.join()
        del self._parcels

    def batch(self, cells: int) -> tuple[Tensor, Tensor]:
        """Draw planes and samples of one shape, about `cells` cells in all, in a random reflection."""
        if self._thread is None:
            # A buffer that is still small would be learnt by heart.
            self._owed += cells / min(_USES, 1 + self.made.total() / 500)
            while self._owed > 0:
                self._take()
        elif not self._thread.is_alive():
            raise RuntimeError("The workers that make examples have failed.")
        made = dict(self.made)
        # A shape with larger examples has fewer in a batch, so it is drawn more often.
        weights = np.array([count * max(math.prod(shape), _LEAST_CELLS) for shape, count in made.items()])
        shape = list(made)[self._rng.choice(len(made), p=weights / weights.sum())]
        planes, samples = self._stored[shape]
        size = max(1, round(cells / max(math.prod(shape), _LEAST_CELLS)))
        chosen = torch.randint(min(made[shape], len(planes)), (size,), device=self._device)
        return _reflected(self._rng, planes[chosen].movedim(-1, 1), samples[chosen])

    def _keep_taking(self) -> None:
        while not self._stopped:
            self._take()

    def _take(self) -> None:
        parcel = next(self._parcels)
        shape = tuple(parcel[0].shape[1:-1])
        count = len(parcel[0])
        if shape not in self._stored:
            room = count * max(1, self._cells // (count * math.prod(shape)))
            self._stored[shape] = tuple(each.new_empty((room, *each.shape[1:]), device=self._device) for each in parcel)
        for stored, new in zip(self._stored[shape], parcel, strict=True):
            stored[self.made[shape] % len(stored) :][:count].copy_(new, non_blocking=True)
        self.made[shape] += count
        self._owed -= count * math.prod(shape)


def _reflected(rng: np.random.Generator, planes: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
    """Flip axes, swap y with x, and negate the guide's second and third channels, each by chance."""
    flipped = [axis for axis in range(3) if rng.random() < 0.5]
    planes = planes.flip([-1 - axis for axis in flipped])
    for rows, axis in itertools.product((examples.PLACE, examples.LINK), flipped):
        samples[:, rows.start + axis].neg_()
    if rng.random() < 0.5:
        planes = planes.transpose(-1, -2)
        for rows in (examples.PLACE, examples.LINK):
            samples[:, rows.start : rows.start + 2] = samples[:, rows.start : rows.start + 2].flip(1)
    for channel in (1, 2):
        if rng.random() < 0.5:
            planes[:, channel].neg_()
            samples[:, examples.GUIDE.start + channel].neg_()
    return planes, samples
