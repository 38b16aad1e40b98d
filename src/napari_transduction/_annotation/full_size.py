"""From an answer on a coarse level to the tiled solver, which takes it to full resolution."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from .._blocks.overview import Overview
from .._blocks.tiled import TiledSegmenter
from .._grid.boxes import Box, padded, whole
from .._grid.checks import taking_part
from .._grid.lazy import LazyArray
from .._priors.user import UserPrior
from .._runtime.arrays import Array
from .computed import Computed
from .request import Answer, Request
from .slices import complete_slices


def overview_of(
    answer: Answer, full: Request, most_pixels: int, progress: Callable[[float], None], cancel: threading.Event
) -> Overview:
    """Set up the tiled solve that goes with an exact answer. `full` is its request on the finest level."""
    assert answer.result is not None
    assert answer.image is not None
    request = answer.request
    frame = answer.frame
    result = answer.result
    shape = request.image.axes.frame_shape
    full_shape = full.image.axes.frame_shape
    settings = request.settings
    options = request.settings.options()
    if settings.rescale:
        # Each block has to be scaled as the whole was.
        seen = request.image.read(frame, answer.region)[0]
        seen = seen[np.isfinite(seen)]
        settings = replace(settings, window=request.image.window or (seen.min(), seen.max()))
    colour = answer.image.shape[len(shape) :]

    def pixels(source: Request) -> Computed:
        def read(box: Box) -> Array:
            return settings.intensities(source.image.read(frame, box)[0])

        chunks = source.image.chunks
        return Computed(read, source.image.axes.frame_shape, np.float32, colour, chunks and chunks + colour)

    def on_full(source: LazyArray) -> Computed:
        return Computed(partial(full.read, source, frame), full_shape, source.dtype)

    if request.complete_in(frame, whole(shape)) and options["background"] is None:
        options["background"] = int(result.label_values[-1])

    def seeds(box: Box) -> Array:
        painted = request.read_seeds(frame, box)
        slices = request.complete_in(frame, box)
        return complete_slices(painted, slices, options["background"])[0] if slices else painted

    taken = None
    if request.accepted is not None and answer.numbers is not None:
        accepted = request.read(request.accepted.labels, frame, answer.region)
        taken = padded((accepted != 0) & (answer.labels == 0), answer.region, whole(shape))

    def inside(box: Box) -> Array:
        kept = np.ones(1, bool) if full.mask is None else taking_part(full.read(full.mask, frame, box))
        places = tuple(index * shape[axis] // full_shape[axis] for axis, index in enumerate(np.ogrid[box]))
        for coarse, side in zip(places, answer.region, strict=True):
            kept = kept & (coarse >= side.start) & (coarse < side.stop)
        return kept if taken is None else kept & ~taken[places]

    everything = answer.region == whole(shape)
    thresholded = answer.labels is not result.labels
    if answer.carried_from is not None or request.refine or answer.numbers is not None or request.loops or thresholded:
        # The tiled solver knows of none of these, so the answer that they led to stands in for them.
        options["prior"] = UserPrior(labels=(padded(answer.labels, answer.region, whole(shape)),))
    elif full.prior is not None:
        # The labels of a stack were settled by the seeds in the region, and others may lie outside it.
        keys = tuple(result.label_values.tolist()) if len(full.prior.scores) > 1 else None
        options["prior"] = replace(full.prior.map(on_full), keys=keys)
    levels: list[Any] = [pixels(full)]
    if shape != full_shape:
        levels.append(answer.image if everything else pixels(request))
    tiled = TiledSegmenter(
        levels,
        channel_axis=-1 if colour else None,
        spacing=full.image.spacing,
        mask=None if everything and full.mask is None and taken is None else Computed(inside, full_shape, bool),
        kernel=settings.kernel,
        coarse_pixels=prod(shape) if shape != full_shape else most_pixels,
    )
    return tiled.overview(Computed(seeds, shape, result.labels.dtype), **options, progress=progress, cancel=cancel)
