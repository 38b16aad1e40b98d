"""The paper's two relatives (sections 4.1 and 4.4), solved directly on SciPy, for comparisons."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError
from .problem import Problem

# SciPy's maximum flow counts in 32 bits.
_MOST_FLOW = 1 << 29


def graph_cut(problem: Problem) -> Array:
    """Minimise the same energy as `segment` over scores of 0 or 1 (equation 10).

    Parameters
    ----------
    problem : Problem
        From `Segmenter.problem`, with two labels.

    Returns
    -------
    ndarray
        The label of each pixel; 0 outside the mask and where nothing reaches.
    """
    if len(problem.label_values) != 2:
        raise InputError(f"A graph cut separates two labels, and this problem has {len(problem.label_values)}.")
    wanted, trust, unknown = _terms(problem)
    fixed = np.isinf(trust)
    links = problem.weights[unknown]
    lower, upper = (links[:, fixed] @ wanted[fixed] + trust[unknown, None] * wanted[unknown]).T
    lower, upper = np.maximum(lower - upper, 0), np.maximum(upper - lower, 0)
    # The last two nodes are the terminals: the source stands for the lower label.
    network = sparse.block_array(
        [[links[:, unknown], None, upper[:, None]], [lower[None], None, None], [None, np.zeros((1, 1)), None]],
        format="csr",
    )
    source = network.shape[0] - 2
    side = np.arange(source + 2) == source
    bound = lower.sum()
    while bound > 0:
        # Each cut bounds the flow more tightly, which leaves more bits for the weak links that decide it.
        capacity = network.copy()
        capacity.data = np.rint(np.minimum(network.data / bound, 1.5) * _MOST_FLOW).astype(np.int32)
        spare = capacity - csgraph.maximum_flow(capacity, source, source + 1).flow
        side[:] = False
        side[csgraph.breadth_first_order(spare > 0, source, return_predecessors=False)] = True
        cut = network[side][:, ~side].sum()
        bound = cut if cut < bound / 16 else 0
    labels: Array = problem.seeds.astype(problem.label_values.dtype).ravel()
    labels[unknown] = np.where(side[:source], *problem.label_values)
    return labels.reshape(problem.seeds.shape)


def squared_laplacian(problem: Problem) -> Array:
    """Minimise ``‖L_rw F‖²`` in place of ``F' L F`` (equation 11).

    Parameters
    ----------
    problem : Problem
        From `Segmenter.problem`.

    Returns
    -------
    ndarray
        One plane of scores for each of ``problem.label_values``. They sum to 1, but may overshoot 0 and 1.
    """
    scores, trust, unknown = _terms(problem)
    degree = problem.weights.sum(1)
    linked = degree > 0
    walk = sparse.diags_array(1 / degree[linked]) @ (sparse.diags_array(degree) - problem.weights)[linked]
    moving = walk[:, unknown]
    fixed = np.isinf(trust)
    matrix = moving.T @ moving + sparse.diags_array(trust[unknown])
    pull = trust[unknown, None] * scores[unknown] - moving.T @ (walk[:, fixed] @ scores[fixed])
    scores[~fixed] = 0
    scores[unknown] = splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(pull)
    return scores.T.reshape(-1, *problem.seeds.shape)


def _terms(problem: Problem) -> tuple[Array, Array, Bools]:
    """The paper's Y and c for each pixel, and which pixels are neither fixed nor cut off from every seed and prior."""
    seeds = problem.seeds.ravel()
    seeded = seeds > 0
    wanted = (seeded[:, None] & (seeds[:, None] == problem.label_values)).astype(float)
    trust = np.where(seeded, problem.seed_weight, np.ravel(problem.prior_weight).astype(float))
    if problem.prior is not None:
        wanted[~seeded] = problem.prior.reshape(len(problem.prior), -1).T[~seeded]
    _, parts = csgraph.connected_components(problem.weights, directed=False)
    return wanted, trust, np.isfinite(trust) & np.isin(parts, parts[trust > 0])
