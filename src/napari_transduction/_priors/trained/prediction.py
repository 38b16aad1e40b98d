"""The network's output for one label, and its value at the image's own pixels."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box, extent
from ..._grid.parts import Reach
from ..._runtime.arrays import Array, Floats, Integers, Single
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


def place(predictions: Sequence[Prediction], region: Box) -> tuple[Integers, Integers, Array, Array]:
    """List the predictions that reach into a box of the image, and give three arrays with a row for each of those.

    These are the starts and stops of the pixels covered in the box, and the offsets and steps that map them to cells.
    """
    grids = np.array([each.grid for each in predictions], np.float64).reshape(-1, 3, 3)
    firsts, steps, shapes = grids.swapaxes(0, 1)
    starts = np.array([part.start for part in region])
    # As in `Grid.pixels`, but for all labels at once.
    sides = np.ceil(np.stack([firsts, firsts + shapes], -1) * steps[..., None] - 0.5).astype(np.int64)
    boxes = (sides - starts[:, None]).clip(0, np.array(extent(region))[:, None])
    inside = np.flatnonzero((boxes[..., 0] < boxes[..., 1]).all(1))
    offsets = (starts + 0.5) / steps - firsts - 0.5
    return inside, boxes[inside], offsets[inside], steps[inside]


def over_rows(
    predictions: Sequence[Prediction], region: Box, apply: Callable[[Prediction, Array, Array, Array], None]
) -> None:
    """Call `apply` with each prediction and its arrays from `place`, in slabs of `region` that threads share."""
    inside, boxes, offsets, steps = place(predictions, region)
    shape = extent(region)
    axis = int(shape[0] == 1)

    def slab(first: int, last: int) -> None:
        rows = boxes.copy()
        rows[:, axis] = rows[:, axis].clip(first, last)
        for row in np.flatnonzero(rows[:, axis, 0] < rows[:, axis, 1]).tolist():
            apply(predictions[inside[row]], rows[row], offsets[row], steps[row])

    in_parallel(slab, shape[axis], work=2 * math.prod(shape))


@compiled
def _corner(pixel: float, offset: float, step: float, count: int) -> tuple[int, int, float]:
    """The two cells between which a pixel lies along an axis, and the second's share."""
    at = min(max(pixel / step + offset, 0.0), count - 1.0)
    low = int(at)
    return low, min(low + 1, count - 1), np.float32(at - low)  # type: ignore[return-value]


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
