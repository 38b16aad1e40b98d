"""The arrays of a job in blocks, laid lazily on the image's grid, and read inside tasks."""

import importlib
import math
import sys
import threading
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._grid.boxes import Box, split, whole
from .._grid.coarse import CoarseGrid
from .._grid.image import is_grey, valid_pixels
from .._grid.lazy import LazyArray, Sliceable, level_factors, sliceable
from .._priors.user import UserPrior
from .._runtime.arrays import Array, Bools
from .._runtime.cancel import cancellable, check_cancelled
from .._runtime.errors import InputError


class LazyInputs(NamedTuple):
    """All that a job reads, at full resolution."""

    #: Channels first, also if there is only one.
    image: LazyArray
    seeds: LazyArray
    mask: LazyArray | None = None
    prior: UserPrior | None = None
    prior_weight: LazyArray | float | None = None

    def crop(self, box: Box) -> "LazyInputs":
        """Keep a box of each, still unread."""
        return LazyInputs(
            self.image.crop(box),
            self.seeds.crop(box),
            self.mask and self.mask.crop(box),
            self.prior and self.prior.map(lambda each: each.crop(box)),
            self.prior_weight.crop(box) if isinstance(self.prior_weight, LazyArray) else self.prior_weight,
        )


def read_inside(image: LazyArray, mask: LazyArray | None) -> tuple[Array, Bools]:
    """Read an image, and mark the pixels that take part: finite and inside the mask."""
    values = image.read()
    inside, _ = valid_pixels(values, None if mask is None else mask.read())
    return values, np.ones(values.shape[1:], bool) if inside is None else inside


def channels_first(image: Sliceable, channel_axis: int | None) -> LazyArray:
    """Show an image with its channel axis first, which is added if it has none."""
    space = [axis for axis in range(len(image.shape)) if axis != channel_axis]
    return replace(LazyArray.of(image, [channel_axis, *space]), load=_load_in_task)


def place(grid: CoarseGrid, name: str, value: Any, *, stack: bool = False) -> LazyArray:
    """Lay an array on the fine side of `grid`; see `Placer`. A `LazyArray` has been `enlarged` to it by its owner."""
    if isinstance(value, LazyArray):
        return replace(value, load=_load_in_task)
    array = replace(LazyArray.of(sliceable(name, value)), load=_load_in_task)
    full = grid.fine_shape
    own = array.shape[1:] if stack and len(array.shape) == len(full) + 1 else array.shape
    if own == grid.shape:
        return array.enlarged(full, grid.factors)
    within = len(own) == len(full) and all(0 < n <= m for n, m in zip(own, full, strict=True))
    # Shapes that are nearly alike are a mistake, not a level.
    if within and (level_factors(full, own) or np.divide(full, own).max() >= 1.5):
        return array.enlarged(full)
    raise InputError(
        f"The shape of {name} is {array.shape}, but the image's is {full}. "
        f"It must be that, or a coarser grid of the same extent, such as {grid.shape}."
    )


def reading_block(array: LazyArray, ndim: int, pixels: int) -> tuple[int, ...]:
    """Choose boxes of about `pixels` on the last `ndim` axes: of whole chunks, if those are not larger."""
    shape = array.shape[-ndim:]
    block = [1] * ndim
    if array.chunks and array.native_shape == array.shape:
        block = list(map(min, array.chunks[-ndim:], shape))
    while math.prod(block) > pixels:
        block[int(np.argmax(block))] = -(-max(block) // 2)
    while 2 * math.prod(block) <= pixels and (short := [axis for axis, n in enumerate(shape) if block[axis] < n]):
        axis = min(reversed(short), key=block.__getitem__)
        block[axis] = min(2 * block[axis], shape[axis])
    return tuple(block)


def has_equal_channels(image: LazyArray, pixels: int, cancel: threading.Event | None = None) -> bool:
    """Compare the channels of a (channels, *shape) array in boxes of about `pixels`, as far as the first difference."""
    shape = image.shape[1:]
    with cancellable(cancel):
        for box in split(whole(shape), reading_block(image, len(shape), pixels)):
            check_cancelled()
            if not is_grey(image.crop(box).read()):
                return False
    return True


def _load_in_task(part: Any) -> Array:
    return np.asarray(_computed(part) if hasattr(part, "__dask_graph__") else part)


def _computed(part: Any) -> Any:
    """Compute a Dask array inside a task, where handing it back to the scheduler could wait for ever."""
    # Importing waits for another thread that is halfway through the same import.
    distributed = importlib.import_module("distributed") if "distributed" in sys.modules else None
    futures = distributed.futures_of(part) if distributed else []
    if not (distributed and futures):
        return part.compute(scheduler="synchronous")
    # A persisted array lies on its cluster, so only that can compute it.
    if futures[0].client is not None:
        return part.compute(scheduler=futures[0].client)
    with distributed.worker_client() as client:  # which frees this task's thread meanwhile
        return part.compute(scheduler=client)
