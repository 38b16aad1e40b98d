"""The forms that a caller's own prior may take, brought to one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._grid.checks import Image, checked_label, checked_labels, numbers, same_shape
from .._grid.runs import index_type
from .._paper.design import Prior
from .._paper.result import Segmentation, leaders
from .._runtime.arrays import Array, Bools, Floats, Integers
from .._runtime.errors import InputError

# Scores may overshoot 0 and 1 by this much, as resampled ones do.
_SLACK = 0.01
# The default weight against links of 1: outlines move about three pixels to reach an edge, and no further.
DEFAULT_WEIGHT = 0.07


@dataclass(frozen=True, eq=False)
class SurePrior:
    """A label image as a prior: each pixel scores 1 for its own label.

    Its zeros stand for `background`, or for a label 0 of their own if none is given.
    """

    labels: ArrayLike


UserPrior: TypeAlias = Mapping[int, ArrayLike] | SurePrior | Segmentation | ArrayLike


class Opinion(NamedTuple):
    """A prior on the whole grid; see `Prior`. Where it has nothing to say, all of a pixel's scores are 0."""

    #: The values of the labels 1, 2, ...: the prior's own and the painted ones.
    label_values: Array
    scores: Floats
    labels: Integers

    def favourite(self) -> Integers:
        """Give each pixel's best label, or 0 where the prior has nothing to say."""
        size = self.scores.shape[1]
        best = np.zeros(size, np.float32)
        predicted = np.zeros(size, self.labels.dtype)
        for row, label in zip(self.scores, self.labels, strict=True):
            np.copyto(predicted, label, where=row > best)
            np.maximum(best, row, out=best)
        return predicted

    def overturned(self, image: Image, seeds: Integers) -> tuple["Opinion", Floats]:
        """Hand each region that a stroke contradicts to that stroke, and choose a weight for every pixel."""
        from .corrections import find_mistakes

        predicted = self.favourite().reshape(seeds.shape) * (True if image.mask is None else image.mask)
        weight = np.full(seeds.shape, DEFAULT_WEIGHT, np.float32)
        amended = self
        for box, region, border, label in find_mistakes(image, predicted, seeds):
            if amended is self:
                amended = self._replace(scores=self.scores.copy(), labels=self.labels.copy())
            scores = amended.scores.reshape(-1, *seeds.shape)[:, *box]
            scores[:, region] = 0
            if self.labels.shape == self.scores.shape:
                scores[0][region] = 1
                amended.labels[0].reshape(seeds.shape)[box][region] = label
            else:
                scores[label - 1][region] = 1
            weight[box][border] = 0
        return amended, weight

    def on(self, free: Bools, weight: float | Array) -> Prior:
        """Keep the `free` pixels. `weight` is a number, or one for each pixel of the grid."""
        free = free.reshape(-1)
        scores = np.stack([row[free] for row in self.scores])
        labels = self.labels if self.labels.shape != self.scores.shape else np.stack([row[free] for row in self.labels])
        weight = weight.reshape(-1)[free] if isinstance(weight, np.ndarray) else weight
        return Prior(scores, labels, np.where(scores.any(0), np.float32(weight), np.float32(0)))


