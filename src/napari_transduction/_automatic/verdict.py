"""Turn an opinion about every pixel into grown seeds and a prior."""

from typing import NamedTuple

from .._arrays import Integers
from .._design import Prior


class Verdict(NamedTuple):
    """The seeds, on the (z, y, x) grid, and the prior on the pixels that they leave free."""

    seeds: Integers
    prior: Prior
