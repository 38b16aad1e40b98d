"""Tables as CSV that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .drafts import drafting, move_into_place

# A spreadsheet runs a cell that begins with one of these as a formula, quoted or not.
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: Path, columns: Mapping[str, Iterable[Any]], *, overwrite: bool = False) -> None:
    """Write columns of one length under their names. The file appears only once it is complete.

    Text is quoted and numbers are not. Text that a spreadsheet would run gets an apostrophe in front.
    """
    # Without the byte order mark, Excel garbles µm² and accents.
    with drafting(path) as draft:
        with draft.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerow(map(_cell, columns))
            writer.writerows(map(_cell, row) for row in zip(*columns.values(), strict=True))
        move_into_place({path: draft}, overwrite=overwrite)


def _cell(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
