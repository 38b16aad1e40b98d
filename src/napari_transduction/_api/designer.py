"""From a caller's seeds and options to a design: which graph, which seeds, which prior."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._grid import checks
from .._grid.boxes import Box, extent, whole, widen
from .._paper.affinity import KernelGraph
from .._paper.design import Design
from .._paper.graph import Graph, NeighbourGraph
from .._paper.kernel import Kernel
from .._paper.system import HEAVIEST
from .._priors import Method, PreparedImage, WeightsOnly, WholeImage, method_for
from .._priors.user import Opinion, read_prior
from .._runtime.arrays import Array, Integers
from .._runtime.errors import InputError
from .._runtime.memory import require_memory
from .options import Options


class LabelledDesign(NamedTuple):
    """A design, what it was made from, and how its labels 1, 2, ... are named."""

    image: checks.Image
    options: Options
    design: Design
    #: The caller's own seeds, numbered as in the design.
    painted: Integers
    #: The values that the numbers stand for.
    used: Array
    #: Those, and any painted only outside the mask.
    label_values: Array


class Designer:
    """What all the designs for one image share."""

    def __init__(self, image: checks.Image, kernel: Kernel | None) -> None:
        if not isinstance(kernel, Kernel | None):
            raise InputError(f"kernel must be a Kernel, such as Kernel.paper(), or None, not {kernel!r}.")
        self.image = image
        self._squeezed = image.squeezed()
        self._graph = None if kernel is None else KernelGraph(image.values, kernel, image.spacing, image.mask)
        # The latest automatic graph of `box`, and the same on the whole grid.
        self._padded: tuple[Graph, Graph] | None = None

    @functools.cached_property
    def box(self) -> Box:
        """The part of the squeezed image that the automatic design has to look at."""
        shape = self._squeezed.shape
        mask = self._squeezed.mask
        if mask is None:
            return whole(shape)
        axes = range(mask.ndim)
        lines = (np.flatnonzero(mask.any(tuple(other for other in axes if other != axis))) for axis in axes)
        return widen(tuple(slice(line[0], line[-1] + 1) for line in lines), [1] * mask.ndim, shape)

    @functools.cached_property
    def prepared(self) -> PreparedImage:
        """The part of the image within `box`."""
        values, spacing, mask, _ = self._squeezed
        require_memory(40 * values[0][self.box].size, checks.TOO_LARGE)
        return PreparedImage(values[:, *self.box], spacing, None if mask is None else mask[self.box])

    def cropped(self, seeds: Integers) -> Integers:
        """Bring an array of the image's shape to that of `prepared`."""
        return np.ascontiguousarray(seeds.reshape(self._squeezed.shape)[self.box]).reshape(self.prepared.shape)

    def request(self, seeds: ArrayLike, options: Options) -> LabelledDesign:
        """Check the seeds and any prior against the image, and design their system."""
        shape = self.image.shape
        mask = self.image.mask
        prior = options.prior
        background = options.background
        weight = None if options.prior_weight is None else _weight_on(shape, options.prior_weight)
        array = checks.numbers("seeds", seeds)
        runs, anywhere = checks.checked_labels("seeds", array, shape)
        runs, used = (runs, anywhere) if mask is None else checks.checked_labels("seeds", array * mask, shape)
        used = used[used > 0]
        anywhere = anywhere[anywhere > 0]

        if prior is None or isinstance(prior, str):
            method = method_for(options.target, prior)
            if background is not None and len(used) and method.finds_background:
                used = np.union1d(used, np.array([background], used.dtype))
            if len(used) < 2:
                raise InputError(_what_to_paint(used, anywhere))
            painted = runs.number(used)
            place = used.tolist().index(background) + 1 if background in used.tolist() else 0
            design = self._from_seeds(painted, method, place)
            design = design if weight is None else self._reweighted(design, weight)
        else:
            opinion = read_prior(prior, anywhere, background, shape)
            painted = runs.number(used := opinion.label_values)
            design = self._from_opinion(painted, opinion, weight)
        if design.prior is not None and options.trust != 1:
            design = design._replace(prior=design.prior._replace(weight=design.prior.weight * options.trust))
        label_values = np.union1d(used, anywhere)
        kind = _label_type(array.dtype, int(label_values[-1]))
        return LabelledDesign(self.image, options, design, painted, used.astype(kind), label_values.astype(kind))

    def _from_seeds(self, seeds: Integers, method: Method, background: int) -> Design:
        if self._graph is not None and isinstance(method, WeightsOnly):
            return Design(self._graph, seeds)
        prepared = self.prepared
        part = self.cropped(seeds)
        fitted = (method if prepared.free(part).any() else WeightsOnly()).fit(WholeImage(prepared, part), background)
        graph, grown, prior = fitted.design(prepared, whole(prepared.shape), part, part)
        if self._graph is not None:
            return Design(self._graph, self._pad(grown).reshape(seeds.shape), prior)
        if self._padded is None or self._padded[0] is not graph:
            assert isinstance(graph, NeighbourGraph)
            self._padded = graph, NeighbourGraph(self._pad(graph.planes))
        return Design(self._padded[1], self._pad(grown), prior)

    def _pad(self, values: Array) -> Array:
        """Bring an array whose last axes are those of `prepared` to the squeezed image's shape."""
        shape = self._squeezed.shape
        stack = values.shape[:-3]
        values = values.reshape(stack + extent(self.box))
        if self.box == whole(shape):
            return values
        padded = np.zeros(stack + shape, values.dtype)
        padded[whole(stack) + self.box] = values
        return padded

    def _reweighted(self, design: Design, weight: float | Array) -> Design:
        if design.prior is None:
            return design
        free = design.free(self.image.mask).reshape(self.image.shape)
        # Where the learnt prior has no weight it may have no scores either.
        weight = np.broadcast_to(weight, free.shape)[free] * (np.asarray(design.prior.weight) > 0)
        return design._replace(prior=design.prior._replace(weight=weight.astype(np.float32)))

    def _from_opinion(self, seeds: Integers, opinion: Opinion, weight: float | Array | None) -> Design:
        design = self._from_seeds(seeds, WeightsOnly(), 0)
        design = Design(design.graph, seeds.reshape(design.seeds.shape))
        if weight is None:
            opinion, weight = opinion.overturned(self._squeezed, seeds.reshape(self._squeezed.shape))
            weight *= 1 if self._graph is None else self._graph.stiffness
        prior = opinion.on(design.free(self.image.mask), weight)
        if not seeds.any() and not np.any(prior.weight):
            raise InputError("There are no seeds, and the prior has no weight. Paint seeds, or raise prior_weight.")
        return design._replace(prior=prior)


def _weight_on(shape: tuple[int, ...], prior_weight: ArrayLike) -> float | Array:
    weight = np.minimum(np.asarray(prior_weight), np.float64(HEAVIEST))
    return checks.same_shape("prior_weight", weight, shape).astype(np.float32) if weight.ndim else float(weight)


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
