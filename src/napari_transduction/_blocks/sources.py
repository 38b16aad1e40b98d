"""Arrays that stay on disk, read a piece at a time on the image's grid."""

import importlib
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._grid.boxes import Box
from .._runtime.arrays import Array, Bools, Integers


@dataclass(frozen=True)
class Source:
    """An array of any kind, read in boxes of the full grid. A coarser array is enlarged to it."""

    array: Any
    #: The full grid.
    shape: tuple[int, ...]
    #: The axis of `array` that holds channels or planes. It comes first in what is read.
    stack_axis: int | None = None
    #: The array's pixels in pixels of the full grid; by default both have the same extent.
    factors: tuple[int, ...] | None = None
    convert: Callable[[Array], Array] | None = None

    @classmethod
    def covering(cls, shape: tuple[int, ...], array: Any, stack_axis: int | None = None) -> "Source":
        """Lay an array on a grid: as a level of its pyramid if the shapes allow, else from edge to edge."""
        source = cls(array, shape, stack_axis)
        return replace(source, factors=level_factors(shape, source.own_shape))

    @property
    def own_shape(self) -> tuple[int, ...]:
        """The array's spatial shape."""
        return tuple(n for axis, n in enumerate(self.array.shape) if axis != self.stack_axis)

    def indices(self, axis: int, fine: Integers) -> Integers:
        """Give the array's index for pixels of the full grid."""
        own = self.own_shape[axis]
        index: Integers = (2 * fine + 1) * own // (2 * self.shape[axis])
        return index if self.factors is None else np.minimum(fine // self.factors[axis], own - 1)

    def piece(self, region: Box) -> "Piece":
        """Name a box, to be read later and perhaps elsewhere."""
        indices = [self.indices(axis, np.arange(part.start, part.stop)) for axis, part in enumerate(region)]
        key = [slice(int(index[0]), int(index[-1]) + 1) for index in indices]
        if self.stack_axis is not None:
            key.insert(self.stack_axis, slice(None))
        repeats = None if self.own_shape == self.shape else [np.bincount(index - index[0]) for index in indices]
        return Piece(self.array, tuple(key), self.stack_axis, repeats, self.convert)

    def own_grid(self) -> "Source":
        """The same array, not enlarged."""
        return replace(self, shape=self.own_shape, factors=None)


@dataclass(frozen=True)
class Piece:
    """Part of a `Source`."""

    array: Any
    key: Box
    stack_axis: int | None
    repeats: Sequence[Integers] | None
    convert: Callable[[Array], Array] | None

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker is sent only its part of an array in memory, and only the address of one on disk.
        array, key = (self.array[self.key], ()) if isinstance(self.array, np.ndarray) else (self.array, self.key)
        return Piece, (array, key, self.stack_axis, self.repeats, self.convert)

    def read(self) -> Array:
        """Read the pixels."""
        part = self.array[self.key]
        values = np.asarray(_computed(part) if hasattr(part, "__dask_graph__") else part)
        if self.stack_axis is not None:
            values = np.moveaxis(values, self.stack_axis, 0)
        if self.convert is not None:
            values = self.convert(values)
        for axis, counts in enumerate(reversed(self.repeats or [])):
            values = values.repeat(counts, -1 - axis)
        return values


def _computed(part: Any) -> Any:
    """Compute a Dask array inside a task, where handing it back to the scheduler could wait for ever."""
    # Importing waits for another thread that is halfway through the same import.
    distributed = importlib.import_module("distributed") if "distributed" in sys.modules else None
    futures = distributed.futures_of(part) if distributed else []
    if not (distributed and futures):
        return part.compute(scheduler="synchronous")
    # A persisted array lies on its cluster, so only that can compute it.
    if futures[0].client is not None:
        return part.compute(scheduler=futures[0].client)
    with distributed.worker_client() as client:  # which frees this task's thread meanwhile
        return part.compute(scheduler=client)


def reading_block(source: Source, pixels: int) -> tuple[int, ...]:
    """Choose boxes of about `pixels` that are made of whole chunks, if the chunks are not larger than that."""
    shape = source.shape
    chunks = getattr(source.array, "chunksize", None) or getattr(source.array, "chunks", None)
    block = [1] * len(shape)
    if chunks and source.own_shape == shape:
        block = [
            min(n, m) for n, m in zip((c for a, c in enumerate(chunks) if a != source.stack_axis), shape, strict=True)
        ]
    while math.prod(block) > pixels:
        block[int(np.argmax(block))] = -(-max(block) // 2)
    while 2 * math.prod(block) <= pixels and (short := [a for a, n in enumerate(shape) if block[a] < n]):
        axis = min(reversed(short), key=block.__getitem__)
        block[axis] = min(2 * block[axis], shape[axis])
    return tuple(block)


def level_factors(full: Sequence[int], smaller: Sequence[int]) -> tuple[int, ...] | None:
    """Give the whole factors by which `full` shrinks to `smaller`, rounded either way, if there are any."""
    factors = []
    for n, m in zip(full, smaller, strict=True):
        likely = dict.fromkeys([2 ** round(math.log2(max(n / m, 1))), max(round(n / m), 1), -(-n // m), n // m or 1])
        fitting = [factor for factor in likely if m in (n // factor, -(-n // factor))]
        if not fitting:
            return None
        factors.append(fitting[0])
    return tuple(factors)


def read_inside(image: Piece, mask: Piece | None) -> tuple[Array, Bools]:
    """Read a piece of the image, channels first, and mark the pixels that take part: finite and inside the mask."""
    values = image.read()
    values = values[None] if image.stack_axis is None else values
    finite = np.asarray(np.isfinite(values).all(0))
    return values, finite if mask is None else finite & mask.read()
