"""The one lazy array: a crop, flip, transposition, padding or nearest-neighbour resampling of any sliceable array."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from .._runtime.arrays import Array, Integers
from .boxes import Box, whole
from .checks import numbers

# A position halfway between two pixels goes to the upper one, whichever way rounding errors lean.
_HALF = 0.5 + 1e-9


class Sliceable(Protocol):
    """An array that may stay on disk until it is sliced: NumPy, Zarr, Dask, a file's reader or a `LazyArray`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Length of each axis."""

    @property
    def dtype(self) -> Any:
        """Type of one value."""

    def __getitem__(self, key: Any, /) -> Any: ...


def sliceable(name: str, value: Any, hidden: float = 0) -> Sliceable:
    """Leave a lazy array as it is, and check any other."""
    lazy = hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, np.ndarray)
    return value if lazy else numbers(name, value, hidden)


class AxisMap(NamedTuple):
    """One axis of a `LazyArray`: index i shows the source's pixel nearest to ``start + step * i`` along `axis`.

    With no `axis`, the source is repeated.
    """

    axis: int | None
    length: int
    start: float = 0
    step: float = 1

    @classmethod
    def enlarging(cls, axis: int | None, length: int, factor: float) -> Self:
        """Show each pixel of the source `factor` times, beginning at the edge of the first."""
        return cls(axis, length, 0.5 / factor - 0.5, 1 / factor)

    def indices(self) -> Integers:
        """Give the source's index for each index here. Some may lie outside the source."""
        return np.floor(self.start + self.step * np.arange(self.length) + _HALF).astype(np.intp)

    def sliced(self, part: slice) -> Self:
        """Keep part of the axis."""
        kept = range(*part.indices(self.length))
        return type(self)(self.axis, len(kept), self.start + self.step * kept.start, self.step * kept.step)


