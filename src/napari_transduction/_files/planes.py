"""An array that is read from disk one plane at a time."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._grid.boxes import Box
from .._runtime.arrays import Array


@dataclass(frozen=True)
class PlaneStack:
    """The first `lead` axes count planes, and the others are a plane's: y, x and any samples."""

    #: Opens the file, and yields one box of each plane that is asked for. It can be sent to other processes.
    load: Callable[[Iterable[tuple[int, ...]], Box], Iterator[Array]]
    lead: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, key: Box) -> Array:
        ranges = [range(*part.indices(n)) for part, n in zip(key, self.shape, strict=True)]
        block = np.empty([len(each) for each in ranges], self.dtype)
        box = tuple(slice(each.start, each.stop) for each in ranges[self.lead :])
        strides = tuple(slice(None, None, each.step) for each in ranges[self.lead :])
        planes = self.load(itertools.product(*ranges[: self.lead]), box)
        for place, plane in zip(np.ndindex(block.shape[: self.lead]), planes, strict=True):
            block[place] = plane[strides]
        return block
