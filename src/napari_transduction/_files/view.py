"""A lazy crop, flip, pad and transposition of an array on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._grid.boxes import Box
from .._runtime.arrays import Array
from .stored import Pixels


class Along(NamedTuple):
    """One axis of a view: index i shows index `start + step * i` of the source's `axis` (None: a new axis)."""

    axis: int | None
    length: int
    start: int = 0
    step: int = 1


@dataclass(frozen=True)
class View:
    """Shows `source` along `axes`, with 0 beyond its edges. Axes not shown are held at `fixed`, by default at 0."""

    source: Pixels
    axes: Sequence[Along]
    fixed: Mapping[int, int] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        """Length of each axis."""
        return tuple(along.length for along in self.axes)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Type of one value."""
        stored: np.dtype[Any] = np.dtype(self.source.dtype)
        return stored.newbyteorder("=")

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The shape of the pieces in which the source is stored, if it has any."""
        chunks = getattr(self.source, "chunks", None)
        return chunks and tuple(1 if along.axis is None else chunks[along.axis] for along in self.axes)

    def __getitem__(self, region: Box) -> Array:
        """Read a box, given as slices with no step; axes left out are whole."""
        region += (slice(None),) * (len(self.axes) - len(region))
        spans = [range(*part.indices(along.length)) for part, along in zip(region, self.axes, strict=True)]
        key = [slice(at := self.fixed.get(axis, 0), at + 1) for axis in range(len(self.source.shape))]
        padding = []
        for span, (axis, _, start, step) in zip(spans, self.axes, strict=True):
            if axis is None:
                padding.append((0, 0))
                continue
            low = start + step * (span.start if step > 0 else span.stop - 1)
            first, last = max(low, 0), min(low + len(span), self.source.shape[axis])
            if first >= last:
                return np.zeros([len(span) for span in spans], self.dtype)
            key[axis] = slice(first, last)
            padding.append((first - low, low + len(span) - last)[::step])  # type: ignore[arg-type]
        shown = [along.axis for along in self.axes if along.axis is not None]
        block = np.moveaxis(np.asarray(self.source[tuple(key)]), shown, range(len(shown)))
        block = block.reshape([len(span) - sum(pad) for span, pad in zip(spans, padding, strict=True)])
        block = block[tuple(slice(None, None, along.step) for along in self.axes)].astype(self.dtype, copy=False)
        return np.pad(block, padding) if np.any(padding) else block
