"""From a caller's seeds and options to a design: which graph, which seeds, which prior."""

import functools
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _inputs
from ._affinity import KernelGraph
from ._arrays import Array, Integers
from ._automatic import Automatic
from ._design import Design
from ._graph import NeighbourGraph
from ._kernel import Kernel
from ._memory import require_memory
from ._system import HEAVIEST
from ._user_prior import Opinion, UserPrior, read_prior

Target: TypeAlias = Literal["regions", "objects", "classes"]
AnyPrior: TypeAlias = Literal["auto"] | UserPrior | None


class Request(NamedTuple):
    """A design, and how its labels 1, 2, ... are named."""

    design: Design
    #: The caller's own seeds, numbered as in the design.
    painted: Integers
    #: The values that the numbers stand for.
    used: Array
    #: Those, and any painted only outside the mask.
    label_values: Array


class Designer:
    """What all the designs for one image share."""

    def __init__(self, image: _inputs.Image, kernel: Kernel | None) -> None:
        if not isinstance(kernel, Kernel | None):
            raise ValueError(f"kernel must be a Kernel, such as Kernel.paper(), or None, not {kernel!r}.")
        self._image, self._squeezed = image, image.squeezed()
        self._graph = None if kernel is None else KernelGraph(image.values, kernel, image.spacing, image.mask)

    @functools.cached_property
    def _box(self) -> tuple[slice, ...]:
        """The part of the squeezed image that the automatic design has to look at."""
        shape, mask = self._squeezed.shape, self._squeezed.mask
        box = [slice(0, length) for length in shape]
        if mask is not None:
            for axis in range(mask.ndim):
                inside = np.flatnonzero(mask.any(tuple(other for other in range(mask.ndim) if other != axis)))
                box[axis] = slice(max(inside[0] - 1, 0), inside[-1] + 2)
        return tuple(box)

    @functools.cached_property
    def _automatic(self) -> Automatic:
        values, spacing, mask, _ = self._squeezed
        require_memory(40 * values[0][self._box].size, _inputs.TOO_LARGE)
        return Automatic(values[:, *self._box], spacing, None if mask is None else mask[self._box])

    def request(
        self,
        seeds: ArrayLike,
        target: Target,
        background: int | None,
        prior: AnyPrior,
        prior_weight: ArrayLike | None,
        trust: float,
    ) -> Request:
        """Check the arguments, which are those of `segment`, and design their system."""
        shape, mask = self._image.shape, self._image.mask
        _inputs.checked_choice("target", target, _inputs.TARGETS)
        trust = _inputs.checked_number("trust", trust, 1e-6, 1e6)
        background = None if background is None else _inputs.checked_label("background", background)
        weight = None if prior_weight is None else _checked_weight(prior_weight, shape)
        array = _inputs.numbers("seeds", seeds)
        runs, used = _, anywhere = _inputs.checked_labels("seeds", array, shape)
        if mask is not None:
            runs, used = _inputs.checked_labels("seeds", array * mask, shape)
        used, anywhere = used[used > 0], anywhere[anywhere > 0]

        if prior is None or isinstance(prior, str):
            if prior not in ("auto", None):
                raise ValueError(f'prior must be "auto", None or scores of your own, not {prior!r}.')
            if len(used) < 2:
                raise ValueError(_what_to_paint(used, anywhere))
            painted = runs.number(used)
            place = used.tolist().index(background) + 1 if background in used.tolist() else None
            design = self._from_seeds(painted, len(used), target, place, learn=prior is not None)
            design = design if weight is None else self._reweighted(design, weight)
        else:
            opinion = read_prior(prior, anywhere, background, shape)
            painted = runs.number(used := opinion.label_values)
            design = self._from_opinion(painted, opinion, weight)
        if design.prior is not None and trust != 1:
            design = design._replace(prior=design.prior._replace(weight=design.prior.weight * trust))
        label_values = np.union1d(used, anywhere)
        kind = _label_type(array.dtype, int(label_values[-1]))
        return Request(design, painted, used.astype(kind), label_values.astype(kind))

    def _from_seeds(
        self, seeds: Integers, count: int, target: Target, background: int | None, *, learn: bool
    ) -> Design:
        if self._graph is not None and not learn:
            return Design(self._graph, seeds)
        squeezed = seeds.reshape(self._squeezed.shape)
        design = self._automatic.design(squeezed[self._box], count, target=target, background=background, learn=learn)
        if design.seeds.shape != squeezed.shape:
            assert isinstance(design.graph, NeighbourGraph)
            grown, planes = (
                np.zeros(squeezed.shape, seeds.dtype),
                np.zeros((squeezed.ndim, *squeezed.shape), np.float32),
            )
            grown[self._box], planes[:, *self._box] = design.seeds, design.graph.planes
            design = Design(NeighbourGraph(planes), grown, design.prior)
        return design if self._graph is None else Design(self._graph, design.seeds.reshape(seeds.shape), design.prior)

    def _reweighted(self, design: Design, weight: float | Array) -> Design:
        if design.prior is None:
            return design
        free = design.free(self._image.mask).reshape(self._image.shape)
        # Where the learnt prior has no weight it may have no scores either.
        weight = np.broadcast_to(weight, free.shape)[free] * (np.asarray(design.prior.weight) > 0)
        return design._replace(prior=design.prior._replace(weight=weight.astype(np.float32)))

    def _from_opinion(self, seeds: Integers, opinion: Opinion, weight: float | Array | None) -> Design:
        design = self._from_seeds(seeds, len(opinion.label_values), "regions", None, learn=False)
        design = Design(design.graph, seeds.reshape(design.seeds.shape))
        if weight is None:
            opinion, weight = opinion.overturned(self._squeezed, seeds.reshape(self._squeezed.shape))
            weight *= 1 if self._graph is None else self._graph.stiffness
        prior = opinion.on(design.free(self._image.mask), weight)
        if not seeds.any() and not np.any(prior.weight):
            raise ValueError("There are no seeds, and the prior has no weight. Paint seeds, or raise prior_weight.")
        return design._replace(prior=prior)


def _checked_weight(prior_weight: ArrayLike, shape: tuple[int, ...]) -> float | Array:
    weight = _inputs.numbers("prior_weight", prior_weight)
    if not weight.min() >= 0:
        raise ValueError(f"prior_weight must be 0 or more everywhere, but it has the value {weight.min()}.")
    weight = np.minimum(weight, np.float64(HEAVIEST))
    return _inputs.same_shape("prior_weight", weight, shape).astype(np.float32) if weight.ndim else float(weight)


def _what_to_paint(inside: Array, anywhere: Array) -> str:
    if len(anywhere) > len(inside):
        lost = np.setdiff1d(anywhere, inside)[0]
        return f"Label {lost} is painted only outside the mask or on NaN pixels. Paint two labels inside the mask."
    if len(inside):
        return f"Only label {inside[0]} is painted. Paint the background, or a second object, with another label."
    return "There are no seeds. Paint a stroke in the object with one label, and one in the background with another."


def _label_type(seeds: np.dtype[np.generic], highest: int) -> np.dtype[np.generic]:
    """The seeds' type, unless a prior names a label that it cannot hold."""
    fits = seeds.kind != "b" and int(np.array(highest, np.uint64).astype(seeds)) == highest
    return seeds if fits else np.min_scalar_type(highest)