@dataclass(frozen=True, eq=False)
class LazyArray:
    """Shows `source` along `axes`. Nothing is read until it is sliced, or `read` is called."""

    source: Sliceable
    axes: tuple[AxisMap, ...]
    #: The index at which an axis of the source that is not shown is held; by default 0.
    fixed: Mapping[int, int] = field(default_factory=dict)
    #: Beyond the source's edges lies its nearest pixel, and not 0.
    clamp: bool = False
    #: Turns a slice of the source into a NumPy array.
    load: Callable[[Any], Array] = np.asarray
    #: Applied to what was loaded, once its axes are in this array's order and before it is resampled.
    convert: Callable[[Array], Array] | None = None

    @classmethod
    def of(cls, source: Sliceable, order: Sequence[int | None] | None = None) -> Self:
        """Show an array as it is, or with its axes in another `order`, in which None adds an axis of length 1."""
        axes = range(len(source.shape)) if order is None else order
        return cls(source, tuple(AxisMap(axis, 1 if axis is None else source.shape[axis]) for axis in axes))

    @property
    def shape(self) -> tuple[int, ...]:
        """Length of each axis."""
        return tuple(each.length for each in self.axes)

    @property
    def native_shape(self) -> tuple[int, ...]:
        """The source's length along each axis."""
        return tuple(1 if each.axis is None else self.source.shape[each.axis] for each in self.axes)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Type of one value before `convert`, in the machine's byte order."""
        stored: np.dtype[Any] = np.dtype(self.source.dtype)
        return stored.newbyteorder("=")

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The shape of the chunks in which the source is stored, if it has any."""
        chunks = getattr(self.source, "chunksize", None) or getattr(self.source, "chunks", None)
        return tuple(1 if each.axis is None else chunks[each.axis] for each in self.axes) if chunks else None

    @property
    def in_memory(self) -> bool:
        """Whether reading is free."""
        return isinstance(self.source, np.ndarray) and not isinstance(self.source, np.memmap)

    def enlarged(self, shape: Sequence[int], factors: Sequence[float] | None = None) -> Self:
        """Stretch the source over a grid of `shape`, along the last axes.

        By default it is taken for a level of that grid's pyramid if the shapes allow, and else runs from edge to edge.
        """
        lead = len(self.axes) - len(shape)
        native = self.native_shape[lead:]
        scales = factors or level_factors(shape, native) or np.divide(shape, native).tolist()
        sides = zip(self.axes[lead:], shape, scales, strict=True)
        stretched = (AxisMap.enlarging(each.axis, length, scale) for each, length, scale in sides)
        return replace(self, axes=(*self.axes[:lead], *stretched), clamp=True)

    def native(self) -> Self:
        """Undo `enlarged`: show the whole source at its own resolution."""
        sides = zip(self.axes, self.native_shape, strict=True)
        return replace(self, axes=tuple(AxisMap(each.axis, length) for each, length in sides))

    def source_indices(self, axis: int) -> Integers:
        """Give the source's index for each index along an axis."""
        indices = self.axes[axis].indices()
        return indices.clip(0, self.native_shape[axis] - 1) if self.clamp else indices

    def crop(self, box: Box) -> Self:
        """Keep a box of the last axes, to be read later and perhaps in another process."""
        box = whole(self.shape[: len(self.axes) - len(box)]) + box
        return replace(self, axes=tuple(each.sliced(part) for each, part in zip(self.axes, box, strict=True)))

    def snapshot(self, box: Box) -> "LazyArray":
        """Copy a box of an array in memory, so that later edits do not show. The rest becomes 0."""
        if not self.in_memory:
            return self
        starts = [part.start for part in box] + [0] * (len(self.axes) - len(box))
        axes = (AxisMap(axis, length, -starts[axis]) for axis, length in enumerate(self.shape))
        return LazyArray(self[box].copy(), tuple(axes))

    def __getitem__(self, box: Box) -> Array:
        """Read a box of the first axes."""
        return self.crop(box + whole(self.shape[len(box) :])).read()

    def read(self) -> Array:
        """Read every pixel. The result may share memory with the source."""
        key = [slice(at := self.fixed.get(axis, 0), at + 1) for axis in range(len(self.source.shape))]
        shown = [(axis, each.axis) for axis, each in enumerate(self.axes) if each.axis is not None]
        covered = list(whole(self.shape))
        picks = {}
        for position, (axis, source_axis) in enumerate(shown):
            _, length, start, step = self.axes[axis]
            first = math.floor(start + _HALF)
            if step == 1 and 0 <= first < first + length <= self.source.shape[source_axis]:  # a plain crop
                key[source_axis] = slice(first, first + length)
                continue
            indices = self.source_indices(axis)
            inside = np.flatnonzero((indices >= 0) & (indices < self.source.shape[source_axis]))
            if not inside.size:
                return np.zeros(self.shape, self.dtype)
            covered[axis] = slice(inside[0], inside[-1] + 1)
            key[source_axis], picks[position] = _strided(indices[inside])

        block = self.load(self.source[tuple(key)])
        block = np.moveaxis(block, [source_axis for _, source_axis in shown], range(len(shown)))
        block = block.reshape(block.shape[: len(shown)]).astype(block.dtype.newbyteorder("="), copy=False)
        if self.convert is not None:
            block = self.convert(block)
        for position in reversed(picks):
            block = _picked(block, picks[position], position)
        block = np.expand_dims(block, [axis for axis, each in enumerate(self.axes) if each.axis is None])
        if block.shape == self.shape:
            return block
        padded = np.zeros(self.shape, block.dtype)
        padded[tuple(covered)] = block
        return padded

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker is sent only its part of an array in memory, and only the address of one on disk.
        sent = self._trimmed() if isinstance(self.source, np.ndarray) else self
        return type(self), (sent.source, sent.axes, sent.fixed, sent.clamp, sent.load, sent.convert)

    def _trimmed(self) -> Self:
        """The same array, on only that part of the source which it shows."""
        key = list(whole(self.source.shape))
        axes = list(self.axes)
        for axis, each in enumerate(self.axes):
            if each.axis is not None and each.length:
                indices = each.indices().clip(0, self.source.shape[each.axis] - 1)
                first = int(indices.min())
                key[each.axis] = slice(first, int(indices.max()) + 1)
                axes[axis] = each._replace(start=each.start - first)
        return replace(self, source=self.source[tuple(key)], axes=tuple(axes))


def level_factors(full: Sequence[int], smaller: Sequence[int]) -> tuple[int, ...] | None:
    """Give the whole factors by which the shape `full` shrinks to `smaller`, rounded either way, if there are any."""
    factors = []
    for n, m in zip(full, smaller, strict=True):
        likely = [2 ** round(math.log2(max(n / m, 1))), max(round(n / m), 1), -(-n // m), max(n // m, 1)]
        fitting = [factor for factor in likely if m in (n // factor, -(-n // factor))]
        if not fitting:
            return None
        factors.append(fitting[0])
    return tuple(factors)


def _strided(indices: Integers) -> tuple[slice, Integers]:
    """Give the smallest slice that holds all `indices`, and the position of each in it."""
    first = int(indices.min())
    stride = max(1, int(np.gcd.reduce(indices - first)))
    return slice(first, int(indices.max()) + 1, stride if stride > 1 else None), (indices - first) // stride


def _picked(block: Array, positions: Integers, axis: int) -> Array:
    """Take monotonic `positions` along an axis, without a copy where that only keeps or reverses it."""
    if positions[0] > positions[-1]:
        block = np.flip(block, axis)
        positions = block.shape[axis] - 1 - positions
    counts = np.bincount(positions)
    return block if (counts == 1).all() else block.repeat(counts, axis)
