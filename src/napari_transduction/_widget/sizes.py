"""The sizes of labels as the dock shows them."""

import math

from .._annotation.size_units import counting_unit, size_unit
from .._grid.axes import Axes
from .world_grid import WorldGrid


def pixel_size_to_show(grid: WorldGrid, axes: Axes, finest: WorldGrid) -> tuple[float, str]:
    """Return the area or volume of a pixel, and its unit. Without one of length, that is the `finest` level's pixel."""
    ndim = len(axes.space)
    unit = grid.units[axes.space[-1]]
    if not unit.is_compatible_with("m"):
        return math.prod(finest.shape) / math.prod(grid.shape), counting_unit(ndim)
    size = grid.pixel_size(axes)[0] * (1 * unit).to("um").magnitude ** ndim
    finest_size = size * math.prod(grid.shape) / math.prod(finest.shape)
    symbol, factor = size_unit(finest_size, ndim)
    return float(size / factor), symbol


def rounded(number: float) -> str:
    """Write a number with three significant digits, or with all that it has before the point."""
    if not math.isfinite(number) or abs(number) < 100:
        return f"{number:.3g}"
    return f"{number:,.0f}"
