"""Weights, seeds and a prior chosen from the data."""

from .._affinity import KernelGraph
from .._arrays import Array, Bools, Integers
from .._design import Design
from .._kernel import Kernel


class Automatic:
    """What the automatic design keeps of an image of shape (channels, ...)."""

    def __init__(self, image: Array, spacing: tuple[float, ...], mask: Bools | None) -> None:
        self._graph = KernelGraph(image, Kernel(s=2), spacing, mask)

    def design(self, seeds: Integers, label_count: int, *, target: str, background: int | None, learn: bool) -> Design:
        """Design the system for seeds numbered 1 to `label_count`."""
        return Design(self._graph, seeds)
