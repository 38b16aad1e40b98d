"""Equations 7 and 8: the linear system of a design, solved for the scores of any set of labels."""

import functools
import math
from collections.abc import Callable, Iterable

import numpy as np

from .._grid.image import TOO_LARGE
from .._runtime.arrays import Bools, Floats, Integers
from .._runtime.memory import require_memory
from .._solver import Chunks, Solver, build_hierarchy, find_floating
from .._solver.hierarchy import Hierarchy
from .._solver.lanes import LANES
from .design import HEAVIEST, Design
from .graph import BYTES_PER_LINK
from .targets import Targets, read_targets

# float32 reaches this tolerance even among weak links.
_ATTAINABLE = 1e-4


def tightened(tolerance: float, factor: float) -> float:
    """Scale a tolerance down for solves whose errors add up, but not out of reach."""
    return max(tolerance * factor, min(tolerance, _ATTAINABLE))


class System:
    """The matrix ``L + C`` on the unknown pixels: the free ones, and the seeds too if they are soft."""

    def __init__(self, design: Design, mask: Bools | None, seed_weight: float) -> None:
        soft = math.isfinite(seed_weight)
        free = design.free(mask)
        #: The unknown pixels, on the grid.
        self.unknown: Bools = free | (design.seeds != 0) if soft else free
        self.chunks = chunks = Chunks(self.unknown, design.graph.offsets)
        require_memory(
            chunks.size * (56 + BYTES_PER_LINK * len(design.graph.offsets)), f"{TOO_LARGE} A smaller radius needs less."
        )
        seeds = chunks.gather(design.seeds)
        self.targets = Targets.of(seeds, chunks.gather(free), design.prior)
        #: These two are vectors of stored pixels: the unknown ones, and c.
        self.moving: Bools = chunks.gather(self.unknown) if soft else self.targets.free
        self.ground = np.zeros(chunks.size, np.float32)
        if design.prior is not None:
            self.ground[self.targets.free] = np.minimum(design.prior.weight, HEAVIEST)
        if soft:
            self.ground[seeds != 0] = min(seed_weight, HEAVIEST)
        self.links = chunks.links(design.graph.weights(chunks))
        self._hierarchy: Hierarchy | None = None

    @property
    def hierarchy(self) -> Hierarchy:
        """The solver's set-up for the whole system, which is made on first use."""
        if self._hierarchy is None:
            self._hierarchy = build_hierarchy(self.links, self.ground, self.moving)
        return self._hierarchy

    def unreached(self) -> Integers:
        """List the unknown pixels that no seed or prior reaches, by their place among the unknown ones."""
        if not (self.moving & (self.ground == 0)).any():
            return np.empty(0, np.intp)
        return np.flatnonzero(find_floating(self.hierarchy)[self.moving])

    def solve(
        self, solver: Solver, labels: Iterable[int], start: float, tolerance: float, report: Callable[[float], None]
    ) -> tuple[Floats, int]:
        """Solve for the summed scores of some labels on the stored pixels. Also returns the iterations taken.

        The free pixels start from the prior, or from `start` if there is none.
        """
        every = np.arange(self.chunks.size // LANES, dtype=np.int32)
        target = functools.reduce(np.add, (read_targets(self.targets, label, every) for label in labels))
        x = target.copy()
        if not len(self.targets.scores):
            x[self.targets.free] = start
        return x, solver.solve(target, x, tolerance, report)
