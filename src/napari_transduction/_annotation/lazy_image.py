"""The image of a request: one or several layers' data, read as the channels of one frame."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from .._api.settings import Settings
from .._grid.axes import Axes
from .._grid.boxes import Box, extent, split
from .._grid.lazy import LazyArray
from .._runtime.arrays import Array

_MOST_SLABS = 20


@dataclass(frozen=True, eq=False)
class Channels:
    """One layer's pixels, with any colour axis last, and the intensity window to clip them to."""

    pixels: LazyArray
    key: Hashable
    """Equal for two requests on the same array."""
    window: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class LazyImage:
    """What is to be segmented. Nothing is read until `read` asks for a box."""

    layers: tuple[Channels, ...]
    axes: Axes
    spacing: tuple[float, ...]
    """One step for each spatial axis."""

    @property
    def key(self) -> Hashable:
        """Equal for two images that read the same arrays in the same way."""
        return self.axes, self.spacing, tuple((layer.key, layer.pixels.axes, layer.window) for layer in self.layers)

    @property
    def window(self) -> tuple[float, float] | None:
        """The intensity window, if there is just one."""
        return self.layers[0].window if len(self.layers) == 1 else None

    @property
    def in_memory(self) -> bool:
        """Whether reading is free."""
        return all(layer.pixels.in_memory for layer in self.layers)

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The shape in space of the chunks that the image is stored in, if it is."""
        chunks = self.layers[0].pixels.chunks
        return chunks and tuple(chunks[axis] for axis in self.axes.space)

    def slabs(self, region: Box) -> tuple[int, list[Box]]:
        """Cut a region into a few slabs of whole chunks. Return the axis that they are stacked along too."""
        chunks = self.chunks or extent(region)
        axis = int(np.argmax(np.divide(extent(region), chunks)))
        block = [side.stop for side in region]
        block[axis] = chunks[axis] * math.ceil(extent(region)[axis] / (_MOST_SLABS * chunks[axis]))
        return axis, list(split(region, block))

    def read(self, frame: int, region: Box) -> tuple[Array, int | None]:
        """Return a region of one frame, and its channel axis as `segment` takes it."""
        space = self.axes.space
        parts = []
        for layer in self.layers:
            block = np.moveaxis(layer.pixels[self.axes.box(frame, region)], space, range(len(space)))
            block = block.reshape(*block.shape[: len(space)], -1)
            parts.append(Settings(window=layer.window).intensities(block))
        image = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
        return (image[..., 0], None) if image.shape[-1] == 1 else (image, -1)
