"""From a caller's seeds and options to a design: which graph, which seeds, which prior."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._grid.boxes import Box, bounding_box, extent, overlap, padded, whole, widen, within
from .._grid.checks import checked_labels, numbers, same_shape
from .._grid.enclosure import Enclosure
from .._grid.image import TOO_LARGE, CheckedImage, is_grey
from .._grid.labels import LabelMap, holding
from .._grid.volume import VolumeAxes
from .._paper.affinity import KernelGraph
from .._paper.design import Design
from .._paper.graph import Graph, NeighbourGraph
from .._paper.kernel import Kernel
from .._paper.label_groups import Solved
from .._priors import Method, PreparedImage, Teaching, Trained, WeightsOnly, WholeImage, method_for
from .._priors.corrections import corrected
from .._priors.dense import DensePrior
from .._priors.learnt.finder import Finder
from .._priors.method import Piece
from .._priors.user import parse_prior
from .._runtime.arrays import Array, Integers
from .._runtime.errors import InputError
from .._runtime.memory import require_memory
from .enclosures import Boxes, checked_enclosures
from .labelled_design import LabelledDesign
from .options import Options

_PREPARED_BYTES_PER_PIXEL = 40


class Designer:
    """Designs the systems of one image, and keeps what they share."""

    def __init__(self, image: CheckedImage, kernel: Kernel | None) -> None:
        if not isinstance(kernel, Kernel | None):
            raise InputError(f"kernel must be a Kernel, such as Kernel.paper(), or None, not {kernel!r}.")
        self.image = image
        self._kernel = kernel
        self._squeezed = image.squeezed()
        self._graph = None if kernel is None else KernelGraph(image.values, kernel, image.spacing, image.mask)
        # The latest automatic graph of `box`, and the same on the whole grid.
        self._padded: tuple[Graph, Graph] | None = None
        self._solved: Solved = {}

    @functools.cached_property
    def box(self) -> Box:
        """The part of the squeezed image that a method has to look at: the mask, with a margin of one pixel."""
        shape = self._squeezed.shape
        mask = self._squeezed.mask
        return whole(shape) if mask is None else widen(bounding_box(mask), [1] * mask.ndim, shape)

    @functools.cached_property
    def prepared(self) -> PreparedImage:
        """The part of the image within `box`."""
        values, spacing, mask, *_ = self._squeezed
        require_memory(_PREPARED_BYTES_PER_PIXEL * values[0][self.box].size, TOO_LARGE)
        return PreparedImage(values[:, *self.box], spacing, None if mask is None else mask[self.box])

    def for_model(self, model: Teaching | None) -> "Designer":
        """Give the designer of the image as a model takes it: equal channels are one, unless the model has more."""
        return (self._grey or self) if model is None or model.channels == 1 else self

    @functools.cached_property
    def _grey(self) -> "Designer | None":
        values = self.image.values
        return (
            Designer(self.image._replace(values=values[:1]), self._kernel)
            if len(values) > 1 and is_grey(values)
            else None
        )

    def cropped(self, seeds: Integers) -> Integers:
        """Bring an array of the image's shape to that of `prepared`."""
        return np.ascontiguousarray(seeds.reshape(self._squeezed.shape)[self.box]).reshape(self.prepared.shape)

    def uncropped(self, values: Array) -> Array:
        """Bring an array of the shape of `prepared` to the image's, with 0 round it."""
        return self._pad(values).reshape(self.image.shape)

    def to_prepared(self, pixels: Integers) -> Integers:
        """Bring pixels of the image, as (N, ndim), to the axes of `prepared`. Those outside it are left out."""
        flat = np.ravel_multi_index(tuple(pixels.T), self.image.shape)
        moved = np.transpose(np.unravel_index(flat, self._squeezed.shape)) - [part.start for part in self.box]
        inside = np.all((moved >= 0) & (moved < extent(self.box)), 1)
        return np.pad(moved[inside], [(0, 0), (3 - len(self.box), 0)])

    def from_prepared(self, pixels: Integers) -> Integers:
        """Undo `to_prepared`."""
        moved = pixels[:, 3 - len(self.box) :] + [part.start for part in self.box]
        flat = np.ravel_multi_index(tuple(moved.T), self._squeezed.shape)
        return np.transpose(np.unravel_index(flat, self.image.shape))

    def design(
        self, seeds: ArrayLike | None, options: Options, boxes: Boxes | None = None, *, find: bool = True
    ) -> LabelledDesign:
        """Check the seeds, the boxes and any prior against the image, and design their system.

        Without `find`, the seeds hold a model's objects already.
        """
        model = options.prior if isinstance(options.prior, Teaching) else None
        if model is not None and (designer := self.for_model(model)) is not self:
            return designer.design(seeds, options, boxes, find=find)
        shape = self.image.shape
        mask = self.image.mask
        weight = None if options.prior_weight is None else np.asarray(options.prior_weight)
        if weight is not None and weight.ndim:
            same_shape("prior_weight", weight, shape)
        array = np.zeros(shape, np.uint8) if seeds is None else numbers("seeds", seeds)
        enclosures = checked_enclosures(boxes, shape, options.background)
        if model is not None:
            model.check_suits(len(self.image.values), shape)
            if model.target == "objects" and find:
                array = self._with_finds(array, model, options.background)
        runs, anywhere = checked_labels("seeds", array, shape)
        runs, inside = (runs, anywhere) if mask is None else checked_labels("seeds", array * mask, shape)
        inside = inside[inside > 0]
        anywhere = anywhere[anywhere > 0]
        method = method_for(options.target, options.prior)
        if enclosures and (model or not isinstance(method, Trained)):
            raise InputError('boxes need prior="auto", with regions or objects as the target.')

        if options.prior is None or isinstance(options.prior, str | Teaching):
            if model is None:
                label_map = _labels_to_solve(inside, anywhere, list(enclosures), options.background, method)
            else:
                label_map = _labels_with(model, inside, options.background)
                method = method_for(options.target, model, label_map)
            if isinstance(method, Trained):
                method = method._replace(enclosures=self._placed(enclosures, label_map))
            painted = label_map.seed_indices(runs)
            design = self._by_method(painted, method, label_map.background_index)
        else:
            prior = parse_prior(options.prior, self._checked).dense(anywhere, options.background, shape)
            label_map = prior.label_map
            painted = label_map.seed_indices(runs)
            design = self._by_user_prior(painted, prior, correct=weight is None)
        design = design.reweighted(mask, weight, options.trust)
        if not (len(inside) or enclosures or model) and design.prior is not None and not np.any(design.prior.weight):
            raise InputError("There are no seeds, and the prior has no weight. Paint seeds, or raise prior_weight.")

        label_values = np.union1d(label_map.values, anywhere)
        dtype = holding(array.dtype, int(label_values[-1]))
        label_map = replace(label_map, values=label_map.values.astype(dtype))
        return LabelledDesign(self.image, options, design, painted, label_map, label_values.astype(dtype), self._solved)

    def _with_finds(self, seeds: Array, model: Teaching, background: int | None) -> Array:
        """Add a click with a new label in each object that a model finds and that holds no seed."""
        runs, values = checked_labels("seeds", seeds, self.image.shape)
        label_map = LabelMap(np.union1d(values[values > 0], np.array([background or 1], np.uint64)), background)
        sample = WholeImage(self.prepared, self.cropped(label_map.seed_indices(runs)), self.image.pixel_size)
        finds = Finder.fit(model, sample).find(Piece(sample.prepared, sample.seeds), label_map.background_index)
        pixels = np.unique(self.from_prepared(finds.pixels[finds.scores >= model.least_score]), axis=0)
        highest = max(int(values[-1]), background or 0)
        marked = seeds.astype(holding(seeds.dtype, highest + len(pixels)))
        marked[*pixels.T] = np.uint64(highest) + np.arange(1, len(pixels) + 1, dtype=np.uint64)
        return marked

    def _by_method(self, seeds: Integers, method: Method, background_index: int) -> Design:
        if self._graph is not None and isinstance(method, WeightsOnly):
            return Design(self._graph, seeds)
        prepared = self.prepared
        cropped = self.cropped(seeds)
        if not prepared.free(cropped).any():
            method = WeightsOnly()
        fitted = method.fit(WholeImage(prepared, cropped, self.image.pixel_size), background_index)
        graph, grown, prior = fitted.design(prepared, whole(prepared.shape), cropped, cropped)
        if self._graph is not None:
            return Design(self._graph, self._pad(grown).reshape(seeds.shape), prior)
        if self._padded is None or self._padded[0] is not graph:
            assert isinstance(graph, NeighbourGraph)
            self._padded = graph, NeighbourGraph(self._pad(graph.planes))
        return Design(self._padded[1], self._pad(grown), prior)

    def _by_user_prior(self, seeds: Integers, prior: DensePrior, *, correct: bool) -> Design:
        """With `correct`, a stroke that contradicts the prior takes the mistake that it lies in."""
        design = self._by_method(seeds, WeightsOnly(), 0)
        if correct:
            prior = corrected(prior, self._squeezed, seeds)
        return prior.added_to(design, self.image.mask)

    def _placed(self, enclosures: Mapping[int, Enclosure], label_map: LabelMap) -> dict[int, Enclosure]:
        """Bring enclosures, by label value, to the grid of `prepared`, by label index."""
        axes = VolumeAxes(self.image.shape)
        seen = (slice(0, 1),) * (3 - len(self.box)) + self.box
        placed = {}
        for value, (box, inside) in enclosures.items():
            box = axes.to_volume(box)
            shared = overlap(box, seen)
            if shared is None or not (inside := inside.reshape(extent(box))[within(shared, box)]).any():
                raise InputError(f"The box of label {value} lies outside the mask.")
            placed[int(label_map.indices(np.array([value], np.uint64))[0])] = Enclosure(within(shared, seen), inside)
        return placed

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


