"""What the design for each target comes to."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats, Integers
from .._design import Prior


class Verdict(NamedTuple):
    """The seeds, painted and grown, on the (z, y, x) grid, and the prior on the pixels that they leave free."""

    seeds: Integers
    prior: Prior


def softmax(evidence: Array) -> Floats:
    """Turn rows of log-odds into probabilities."""
    odds: Floats = np.exp(np.maximum(evidence - evidence.max(0), -60), dtype=np.float32)
    odds /= odds.sum(0)
    return odds
