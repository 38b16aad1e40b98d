"""Flexible conjugate gradients, preconditioned by a K-cycle and stopped on the error in the solution."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.arrays import Floats
from .._runtime.errors import ConvergenceError
from .._runtime.threads import in_parallel
from . import cycle
from .elimination import substitute
from .hierarchy import Hierarchy, Level

MOST_ITERATIONS = 200
# The inverse roots of the Chebyshev polynomial that best damps eigenvalues 0.25 to 2 of the scaled matrix.
_DAMPING = (0.573, 1.975)
# A margin over the error that remains behind weak links, which is up to 2.3 times the last move.
_SAFETY = 4
_ZERO = np.empty(0, np.float32)


class Solver:
    """Work vectors for solving one hierarchy with one right-hand side after another, on one thread at a time."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        stage: _Stage | _Coarsest = _Coarsest(hierarchy)
        for level in hierarchy.levels[:0:-1]:
            stage = _Stage(level, stage)
        self._finest = _Stage(hierarchy.levels[0], stage)

    def solve(self, target: Floats, x: Floats, tolerance: float, report: Callable[[float], None]) -> int:
        """Move the free entries of `x` to within `tolerance` of the solution of ``A x = ground * target``.

        `report` gets the share of the work done after each iteration, and may raise. Returns the iterations taken.
        """
        stage = self._finest
        moves = []
        for iteration in range(1, MOST_ITERATIONS + 1):
            # The true residual, since an updated one drifts by more than a nearly cut-off pocket contributes.
            stage.run(cycle.residual, target, x, stage.r, iteration == 1)
            alpha = stage.step(x, fresh=iteration == 1)
            moves.append(max(_largest(stage.z), abs(alpha) * _largest(stage.p)))
            error = _estimate_error(moves)
            if error <= tolerance:
                return iteration
            if not math.isfinite(moves[-1]):
                break
            report(max(0.0, math.log(error) / math.log(tolerance)))
        raise ConvergenceError(
            f"The solver could not bring the error below {tolerance:g}, most likely because some links are far weaker "
            "than the rest. Raise the tolerance or sigma_g, or add seeds."
        )


def _largest(values: Floats) -> float:
    return max(float(values.max()), -float(values.min()))


def _estimate_error(moves: list[float]) -> float:
    """Estimate the error as the sum of the moves to come, if they shrink geometrically.

    The residual is no guide: in a pocket behind weak links it is tiny while the scores are still wrong. The cycle
    turns each pocket's residual into its error, so moves do show it.
    """
    span = min(len(moves) - 1, 5)
    rate = min((moves[-1] / moves[-1 - span]) ** (1 / span), 0.98) if span else 0.0
    return moves[-1] * max(_SAFETY, 3 * rate / (1 - rate))


class _Coarsest:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._factors = hierarchy.factors
        self._scratch = np.empty(len(self._factors))
        self.r, self._x = np.empty((2, len(self._factors)), np.float32)

    def correction(self, steps: int) -> Floats:
        substitute(self._factors, self.r, self._scratch, self._x)
        return self._x


class _Stage:
    """One level's vectors, and conjugate-gradient steps on its residual `r`."""

    def __init__(self, level: Level, coarser: "_Stage | _Coarsest") -> None:
        self._level = level
        self._coarser = coarser
        size = len(level.ground)
        self._blocks = len(level.bounds) - 1
        self.r, self.z, self.p, self._q, self._spare = (np.zeros(size, np.float32) for _ in range(5))
        self._x = _ZERO if level.links.shift else np.empty(size, np.float32)
        self._sums = np.empty((self._blocks, 3))
        self._curvature = 0.0
        self._work = len(level.links.columns) * (2 if level.links.shift else 1)
        # A second step on the next level pays only if that level is much smaller. A tiny level costs what its calls
        # do, which is not much less than this one.
        self._steps = 2 if len(coarser.r) < (0.4 if size > 3000 else 0.2) * size else 1

    def run(self, kernel: Callable[..., None], *args: Any) -> None:
        in_parallel(kernel, self._blocks, self._level, *args, work=self._work)

    def correction(self, steps: int) -> Floats:
        """Solve ``A x = r`` roughly."""
        self._x.fill(0)
        for step in range(steps):
            self.step(self._x, fresh=step == 0)
        return self._x

    def step(self, x: Floats, *, fresh: bool) -> float:
        """Move `x` along the preconditioned residual, made conjugate to the last move unless `fresh`."""
        self._precondition()
        self.run(cycle.products, self.z, self.r, self._q, self._spare, self._sums)
        z_az, z_r, z_q = self._sums.sum(0).tolist()
        beta = 0.0 if fresh or self._curvature <= 0 else -z_q / self._curvature
        if z_az + beta * z_q <= 1e-4 * z_az:  # the two directions differ by rounding alone
            beta = 0.0
        self._curvature = z_az + beta * z_q
        alpha = z_r / self._curvature if self._curvature > 0 else 1.0
        self.run(cycle.advance, alpha, beta, self.z, self._spare, self.p, self._q, x, self.r)
        return float(alpha)

    def _precondition(self) -> None:
        self._smooth(from_zero=True)
        if len(self._coarser.r):
            self.run(cycle.restrict, self.r, self.z, self._spare, self._coarser.r)
            self.run(cycle.prolong, self._coarser.correction(self._steps), self.z)
        self._smooth(from_zero=False)

    def _smooth(self, *, from_zero: bool) -> None:
        sweeps = [(cycle.jacobi, each) for each in _DAMPING] if self._level.links.shift else [(cycle.gauss_seidel,)]
        for kernel, *settings in sweeps:
            self.run(kernel, *settings, self.r, _ZERO if from_zero else self.z, self._spare)
            self.z, self._spare = self._spare, self.z
            from_zero = False
