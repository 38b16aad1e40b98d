"""Answering one request after another, and keeping what the next one can use again."""

import threading
from collections.abc import Callable, Collection, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from .._api.options import SolveKeywords
from .._grid.boxes import Box, enclosing, extent, padded, whole
from .._grid.checks import taking_part
from .._grid.labels import holding
from .._grid.runs import Runs
from .._paper.result import Segmentation
from .._priors import method_for
from .._priors.user import UserPrior
from .._runtime.arrays import Array
from .._runtime.errors import Cancelled, InputError
from .._runtime.memory import require_memory
from .accepted import AcceptedObjects
from .fingerprint import Fingerprint, fingerprint
from .frame_solver import FrameSolver
from .latest import Latest
from .loops import boxes_in
from .measure import measure
from .motion import CentredFrame
from .region import clip_region, fit_region, solve_growing
from .request import Answer, Incomplete, Request
from .slices import complete_slices

BYTES_PER_PIXEL = 90
# Up to this many labels, an answer brings the probability of each.
_FEW_LABELS = 4
_TOO_LARGE = "Choose a region of interest, or make the seeds on a coarser level."


class Session:
    """Turns requests into answers. One thread at a time may use it."""

    def __init__(self) -> None:
        self._solver: Latest[FrameSolver] = Latest()
        self._slabs: Latest[list[tuple[Array, int | None]]] = Latest()
        self._pixels: Latest[tuple[Array, int | None]] = Latest()
        self._centred: Latest[CentredFrame] = Latest()
        self._grown: tuple[object, Box, Box] | None = None
        """The last frame, and its region before and after growing."""

    def answers(
        self,
        request: Request,
        *,
        on_preview: Callable[[Answer], None] | None = None,
        progress: Callable[[float], None] = lambda share: None,
        cancel: threading.Event | None = None,
    ) -> Iterator[Answer]:
        """Yield an exact answer for each frame. A large single frame first gives `on_preview` a provisional one."""
        single = len(request.frames) == 1
        previous = None
        for done, frame in enumerate(request.frames):
            region = start = _starting_region(request, frame, previous)
            if single and request.grow and self._grown is not None:
                key, old_start, old_end = self._grown
                if key == (request.image.key, frame) and enclosing(old_start, start) == start:
                    region = enclosing(old_end, start)  # or every stroke would grow it all over again
            solve = partial(
                self._solve,
                request,
                frame,
                previous=previous,
                on_preview=on_preview if single else None,
                progress=partial(_report_share, progress, done, len(request.frames)),
                cancel=cancel or threading.Event(),
            )
            has_background = bool(request.complete or request.loops) or request.settings.background is not None
            shape = request.image.axes.frame_shape
            region, previous = solve_growing(solve, region, shape, grow=request.grow, has_background=has_background)
            self._grown = (request.image.key, frame), start, region
            yield previous

    def _solve(
        self,
        request: Request,
        frame: int,
        region: Box,
        *,
        previous: Answer | None,
        on_preview: Callable[[Answer], None] | None,
        progress: Callable[[float], None],
        cancel: threading.Event,
    ) -> Answer:
        if cancel.is_set():
            raise Cancelled
        image = request.image
        settings = request.settings
        # The solver counts exactly, but only once the image is read, which may take long.
        if self._solver.value is None or self._solver.value.image.size < prod(extent(region)):
            require_memory(BYTES_PER_PIXEL / 3 * prod(extent(region)), _TOO_LARGE)
        source = request.carried_from if previous is None else previous.frame
        # Taken first, so that an edit during the solve makes the answer out of date.
        inputs = fingerprint(request, frame, region, carried=source is not None)
        seeds = request.read_seeds(frame, region)
        accepted = _accepted_objects(request, frame, region, seeds)
        background = settings.background
        if slices := request.complete_in(frame, region):
            seeds, background = complete_slices(seeds, slices, background)
        if previous is None:
            prior = request.read_prior(frame, region)
        else:
            prior = UserPrior(labels=(padded(previous.labels, previous.region, region),))
        dtype = seeds.dtype
        boxes = boxes_in(request.loops, frame, region) if source is None else {}
        if boxes and (prior is not None or not _finds_background(request)):
            raise InputError(
                "Boxes are for regions or cells, with the automatic method and no prior. "
                "Take the box back with Ctrl-Z or delete it, and paint instead."
            )
        if boxes:
            dtype = holding(dtype, max(boxes))
        if prior is None:
            seeds = _sufficient_seeds(request, seeds, background, accepted, boxes)

        solver = self._read(request, frame, region, inputs, progress, cancel)
        if source is not None and prior is not None:
            before = self._centred.get(
                (image.key, source, region), lambda: CentredFrame.of(*image.read(source, region), image.spacing)
            )
            seeds, prior = solver.carry(before, prior.labels[0], seeds)
        if len(request.frames) > 1:  # so that the next frame need not read this one again
            self._centred.get((image.key, frame, region), lambda: solver.centred)

        options: SolveKeywords = {
            **settings.options(prior),
            "background": background,
            "cancel": cancel,
            "progress": None,
        }
        if request.refine and previous is None and prior is not None:
            result = solver.refine(prior.labels[0], options | {"progress": progress})
        else:
            if on_preview is not None and not boxes and (labels := solver.preview(seeds, options)) is not None:
                labels = labels if accepted is None else accepted.subtracted(labels)
                on_preview(Answer(request, frame, region, labels, carried_from=source))
            result = solver.segment(seeds, options | {"progress": progress}, boxes)
        erased = None
        if accepted is not None and prior is not None and background and source is None and not request.refine:
            erased = accepted.painted_out(result.labels, seeds == background)
        if accepted is not None:
            textures = settings.target == "classes"
            labels = accepted.subtracted(result.labels) if textures else accepted.cleaned(result.labels, solver.mask)
            result = _with_labels(result, labels.astype(dtype) if prior is None else labels, accepted)
        few = len(result.label_values) <= _FEW_LABELS and settings.target != "objects"
        return Answer(
            request,
            frame,
            region,
            result.labels,
            result=result,
            table=measure(result),
            probabilities={int(label): result.probability(label) for label in result.label_values} if few else {},
            carried_from=source,
            image=solver.image,
            fingerprint=inputs,
            numbers=None if accepted is None else accepted.numbers,
            split=() if accepted is None else accepted.split,
            erased=Runs(erased) if erased is not None and erased.any() else None,
        )

    def _read(
        self,
        request: Request,
        frame: int,
        region: Box,
        inputs: Fingerprint,
        progress: Callable[[float], None],
        cancel: threading.Event,
    ) -> FrameSolver:
        image = request.image
        settings = request.settings
        key = image.key, frame, region

        def from_disk() -> tuple[Array, int | None]:
            axis, slabs = image.slabs(region)
            # If a new stroke cancels this, the next request goes on where it stopped.
            parts = self._slabs.get(key, list)
            for slab in slabs[len(parts) :]:
                if cancel.is_set():
                    raise Cancelled
                parts.append(image.read(frame, slab))
                progress(0.3 * len(parts) / len(slabs))
            self._slabs.value = None
            return np.concatenate([pixels for pixels, _ in parts], axis), parts[0][1]

        def make() -> FrameSolver:
            mask = None if request.mask is None else taking_part(request.read(request.mask, frame, region))
            if image.in_memory:
                pixels, channel_axis = image.read(frame, region)
            else:
                pixels, channel_axis = self._pixels.get((key, inputs.pixels), from_disk)
            if settings.rescale:
                pixels = replace(settings, window=image.window).intensities(pixels)
            return FrameSolver(pixels, channel_axis, image.spacing, mask, settings.kernel)

        # An array in memory can be edited in place, so its content is part of the key. Others are read once.
        return self._solver.get((key, inputs.pixels, inputs.mask, settings.kernel, settings.rescale), make)


