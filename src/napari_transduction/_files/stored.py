"""What every reader takes and returns, and every writer takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._grid.lazy import Sliceable
from .._runtime.errors import InputError
from .geometry import Geometry


@dataclass(frozen=True)
class Stored:
    """The contents of one file."""

    pixels: Sliceable
    #: One letter for each axis: z, y, x, c (channels), t (time), or ? where the file does not say.
    axes: str
    geometry: Geometry = field(default_factory=Geometry)
    #: The last channel is opacity.
    alpha: bool = False
    #: Any block can be read without reading much else.
    in_blocks: bool = False
    #: The bytes that are in memory already.
    resident: int = 0
    #: How many separate images the file holds, of which this is one.
    positions: int = 1
    #: The file's own name for this image, and for each of its channels.
    name: str = ""
    channel_names: tuple[str, ...] = ()
    #: The file says that it holds labels. With a channel axis, they are label images that overlap.
    is_labels: bool = False
    #: The file does not know the image's shape, so its array ends where its labels do.
    open_ended: bool = False
    #: The coarser levels of a pyramid, with the axes that the file was read with.
    levels: tuple[Sliceable, ...] = ()
    #: The label images that are stored inside this image.
    attached: tuple[Path, ...] = ()
    #: What an output of the same format takes over from an image: a NIfTI header, the version of Zarr.
    header: Mapping[str, Any] = field(default_factory=dict)
    #: What it takes over from seeds: names, colours and more, as `legend.py` lists them.
    legend: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ReadOptions:
    """The user's answers to what files leave open."""

    axes: str | None = None
    frame: int | None = None
    position: int | None = None
    #: "first", "last", "neither", or "apart" for a stack of label images.
    overlap: str | None = None
    exif: str | None = None
    transform: str | None = None
    same_extent: bool = False
    #: The bytes that reading one file may take.
    budget: float = math.inf

    def check_budget(self, size: int) -> None:
        """Refuse a file of `size` bytes, once decoded, in a format that can only be read whole."""
        if 3 * size > self.budget:
            raise InputError(
                f"this format is read whole, which needs about {3 * size / 1e9:.3g} GB more than the libraries do. "
                "Raise `memory`, or convert it to OME-Zarr or TIFF."
            )

    def position_among(self, count: int) -> int:
        """Pick one of a file's separate images. Seeds that hold only one serve for any."""
        if count == 1:
            return 0
        if self.position is None or not 0 <= self.position < count:
            raise InputError(f"it holds {count} positions or series. Choose one with `position` 0 to {count - 1}.")
        return self.position
