from ._errors import Cancelled, ConvergenceError, InputError
from ._jobs.accept import accept
from ._jobs.measure import least_certain_place, measure
from ._jobs.points import seeds_from_points
from ._jobs.region import segment_region
from ._jobs.slices import fill_between_slices
from ._jobs.timelapse import propagate
from ._kernel import Kernel
from ._problem import Problem
from ._refine import refine
from ._relatives import graph_cut, squared_laplacian
from ._result import Segmentation
from ._segmenter import Segmenter, segment
from ._settings import Settings
from ._tiles.segmenter import TiledSegmenter
from ._user_prior import SurePrior
from ._warm_up import warm_up
from ._widget.layers import segment_layers
from ._widget.samples import sample_layers

__all__ = [
    "Cancelled",
    "ConvergenceError",
    "InputError",
    "Kernel",
    "Problem",
    "Segmentation",
    "Segmenter",
    "Settings",
    "SurePrior",
    "TiledSegmenter",
    "accept",
    "fill_between_slices",
    "graph_cut",
    "least_certain_place",
    "measure",
    "propagate",
    "refine",
    "sample_layers",
    "seeds_from_points",
    "segment",
    "segment_layers",
    "segment_region",
    "squared_laplacian",
    "warm_up",
]
