from ._annotation.accept import accept
from ._annotation.measure import least_certain_place, measure
from ._annotation.points import seeds_from_points
from ._annotation.region import segment_region
from ._annotation.slices import fill_between_slices
from ._annotation.timelapse import propagate
from ._api.learning import Found, find_the_rest, learn
from ._api.model import Model
from ._api.refine import refine
from ._api.segmenter import Segmenter, segment
from ._api.settings import Settings
from ._api.touch_up import TouchUp, touch_up
from ._api.warm_up import warm_up
from ._blocks.overview import Overview
from ._blocks.tiled import TiledSegmenter
from ._paper.kernel import Kernel
from ._paper.problem import Problem
from ._paper.related_methods import graph_cut, squared_laplacian
from ._paper.result import Segmentation
from ._priors.user import SurePrior
from ._runtime.errors import Cancelled, ConvergenceError, InputError
from ._widget.layers import segment_layers
from ._widget.samples import sample_layers

__all__ = [
    "Cancelled",
    "ConvergenceError",
    "Found",
    "InputError",
    "Kernel",
    "Model",
    "Overview",
    "Problem",
    "Segmentation",
    "Segmenter",
    "Settings",
    "SurePrior",
    "TiledSegmenter",
    "TouchUp",
    "accept",
    "fill_between_slices",
    "find_the_rest",
    "graph_cut",
    "learn",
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
    "touch_up",
    "warm_up",
]
