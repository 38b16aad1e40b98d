"""Solve many labels at once, each in its own domain, as one block-diagonal system.

Links that leave a domain are dropped, which is a Neumann boundary. A score then piles up against the rim, so one that
is still small there has lost nothing that matters.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Bools, Floats, Integers
from .._runtime.compile import compiled
from .._solver import Solver, build_hierarchy
from .._solver.chunks import Links
from .._solver.lanes import LANE_BITS, LANES, any_above, load, maximum, repeat, store
from .domains import Domains
from .system import System, tightened
from .targets import Targets, read_targets


class LocalScores(NamedTuple):
    """Scores in some chunks. A chunk occurs once for each label."""

    #: See `Chunks.positions`.
    positions: Integers
    labels: Integers
    #: Shape (chunks, `LANES`).
    scores: Floats


def solve_locally(
    system: System, domains: Domains, batch: Mapping[int, Integers], tolerance: float
) -> tuple[LocalScores, list[int], int]:
    """Solve each label of `batch` in its chunks.

    Returns the scores of those that are small at their rim, the other labels, and the iterations taken.
    """
    labels = np.array(list(batch), system.targets.seeds.dtype)
    sizes = [len(each) for each in batch.values()]
    chunks = np.concatenate(list(batch.values()))
    sources = [domains.sources[label] for label in batch]
    ranges = np.cumsum([(0, 0), *zip(sizes, map(len, sources), strict=True)], 0)
    # A chunk without links at each end keeps every load within the vectors.
    ground, target, moving, cut = (np.zeros((len(chunks) + 2) * LANES, np.float32) for _ in range(4))
    most = int(np.diff(system.links.indptr[chunks[0] :][:2])[0]) * len(chunks)
    rows = (np.zeros(len(chunks) + 3, np.uint32), np.empty(most, np.uint32), np.arange(0, most * LANES, LANES))
    links = Links(*rows, np.empty(most * LANES, np.float32), LANE_BITS)
    whole = (system.targets, system.links, system.ground, domains.moving)
    joined = np.concatenate(sources)
    numbers = np.zeros(system.chunks.size // LANES, np.int32)
    with domains.zeros() as roles:
        _assemble(labels, ranges, chunks, joined, *whole, roles, numbers, links, ground, target, moving, cut)
    x = target.copy()
    solver = Solver(build_hierarchy(links, ground, moving > 0))
    # The errors of overlapping domains add up. Scores sum to 1, so their mean is one over the number that overlap.
    iterations = solver.solve(target, x, tightened(tolerance, float(x.sum() / moving.sum())), lambda _: None)
    # The priors that are no source leave a little score everywhere.
    cutoff = max(tolerance * float(x.sum() / moving.sum()), domains.negligible if len(system.targets.scores) else 0)
    rim = (x > cutoff) & (cut > 0)
    failed: Bools = np.logical_or.reduceat(rim[LANES:], ranges[:-1, 0] * LANES)
    kept = np.repeat(~failed, sizes)
    positions = system.chunks.positions[chunks[kept]]
    scores = LocalScores(positions, np.repeat(labels, sizes)[kept], x.reshape(-1, LANES)[1:-1][kept])
    return scores, labels[failed].tolist(), iterations


@compiled
def _assemble(
    labels: Integers,
    ranges: Integers,
    chunks: Integers,
    sources: Integers,
    targets: Targets,
    whole_links: Links,
    whole_ground: Floats,
    whole_moving: Floats,
    roles: Floats,
    numbers: Integers,
    links: Links,
    ground: Floats,
    target: Floats,
    moving: Floats,
    cut: Floats,
) -> None:
    """Fill the last five arguments. Links to seeds become ground, and `cut` sums those that leave the domain.

    Label ``i`` has the `chunks` and `sources` from row ``i`` of `ranges` to the next. `roles` and `numbers` are
    scratch, and 0 before and after.
    """
    whole_indptr, whole_columns, whole_places, whole_weights, _ = whole_links
    indptr, columns, _, weights, _ = links
    zero = repeat(0)
    one = repeat(1)
    filled = 0
    for index, label in enumerate(labels):
        first = ranges[index, 0] + 1
        domain = chunks[ranges[index, 0] : ranges[index + 1, 0]]
        seeded = sources[ranges[index, 1] : ranges[index + 1, 1]]
        # A pixel's role is -1 at the label's hard seeds, and 1 where it is unknown and in the domain.
        for chunk in seeded:
            for lane in range(LANES):
                node = np.uint64(chunk * LANES + lane)
                roles[node] = (whole_moving[node] - np.float32(1)) * (targets.seeds[node] == label)
        for number, chunk in enumerate(domain):
            store(roles, chunk * LANES, load(roles, chunk * LANES) + load(whole_moving, chunk * LANES))
            numbers[chunk] = first + number
        prior = read_targets(targets, label, domain)
        for number, chunk in enumerate(domain):
            own = load(whole_moving, chunk * LANES)
            grounded = own * load(whole_ground, chunk * LANES)
            pull = grounded * load(prior, number * LANES)
            dropped = zero
            for entry in range(whole_indptr[chunk], whole_indptr[chunk + 1]):
                column = np.int64(whole_columns[entry])
                weight = own * load(whole_weights, whole_places[entry])
                unknown = load(whole_moving, column)
                role = load(roles, column)
                inside = maximum(role, zero)
                grounded = grounded + weight * (one - unknown)
                pull = pull + weight * (inside - role)
                dropped = dropped + weight * (unknown - inside)
                if any_above(weight * inside, zero):
                    # The neighbours straddle two chunks, of which one may lie outside the domain.
                    left = column >> LANE_BITS
                    start = numbers[left] if numbers[left] else numbers[left + 1] - 1
                    columns[filled] = start * LANES + column - left * LANES
                    store(weights, filled * LANES, weight * inside)
                    filled += 1
            at = (first + number) * LANES
            indptr[first + number + 1] = filled
            store(ground, at, grounded)
            store(target, at, pull / maximum(grounded, repeat(1e-37)))
            store(moving, at, own)
            store(cut, at, dropped)
        for chunk in seeded:
            store(roles, chunk * LANES, zero)
        for chunk in domain:
            store(roles, chunk * LANES, zero)
            numbers[chunk] = 0
    indptr[-1] = filled
