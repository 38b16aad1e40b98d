"""Seeded segmentation by transduction (Duchenne et al., 2008)."""

import importlib
from typing import Any

from ._design import Problem
from ._errors import Cancelled, ConvergenceError
from ._kernel import Kernel
from ._result import Segmentation
from ._segmenter import Segmenter, segment
from ._settings import Settings
from ._user_prior import SurePrior
from ._warm_up import warm_up

# Names that load their module on first use, since it imports napari, Dask or much of SciPy.
_LAZY = {
    "TiledSegmenter": "._tiles.segmenter",
    "accept": "._jobs.accept",
    "fill_between_slices": "._jobs.slices",
    "least_certain_place": "._jobs.measure",
    "measure": "._jobs.measure",
    "propagate": "._jobs.timelapse",
    "graph_cut": "._relatives",
    "refine": "._refine",
    "squared_laplacian": "._relatives",
    "seeds_from_points": "._jobs.points",
    "segment_layers": "._widget.layers",
    "segment_region": "._jobs.region",
}

__all__ = [
    "Cancelled",
    "ConvergenceError",
    "Kernel",
    "Problem",
    "Segmentation",
    "Segmenter",
    "Settings",
    "SurePrior",
    "segment",
    "warm_up",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_LAZY])
