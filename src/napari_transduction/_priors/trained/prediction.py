"""The network's output for one label, and its value at the image's own pixels."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box, extent
from ..._grid.parts import Reach
from ..._runtime.arrays import Array, Floats, Single
from ..._runtime.compile import compiled
from ..._runtime.threads import in_parallel
from .grid import Grid

_RULED_OUT = -30.0


class Prediction(NamedTuple):
    """Coefficients on a grid which, as in a guided filter, apply to an image of any finer resolution.

    A pixel's log-odds of being the label are plane 0 plus planes 1 to 3 times its guide. A link's log-odds of being cut
    are plane 4 plus plane 5 times the square root of the guide's change along it.
    """

    label: int
    grid: Grid
    #: Shape (6, z, y, x).
    coefficients: Floats
    #: The guide's centre for each channel, and last its gain.
    normalisation: Floats
    #: The side of a cell, in the image's finest steps.
    cell_size: float
    #: The sides in pixels of the box that holds the label.
    size: tuple[int, ...] = (0, 0, 0)

    def cropped(self, cells: Box) -> "Prediction":
        """Keep a box of the cells."""
        return self._replace(grid=self.grid.cropped(cells), coefficients=self.coefficients[:, *cells].copy())

    def confined(self, reach: Reach) -> "Prediction":
        """Rule the label out in the cells whose centres lie in a part of the mask that it does not reach."""
        parts = reach.parts.of_pixel[self.grid.centres(reach.parts.of_pixel.shape)]
        coefficients = self.coefficients.copy()
        coefficients[0][(parts > 0) & ~reach.table(self.label)[parts]] = _RULED_OUT
        return self._replace(coefficients=coefficients)

    def enlarged(self, box: Box, factors: Sequence[int], stretch: float) -> "Prediction":
        """Move from a box of a grid to a whole image that is `factors` times finer, `stretch` times at its finest.

        The axes along which the box is one pixel long come first here, and go back to their places.
        """
        order = np.argsort(np.argsort(np.greater(extent(box), 1), kind="stable")).tolist()
        first = tuple(
            self.grid.first[own] + part.start / self.grid.step[own] for own, part in zip(order, box, strict=True)
        )
        step = tuple(self.grid.step[own] * factor for own, factor in zip(order, factors, strict=True))
        size = tuple(self.size[own] * factor for own, factor in zip(order, factors, strict=True))
        coefficients = self.coefficients.reshape(-1, *(self.grid.shape[own] for own in order))
        grid = Grid(first, step, coefficients.shape[1:])
        return Prediction(self.label, grid, coefficients, self.normalisation, self.cell_size * stretch, size)

    def placed(self, region: Box) -> tuple[Array, Array, Array] | None:
        """Give the pixels covered in a box of the image, and the map from their indices there to cells, as arrays."""
        covered = self.grid.pixels([part.stop for part in region])
        box = [
            (max(own.start - part.start, 0), own.stop - part.start) for own, part in zip(covered, region, strict=True)
        ]
        if any(start >= stop for start, stop in box):
            return None
        sides = zip(region, self.grid.step, self.grid.first, strict=True)
        offsets = [(part.start + 0.5) / step - first - 0.5 for part, step, first in sides]
        return np.array(box), np.array(offsets), np.array(self.grid.step)


def over_rows(
    predictions: Sequence[Prediction], region: Box, apply: Callable[[Prediction, Array, Array, Array], None]
) -> None:
    """Call `apply` with each prediction and the arrays of its `placed`, in slabs of `region` that threads share."""
    placed = [(each, where) for each in predictions if (where := each.placed(region))]
    shape = extent(region)
    axis = int(shape[0] == 1)

    def slab(first: int, last: int) -> None:
        for each, (box, offsets, steps) in placed:
            start, stop = box[axis].tolist()
            if start < last and first < stop:
                rows = box.copy()
                rows[axis] = max(start, first), min(stop, last)
                apply(each, rows, offsets, steps)

    in_parallel(slab, shape[axis], work=2 * math.prod(shape))


@compiled
def _corner(pixel: float, offset: float, step: float, count: int) -> tuple[int, int, float]:
    """The two cells between which a pixel lies along an axis, and the second's share."""
    place = min(max(pixel / step + offset, 0.0), count - 1.0)
    low = int(place)
    return low, min(low + 1, count - 1), np.float32(place - low)  # type: ignore[return-value]


@compiled
def columns(box: Array, offsets: Array, steps: Array, count: int) -> tuple[Array, Floats]:
    """For each pixel along x in `box`, the cell before it and the next cell's share."""
    cells = np.empty(box[2, 1] - box[2, 0], np.uint32)
    shares = np.empty(len(cells), np.float32)
    for x in range(len(cells)):
        cells[x], _, shares[x] = _corner(box[2, 0] + x, offsets[2], steps[2], count)
    return cells, shares


@compiled
def row_of_cells(plane: Floats, z: float, y: float, offsets: Array, steps: Array, out: Floats) -> None:
    """Interpolate a plane along z and y. `out` has one more value than a row, which repeats the last."""
    front, back, deep = _corner(z, offsets[0], steps[0], plane.shape[0])
    top, bottom, low = _corner(y, offsets[1], steps[1], plane.shape[1])
    a = plane[front, top]
    b = plane[front, bottom]
    c = plane[back, top]
    d = plane[back, bottom]
    for i in range(len(a)):
        near = a[i] + low * (b[i] - a[i])
        out[i] = near + deep * (c[i] + low * (d[i] - c[i]) - near)
    out[-1] = out[-2]


@compiled
def between(row: Floats, cell: int, share: Single) -> Single:
    """Interpolate a row of cells along x."""
    return row[cell] + share * (row[cell + np.uint32(1)] - row[cell])  # type: ignore[no-any-return]
