"""Areas and volumes in the unit that their field uses."""

# For pixels whose mean edge is at least this many micrometres: the units of area and of volume, each in µm² or µm³.
# Going by the pixels rather than by the objects keeps one unit through all edits, and through a study.
_UNITS = (
    (100, {2: ("mm²", 1e6), 3: ("mL", 1e12)}),
    (20, {2: ("mm²", 1e6), 3: ("mm³", 1e9)}),
    (0.002, {2: ("µm²", 1), 3: ("µm³", 1)}),
    (0, {2: ("nm²", 1e-6), 3: ("nm³", 1e-9)}),
)


def size_unit(pixel_size: float, ndim: int) -> tuple[str, float]:
    """Choose the unit for an image whose pixels have this size in µm² or µm³. Give its symbol and size in those."""
    return next(units[ndim] for edge, units in _UNITS if round(pixel_size ** (1 / ndim), 6) >= edge)


def counting_unit(ndim: int) -> str:
    """Name the unit for an image that is not calibrated."""
    return "pixels" if ndim == 2 else "voxels"
