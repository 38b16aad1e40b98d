"""Adding one image's examples to a model."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from .._grid.checks import checked_labels, numbers
from .._grid.labels import LabelMap
from .._priors import WholeImage
from .._priors.classes import strokes_of
from .._priors.learnt import exemplars
from .._priors.learnt.adaptation import Adaptation, adapted
from .._priors.learnt.examples import Lesson
from .._priors.learnt.exemplars import Part
from .._priors.learnt.finder import LIKELY, Finder, Finds, adapted_to_objects
from .._priors.learnt.object_size import likeliest_objects
from .._priors.learnt.self_training import adapted_to_classes
from .._priors.learnt.standard import Standard
from .._priors.learnt.teaching import TaughtImage
from .._priors.learnt.viewpoint import Viewpoint
from .._priors.method import Piece
from .._runtime.arrays import Array, Bools, Integers
from .._runtime.errors import InputError
from .designer import Designer
from .model import Model
from .options import Options

# A few correcting strokes weigh at least this share of an earlier image's examples.
_LEAST_SHARE = 0.25
# Objects this near to a clicked one, in pixels of the view, may touch it.
_NEIGHBOURHOOD = 5 * exemplars.SIZE


class Teacher:
    """An image and its seeds. With `finished`, they are whole labels, and 0 stands for `background`."""

    def __init__(self, designer: Designer, seeds: object, background: int | None, *, finished: bool = False) -> None:
        image = designer.image
        array = np.zeros(image.shape, np.uint8) if seeds is None else numbers("seeds", seeds)
        _, values = checked_labels("seeds", array, image.shape)
        if finished and values[0] == 0:
            if background is None:
                raise InputError("In finished labels 0 is the background. Name a label for it with `background`.")
            array = np.where(array == 0, np.uint64(background), array.astype(np.uint64))
        runs, values = checked_labels("seeds", array if image.mask is None else array * image.mask, image.shape)
        self.painted = values[values > 0]
        self._designer = designer
        self._background = background
        self._finished = finished
        self._label_map = LabelMap(np.union1d(self.painted, np.array([background or 1], np.uint64)), background)
        seeds = designer.cropped(self._label_map.seed_indices(runs))
        self._sample = WholeImage(designer.prepared, seeds, image.pixel_size)

    def classes(self, model: Model) -> Model:
        """Add the seeds as examples of classes."""
        adaptation = adapted_to_classes(model, self._sample) if model.images else self._as_first(1.0)
        strokes = strokes_of(self._sample, adaptation.viewpoint)
        lesson = strokes.lesson(adaptation.standard)
        lesson = lesson._replace(labels=self._label_map.to_values(lesson.labels))
        return self._with(model, lesson, adaptation)

    def objects(self, model: Model, rejected: Integers) -> tuple[Model, Adaptation]:
        """Add the seeded objects as examples, and those at the `rejected` pixels (N, 3) as counter-examples."""
        seeds = self._sample.seeds
        background = seeds == (self._label_map.background_index or -1)
        wanted = np.where(background, 0, seeds).astype(np.int32)
        objects: Integers = wanted
        unwanted = np.zeros_like(background)
        if not self._finished and (wanted.any() or len(rejected)):
            objects, unwanted = self._outlined(wanted, background, rejected, rejected[:0])
            objects = likeliest_objects(Piece(self._sample.prepared, wanted), objects)
            # One click takes touching objects together, so they are outlined again once their neighbours are found.
            rough, adaptation = self._with_objects(model, objects, background, unwanted)
            pixels, scores = self.find(rough, adaptation, rejected)
            reach = np.ceil(_NEIGHBOURHOOD * adaptation.viewpoint.zoom / self._sample.prepared.spacing).astype(int)
            near = ndimage.maximum_filter((objects > 0) | unwanted, 2 * reach + 1)[*pixels.T]
            objects, unwanted = self._outlined(wanted, background, rejected, pixels[near & (scores >= LIKELY)])
        return self._with_objects(model, objects, background, unwanted)

    def find(self, model: Model, adaptation: Adaptation | None, rejected: Integers) -> Finds:
        """Find the objects that hold neither a seed nor a `rejected` pixel."""
        seeds = _with_clicks(self._sample.seeds.astype(np.int32), rejected)
        finder = Finder.fit(model, self._sample, adaptation)
        return finder.find(Piece(self._sample.prepared, seeds), self._label_map.background_index)

    def _outlined(
        self, wanted: Integers, background: Bools, rejected: Integers, others: Integers
    ) -> tuple[Integers, Bools]:
        """Segment the `wanted` objects and mark the `rejected` ones. Clicks in `others` keep their neighbours apart."""
        last_wanted = int(wanted.max()) + 1
        seeds = np.where(wanted > 0, wanted + 1, background)
        seeds = _with_clicks(seeds, rejected, last_wanted + 1)
        last_rejected = last_wanted + len(rejected)
        seeds = _with_clicks(seeds, others, last_rejected + 1)
        designer = self._designer
        design = designer.design(designer.uncropped(seeds), Options(target="objects", background=1))
        labels = designer.cropped(design.solve().labels)
        objects = np.where((labels > 0) & (labels <= last_wanted), labels - 1, 0)
        return objects, (labels > last_wanted) & (labels <= last_rejected)

    def _with_objects(
        self, model: Model, objects: Integers, background: Bools, unwanted: Bools
    ) -> tuple[Model, Adaptation]:
        adaptation = self._for_objects(model, objects)
        view = adaptation.viewpoint.view(Piece(self._sample.prepared, self._sample.seeds))
        examples = exemplars.exemplars(view, objects, {Part.BACKGROUND: background, Part.REJECTED: unwanted})
        taught = self._with(model, examples.lesson(adaptation.standard), adaptation)
        if not exemplars.can_teach(taught.lesson.labels):
            raise InputError("The marked objects have no outline to learn from. Paint the background round them.")
        return taught, adaptation

    def _for_objects(self, model: Model, objects: Integers) -> Adaptation:
        """Zoom to the objects' median size. What a model expects counts as one more object."""
        sizes = exemplars.sizes_of(objects, self._sample.prepared.spacing).tolist()
        if not model.images:
            if not sizes:
                raise InputError("No object is marked. Click in about five of them, each with a label of its own.")
            return self._as_first(exemplars.zoom_for(np.median(sizes)))
        sizes.append(exemplars.SIZE * adapted_to_objects(model, self._sample).viewpoint.zoom)
        return adapted(model, self._sample, exemplars.zoom_for(np.median(sizes)))

    def _as_first(self, zoom: float) -> Adaptation:
        viewpoint = Viewpoint(zoom)
        sample = viewpoint.view(Piece(self._sample.prepared, self._sample.seeds)).sample
        return Adaptation(viewpoint, Standard.of(sample), self._sample.scale.low, self._sample.scale.span)

    def _with(self, model: Model, lesson: Lesson, adaptation: Adaptation) -> Model:
        viewpoint, standard, low, span, _ = adaptation
        usual = sum(each.lesson.weights.sum() for each in model.images) / max(len(model.images), 1)
        lesson = lesson._replace(labels=lesson.labels.astype(np.uint64)).weighing(_LEAST_SHARE * usual)
        sample = viewpoint.view(Piece(self._sample.prepared, self._sample.seeds)).sample
        image = TaughtImage(lesson, sample, standard, low, span, viewpoint.zoom, self._sample.pixel_size or 0.0)
        return replace(model, images=(*model.images, image))


def _with_clicks(seeds: Integers, pixels: Array, first: int | None = None) -> Integers:
    """Give each of some pixels a label of its own, from `first` or else after the highest, where there is no seed."""
    marked = seeds.copy()
    labels = np.arange(len(pixels)) + (int(seeds.max()) + 2 if first is None else first)
    marked[*pixels.T] = np.where(seeds[*pixels.T] == 0, labels, seeds[*pixels.T])
    return marked
