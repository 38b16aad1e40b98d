"""Priors: the methods that choose one from the data, with edge weights and further seeds, and the caller's own."""

from .classes import Classes
from .method import Fitted, Method, Reduced, Sample
from .prepared import PreparedImage
from .trained.method import Trained
from .weights_only import WeightsOnly
from .whole import WholeImage

__all__ = [
    "Fitted",
    "Method",
    "PreparedImage",
    "Reduced",
    "Sample",
    "Trained",
    "WeightsOnly",
    "WholeImage",
    "method_for",
]

_METHODS: dict[str, Method] = {
    "regions": Trained(many_objects=False),
    "objects": Trained(many_objects=True),
    "classes": Classes(),
}


def method_for(target: str, prior: object) -> Method:
    """Give the method for the options of `segment`."""
    return _METHODS[target] if isinstance(prior, str) else WeightsOnly()
