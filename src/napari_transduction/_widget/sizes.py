"""Areas and volumes in the unit that their field uses."""

import math

from .._grid.axes import Axes
from .world_grid import WorldGrid

# For pixels whose mean edge is at least this many micrometres: the units of area and of volume, each in µm² or µm³.
# Going by the pixels rather than by the objects keeps one unit through all edits, and through a study.
_UNITS = (
    (100, {2: ("mm²", 1e6), 3: ("mL", 1e12)}),
    (20, {2: ("mm²", 1e6), 3: ("mm³", 1e9)}),
    (0.002, {2: ("µm²", 1), 3: ("µm³", 1)}),
    (0, {2: ("nm²", 1e-6), 3: ("nm³", 1e-9)}),
)


def pixel_size_to_show(grid: WorldGrid, axes: Axes, finest: WorldGrid) -> tuple[float, str]:
    """Return the area or volume of a pixel, and its unit. Without one of length, that is the `finest` level's pixel."""
    ndim = len(axes.space)
    unit = grid.units[axes.space[-1]]
    if not unit.is_compatible_with("m"):
        return math.prod(finest.shape) / math.prod(grid.shape), "pixels" if ndim == 2 else "voxels"
    size = grid.pixel_size(axes)[0] * (1 * unit).to("um").magnitude ** ndim
    finest_size = size * math.prod(grid.shape) / math.prod(finest.shape)
    symbol, factor = next(units[ndim] for edge, units in _UNITS if round(finest_size ** (1 / ndim), 6) >= edge)
    return float(size / factor), symbol


def rounded(number: float) -> str:
    """Write a number with three significant digits, or with all that it has before the point."""
    if not math.isfinite(number) or abs(number) < 100:
        return f"{number:.3g}"
    return f"{number:,.0f}"
