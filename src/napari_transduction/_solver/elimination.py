"""The exact solve of the coarsest level, by Gaussian elimination without subtraction (the GTH algorithm)."""

import numpy as np

from .._runtime.arrays import Array, Floats
from .._runtime.compile import compiled
from .chunks import Links


def eliminate(links: Links, ground: Floats) -> Array:
    """Factorise a small level: the pivots on the diagonal, and above it each node's links when it was eliminated."""
    table = np.zeros((len(ground), len(ground)))
    table[np.repeat(np.arange(len(ground)), np.diff(links.indptr)), links.columns] = links.weights
    _eliminate(table, ground.astype(np.float64))
    return table


@compiled
def _eliminate(table: Array, ground: Array) -> None:
    # Each pivot is a sum of weights, never a difference: no link is too weak to count.
    # The last pivot of a component with no ground is 0.
    for node in range(len(ground)):
        row = table[node, node + 1 :]
        pivot = ground[node]
        for other in range(len(row)):
            pivot += row[other]
        table[node, node] = pivot
        for other in range(len(row)):
            if row[other] > 0:
                share = row[other] / pivot
                target = table[node + 1 + other, node + 1 :]
                ground[node + 1 + other] += share * ground[node]
                for third in range(len(row)):
                    target[third] += share * row[third]


@compiled
def substitute(table: Array, b: Floats, scratch: Array, x: Floats) -> None:
    """Solve for `x` with the factors from `eliminate`. A component with no ground gets 0."""
    for node in range(len(b)):
        scratch[node] = b[node]
    for node in range(len(b)):
        row = table[node, node + 1 :]
        rest = scratch[node + 1 :]
        share = scratch[node] / table[node, node] if table[node, node] else 0.0
        for other in range(len(row)):
            rest[other] += share * row[other]
    for node in range(len(b) - 1, -1, -1):
        row = table[node, node + 1 :]
        rest = scratch[node + 1 :]
        total = scratch[node]
        for other in range(len(row)):
            total += row[other] * rest[other]
        x[node] = scratch[node] = total / table[node, node] if table[node, node] else 0.0
