"""Draw the manual's plots from its own tables, so that each figure is written once."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parent


def columns(page: str, wanted: str) -> dict[str, list[str]]:
    """Read the first table of a page that has the `wanted` column."""
    tables = re.findall(r"(?:^\|.*\n)+", (DOCS / page).read_text("utf8"), re.MULTILINE)
    rows = next(table for table in tables if f"| {wanted} |" in table.splitlines()[0]).splitlines()
    heads, _, *cells = ([cell.strip(" *") for cell in row.strip("|").split("|")] for row in rows)
    return dict(zip(heads, map(list, zip(*cells, strict=True)), strict=True))


def bars(page: str, series: dict[str, str], unit: str, *, log: bool) -> None:
    """Plot some columns of a table, under new names, against its first column."""
    table = columns(page, next(iter(series)))
    names = next(iter(table.values()))
    figure, axes = plt.subplots(figsize=(7.5, 4.5), layout="constrained")
    for place, (column, label) in enumerate(series.items()):
        values = [float(cell.split()[0]) if cell else np.nan for cell in table[column]]
        axes.barh(
            np.arange(len(names)) + 0.8 * (place + 0.5) / len(series) - 0.4,
            values,
            0.8 / len(series),
            label=label,
            log=log,
        )
    axes.set(yticks=range(len(names)), yticklabels=names, xlabel=unit)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(series), frameon=False)
    figure.savefig(DOCS / "images" / page.replace(".md", ".png"), dpi=100)


def reliability() -> None:
    """Plot how often pixels are right against how often their confidence claims."""
    table = columns("accuracy.md", "right, %")
    claimed, right = (np.array(table[name], float) for name in ("claimed right, %", "right, %"))
    figure, axes = plt.subplots(figsize=(4.5, 4.5), layout="constrained")
    axes.plot([50, 100], [50, 100], ":", color="grey", label="as claimed")
    axes.plot(claimed, right, "o-", label="ours")
    axes.set(xlabel="claimed right, %", ylabel="right, %")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(DOCS / "images" / "reliability.png", dpi=100)


if __name__ == "__main__":
    speeds = {"ours, s": "ours", "walker, s": "random walker", "watershed, s": "watershed", "GrowCut, s": "GrowCut"}
    bars("speed.md", speeds, "seconds", log=True)
    bars("accuracy.md", {"error": "ours", "classical": "best classical"}, "error, %", log=False)
    reliability()
