"""MetaImage, through SimpleITK."""

import math
import re
from pathlib import Path

import numpy as np
import SimpleITK

from .geometry import LPS_TO_RAS, Geometry
from .stored import ReadOptions, Stored


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Read the whole file."""
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    check_size(reader, 1, read_options)
    return from_itk(reader.Execute())


def companions(path: Path) -> list[Path]:
    """Give the data file of a detached header."""
    if path.suffix.lower() != ".mhd":
        return []
    names = re.findall(r"^ElementDataFile *= *(.+?)\s*$", path.read_text("utf-8", "surrogateescape"), re.MULTILINE)
    return [path.parent.absolute() / name for name in names]


def check_size(reader: SimpleITK.ImageFileReader, count: int, read_options: ReadOptions) -> None:
    """Refuse `count` files like the reader's if they do not fit in the memory allowed."""
    reader.ReadImageInformation()
    pixel = SimpleITK.Image([1, 1], reader.GetPixelID(), reader.GetNumberOfComponents())
    read_options.check_budget(count * math.prod(reader.GetSize()) * SimpleITK.GetArrayViewFromImage(pixel).nbytes)


def from_itk(image: SimpleITK.Image) -> Stored:
    """Give an ITK image the axes (t)(z)yx(c). Its coordinates are LPS, in millimetres."""
    dimension = image.GetDimension()
    ndim = min(dimension, 3)
    spacing = image.GetSpacing()[:ndim]
    affine = np.eye(4)
    affine[:ndim, :ndim] = np.reshape(image.GetDirection(), (dimension, dimension))[:ndim, :ndim] * spacing
    affine[:ndim, 3] = image.GetOrigin()[:ndim]
    axes = "tzyx"[-dimension:] + ("c" if image.GetNumberOfComponentsPerPixel() > 1 else "")
    geometry = Geometry(spacing[::-1], "millimeter", patient=LPS_TO_RAS @ affine)
    return Stored(SimpleITK.GetArrayFromImage(image), axes, geometry)
