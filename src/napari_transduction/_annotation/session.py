"""Answering one request after another, and keeping what the next one can use again."""

import threading
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, Generic, TypeVar

import numpy as np

from .._grid.boxes import Box, extent, whole
from .._grid.checks import taking_part
from .._paper.result import Segmentation
from .._runtime.arrays import Array
from .._runtime.errors import Cancelled
from .._runtime.memory import require_memory
from .accepted import AcceptedObjects
from .checksum import checksum
from .fingerprint import Fingerprint, fingerprint
from .frame_solver import FrameSolver
from .lazy_image import LazyImage
from .measure import measure
from .region import clip_region, enclosing, fit_region, grown_region, padded
from .request import Answer, Incomplete, Request
from .slices import complete_slices
from .timelapse import Thumbnail, anchored

T = TypeVar("T")
Progress = Callable[[float], None]

BYTES_PER_PIXEL = 90
# Up to this many labels, an answer brings the probability of each.
_FEW_LABELS = 4
_TOO_LARGE = "Choose a region of interest, or make the seeds on a coarser level."


class _Latest(Generic[T]):
    """A cache of one value, which lets go of the old one before it makes the new."""

    def __init__(self) -> None:
        self._key: object = None
        self.value: T | None = None

    def get(self, key: object, make: Callable[[], T]) -> T:
        if self.value is None or key != self._key:
            self.value = None
            self.value = make()
            self._key = key
        return self.value


class Session:
    """Turns requests into answers. One thread at a time may use it."""

    def __init__(self) -> None:
        self._scene: _Latest[FrameSolver] = _Latest()
        self._slabs: _Latest[list[tuple[Array, int | None]]] = _Latest()
        self._pixels: _Latest[tuple[Array, int | None]] = _Latest()
        self._thumbnail: _Latest[Thumbnail] = _Latest()
        self._carried: _Latest[Array] = _Latest()
        self._grown: tuple[object, Box, Box] | None = None
        """The last frame, and its region before and after growing."""

    def answers(
        self,
        request: Request,
        *,
        provisional: bool = False,
        progress: Progress = lambda share: None,
        cancel: threading.Event | None = None,
    ) -> Iterator[Answer]:
        """Yield an exact answer for each frame. With `provisional`, a large single frame gets a coarse one first."""
        shape = request.image.axes.frame_shape
        single = len(request.frames) == 1
        background = 0 if request.complete else request.settings.background
        cancel = cancel or threading.Event()
        previous = None
        for done, frame in enumerate(request.frames):
            report = partial(_report_share, progress, done, len(request.frames))
            region = start = _starting_region(request, frame, previous)
            if single and request.grow and self._grown is not None:
                key, old_start, old_end = self._grown
                if key == (request.image.key, frame) and enclosing(old_start, start) == start:
                    region = enclosing(old_end, start)  # or every stroke would grow it all over again
            while True:
                for answer in self._solve(request, frame, region, previous, provisional and single, report, cancel):
                    if answer.result is None:
                        yield answer
                if not request.grow or (larger := grown_region(region, answer.labels, shape, background)) == region:
                    break
                region = larger
            self._grown = ((request.image.key, frame), start, region)
            previous = answer
            yield answer

    def _solve(
        self,
        request: Request,
        frame: int,
        region: Box,
        previous: Answer | None,
        provisional: bool,
        progress: Progress,
        cancel: threading.Event,
    ) -> Iterator[Answer]:
        """Yield a provisional answer, perhaps, and then the exact one."""
        if cancel.is_set():
            raise Cancelled
        stack = request.image
        settings = request.settings
        # The solver counts exactly, but only once the image is read, which may take long.
        if self._scene.value is None or self._scene.value.image.size < prod(extent(region)):
            require_memory(BYTES_PER_PIXEL / 3 * prod(extent(region)), _TOO_LARGE)
        # Taken first, so that an edit during the solve makes the answer out of date.
        inputs = fingerprint(request, frame, region, carried=previous is not None or request.carried_from is not None)
        seeds = request.read_seeds(frame, region)
        accepted = _accepted_objects(request, frame, region, seeds)
        options: dict[str, Any] = settings.options() | {"cancel": cancel}
        if slices := request.complete_in(frame, region):
            seeds, options["background"] = complete_slices(seeds, slices, settings.background, stack.spacing)
        if previous is None:
            planes = request.read_prior(frame, region)
            kind = request.prior_kind
            source = request.carried_from
        else:
            planes = [padded(previous.labels, previous.region, region)]
            kind = "labels"
            source = previous.frame
        dtype = seeds.dtype
        if not planes:
            highest = seeds.max()
            enough = highest != seeds.min(initial=highest, where=seeds != 0)
            if accepted is not None and settings.target != "classes":
                an_object_is_painted = enough or highest not in (0, options["background"])
                seeds = accepted.as_seeds(seeds, options["background"])
                enough = an_object_is_painted and np.ptp(seeds[seeds != 0]) > 0
            if not enough:
                raise Incomplete("Paint at least two labels: the object, and what lies round it.")
        scene = self._read(request, frame, region, inputs, progress, cancel)
        if source is not None:
            planes = [self._carry(planes[0], stack, source, region, scene.thumbnail)]
            seeds = anchored(seeds, planes[0])
        if len(request.frames) > 1:  # so that the next frame need not read this one again
            self._thumbnail.get((stack.key, frame, region), lambda: scene.thumbnail)

        if provisional and (labels := scene.preview(seeds, kind, planes, **options)) is not None:
            if accepted is not None:
                labels = accepted.subtracted(labels)
            yield Answer(request, frame, region, labels, carried_from=source)
        result = scene.segment(seeds, kind, planes, progress=progress, **options)
        if accepted is not None:
            textures = settings.target == "classes"
            labels = accepted.subtracted(result.labels) if textures else accepted.cleaned(result.labels, scene.mask)
            result = _with_labels(result, labels if planes else labels.astype(dtype), accepted)
        few = len(result.label_values) <= _FEW_LABELS and settings.target != "objects"
        probabilities = {int(label): result.probability(label) for label in result.label_values} if few else {}
        yield Answer(
            request,
            frame,
            region,
            result.labels,
            result,
            measure(result),
            probabilities,
            source,
            scene.image,
            inputs,
            numbers=None if accepted is None else accepted.numbers,
            split=() if accepted is None else accepted.split,
        )

    def _read(
        self,
        request: Request,
        frame: int,
        region: Box,
        inputs: Fingerprint,
        progress: Progress,
        cancel: threading.Event,
    ) -> FrameSolver:
        stack = request.image
        settings = request.settings
        place = stack.key, frame, region

        def from_disk() -> tuple[Array, int | None]:
            # If a new stroke cancels this, the next request goes on where it stopped.
            (axis, slabs) = stack.slabs(region)
            parts = self._slabs.get(place, list)
            for slab in slabs[len(parts) :]:
                if cancel.is_set():
                    raise Cancelled
                parts.append(stack.read(frame, slab))
                progress(0.3 * len(parts) / len(slabs))
            self._slabs.value = None
            return np.concatenate([pixels for pixels, _ in parts], axis), parts[0][1]

        def make() -> FrameSolver:
            mask = None if request.mask is None else taking_part(request.read(request.mask, frame, region))
            if stack.in_memory:
                image, channel_axis = stack.read(frame, region)
            else:
                image, channel_axis = self._pixels.get((place, inputs.pixels), from_disk)
            image = replace(settings, window=stack.window).intensities(image) if settings.rescale else image
            return FrameSolver(image, settings.kernel, channel_axis=channel_axis, spacing=stack.spacing, mask=mask)

        # An array in memory can be edited in place, so its content is part of the key. Others are read once.
        return self._scene.get((place, inputs.pixels, inputs.mask, settings.kernel, settings.rescale), make)

    def _carry(self, labels: Array, stack: LazyImage, source: int, region: Box, now: Thumbnail) -> Array:
        """Move the labels of the frame `source` to where their pixels are `now`."""

        def look_back() -> Thumbnail:
            return Thumbnail.of(*stack.read(source, region), stack.spacing)

        return self._carried.get(
            (now, source, checksum(labels)),
            lambda: now.follow(self._thumbnail.get((stack.key, source, region), look_back), labels),
        )


