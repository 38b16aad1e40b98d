"""Leica LIF, through liffile."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import liffile

from .._grid.axes import UNNAMED
from .._grid.boxes import Box
from .._runtime.arrays import Array
from .geometry import calibrated
from .planes import PlaneStack
from .stored import ReadOptions, Stored

# S is samples and λ is wavelengths, which are channels too.
_LETTERS = {"T": "t", "Z": "z", "C": "c", "Y": "y", "X": "x", "S": "c", "λ": "c"}


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Open one image of the file. Each tile of a mosaic counts as an image."""
    with liffile.LifFile(path) as file:
        images = [(number, image) for number, image in enumerate(file.images) if isinstance(image, liffile.LifImage)]
        tiles = [(number, image, tile) for number, image in images for tile in range(image.sizes.get("M", 1))]
        number, image, tile = tiles[read_options.position_among(len(tiles))]
        sizes = {name: length for name, length in image.sizes.items() if name != "M"}
        lead = len(sizes) - (3 if "S" in sizes else 2)
        fixed = {"M": tile} if "M" in image.sizes else {}
        load = partial(_load, path.resolve(), number, fixed, list(sizes)[:lead])
        pixels = PlaneStack(load, lead, tuple(sizes.values()), image.dtype)
        metres = [image.coords.get(name, (0, 0)) for name in "ZYX" if name in sizes]
        steps = [1e6 * float(centres[1] - centres[0]) for centres in metres]
        axes = "".join(_LETTERS.get(name, UNNAMED) for name in sizes)
        return Stored(
            pixels, axes, calibrated(steps, ["micrometer"] * len(steps)), positions=len(tiles), name=image.name
        )


def _load(
    path: Path, number: int, fixed: dict[str, int], names: list[str], indices: Iterable[tuple[int, ...]], box: Box
) -> Iterator[Array]:
    with liffile.LifFile(path) as file:
        image = file.images[number]
        assert isinstance(image, liffile.LifImage)
        for index in indices:
            yield image.frame(out=None, **fixed, **dict(zip(names, index, strict=True)))[box]
