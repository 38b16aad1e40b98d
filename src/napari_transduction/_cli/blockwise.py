"""One case block by block. Files that cannot be read or written in blocks pass through Zarr beside the output."""

import itertools
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from .._blocks.plan import pixel_budget
from .._blocks.tiled import TiledSegmenter
from .._blocks.workers import Progress
from .._files import formats
from .._files.drafts import is_zarr
from .._files.stored import Stored
from .._grid.boxes import split, whole
from .._grid.lazy import LazyArray
from .case_files import CaseFiles
from .results import keep_rows, write_results
from .summary import Outcome
from .window import value_range


def solve_blockwise(files: CaseFiles, report: Callable[[float], None]) -> Outcome:
    """Segment and write the outputs."""
    command = files.command
    case = files.case
    memory = command.memory - files.resident
    # Blocks go to OME-Zarr, which can be resumed. Any other format is written whole from there.
    stores = files.stores
    _check_convertible(command.paths.output, math.prod(case.shape), memory)
    with _scratch(command.paths.output) as scratch:
        outcome = _export(files, stores, scratch, memory, Progress(report))
    hidden = {path: store for path, store in reversed(stores.items()) if store != path}
    labels = zarr.open_array(stores[command.paths.output] / "0", mode="r")
    if hidden:
        planes = command.paths.probabilities
        others = {planes: case.output(zarr.open_array(stores[planes] / "0", mode="r"))} if planes else {}
        outcome = write_results(files, labels, others, outcome)
    else:
        keep_rows(files, labels)
    for store in hidden.values():
        shutil.rmtree(store)
    return outcome


def _export(files: CaseFiles, stores: dict[Path, Path], scratch: Path, memory: int, progress: Progress) -> Outcome:
    command = files.command
    case = files.case
    names = itertools.count()
    paths = command.paths
    settings = command.settings
    geometry = case.image.geometry

    def place(stored: Stored) -> LazyArray:
        pixels = _in_blocks(stored, scratch / str(next(names)), pixel_budget(memory) // 8)
        return files.on_grid(replace(stored, pixels=pixels))

    image, seeds, image_keywords, options = files.arguments(place)
    if settings.rescale and settings.window is None:
        settings = replace(settings, window=value_range(image, case.shape, files.reading_pixels))
    tiled = TiledSegmenter(
        image.source,
        **image_keywords,
        intensities=settings.intensities,
        memory=memory,
        block=command.block,
        scheduler=command.scheduler,
    )
    overview = tiled.overview(seeds, **options, progress=progress.stage(0, 0.25))
    count = len(overview.label_values)
    size = math.prod(case.shape)
    files.check_outputs(overview.label_values)
    _check_convertible(paths.output, size * overview.dtype.itemsize, memory)
    if paths.probabilities:
        _check_convertible(paths.probabilities, 4 * count * size, memory)
    for path, store in stores.items():
        if store != path and is_zarr(store):  # left by a run stopped while converting
            shutil.rmtree(store)
    done = overview.export(
        stores[paths.output],
        axes=case.axes,
        scale=geometry.spacing,
        translation=geometry.translation(),
        unit=geometry.unit,
        frame=command.read_options.frame,
        zarr_format=case.image.header.get("zarr_format", 3),
        probabilities=paths.probabilities and stores[paths.probabilities],
        overwrite=command.overwrite,
        progress=progress.stage(0.25, 1),
    )
    remarks = [f"{done.blocks} blocks" + (f" ({done.resumed} resumed)" if done.resumed else "")]
    if not tiled.plan.whole:
        remarks.append(f"coarse level {' x '.join(f'1/{factor}' for factor in tiled.plan.factors)}")
    return Outcome(overview.label_values, overview.painted_values, done.invalid_pixels, done.unreached_pixels, remarks)


@contextmanager
def _scratch(output: Path) -> Iterator[Path]:
    """Name a folder for copies of the inputs. The name is fixed, so that what a killed run left is cleared."""
    folder = output.with_name(f".{output.name}.inputs")
    shutil.rmtree(folder, ignore_errors=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _check_convertible(path: Path, size: int, memory: int) -> None:
    if not formats.writes_zarr(path) and 2 * size > pixel_budget(memory):
        raise MemoryError(
            f"{path} is written whole, which needs {2 * size / 1e9:.3g} GB. Write .ome.zarr instead, or raise --memory."
        )


def _in_blocks(stored: Stored, folder: Path, budget: int) -> Any:
    """Give the pixels in a form that is quick to read in blocks, copying them in slabs of `budget` bytes if need be."""
    pixels = stored.pixels
    first = int("c" in stored.axes)
    shape = pixels.shape
    size = math.prod(pixels.shape) * pixels.dtype.itemsize
    if stored.in_blocks:
        return pixels
    if stored.resident or size < budget // 8:
        return np.asarray(pixels[whole(shape)])
    side = 64 if len(shape) - first == 3 else 512
    depth = min(side, 2 ** int(math.log2(max(1, budget * shape[first] // size))))
    chunks = (1,) * first + (depth,) + (2 * side,) * (len(shape) - first - 1)
    copy = zarr.create_array(folder, shape=shape, dtype=pixels.dtype, chunks=chunks, fill_value=0)
    for slab in split(whole(shape), (*shape[:first], depth, *shape[first + 1 :])):
        copy[slab] = pixels[slab]
    return copy
