"""From an answer on a coarse level to the tiled solver, which takes it to full resolution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from .._blocks.overview import Overview
from .._blocks.tiled import TiledSegmenter
from .._grid.boxes import Box, whole
from .._grid.checks import taking_part
from .._priors.user import SurePrior
from .._runtime.arrays import Array
from .placed import Placed
from .region import padded
from .request import Answer, Request
from .slices import complete_slices


@dataclass(frozen=True, eq=False)
class _Lazy:
    """An array whose boxes a function reads. Axes after those of `space` are read whole."""

    read: Callable[[Box], Array]
    space: tuple[int, ...]
    dtype: Any
    more: tuple[int, ...] = ()
    chunks: tuple[int, ...] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space + self.more

    def __getitem__(self, key: Box) -> Array:
        box = tuple(slice(*side.indices(size)[:2]) for side, size in zip(key, self.space, strict=False))
        return self.read(box).astype(self.dtype, copy=False)


def overview_of(answer: Answer, full: Request, most_pixels: int, **watch: Any) -> Overview:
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

    def pixels(source: Request) -> _Lazy:
        def read(box: Box) -> Array:
            return settings.intensities(source.image.read(frame, box)[0])

        chunks = source.image.chunks
        return _Lazy(read, source.image.axes.frame_shape, np.float32, colour, chunks and chunks + colour)

    def on_full(source: Placed) -> _Lazy:
        return _Lazy(partial(full.read, source, frame), full_shape, source.data.dtype)

    if request.complete_in(frame, whole(shape)) and options["background"] is None:
        options["background"] = int(result.label_values[-1])

    def seeds(box: Box) -> Array:
        painted = request.read_seeds(frame, box)
        slices = request.complete_in(frame, box)
        return complete_slices(painted, slices, options["background"], request.image.spacing)[0] if slices else painted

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
    if answer.carried_from is not None or request.prior_kind == "rough mask" or answer.numbers is not None:
        # These priors and seeds are made on the way, so the answer that they led to stands in for them.
        options["prior"] = SurePrior(padded(answer.labels, answer.region, whole(shape)))
    elif full.prior and full.prior_kind == "stack":
        options["prior"] = dict(zip(result.label_values.tolist(), map(on_full, full.prior), strict=True))
    elif full.prior:
        options["prior"] = on_full(full.prior[0]) if full.prior_kind == "plane" else SurePrior(on_full(full.prior[0]))  # type: ignore[arg-type]
    levels: list[Any] = [pixels(full)]
    if shape != full_shape:
        levels.append(answer.image if everything else pixels(request))
    tiled = TiledSegmenter(
        levels,
        channel_axis=-1 if colour else None,
        spacing=full.image.spacing,
        mask=None if everything and full.mask is None and taken is None else _Lazy(inside, full_shape, bool),
        kernel=settings.kernel,
        coarse_pixels=prod(shape) if shape != full_shape else most_pixels,
    )
    return tiled.overview(_Lazy(seeds, shape, result.labels.dtype), **options, **watch)
