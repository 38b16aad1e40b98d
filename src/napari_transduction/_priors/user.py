"""The forms that a caller's own prior may take, parsed into one that serves in memory, in blocks and in the widget."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._grid.checks import checked_label, checked_labels
from .._grid.labels import LabelMap, index_type
from .._grid.runs import Runs
from .._paper.result import Segmentation, two_best
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .dense import DensePrior

# Scores may overshoot 0 and 1 by this much, as resampled ones do.
_OVERSHOOT = 0.01


@dataclass(frozen=True, eq=False)
class SurePrior:
    """A label image as a prior: each pixel scores 1 for its own label.

    Its zeros stand for `background`, or for a label 0 of their own if none is given.
    """

    labels: ArrayLike


class Placer(Protocol):
    """Checks one array against the image's grid, and returns it on that grid. A `stack` may have one more axis."""

    def __call__(self, name: str, value: Any, /, *, stack: bool = False) -> Any:
        """`name` is for messages."""


@dataclass(frozen=True, eq=False)
class UserPrior:
    """Planes of scores, and what tells the label of each. The arrays may be lazy until `dense` is called."""

    #: Each is one plane or a stack of them. Without any, the one label image scores 1 everywhere.
    scores: tuple[Any, ...] = ()
    #: For each plane, an image of label values, if its label varies from pixel to pixel.
    labels: tuple[Any, ...] = ()
    #: The label value of each plane, or all that `labels` can hold. With None, the painted labels decide.
    keys: tuple[int, ...] | None = None
    #: The score that means certainty. With None it is found from the scores, which a part of them may not show.
    full_scale: float | None = None

    def map(self, function: Callable[[Any], Any]) -> "UserPrior":
        """Apply a function, such as a crop or a read, to every array."""
        return replace(self, scores=tuple(map(function, self.scores)), labels=tuple(map(function, self.labels)))

    def label_planes(self, ndim: int) -> int:
        """Count the planes that each belong to one label, on a grid of `ndim` axes."""
        return 0 if self.labels else sum(each.shape[0] if len(each.shape) > ndim else 1 for each in self.scores)

    def dense(self, painted: Array, background: int | None, shape: tuple[int, ...]) -> DensePrior:
        """Normalise the scores and index the labels, for a job whose seeds have the ascending values `painted`."""
        if not self.scores:
            return _from_label_image(self.labels[0], painted, background, shape)
        planes = [plane for each in self.scores for plane in each.reshape(-1, *shape)]
        if self.labels:
            label_map = LabelMap(np.union1d(painted, np.array(self.keys, np.uint64)), background)
            labels = [runs.decode(label_map.indices(runs.values)) for runs in map(Runs, self.labels)]
            rows = (len(planes), -1)
            return DensePrior(label_map, np.array(planes, np.float32).reshape(rows), np.reshape(labels, rows))
        keys, values = self._values(len(planes), painted, background)
        return _from_planes(planes, self.full_scale or full_scale_of(planes), keys, LabelMap(values, background))

    def _values(self, count: int, painted: Array, background: int | None) -> tuple[Array, Array]:
        """Give the label value of each of `count` planes, and all the job's values."""
        if self.keys is not None:
            keys = np.array(self.keys, np.uint64)
            values = np.union1d(painted, keys)
            # With no other label to take it, what one plane leaves goes to a label 0.
            if background or len(values) == 1:
                values = np.union1d(values, np.array([background or 0], np.uint64))
            return keys, values
        label_count = max(count, 2)
        values = painted if len(painted) == label_count else np.arange(1, label_count + 1, dtype=np.uint64)
        if not np.isin(painted, values).all():
            raise InputError(
                f"prior has scores for {label_count} labels, but the painted labels are {painted.tolist()}. "
                f"Paint with labels 1 to {label_count}, or pass the prior as {{label: scores}}."
            )
        return values[-count:], values


PriorLike: TypeAlias = Mapping[int, ArrayLike] | SurePrior | Segmentation | UserPrior | ArrayLike


