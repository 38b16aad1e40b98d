"""Nikon ND2, through nd2."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import nd2
import numpy as np

from .._grid.axes import UNNAMED
from .._grid.boxes import Box
from .._runtime.arrays import Array
from .axis_order import at_position
from .geometry import Geometry, calibrated
from .planes import PlaneStack
from .stored import ReadOptions, Stored

_LETTERS = {"T": "t", "Z": "z", "C": "c", "Y": "y", "X": "x", "S": "c", "P": "p"}
# The axes within one frame. The others are the loops of the experiment.
_IN_FRAME = "CYXS"


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Open one stage position."""
    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        dtype = file.dtype
        steps = list(file.voxel_size()[::-1][-3 if "Z" in sizes else -2 :])
        channels = [] if file.is_legacy else file.metadata.channels or []
    shape = tuple(sizes.values())
    lead = sum(name not in _IN_FRAME for name in sizes)
    pixels = PlaneStack(partial(_load, path.resolve(), shape[:lead], shape[lead:], "S" in sizes), lead, shape, dtype)
    # nd2 gives a size of 1 where the file has none.
    geometry = Geometry() if steps[-2:] == [1, 1] else calibrated(steps, ["micrometer"] * len(steps))
    stored = at_position(Stored(pixels, "".join(_LETTERS.get(name, UNNAMED) for name in sizes), geometry), read_options)
    return replace(stored, channel_names=tuple(each.channel.name for each in channels))


def _load(
    path: Path,
    loops: tuple[int, ...],
    frame_shape: tuple[int, ...],
    bgr: bool,
    indices: Iterable[tuple[int, ...]],
    box: Box,
) -> Iterator[Array]:
    with nd2.ND2File(path) as file:
        for index in indices:
            number = int(np.ravel_multi_index(index, loops)) if loops else 0
            # A copy, since a view would outlive the file's map.
            yield np.array(file.read_frame(number).reshape(frame_shape)[..., :: -1 if bgr else 1][box])
