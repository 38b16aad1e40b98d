"""The Orientation tag of EXIF and TIFF."""

from dataclasses import replace

from .._grid.lazy import LazyArray
from .._runtime.errors import InputError
from .stored import ReadOptions, Stored


def oriented(stored: Stored, tag: int | None, rows: int, read_options: ReadOptions) -> Stored:
    """Flip and transpose the axes `rows` and `rows + 1` as the tag says, if the user chose so."""
    if tag is None or not 2 <= tag <= 8 or read_options.exif == "ignore":
        return stored
    if read_options.exif is None:
        raise InputError(
            "its orientation tag turns the picture, which some programs obey and others do not. Give `exif=apply` "
            "if the seeds were painted on the upright picture, or `exif=ignore` if on the stored one."
        )
    axes = list(LazyArray.of(stored.pixels).axes)
    for axis, flipping in ((rows, (3, 4, 6, 7)), (rows + 1, (2, 3, 7, 8))):
        if tag in flipping:
            axes[axis] = axes[axis].sliced(slice(None, None, -1))
    geometry = stored.geometry
    if tag >= 5:
        axes[rows], axes[rows + 1] = axes[rows + 1], axes[rows]
        if steps := geometry.spacing:
            geometry = replace(geometry, spacing=(*steps[:-2], steps[-1], steps[-2]))
    return replace(stored, pixels=LazyArray(stored.pixels, tuple(axes)), geometry=geometry)
