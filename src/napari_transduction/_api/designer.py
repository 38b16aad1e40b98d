"""From a caller's seeds and options to a design: which graph, which seeds, which prior."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import Box, bounding_box, extent, padded, whole, widen
from .._grid.checks import checked_labels, numbers, same_shape
from .._grid.image import TOO_LARGE, CheckedImage
from .._grid.labels import LabelMap
from .._paper.affinity import KernelGraph
from .._paper.design import Design
from .._paper.graph import Graph, NeighbourGraph
from .._paper.kernel import Kernel
from .._priors import Method, PreparedImage, WeightsOnly, WholeImage, method_for
from .._priors.dense import DensePrior
from .._priors.user import parse_prior
from .._runtime.arrays import Array, Integers
from .._runtime.errors import InputError
from .._runtime.memory import require_memory
from .labelled_design import LabelledDesign
from .options import Options

_PREPARED_BYTES_PER_PIXEL = 40


class Designer:
    """Designs the systems of one image, and keeps what they share."""

    def __init__(self, image: CheckedImage, kernel: Kernel | None) -> None:
        if not isinstance(kernel, Kernel | None):
            raise InputError(f"kernel must be a Kernel, such as Kernel.paper(), or None, not {kernel!r}.")
        self.image = image
        self._squeezed = image.squeezed()
        self._graph = None if kernel is None else KernelGraph(image.values, kernel, image.spacing, image.mask)
        # The latest automatic graph of `box`, and the same on the whole grid.
        self._padded: tuple[Graph, Graph] | None = None

    @functools.cached_property
    def box(self) -> Box:
        """The part of the squeezed image that a method has to look at: the mask, with a margin of one pixel."""
        shape = self._squeezed.shape
        mask = self._squeezed.mask
        return whole(shape) if mask is None else widen(bounding_box(mask), [1] * mask.ndim, shape)

    @functools.cached_property
    def prepared(self) -> PreparedImage:
        """The part of the image within `box`."""
        values, spacing, mask, _ = self._squeezed
        require_memory(_PREPARED_BYTES_PER_PIXEL * values[0][self.box].size, TOO_LARGE)
        return PreparedImage(values[:, *self.box], spacing, None if mask is None else mask[self.box])

    def cropped(self, seeds: Integers) -> Integers:
        """Bring an array of the image's shape to that of `prepared`."""
        return np.ascontiguousarray(seeds.reshape(self._squeezed.shape)[self.box]).reshape(self.prepared.shape)

    def design(self, seeds: ArrayLike, options: Options) -> LabelledDesign:
        """Check the seeds and any prior against the image, and design their system."""
        shape = self.image.shape
        mask = self.image.mask
        weight = None if options.prior_weight is None else np.asarray(options.prior_weight)
        if weight is not None and weight.ndim:
            same_shape("prior_weight", weight, shape)
        array = numbers("seeds", seeds)
        runs, anywhere = checked_labels("seeds", array, shape)
        runs, inside = (runs, anywhere) if mask is None else checked_labels("seeds", array * mask, shape)
        inside = inside[inside > 0]
        anywhere = anywhere[anywhere > 0]

        if options.prior is None or isinstance(options.prior, str):
            method = method_for(options.target, options.prior)
            label_map = _labels_to_solve(inside, anywhere, options.background, method)
            painted = label_map.seed_indices(runs)
            design = self._by_method(painted, method, label_map.background_index)
        else:
            prior = parse_prior(options.prior, self._checked).dense(anywhere, options.background, shape)
            label_map = prior.label_map
            painted = label_map.seed_indices(runs)
            design = self._by_user_prior(painted, prior, correct=weight is None)
        design = design.reweighted(mask, weight, options.trust)
        if not len(inside) and design.prior is not None and not np.any(design.prior.weight):
            raise InputError("There are no seeds, and the prior has no weight. Paint seeds, or raise prior_weight.")

        label_values = np.union1d(label_map.values, anywhere)
        dtype = _label_type(array.dtype, int(label_values[-1]))
        label_map = replace(label_map, values=label_map.values.astype(dtype))
        return LabelledDesign(self.image, options, design, painted, label_map, label_values.astype(dtype))

    def _by_method(self, seeds: Integers, method: Method, background_index: int) -> Design:
        if self._graph is not None and isinstance(method, WeightsOnly):
            return Design(self._graph, seeds)
        prepared = self.prepared
        cropped = self.cropped(seeds)
        if not prepared.free(cropped).any():
            method = WeightsOnly()
        fitted = method.fit(WholeImage(prepared, cropped), background_index)
        graph, grown, prior = fitted.design(prepared, whole(prepared.shape), cropped, cropped)
        if self._graph is not None:
            return Design(self._graph, self._pad(grown).reshape(seeds.shape), prior)
        if self._padded is None or self._padded[0] is not graph:
            assert isinstance(graph, NeighbourGraph)
            self._padded = graph, NeighbourGraph(self._pad(graph.planes))
        return Design(self._padded[1], self._pad(grown), prior)

    def _by_user_prior(self, seeds: Integers, prior: DensePrior, *, correct: bool) -> Design:
        """With `correct`, a stroke that contradicts the prior takes the region that it lands in."""
        design = self._by_method(seeds, WeightsOnly(), 0)
        if not correct:
            return prior.added_to(design, self.image.mask)
        from .._priors.corrections import corrected  # SciPy's filters are slow to import

        prior, active = corrected(prior, self._squeezed, seeds.reshape(self._squeezed.shape))
        return prior.added_to(design, self.image.mask, active)

    def _pad(self, values: Array) -> Array:
        """Bring an array whose last axes are those of `prepared` to the squeezed image's shape."""
        stack = whole(values.shape[:-3])
        everything = whole(self._squeezed.shape)
        values = values.reshape(extent(stack + self.box))
        return values if self.box == everything else padded(values, stack + self.box, stack + everything)

    def _checked(self, name: str, value: Any, *, stack: bool = False) -> Array:
        """See `Placer`."""
        array = numbers(name, value)
        shape = self.image.shape
        if not stack:
            return same_shape(name, array, shape)
        if shape not in (array.shape, array.shape[1:]):
            raise InputError(
                f"The shape of {name} is {array.shape}. It must be the image's, {shape}, or have one more axis, first, "
                "with a plane for each label."
            )
        return array


def _labels_to_solve(inside: Array, anywhere: Array, background: int | None, method: Method) -> LabelMap:
    """Take the labels painted `inside` the mask, and a background that the method can find, if that makes two."""
    if background is not None and len(inside) and method.finds_background:
        inside = np.union1d(inside, np.array([background], inside.dtype))
    if len(inside) >= 2:
        return LabelMap(inside, background)
    if len(anywhere) > len(inside):
        lost = np.setdiff1d(anywhere, inside)[0]
        raise InputError(
            f"Label {lost} is painted only outside the mask or on NaN pixels. Paint two labels inside the mask."
        )
    if len(inside):
        raise InputError(
            f"Only label {inside[0]} is painted. Paint the background, or a second object, with another label."
        )
    raise InputError(
        "There are no seeds. Paint a stroke in the object with one label, and one in the background with another."
    )


def _label_type(seeds: np.dtype[np.generic], highest: int) -> np.dtype[np.generic]:
    """The seeds' type, unless a prior names a label that it cannot hold."""
    fits = seeds.kind != "b" and int(np.array(highest, np.uint64).astype(seeds)) == highest
    return seeds.newbyteorder("=") if fits else np.min_scalar_type(highest)
