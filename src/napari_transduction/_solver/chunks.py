"""Which pixels the solver stores, and where it finds their neighbours.

The flattened grid is cut into chunks of `LANES` pixels. Only chunks near a free pixel are stored, in raster order, so
a narrow band costs what its pixels do. A chunk's neighbours at one offset are consecutive, and load as one vector.
"""

import math
from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Array, Bools, Floats, Integers
from .lanes import LANE_BITS, LANES


class Links(NamedTuple):
    """Weighted links in compressed rows, where ``2 ** shift`` consecutive nodes share a row.

    Entry ``e`` of a row links the row's ``n``-th node to node ``columns[e] + n``, with weight
    ``weights[places[e] + n]``. With `shift` 0 this is the usual CSR: `places` is empty and stands for ``e``.
    """

    indptr: Integers
    columns: Integers
    places: Integers
    weights: Floats
    shift: int


class Chunks:
    """The chunks that hold a `wanted` pixel, and those that lie one of `offsets` (or its opposite) away."""

    def __init__(self, wanted: Bools, offsets: Integers) -> None:
        self.shape = wanted.shape
        #: The offsets, as steps in the flattened grid.
        self.steps = offsets @ np.array([math.prod(self.shape[axis + 1 :]) for axis in range(wanted.ndim)])
        both = np.concatenate([self.steps, -self.steps])
        # Chunks before and after the grid, with no weights, spare the kernels every test of bounds.
        self._margin = int(both.max(initial=0)) // LANES + 1
        packed = np.packbits(wanted, axis=None)
        occupied = np.append(packed, np.zeros(len(packed) % 2, np.uint8)).view(np.uint16) != 0
        self._active = np.pad(occupied, self._margin)
        self._stored = self._active.copy()
        self._reaches = np.union1d(both // LANES, -(-both // LANES))
        for reach in self._reaches:
            self._stored[self._margin + reach :][: len(occupied)] |= occupied
        #: Each stored chunk's position among all those of the grid, which does not depend on the pixels wanted.
        self.positions = np.flatnonzero(self._stored).astype(np.int32)
        #: The flat index of each stored chunk's first pixel; it may lie outside the grid.
        self.starts = (self.positions.astype(np.int64) - self._margin) * LANES
        #: The length of a vector of stored pixels.
        self.size = len(self.starts) * LANES

    def gather(self, values: Array, out: Array | None = None) -> Array:
        """Take the stored pixels' values from an array on the grid; those beyond the grid get 0."""
        flat = values.reshape(-1)
        out = np.zeros(self.size, flat.dtype) if out is None else out
        whole = flat.size - flat.size % LANES
        first, last = np.searchsorted(self.starts, [0, whole])
        rows = self.starts[first:last] >> LANE_BITS
        flat[:whole].reshape(-1, LANES).take(rows, 0, out.reshape(-1, LANES)[first:last], "clip")
        if last < len(self.starts) and self.starts[last] == whole:
            out[last * LANES :][: flat.size - whole] = flat[whole:]
        return out

    def covered(self) -> Bools:
        """The stored pixels, as a mask on the grid."""
        return np.repeat(self._stored[self._margin :], LANES)[: math.prod(self.shape)].reshape(self.shape)

    def numbers(self) -> Integers:
        """Give for each position the number of the chunk there, if it is stored."""
        numbers: Integers = np.cumsum(self._stored, dtype=np.int32) - 1
        return numbers

    def neighbours(self) -> Integers:
        """For each stored chunk, list the chunks with wanted pixels that its links may lead to, filled up with -1."""
        numbers = np.where(self._active, self.numbers(), -1)
        return np.stack([numbers.take(self.positions + reach, mode="clip") for reach in self._reaches.tolist()], 1)

    def sum_around(self, values: Array) -> Array:
        """For each position, sum the `values` of the stored chunks at it and within reach of its links."""
        spread = np.zeros(len(self._stored) + 2 * self._margin, values.dtype)
        spread[self._margin :][self.positions] = values
        total = np.zeros(len(self._stored), values.dtype)
        for reach in {0, *self._reaches.tolist()}:
            total += spread[self._margin + reach :][: len(total)]
        return total

    def links(self, weights: Floats) -> Links:
        """Link the chunks with wanted pixels to their neighbours, given `weights` of shape (offsets, size)."""
        chunks = np.flatnonzero(self._active)
        place = self.numbers().astype(np.int64) * LANES
        half = len(self.steps)
        columns = np.empty((len(chunks), 2 * half), np.uint32)
        places = np.empty(columns.shape, np.int64)
        own = place[chunks]
        for entry, step in enumerate([*self.steps, *-self.steps]):
            columns[:, entry] = other = place[chunks + step // LANES] + step % LANES
            # A link is stored once, at the end that comes first.
            places[:, entry] = (own if entry < half else other) + entry % half * self.size
        indptr = np.concatenate([[0], np.cumsum(self._active[self._stored])]) * 2 * half
        return Links(indptr.astype(np.uint32), columns.ravel(), places.ravel(), weights.reshape(-1), LANE_BITS)
