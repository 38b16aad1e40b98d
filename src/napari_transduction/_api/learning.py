"""The public ways to teach a model."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._grid.checks import checked_choice, checked_label, numbers
from .._grid.image import checked_image
from .._priors.learnt.teaching import TARGETS, Taught, dimensions
from .._runtime.arrays import Array, Floats, Integers
from .._runtime.cancel import cancellable
from .._runtime.errors import InputError
from .designer import Designer
from .model import Model
from .options import agreed_with
from .teacher import Teacher

_NO_PIXELS = np.zeros((0, 3), np.intp)


@dataclass(frozen=True, eq=False)
class Found:
    """What `find_the_rest` found.

    Attributes
    ----------
    points : (N, ndim) ndarray of int
        A pixel in each possible object, best first. Many of the last are false.
    scores : (N,) ndarray
        From 0.1 to 1.
    model : Model
        The model that found them, with this image's examples.
    """

    points: Integers
    scores: Floats
    model: Model

    def clicks(self, least_score: float | None = None) -> Integers:
        """Give the points with at least this score, by default the model's, for `seeds_from_points`."""
        chosen: Integers = self.points[self.scores >= (self.model.least_score if least_score is None else least_score)]
        return chosen


def learn(
    images: Sequence[ArrayLike],
    seeds: Sequence[ArrayLike],
    *,
    target: Taught | None = None,
    background: int | None = None,
    finished: bool = False,
    model: Model | None = None,
    channel_axis: int | None = None,
    spacing: ArrayLike | None = None,
    masks: Sequence[ArrayLike | None] | None = None,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
) -> Model:
    """Learn from painted images what to find in others.

    Parameters
    ----------
    images, seeds : list of array_like
        As for `segment`, one or more of each. The images have the same channels and number of axes.
    target : {"classes", "objects"}, optional
        What was painted: strokes on each class, or a click in each of a few objects. By default classes, or the
        target of `model`.
    background : int, optional
        The label that means "nothing here". It becomes 0 in results. For objects it need not be painted.
    finished : bool, default False
        The seeds are whole label images, in which 0 is the background and not unmarked.
    model : Model, optional
        Add to what this was taught. It is left as it is.
    channel_axis : int, optional
        As for `segment`.
    spacing : array_like, optional
        The size of a pixel along each axis, or a row of such for each image. A model is rescaled to any image whose
        spacing is given in the same unit. Without either spacing, the scale is estimated.
    masks : list of array_like, optional
        As the `mask` of `segment`, one for each image.
    progress, cancel : optional
        As for `segment`.

    Returns
    -------
    Model
    """
    for name, given in (("images", images), ("seeds", seeds), ("masks", [] if masks is None else masks)):
        if not isinstance(given, Sequence):
            raise InputError(f"{name} must be a list, with an array for each image. For one, write [{name[:-1]}].")
    spacings: Any = spacing if np.ndim(spacing) == 2 else [spacing] * len(images)  # type: ignore[arg-type]
    masks = [None] * len(images) if masks is None else masks
    for name, given in (("seeds", seeds), ("spacing", spacings), ("masks", masks)):
        if len(given) != len(images):
            raise InputError(f"There are {len(images)} images, but {name} has {len(given)} entries. Give one for each.")
    if not images:
        raise InputError("There are no images to learn from.")
    with cancellable(cancel):
        for number, (image, painted, steps, mask) in enumerate(zip(images, seeds, spacings, masks, strict=True)):
            try:
                designer = Designer(checked_image(image, channel_axis, steps, mask), None)
                model = taught(model, designer, painted, target, background, finished=finished)
            except InputError as error:
                raise InputError(f"Image {number + 1}: {error}" if len(images) > 1 else str(error)) from error
            if progress is not None:
                progress((number + 1) / len(images))
    assert model is not None
    return checked_model(model)


def find_the_rest(
    image: ArrayLike,
    seeds: ArrayLike | None,
    *,
    background: int | None = None,
    rejected: ArrayLike | None = None,
    model: Model | None = None,
    channel_axis: int | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
) -> Found:
    """From a few clicked objects, find the others like them.

    Parameters
    ----------
    image, channel_axis, spacing, mask, progress, cancel
        As for `segment`.
    seeds : array_like or None
        A click or stroke in each of about five objects, each with its own label, and any strokes of `background`.
        These objects are not found again.
    background : int, optional
        The label that means "nothing here".
    rejected : (N, ndim) array_like, optional
        A pixel in each false find. These are not found again, and things like them score lower.
    model : Model, optional
        A model of objects from other images, whose examples count too. With one, `seeds` may be None.

    Returns
    -------
    Found
    """
    designer = Designer(checked_image(image, channel_axis, spacing, mask), None).for_model(_model_or_none(model))
    unwanted = designer.to_prepared(_checked_points(rejected, designer.image.shape))
    with cancellable(cancel):
        model = _begun(model, designer, "objects", background)
        teacher = Teacher(designer, seeds, model.background)
        adaptation = None
        if len(teacher.painted) or len(unwanted) or not model.images:
            model, adaptation = teacher.objects(model, unwanted)
        if progress is not None:
            progress(0.8)
        pixels, scores = teacher.find(model, adaptation, unwanted)
    order = np.argsort(-scores, kind="stable")
    if progress is not None:
        progress(1)
    return Found(designer.from_prepared(pixels[order]), scores[order], model)


def taught(
    model: Model | None,
    designer: Designer,
    seeds: object,
    target: str | None,
    background: int | None,
    *,
    finished: bool,
) -> Model:
    """Add one image to a model, or begin one with it. It may not yet pass `checked_model`."""
    designer = designer.for_model(_model_or_none(model))
    model = _begun(model, designer, target, background)
    # Objects' labels are not kept, so any that is free can stand for their background.
    background = model.background or (2**64 - 1 if finished and model.target == "objects" else None)
    teacher = Teacher(designer, seeds, background, finished=finished)
    if not len(teacher.painted):
        raise InputError("There are no seeds to learn from. Paint some, inside any mask.")
    return teacher.classes(model) if model.target == "classes" else teacher.objects(model, _NO_PIXELS)[0]


def checked_model(model: Model) -> Model:
    """Refuse a model of one class."""
    if len(model.label_values) == 1:
        raise InputError(
            f"Only label {model.label_values[0]} is painted. Paint a second class. If these are finished labels with "
            "0 for the rest, say so with `finished`, and name a label for the rest as the background."
        )
    return model


def _model_or_none(model: object) -> Model | None:
    if not isinstance(model, Model | None):
        raise InputError(f"model must be a Model, from learn or Model.load, not {model!r}.")
    return model


def _begun(model: Model | None, designer: Designer, target: str | None, background: int | None) -> Model:
    """Check a model against the image and the options, or make one that has been taught nothing."""
    image = designer.image
    background = None if background is None else checked_label("background", background)
    if model is not None:
        model.check_suits(len(image.values), image.shape)
        return replace(model, background=agreed_with(model, target, background))
    checked_choice("target", chosen := target or "classes", TARGETS)
    scale = designer.prepared.scale
    return Model(cast("Taught", chosen), background, dimensions(image.shape), scale.mixing, scale.directions, ())


def _checked_points(points: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    given = numbers("rejected", [] if points is None else points)
    if not given.size:
        return np.zeros((0, len(shape)), np.intp)
    pixels = np.floor(given + 0.5)
    if given.shape[1:] != (len(shape),) or not np.all((pixels >= 0) & (pixels < shape)):
        raise InputError(f"rejected must have a row of {len(shape)} coordinates for each point, within {shape}.")
    return pixels.astype(np.intp)
