"""The options of a solve: their defaults and checks in `Options`, and their types as keywords beside it."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from numpy.typing import ArrayLike

from .._grid.checks import checked_choice, checked_label, checked_number, numbers
from .._paper.kernel import Kernel
from .._priors.learnt.teaching import Teaching
from .._priors.user import PriorLike
from .._runtime.errors import InputError

Target: TypeAlias = Literal["regions", "objects", "classes"]
Threshold: TypeAlias = Literal["fixed", "adaptive"]
AnyPrior: TypeAlias = Literal["auto"] | Teaching | PriorLike | None

TARGETS: tuple[str, ...] = get_args(Target)
THRESHOLDS: tuple[str, ...] = get_args(Threshold)
#: The lowest and highest value of each option that is a number.
LIMITS = {"trust": (1e-6, 1e6), "seed_weight": (1e-12, math.inf), "tolerance": (1e-5, 0.5)}


class ImageKeywords(TypedDict, total=False):
    """The keywords of `Segmenter`, which describe the image."""

    channel_axis: int | None
    spacing: ArrayLike | None
    mask: Any
    kernel: Kernel | None


class ScalarKeywords(TypedDict, total=False):
    """The options that are single values in every interface."""

    target: Target
    background: int | None
    trust: float
    seed_weight: float
    threshold: Threshold
    tolerance: float


class OptionKeywords(ScalarKeywords, total=False):
    """The fields of `Options`, for a function that passes them on."""

    prior: AnyPrior
    prior_weight: ArrayLike | None


class SolveKeywords(OptionKeywords, total=False):
    """The keywords of `Segmenter.segment`."""

    progress: Callable[[float], None] | None
    cancel: threading.Event | None


class SegmentKeywords(ImageKeywords, SolveKeywords, total=False):
    """The keywords of `segment`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Options:
    """See `segment`. What has to fit the image's shape is checked against it later."""

    target: Target = "regions"
    background: int | None = None
    prior: AnyPrior = "auto"
    prior_weight: ArrayLike | None = None
    trust: float = 1.0
    seed_weight: float = math.inf
    threshold: Threshold = "fixed"
    tolerance: float = 0.01

    def __post_init__(self) -> None:
        checked_choice("target", self.target, TARGETS)
        checked_choice("threshold", self.threshold, THRESHOLDS)
        for name, (low, high) in LIMITS.items():
            object.__setattr__(self, name, checked_number(name, getattr(self, name), low, high))
        if self.background is not None:
            object.__setattr__(self, "background", checked_label("background", self.background))
        if isinstance(self.prior, Teaching):
            target = None if self.target == Options.target else self.target
            object.__setattr__(self, "background", agreed_with(self.prior, target, self.background))
            object.__setattr__(self, "target", self.prior.target)
        if isinstance(self.prior, str) and self.prior != "auto":
            raise InputError(f'prior must be "auto", None, a Model or scores of your own, not {self.prior!r}.')
        if self.prior_weight is not None and not (lowest := numbers("prior_weight", self.prior_weight).min()) >= 0:
            raise InputError(f"prior_weight must be 0 or more everywhere, but it has the value {lowest}.")


def agreed_with(model: Teaching, target: str | None, background: int | None) -> int | None:
    """Refuse a target or a background that contradicts a model's, and give the background that either names."""
    if target not in (None, model.target):
        raise InputError(f"The model finds {model.target}, but the target is {target}. Leave the target out.")
    if background and model.background and background != model.background:
        raise InputError(f"The model's background is label {model.background}, not {background}. Leave yours out.")
    return background or model.background
