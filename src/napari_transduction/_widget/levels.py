"""The resolutions at which a layer can be worked on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Layer

from .._annotation.session import BYTES_PER_PIXEL
from .._grid.alignment import TOLERANCE
from .._grid.axes import Axes
from .._grid.coarse import coarse_factors
from .._runtime.memory import available_memory
from .world_grid import WorldGrid

# A lazy image starts on the finest level with at most this many pixels in a frame, which keeps painting responsive.
INTERACTIVE_PIXELS = 16_000_000
_COARSEST_PIXELS = 2_000_000


@dataclass(frozen=True, eq=False)
class PyramidLevel:
    """One resolution of a layer: a stored array, or one that is averaged down from it as it is read."""

    number: int
    grid: WorldGrid
    stored: Any
    averaged: dict[int, int] = field(default_factory=dict)

    @property
    def data(self) -> Any:
        """The pixels."""
        if not self.averaged:
            return self.stored
        lazy = self.stored if isinstance(self.stored, da.Array) else da.from_array(self.stored, name=False)  # type: ignore[no-untyped-call]
        return da.coarsen(np.mean, lazy.astype(np.float32), self.averaged, trim_excess=True)

    def bytes_needed(self, axes: str) -> int:
        """Estimate the memory for segmenting a whole frame into two labels."""
        return BYTES_PER_PIXEL * prod(Axes(axes, self.grid.shape).frame_shape)


def is_lazy(layer: Layer) -> bool:
    """Tell whether a layer's pixels have to be read or chosen from a pyramid."""
    return not isinstance(layer.data, np.ndarray) or isinstance(layer.data, np.memmap)


def stored_levels(layer: Layer) -> Iterator[PyramidLevel]:
    """Yield the levels that a layer holds, finest first."""
    finest = WorldGrid.of(layer)
    for number, data in enumerate(layer.data if layer.multiscale else [layer.data]):
        shape = tuple(data.shape[: layer.ndim])
        yield PyramidLevel(number, finest.part(np.zeros(layer.ndim), shape, np.divide(finest.shape, shape)), data)


def levels(layer: Layer, axes: str) -> list[PyramidLevel]:
    """List the stored levels, and for a lazy layer go on down to one that any machine can solve."""
    found = list(stored_levels(layer))
    last = found[-1]
    roles = Axes(axes, last.grid.shape)
    pixels = prod(roles.frame_shape)
    while is_lazy(layer) and pixels > _COARSEST_PIXELS:
        pixels //= 4
        factors = coarse_factors(roles.frame_shape, last.grid.spacing(roles), pixels)
        averaged = dict(zip(roles.space, factors, strict=True))
        steps = np.array([averaged.get(axis, 1) for axis in range(layer.ndim)])
        grid = last.grid.part(np.zeros(layer.ndim), (last.grid.shape // steps).tolist(), steps)
        found.append(PyramidLevel(len(found), grid, last.stored, averaged))
    return found


def interactive_level(found: list[PyramidLevel], axes: str) -> PyramidLevel:
    """Choose the level for new seeds."""
    budget = min(available_memory() // 2, INTERACTIVE_PIXELS * BYTES_PER_PIXEL)
    return next((level for level in found if level.bytes_needed(axes) <= budget), found[-1])


def level_on(grid: WorldGrid, found: list[PyramidLevel]) -> PyramidLevel | None:
    """Find the level whose pixels are those of `grid`. Readers disagree by half a pixel on where a coarse one lies."""
    return next(
        (level for level in found if level.grid.same_as(grid, 0.5 + TOLERANCE if level.number else TOLERANCE)), None
    )


def empty_labels(shape: tuple[int, ...], dtype: Any) -> Any:
    """Return zeros that take no memory until they are written to."""
    if prod(shape) <= 1 << 30:
        return np.zeros(shape, dtype)
    import zarr

    return zarr.zeros(shape, chunks=(1,) * (len(shape) - 2) + (1024, 1024), dtype=dtype)
