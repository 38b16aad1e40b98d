"""Zeiss CZI, through pylibCZIrw, which joins the tiles of a mosaic."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from pylibCZIrw import czi

from .._grid.axes import UNNAMED
from .._grid.boxes import Box
from .._runtime.arrays import Array
from .geometry import calibrated
from .planes import PlaneStack
from .stored import ReadOptions, Stored

_LETTERS = {"T": "t", "C": "c", "Z": "z"}


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Open one scene at full resolution."""
    with czi.open_czi(str(path)) as file:
        scenes = file.scenes_bounding_rectangle or {None: file.total_bounding_rectangle}
        scene = list(scenes)[read_options.position_among(len(scenes))]
        left, top, width, height = scenes[scene]
        bounds = {name: range(*ends) for name, ends in file.total_bounding_box.items() if name not in "XY"}
        bounds = {name: indices for name, indices in bounds.items() if len(indices) > 1}
        pixel = file.read((left, top, 1, 1), scene=scene)[0, 0]
        metadata = ElementTree.fromstring(file.raw_metadata or "<ImageDocument/>")
    samples = pixel.shape if len(pixel) > 1 else ()
    axes = "".join(_LETTERS.get(name, UNNAMED) for name in bounds) + "yx" + "c" * len(samples)
    shape = (*map(len, bounds.values()), height, width, *samples)
    pixels = PlaneStack(partial(_load, path.resolve(), scene, bounds, left, top), len(bounds), shape, pixel.dtype)
    metres = [metadata.findtext(f".//Scaling/Items/Distance[@Id='{name}']/Value") for name in "ZYX"]
    steps = [1e6 * float(step or 0) for step in (metres if "z" in axes else metres[1:])]
    names = [channel.get("Name", "") for channel in metadata.iterfind(".//Image/Dimensions/Channels/Channel")]
    geometry = calibrated(steps, ["micrometer"] * len(steps))
    return Stored(pixels, axes, geometry, in_blocks=True, positions=len(scenes), channel_names=tuple(names))


def _load(
    path: Path,
    scene: int | None,
    bounds: dict[str, range],
    left: int,
    top: int,
    indices: Iterable[tuple[int, ...]],
    box: Box,
) -> Iterator[Array]:
    rows, columns, *samples = box
    region = (left + columns.start, top + rows.start, columns.stop - columns.start, rows.stop - rows.start)
    with czi.open_czi(str(path)) as file:
        for index in indices:
            plane = {name: bounds[name][at] for name, at in zip(bounds, index, strict=True)}
            bgr = file.read(region, plane, scene)
            yield bgr[..., ::-1][..., samples[0]] if samples else bgr[..., 0]