def _accepted_objects(request: Request, frame: int, region: Box, seeds: Array) -> AcceptedObjects | None:
    """Read the accepted objects in a region, if it has any."""
    if request.accepted is None:
        return None
    labels = request.read(request.accepted.labels, frame, region).copy()
    if not labels.any():
        return None
    # A texture's label would take pixels all over the image, and refining ignores seeds.
    splitting = request.settings.target != "classes" and request.prior_kind != "rough mask"
    strokes = np.where(seeds == (request.settings.background or 0), 0, seeds) if splitting else np.zeros_like(seeds)
    numbers = request.accepted.numbers
    if request.labels_are_classes:
        numbers = {label: label for label in np.unique(labels).tolist()}
    places = [click[1:] for click in request.accepted.clicks if click[0] == frame and len(click) == labels.ndim + 1]
    clicks = np.reshape(places, (-1, labels.ndim)) - [side.start for side in region]
    return AcceptedObjects(labels, strokes, numbers, clicks, request.image.spacing)


def _with_labels(result: Segmentation, labels: Array, accepted: AcceptedObjects) -> Segmentation:
    """Return a result with other labels, which does not list the stand-ins for accepted objects."""
    result = copy(result)
    result.labels = labels
    result.label_values = result.label_values[accepted.painted(result.label_values)]
    return result


def _starting_region(request: Request, frame: int, previous: Answer | None) -> Box:
    """Fit the sides that the request leaves open round the seeds, and hold the previous frame's region."""
    shape = request.image.axes.frame_shape
    if request.region is None:
        return whole(shape)
    region = drawn = clip_region(request.region, shape)
    if slice(None) in request.region:
        marked = request.read_seeds(frame, drawn) != 0
        if previous is None and request.carried_from is not None:
            marked |= request.read(request.prior[0], frame, drawn) != 0
        if marked.any():
            sides = zip(request.region, fit_region(marked, request.image.spacing), drawn, strict=True)
            region = tuple(fitted if asked == slice(None) else given for asked, fitted, given in sides)
        elif previous is not None:
            return previous.region
        elif not request.prior:
            raise Incomplete("Paint inside the region of interest: the object, and what lies round it.")
    return region if previous is None else enclosing(region, previous.region)


def _report_share(progress: Progress, done: int, count: int, share: float) -> None:
    progress((done + share) / count)