def read_prior(prior: UserPrior, painted: Array, background: int | None, shape: tuple[int, ...]) -> Opinion:
    """Check a prior against the `painted` label values and the image's shape."""
    if isinstance(prior, SurePrior):
        return _from_labels(numbers("prior", prior.labels), painted, background, shape)
    if isinstance(prior, Segmentation):
        same_shape("prior", prior.labels, shape)
        values, labels, scores = leaders(prior)
        every = np.union1d(painted, values)
        return Opinion(every, scores, (np.searchsorted(every, values) + 1).astype(index_type(len(every)))[labels])
    if isinstance(prior, Mapping):
        if not prior:
            raise InputError("prior is an empty mapping. Give scores for at least one label, or pass prior=None.")
        named = [checked_label("Each key of prior", label) for label in prior]
        planes = [same_shape("prior", numbers("prior", plane), shape) for plane in prior.values()]
        # With nobody else to take it, what one plane leaves goes to a label 0.
        extra = [background] if background else [0] if len({*named, *painted.tolist()}) == 1 else []
        return _from_planes(planes, named, np.union1d(painted, np.array(named + extra, np.uint64)))
    stack = numbers("prior", prior)
    single = stack.shape == shape or stack.shape == (1, *shape)
    if not single and stack.shape[1:] != shape:
        raise InputError(
            f"The shape of prior is {stack.shape}. It must be the image's, {shape}, or have one more axis, first, "
            "with a plane for each label."
        )
    count = 2 if single else len(stack)
    values = painted if len(painted) == count else np.arange(1, count + 1, dtype=np.uint64)
    if not np.isin(painted, values).all():
        raise InputError(
            f"prior has scores for {count} labels, but the painted labels are {painted.tolist()}. "
            f"Paint with labels 1 to {count}, or pass the prior as {{label: scores}}."
        )
    planes = list(stack.reshape(-1, *shape))
    return _from_planes(planes, values[-len(planes) :].tolist(), values)


def _from_labels(image: Array, painted: Array, background: int | None, shape: tuple[int, ...]) -> Opinion:
    runs, values = checked_labels("prior", image, shape)
    nothing = np.uint64(background or 0)
    if background and values[0] == 0 and nothing in values:
        raise InputError(
            f"background={background} is also an object in the prior. Paint the background with a label "
            f"that the prior does not use, such as {values[-1] + 1}."
        )
    every = np.union1d(painted, np.where(values == 0, nothing, values))
    numbered = np.searchsorted(every, np.where(runs.values == 0, nothing, runs.values.astype(np.uint64))) + 1
    labels = runs.paint(numbered.astype(index_type(len(every)))).reshape(1, -1)
    return Opinion(every, np.broadcast_to(np.float32(1), labels.shape), labels)


def _from_planes(planes: list[Array], named: list[int], values: Array) -> Opinion:
    full = full_scale(planes)
    rows = np.searchsorted(values, np.array(named, np.uint64))
    scores = np.zeros((len(values), planes[0].size), np.float32)
    for row, plane in zip(rows, planes, strict=True):
        np.clip(plane.reshape(-1) / np.float32(full), 0, 1, out=scores[row])
    total = scores.sum(0)
    if len(left_out := np.setdiff1d(np.arange(len(values)), rows)):
        scores[left_out] = np.maximum(1 - total, 0) / len(left_out)
        total = np.maximum(total, 1)
    np.divide(scores, total, out=scores, where=total > 0)
    return Opinion(values, scores, np.arange(1, len(values) + 1, dtype=index_type(len(values)))[:, None])


def full_scale(planes: list[Array]) -> float:
    """The value that stands for certainty: 1, or the top of an 8- or 16-bit file, or a mask's one value."""
    extremes = np.array([(plane.min(), plane.max()) for plane in planes], float)
    low, high = extremes.min(), extremes.max()
    if np.isnan(extremes).any():
        raise InputError(
            "prior holds NaNs. Replace them with scores, and set prior_weight to 0 where it knows nothing."
        )
    if low >= -_SLACK and high <= 1 + _SLACK:
        return 1.0
    if low >= 0 and np.isfinite(high):
        for full in (255, 65535):
            if high <= full and sum(plane.astype(np.float32) for plane in planes).max() > full / 2:  # type: ignore[union-attr]
                return full
        if all(np.all((plane == 0) | (plane == high)) for plane in planes):
            return float(high)
    raise InputError(
        f"prior must hold scores from 0 to 1 (or filling 0 to 255), but its values run from {low:g} to {high:g}. "
        "Turn logits into probabilities with a sigmoid or softmax, and pass a label image as SurePrior(labels), "
        "or on the command line as --prior-labels."
    )
