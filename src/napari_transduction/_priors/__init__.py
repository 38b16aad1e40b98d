"""Priors: the methods that choose one from the data, with edge weights and further seeds, and the caller's own."""

from .._grid.labels import LabelMap
from .classes import Classes
from .learnt.teaching import Teaching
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
    "Teaching",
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


def method_for(target: str, prior: object, label_map: LabelMap | None = None) -> Method:
    """Give the method for the options of `segment`. To fit a model of classes, it needs the job's labels."""
    if isinstance(prior, Teaching) and prior.target == "classes":
        return Classes(prior, label_map)
    return _METHODS[target] if isinstance(prior, str | Teaching) else WeightsOnly()