def parse_prior(prior: PriorLike, place: Placer) -> UserPrior:
    """Take a prior in any form that `segment` does."""
    if isinstance(prior, SurePrior):
        prior = UserPrior(labels=(prior.labels,))
    elif isinstance(prior, Segmentation):
        label_map, indices, scores = two_best(prior)
        keys = tuple(map(int, label_map.values))
        prior = UserPrior(tuple(scores), tuple(label_map.to_values(indices)), keys, full_scale=1)
    elif isinstance(prior, Mapping):
        if not prior:
            raise InputError("prior is an empty mapping. Give scores for at least one label, or pass prior=None.")
        prior = UserPrior(tuple(prior.values()), keys=tuple(checked_label("Each key of prior", key) for key in prior))
    elif not isinstance(prior, UserPrior):
        prior = UserPrior((prior,))
    return replace(
        prior,
        scores=tuple(place("prior", each, stack=prior.keys is None) for each in prior.scores),
        labels=tuple(place("prior", each) for each in prior.labels),
    )


def full_scale_of(planes: list[Array]) -> float:
    """Find the score that means certainty: 1, or the top of an 8- or 16-bit file, or a mask's one value."""
    extremes = np.array([(plane.min(), plane.max()) for plane in planes], float)
    low, high = extremes.min(), extremes.max()
    if np.isnan(extremes).any():
        raise InputError(
            "prior holds NaNs. Replace them with scores, and set prior_weight to 0 where it knows nothing."
        )
    if low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return 1.0
    if low >= 0 and np.isfinite(high):
        if full_scale := integer_full_scale(high, float(np.max(sum(plane.astype(np.float32) for plane in planes)))):
            return full_scale
        if all(np.all((plane == 0) | (plane == high)) for plane in planes):
            return float(high)
    raise InputError(
        f"prior must hold scores from 0 to 1 (or filling 0 to 255), but its values run from {low:g} to {high:g}. "
        "Turn logits into probabilities with a sigmoid or softmax, and give a label image as SurePrior(labels)."
    )


def integer_full_scale(highest: float, highest_sum: float) -> int | None:
    """Give 255 or 65,535 if no score exceeds it, and some pixel's scores add up to more than half of it."""
    return next((top for top in (255, 65535) if highest <= top and highest_sum > top / 2), None)


def _from_label_image(image: Array, painted: Array, background: int | None, shape: tuple[int, ...]) -> DensePrior:
    runs, values = checked_labels("prior", image, shape)
    zero = np.uint64(background or 0)
    if background and values[0] == 0 and zero in values:
        raise InputError(
            f"background={background} is also an object in the prior. Paint the background with a label "
            f"that the prior does not use, such as {values[-1] + 1}."
        )
    label_map = LabelMap(np.union1d(painted, np.where(values == 0, zero, values)), background)
    indices = label_map.indices(np.where(runs.values == 0, zero, runs.values.astype(np.uint64)))
    labels = runs.decode(indices).reshape(1, -1)
    return DensePrior(label_map, np.broadcast_to(np.float32(1), labels.shape), labels)


def _from_planes(planes: list[Array], full_scale: float, keys: Array, label_map: LabelMap) -> DensePrior:
    """Give every label a row. Those without a plane share what the others leave of 1."""
    count = len(label_map)
    rows = label_map.indices(keys) - 1
    scores = np.zeros((count, planes[0].size), np.float32)
    for row, plane in zip(rows, planes, strict=True):
        np.clip(plane.reshape(-1) / np.float32(full_scale), 0, 1, out=scores[row])
    total = scores.sum(0)
    if len(left_out := np.setdiff1d(np.arange(count), rows)):
        scores[left_out] = np.maximum(1 - total, 0) / len(left_out)
        total = np.maximum(total, 1)
    np.divide(scores, total, out=scores, where=total > 0)
    return DensePrior(label_map, scores, np.arange(1, count + 1, dtype=index_type(count))[:, None])