def _labels_with(model: Teaching, painted: Array, background: int | None) -> LabelMap:
    """Take the painted labels and a model's classes. Objects lie on a background, which is label 0 unless named."""
    own = model.label_values if model.target == "classes" else np.array([background or 0], np.uint64)
    return LabelMap(np.union1d(painted, own), background)


def _labels_to_solve(
    inside: Array, anywhere: Array, boxed: list[int], background: int | None, method: Method
) -> LabelMap:
    """Take the labels that are boxed or painted `inside` the mask, and a background if the method can find one.

    That background is label 0 if it is needed and not named: round a box, or round the only label.
    """
    values = np.union1d(inside, np.array(boxed, np.uint64))
    lost = np.setdiff1d(anywhere, values)
    if len(values) and method.finds_background and (background or boxed or (len(values) == 1 and not len(lost))):
        values = np.union1d(values, np.array([background or 0], np.uint64))
    if len(values) >= 2:
        return LabelMap(values, background)
    if len(lost):
        raise InputError(
            f"Label {lost[0]} is painted only outside the mask or on NaN pixels. Paint it inside the mask."
        )
    if len(values):
        remedy = "an object" if values[0] == background else "the background, or a second object,"
        raise InputError(f"Only label {values[0]} is painted. Paint {remedy} with another label.")
    raise InputError("There are no seeds. Click or paint an object, or draw a box round it.")
