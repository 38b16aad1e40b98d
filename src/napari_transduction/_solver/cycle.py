"""The kernels of one multilevel cycle and one conjugate-gradient step, on blocks ``first`` to ``last`` of a level.

Products with the matrix are sums of weight times difference, which stay exact where the values are nearly equal.
"""

from typing import Any

import numpy as np

from .._runtime.arrays import Array, Floats
from .._runtime.compile import compiled
from .hierarchy import Level
from .lanes import LANES, load, repeat, store


@compiled
def _chunk_product(level: Level, x: Floats, chunk: int) -> Any:
    indptr, columns, places, weights, _ = level.links
    own = load(x, chunk * LANES)
    total = own * load(level.ground, chunk * LANES)
    for entry in range(indptr[chunk], indptr[chunk + 1]):
        total = total + load(weights, places[entry]) * (own - load(x, columns[entry]))
    return total


@compiled
def _multiply(block: int, level: Level, x: Floats, out: Floats) -> None:
    indptr, columns, _, weights, shift = level.links
    low = np.uint32(level.bounds[block])
    high = np.uint32(level.bounds[block + 1])
    ground = level.ground
    if shift:
        for chunk in range(low // LANES, high // LANES):
            store(out, chunk * LANES, _chunk_product(level, x, chunk))
    else:
        entry = np.uint64(indptr[low])
        for node in range(low, high):
            own = x[node]
            total = own * ground[node]
            while entry < indptr[node + np.uint32(1)]:
                total += weights[entry] * (own - x[columns[entry]])
                entry += np.uint64(1)
            out[node] = total


@compiled
def residual(first: int, last: int, level: Level, target: Floats, x: Floats, r: Floats, fresh: bool) -> None:
    """Set `r` to ``ground * target - A x`` on the finest level.

    Unless `fresh`, the result is blended with the `r` that was updated step by step, by the share of `ground` in each
    node's diagonal. Where that is large, the true residual is mostly the rounding of `x`, which no step can remove.
    """
    for chunk in range(level.bounds[first] // LANES, level.bounds[last] // LANES):
        at = chunk * LANES
        ground = load(level.ground, at)
        true = ground * load(target, at) - _chunk_product(level, x, chunk)
        store(r, at, true if fresh else true + ground * load(level.inverse, at) * (load(r, at) - true))


@compiled
def jacobi(first: int, last: int, level: Level, damping: float, b: Floats, x: Floats, out: Floats) -> None:
    """Take one Jacobi step on the finest level, from `x`, or from 0 if that is empty."""
    for chunk in range(level.bounds[first] // LANES, level.bounds[last] // LANES):
        at = chunk * LANES
        gain = repeat(damping) * load(level.inverse, at)
        if len(x):
            store(out, at, load(x, at) + gain * (load(b, at) - _chunk_product(level, x, chunk)))
        else:
            store(out, at, gain * load(b, at))


@compiled
def gauss_seidel(first: int, last: int, level: Level, b: Floats, x: Floats, out: Floats) -> None:
    """Sweep each block of a coarse level: forwards from 0 if `x` is empty, or else backwards from `x`."""
    indptr, columns, _, weights, _ = level.links
    inverse = level.inverse
    for block in range(first, last):
        low, high = np.uint32(level.bounds[block]), np.uint32(level.bounds[block + 1])
        for turn in range(low, high):
            out[turn] = x[turn] if len(x) else 0
        for turn in range(low, high):
            node = np.uint32(high - 1 - (turn - low) if len(x) else turn)
            total = b[node]
            entry = np.uint64(indptr[node])
            while entry < indptr[node + np.uint32(1)]:
                other = columns[entry]
                # Other blocks count as they were before the sweep, whichever thread has them.
                if np.uint32(other - low) < np.uint32(high - low):
                    total += weights[entry] * out[other]
                elif len(x):
                    total += weights[entry] * x[other]
                entry += np.uint64(1)
            out[node] = total * inverse[node]


@compiled
def restrict(first: int, last: int, level: Level, b: Floats, x: Floats, scratch: Floats, coarse: Floats) -> None:
    """Sum ``b - A x`` over each aggregate."""
    aggregates = level.aggregates
    for block in range(first, last):
        _multiply(block, level, x, scratch)
        for node in range(level.coarse_bounds[block], level.coarse_bounds[block + 1]):
            coarse[node] = 0
        for node in range(np.uint32(level.bounds[block]), np.uint32(level.bounds[block + 1])):
            if aggregates[node] >= 0:
                coarse[aggregates[node]] += b[node] - scratch[node]


@compiled
def prolong(first: int, last: int, level: Level, coarse: Floats, x: Floats) -> None:
    """Add each aggregate's value to its members."""
    aggregates = level.aggregates
    for node in range(np.uint32(level.bounds[first]), np.uint32(level.bounds[last])):
        if aggregates[node] >= 0:
            x[node] += coarse[aggregates[node]]


@compiled
def products(first: int, last: int, level: Level, z: Floats, r: Floats, q: Floats, az: Floats, sums: Array) -> None:
    """Set `az` to ``A z``, and each block's row of `sums` to the inner products of `z` with `az`, `r` and `q`."""
    for block in range(first, last):
        _multiply(block, level, z, az)
        z_az = z_r = z_q = 0.0
        for node in range(np.uint32(level.bounds[block]), np.uint32(level.bounds[block + 1])):
            value = np.float64(z[node])
            z_az += value * az[node]
            z_r += value * r[node]
            z_q += value * q[node]
        sums[block, 0] = z_az
        sums[block, 1] = z_r
        sums[block, 2] = z_q


@compiled
def advance(
    first: int,
    last: int,
    level: Level,
    alpha: float,
    beta: float,
    z: Floats,
    az: Floats,
    p: Floats,
    q: Floats,
    x: Floats,
    r: Floats,
) -> None:
    """Turn the direction `p` (and ``q = A p``) to ``z + beta p``, and go `alpha` along it."""
    low, high = np.uint32(level.bounds[first]), np.uint32(level.bounds[last])
    for node in range(low, high):
        p[node] = z[node] + np.float32(beta) * p[node]
        x[node] += np.float32(alpha) * p[node]
    for node in range(low, high):
        q[node] = az[node] + np.float32(beta) * q[node]
        r[node] -= np.float32(alpha) * q[node]