def _finds_background(request: Request) -> bool:
    return method_for(request.settings.target, request.settings.options()["prior"]).finds_background


def _sufficient_seeds(
    request: Request, seeds: Array, background: int | None, accepted: AcceptedObjects | None, boxed: Collection[int]
) -> Array:
    """Add any accepted objects to the seeds of a request with no prior, and refuse them if they are too few."""
    settings = request.settings
    highest = seeds.max()
    enough = highest != seeds.min(initial=highest, where=seeds != 0)
    an_object_is_painted = enough or highest not in (0, background)
    if accepted is not None and settings.target != "classes":
        seeds = accepted.as_seeds(seeds, [background or 0, *boxed])
        enough = an_object_is_painted and np.ptp(seeds[seeds != 0]) > 0
    if _finds_background(request):
        enough = an_object_is_painted or bool(boxed)
    if not enough:
        raise Incomplete("Too few labels are painted. Paint the object, and what lies round it.")
    return seeds


def _accepted_objects(request: Request, frame: int, region: Box, seeds: Array) -> AcceptedObjects | None:
    """Read the accepted objects in a region, if it has any."""
    if request.accepted is None:
        return None
    labels = request.read(request.accepted.labels, frame, region).copy()
    if not labels.any():
        return None
    # A texture's label would take pixels all over the image, and refining ignores seeds.
    splitting = request.settings.target != "classes" and not request.refine
    strokes = np.where(seeds == (request.settings.background or 0), 0, seeds) if splitting else np.zeros_like(seeds)
    numbers = request.accepted.numbers
    if request.labels_are_classes:
        numbers = {label: label for label in np.unique(labels).tolist()}
    places = [click[1:] for click in request.accepted.clicks if click[0] == frame and len(click) == labels.ndim + 1]
    clicks = np.reshape(places, (-1, labels.ndim)) - [side.start for side in region]
    return AcceptedObjects(labels, strokes, numbers, clicks, request.image.spacing, request.accepted.locked)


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
        for box in boxes_in(request.loops, frame, drawn).values():
            marked[box] = True
        if previous is None and request.carried_from is not None and request.prior is not None:
            marked |= request.read(request.prior.labels[0], frame, drawn) != 0
        if marked.any():
            sides = zip(request.region, fit_region(marked, request.image.spacing), drawn, strict=True)
            region = tuple(fitted if asked == slice(None) else given for asked, fitted, given in sides)
        elif previous is not None:
            return previous.region
        elif request.prior is None:
            raise Incomplete("Paint inside the region of interest: the object, and what lies round it.")
    return region if previous is None else enclosing(region, previous.region)


def _report_share(progress: Callable[[float], None], done: int, count: int, share: float) -> None:
    progress((done + share) / count)
