"""A folder of numbered files that each hold one plane of a volume or a time series."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .._grid.axes import UNNAMED, letter_of
from .._grid.boxes import Box
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from . import formats
from .geometry import Geometry
from .planes import PlaneStack
from .stored import ReadOptions, Stored

_OR_CASES = "If they are separate images, open them one by one, or give the command a folder of seeds and of outputs."


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Stack the files by their numbers. The word before the number, such as z or t, names the new axis."""
    files, word = _in_order(companions(path), path)
    first = formats.read(files[0], read_options, labels=labels)
    shape = first.pixels.shape
    if first.axes not in ("yx", "yxc", "cyx", UNNAMED * 2):
        raise InputError(f"its files have the shape {shape}, so they are no slices. {_OR_CASES}")
    dtype = np.dtype(first.pixels.dtype)
    load = partial(_load, files, read_options, labels, shape, dtype)
    letter = letter_of(word) if letter_of(word) in "tz" else UNNAMED
    axes = letter + first.axes.replace(UNNAMED * 2, "yx")
    pixels = PlaneStack(load, 1, (len(files), *shape), dtype)
    # ImageJ gives an uncalibrated picture pixels of size 1.
    geometry = Geometry() if first.geometry.spacing == (1, 1) and not first.geometry.unit else first.geometry
    return Stored(pixels, axes, geometry, first.alpha, is_labels=first.is_labels, legend=first.legend)


def companions(path: Path) -> list[Path]:
    """List the images in the folder."""
    files = formats.visible(path.absolute())
    return [file for file in files if formats.MODULES.get(formats.ending(file) or "") in formats.PLANE_FORMATS]


def _in_order(files: list[Path], folder: Path) -> tuple[list[Path], str]:
    """Sort files whose names differ in one number. Also give the word before that number."""
    if not files:
        inside = ", ".join(each.name for each in formats.visible(folder)[:8]) or "nothing"
        raise InputError(f"it holds neither DICOM files nor numbered slices, but {inside}. Open one image in it.")
    # Text and numbers alternate.
    parts = [re.split(r"(\d+)", file.name) for file in files]
    varying = [at for at, column in enumerate(zip(*parts, strict=False)) if len(set(column)) > 1]
    if len(set(map(len, parts))) > 1 or len(varying) != 1 or varying[0] % 2 == 0:
        raise InputError(
            f"its files ({', '.join(file.name for file in files[:3])}…) are no series whose names differ in one "
            f"number. If they are slices, keep one such series in the folder. {_OR_CASES}"
        )
    at = varying[0]
    numbers = [int(each[at]) for each in parts]
    order = np.argsort(numbers)
    steps = np.diff(np.sort(numbers))
    usual = min(Counter(steps.tolist()).most_common(), key=lambda step: (-step[1], step[0]))[0]
    if len(odd := np.flatnonzero((steps != usual) | (steps == 0))):
        before, after = (files[index].name for index in order[odd[0] : odd[0] + 2])
        raise InputError(
            f"the numbers of its files are uneven from {before} to {after}. If they are slices, add the missing ones "
            f"or renumber them. {_OR_CASES}"
        )
    words = re.findall(r"[^\W\d_]+", parts[0][at - 1])
    return [files[index] for index in order], words[-1] if words else ""


def _load(
    files: list[Path],
    read_options: ReadOptions,
    labels: bool,
    shape: tuple[int, ...],
    dtype: np.dtype[np.generic],
    indices: Iterable[tuple[int, ...]],
    box: Box,
) -> Iterator[Array]:
    for (index,) in indices:
        pixels = formats.read(files[index], read_options, labels=labels).pixels
        if (pixels.shape, pixels.dtype) != (shape, dtype):
            raise InputError(
                f"{files[index].name} is {pixels.dtype} {pixels.shape} and {files[0].name} is {dtype} {shape}, so "
                f"they are no slices of one volume. {_OR_CASES}"
            )
        yield pixels[box]
