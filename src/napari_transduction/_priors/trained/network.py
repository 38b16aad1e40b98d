"""Run the shipped networks on ONNX Runtime."""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Floats
from ..._runtime.inference import session


class Network(NamedTuple):
    """The network for images of `ndim` axes, and the grids that it takes."""

    ndim: int
    #: Each side of a grid is a multiple of one of these.
    multiples: tuple[int, int, int]
    #: A box of n pixels gets ``density * sqrt(n)`` cells, and at most `most_cells`.
    density: float
    most_cells: int
    #: A first pass, which only has to find the box, gets the geometric mean of that number and this, if that is fewer.
    first_cells: int

    def cells(self, pixels: int, *, first: bool) -> float:
        """How many cells to spend on a box."""
        cells = min(self.density * math.sqrt(pixels), self.most_cells)
        return min(cells, math.sqrt(cells * self.first_cells)) if first else cells

    def __call__(self, planes: Floats, *, rough: bool) -> Floats:
        """Map the planes of `cues` to the coefficients of a `Prediction`. Both have shape (planes, z, y, x).

        Planes that hold `rough` labels go to weights that were trained further for those.
        """
        graph = session(__package__, f"{'corrector' if rough else 'network'}{self.ndim}d.onnx")
        coefficients: Floats = graph.run(None, {"planes": np.ascontiguousarray(planes)[None]})[0][0]
        return coefficients


NETWORKS = {2: Network(2, (1, 16, 16), 75, 256**2, 72**2), 3: Network(3, (4, 16, 16), 170, 72**3, 28**3)}
