"""The table of `--measurements`: a row for each label of each case."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .._annotation.measure import measure_labels
from .._annotation.size_units import counting_unit, size_unit
from .._blocks.inputs import reading_block
from .._files.drafts import drafting
from .._files.geometry import SYMBOLS, millimeters
from .._files.table_csv import write_csv
from .._grid.boxes import split, whole
from .._grid.lazy import Sliceable
from .._runtime.arrays import Array
from .case_files import CaseFiles

Table: TypeAlias = dict[str, list[Any]]


def measured(files: CaseFiles, labels: Sliceable) -> Table:
    """Measure a case's labels and its image, a box at a time."""
    case = files.case
    image = files.on_grid(case.image)
    spacing = files.spacing or (1.0,) * len(case.shape)
    names = case.image.channel_names
    if len(set(names)) != files.channels:
        names = tuple(map(str, range(files.channels)))
    parts = []
    for box in split(whole(case.shape), reading_block(image, len(case.shape), files.reading_pixels // 4)):
        here = np.asarray(labels[box])
        channels = dict(zip(names, image.crop(box).read().reshape(-1, *here.shape), strict=True))
        parts.append(measure_labels(here, channels, spacing=spacing))
        for letter, part, step in zip(case.axes, box, spacing, strict=True):
            parts[-1][f"centroid_{letter}"] += part.start * step
    merged = _merged(parts)
    unit, factor, length_unit = _units(files)
    merged["size"] = merged["size"] * factor
    count = len(merged["label"])
    columns = {name: values.tolist() for name, values in merged.items()}
    first = {"image": [files.command.paths.image.name] * count}
    return first | columns | {"unit": [unit] * count, "centroid_unit": [length_unit] * count}


def _units(files: CaseFiles) -> tuple[str, float, str]:
    """Give the unit of sizes, as in the dock, the factor that brings them to it, and the unit of lengths."""
    ndim = len(files.case.shape)
    length = files.case.image.geometry.unit
    if files.spacing is None:
        return counting_unit(ndim), 1, "pixel"
    # A spacing from the flag is in a unit that only the user knows.
    if files.command.spacing or length not in SYMBOLS:
        return "", 1, ""
    in_micrometers = (1000 * millimeters(length)) ** ndim
    symbol, size = size_unit(math.prod(files.spacing) * in_micrometers, ndim)
    return symbol, in_micrometers / size, SYMBOLS[length]


def _merged(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """Join the rows that several boxes have for one label."""
    columns = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
    order = np.argsort(columns["label"], kind="stable")
    columns = {name: values[order] for name, values in columns.items()}
    labels, starts, rows = np.unique(columns["label"], return_index=True, return_inverse=True)
    pixels = np.add.reduceat(columns["pixels"], starts)
    shares = columns["pixels"] / pixels[rows]
    merged = {"label": labels, "pixels": pixels, "size": np.add.reduceat(columns["size"], starts)}
    for name in [each for each in columns if each not in merged]:
        values = columns[name]
        if name.startswith("intensity_min"):
            merged[name] = np.minimum.reduceat(values, starts)
        elif name.startswith("intensity_max"):
            merged[name] = np.maximum.reduceat(values, starts)
        elif name.startswith("intensity_std"):
            mean = name.replace("std", "mean", 1)
            squares = np.square(values) + np.square(columns[mean] - merged[mean][rows])
            merged[name] = np.sqrt(np.add.reduceat(shares * squares, starts))
        else:
            merged[name] = np.add.reduceat(shares * values, starts)
    return merged


def keep(output: Path, table: Table) -> None:
    """Leave a case's rows in a hidden file beside its output, where a later run of the same command finds them."""
    with drafting(rows_path(output)) as draft:
        draft.write_text(json.dumps(table), encoding="utf-8")
        draft.replace(rows_path(output))


def rows_path(output: Path) -> Path:
    """Name the hidden file of an output's rows."""
    return output.with_name(f".{output.name}.rows")


def write_table(path: Path, outputs: Sequence[Path], *, overwrite: bool) -> int:
    """Write the rows of the cases with these outputs as one file, and count them. Missing columns are left empty."""
    tables = [json.loads(rows_path(output).read_bytes()) for output in outputs]
    names = dict.fromkeys(name for table in tables for name in table)
    columns = {
        name: [cell for each in tables for cell in each.get(name, [None] * len(each["label"]))] for name in names
    }
    write_csv(path, columns, overwrite=overwrite)
    for output in outputs:
        rows_path(output).unlink()
    return len(columns["label"])
