"""Hash a system chunk by chunk, to tell which parts of it are as they were in an earlier one."""

import numpy as np

from .._runtime.arrays import Integers
from .._runtime.compile import compiled
from .._solver.lanes import LANES
from .system import System

_KEYS = np.random.default_rng(0).integers(1 << 64, size=LANES, dtype=np.uint64)


def chunk_digests(system: System) -> Integers:
    """Hash all that the equations of each chunk hold, which takes in its neighbours. The result is by position."""
    chunks = system.chunks
    targets = system.targets
    digests = chunks.positions.astype(np.uint64)
    every = np.arange(0, chunks.size + 1, LANES)
    weights = system.links.weights.reshape(-1, chunks.size)
    for values in (system.moving, targets.seeds, system.ground, *weights):
        _fold_in(values.view(f"u{values.itemsize}"), every, _KEYS, digests)
    for values in (*targets.scores, *targets.labels):
        if len(values) == targets.before[-1]:
            _fold_in(values.view(f"u{values.itemsize}"), targets.before, _KEYS, digests)
        else:  # one label for a whole row
            digests ^= values.astype(np.uint64)
            digests *= _KEYS[0] | np.uint64(1)
    return chunks.sum_around(digests)


@compiled
def _fold_in(words: Integers, bounds: Integers, keys: Integers, digests: Integers) -> None:
    """Mix a multilinear hash of the `words` between each two `bounds` into `digests`."""
    for chunk in range(len(digests)):
        start = np.uint64(bounds[chunk])
        total = digests[chunk]
        for place in range(np.uint64(bounds[chunk + 1]) - start):
            total += keys[place] * np.uint64(words[start + place])
        # SplitMix64's finaliser.
        total = (total ^ (total >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        total = (total ^ (total >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        digests[chunk] = total ^ (total >> np.uint64(31))
