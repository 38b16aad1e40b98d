"""Equations 7 and 8: the linear system of a design, solved for the scores of any set of labels."""

import math
from collections.abc import Callable

import numpy as np

from .._grid.image import TOO_LARGE
from .._runtime.arrays import Bools, Floats, Integers
from .._runtime.memory import require_memory
from .._solver import Chunks, Solver, build_hierarchy, find_floating
from .design import HEAVIEST, Design
from .graph import BYTES_PER_LINK


class System:
    """The matrix ``L + C`` on the unknown pixels: the free ones, and the seeds too if they are soft."""

    def __init__(self, design: Design, mask: Bools | None, seed_weight: float) -> None:
        self.prior = design.prior
        soft = math.isfinite(seed_weight)
        free = design.free(mask)
        #: The unknown pixels, on the grid.
        self.unknown: Bools = free | (design.seeds != 0) if soft else free
        self.chunks = chunks = Chunks(self.unknown, design.graph.offsets)
        require_memory(
            chunks.size * (56 + BYTES_PER_LINK * len(design.graph.offsets)), f"{TOO_LARGE} A smaller radius needs less."
        )
        #: These three are vectors of stored pixels.
        self.seeds: Integers = chunks.gather(design.seeds)
        self.free: Bools = chunks.gather(free)
        self.moving: Bools = chunks.gather(self.unknown) if soft else self.free
        ground = np.zeros(chunks.size, np.float32)
        if self.prior is not None:
            ground[self.free] = np.minimum(self.prior.weight, HEAVIEST)
        if soft:
            ground[self.seeds != 0] = min(seed_weight, HEAVIEST)
        self.links = chunks.links(design.graph.weights(chunks))
        self.hierarchy = build_hierarchy(self.links, ground, self.moving)
        #: The unknown pixels that no seed or prior reaches, by their place among the unknown ones.
        self.unreached: Integers = np.flatnonzero(find_floating(self.hierarchy)[self.moving])

    def solve(
        self,
        solver: Solver,
        chosen: Bools,
        start: Floats | float,
        tolerance: float,
        report: Callable[[float], None],
    ) -> tuple[Floats, int]:
        """Solve for the summed scores of the labels at which the table `chosen` is true, on the stored pixels.

        `start` is a guess for the unknown pixels; a number gives way to the prior. Also returns the iterations taken.
        """
        target = chosen.astype(np.float32).take(self.seeds)
        if self.prior is not None:
            target[self.free] = self.prior.total(chosen)
        x = target.copy()
        if isinstance(start, np.ndarray):
            x[self.moving] = start
        elif self.prior is None:
            x[self.free] = start
        return x, solver.solve(target, x, tolerance, report)
