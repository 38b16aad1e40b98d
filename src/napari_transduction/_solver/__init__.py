"""Algebraic multigrid for grounded graph Laplacians on a grid. It knows weights and right-hand sides, not images.

A node's `ground` is its diagonal term, the paper's c: the weight of its link to a fixed `target` value.
"""

from .chunks import Chunks
from .hierarchy import build_hierarchy, find_floating
from .krylov import Solver

__all__ = ["Chunks", "Solver", "build_hierarchy", "find_floating"]
