"""PNG and JPEG, through Pillow. Their resolution is for printing, and is not taken for the size of a pixel."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .._runtime.extras import needs_extra
from .geometry import Geometry, millimeters
from .orientation import oriented
from .palette import palette_labels
from .stored import ReadOptions, Stored

Image.MAX_IMAGE_PIXELS = None  # The limit is the memory allowed.


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Read the whole picture."""
    with Image.open(path) as picture:
        depth = _bit_depth(path) if picture.format == "PNG" else 8
        deep = depth == 16
        keyed = "transparency" in picture.info  # one colour stands for transparent pixels
        if keyed and picture.mode == "L" and picture.info["transparency"] < 2**depth:
            picture.info["transparency"] *= 255 // (2**depth - 1)  # older Pillow stretches only the pixels to 8 bits
        # Pillow holds four bytes for a pixel of several bands, and converting CMYK takes a copy more.
        bands = 5 if picture.mode == "CMYK" else 4
        if picture.mode in ("1", "L", "I;16") and not keyed:
            bands = 1
        read_options.check_budget(picture.width * picture.height * bands * (2 if deep else 1))
        if labels and picture.format != "PNG":
            raise InputError(f"{picture.format} compression alters label values. Save the labels as PNG or TIFF.")
        if getattr(picture, "is_animated", False) and picture.format == "PNG":
            raise InputError("it is an animation. Save one frame, or the whole stack as TIFF.")
        legend: dict[str, Any] = {}
        if picture.mode == "P" and labels:
            pixels, colours = palette_labels(np.asarray(picture), _colours(picture))
            if colours is not None:
                legend["palette"] = colours[:, :3].ravel().tolist()[: len(picture.getpalette() or ())]
                legend["colours"] = {int(n): tuple(colours[n, :3] / 255) for n in np.unique(pixels[pixels > 0])}
        elif deep and bands > 1:
            with needs_extra("files", "Reading 16-bit PNG with colour or opacity"):
                import imagecodecs  # Pillow would drop the low byte.
            pixels = np.asarray(imagecodecs.png_decode(path.read_bytes()))
        elif picture.mode == "P" or keyed:
            pixels = np.asarray(picture.convert("LA" if picture.mode in ("1", "L") else "RGBA"))
        else:
            pixels = np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        alpha = pixels.shape[2:] in ((2,), (4,))
        stored = Stored(pixels, "yxc"[: pixels.ndim], _geometry(picture), alpha, resident=pixels.nbytes, legend=legend)
        return oriented(stored, picture.getexif().get(ExifTags.Base.Orientation), 0, read_options)


def write(path: Path, stored: Stored) -> None:
    """Write labels, with the seeds' palette if they had one, or the second of two probabilities as 0–255."""
    pixels = np.asarray(stored.pixels)
    if "c" in stored.axes:
        pixels = np.rint(pixels[1] * 255).astype(np.uint8)
    picture = Image.fromarray(pixels.reshape([n for n in pixels.shape if n > 1] if pixels.ndim > 2 else pixels.shape))
    palette = stored.legend.get("palette", [])
    if "c" not in stored.axes and pixels.itemsize == 1 and pixels.max() < len(palette) // 3:
        picture.putpalette(palette)
    dpi = None
    if stored.geometry.spacing and stored.geometry.unit:
        down, across = 25.4 / millimeters(stored.geometry.unit) / np.array(stored.geometry.spacing[-2:])
        dpi = (across, down) if max(across, down) < 1e8 else None  # PNG counts pixels per metre in 32 bits.
    picture.save(path, dpi=dpi)


def _colours(picture: Image.Image) -> Array:
    """Give the palette as (256, 4) RGBA."""
    strip = picture.crop((0, 0, 256, 1))
    strip.frombytes(bytes(range(256)))
    colours: Array = np.asarray(strip.convert("RGBA"))[0]
    return colours


def _geometry(picture: Image.Image) -> Geometry:
    """ITK takes a JPEG's JFIF density for its spacing, and opens any other picture with pixels of 1 mm."""
    size = {1: 25.4, 2: 10}.get(picture.info.get("jfif_unit", 0))
    across, down = picture.info.get("jfif_density", (0, 0))
    return Geometry(itk=Geometry((size / down, size / across))) if size and across and down else Geometry()


def _bit_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(25)[24]
