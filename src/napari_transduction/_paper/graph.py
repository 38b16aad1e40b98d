"""Weighted graphs on a pixel grid, in which every pixel is linked at the same offsets."""

import math
from typing import TYPE_CHECKING, Protocol

import numpy as np

from .._runtime.arrays import Floats, Integers
from .._solver import Chunks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Added to every similarity, so that no edge cuts the graph in two.
FLOOR = 1e-6
#: At the peak: a weight before and after equation 3, and the tables that find it.
BYTES_PER_LINK = 11


class Graph(Protocol):
    """Links from each pixel to those at `offsets`, which hold one of each pair of opposite steps."""

    @property
    def offsets(self) -> Integers:
        """Steps in pixels, of shape (links per pixel, dimensions); each leads forwards in raster order."""

    @property
    def stiffness(self) -> float:
        """How strongly the links smooth a flat image, against neighbour links of weight 1."""

    def weights(self, chunks: Chunks) -> Floats:
        """Weigh the links that start at the stored pixels, in an array of shape (offsets, ``chunks.size``).

        A link that leaves the grid or touches a masked pixel weighs 0. One whose far end is not stored is never read.
        """


class NeighbourGraph:
    """A graph given in full: ``weights[axis]`` links each pixel to the next along `axis`, and is 0 at the last.

    Each plane lists the pixels in raster order, in any shape.
    """

    stiffness = 1.0

    def __init__(self, weights: Floats) -> None:
        self.offsets = np.eye(len(weights), dtype=np.int64)
        self.planes = weights

    def on_axes(self, shape: tuple[int, ...]) -> "NeighbourGraph":
        """The same links on a grid that has further axes of length 1."""
        graph = NeighbourGraph(self.planes)
        graph.offsets = np.eye(len(shape), dtype=np.int64)[np.argsort(np.greater(shape, 1), kind="stable")]
        graph.offsets = graph.offsets[len(shape) - len(self.planes) :]
        return graph

    def weights(self, chunks: Chunks) -> Floats:
        """See `Graph.weights`."""
        stored = np.zeros((len(self.planes), chunks.size), np.float32)
        for plane, out in zip(self.planes, stored, strict=True):
            chunks.gather(plane, out)
        return stored


def weight_matrix(graph: Graph, shape: tuple[int, ...]) -> "csr_array":
    """Write the graph out as the paper's symmetric matrix W."""
    from scipy import sparse

    chunks = Chunks(np.ones(shape, bool), graph.offsets)
    size = math.prod(shape)
    weights = graph.weights(chunks)[:, -chunks.starts[0] :][:, :size]
    offset, rows = np.nonzero(weights)
    columns = rows + chunks.steps[offset]
    half = sparse.csr_array((weights[offset, rows].astype(np.float64), (rows, columns)), (size, size))
    return half + half.T
