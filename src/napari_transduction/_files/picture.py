"""PNG and JPEG, through Pillow."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from .._errors import InputError
from .._extras import needs_extra
from .geometry import Geometry, millimeters
from .model import Choices, Stored

Image.MAX_IMAGE_PIXELS = None  # The limit is the memory allowed.


def read(path: Path, choices: Choices, labels: bool) -> Stored:
    """Read the whole picture."""
    with Image.open(path) as opened:
        deep = opened.format == "PNG" and _bit_depth(path) == 16
        choices.check_room(opened.width * opened.height * len(opened.getbands()) * (2 if deep else 1))
        if labels and opened.format != "PNG":
            raise InputError(f"{opened.format} compression alters label values. Save the labels as PNG or TIFF.")
        if getattr(opened, "is_animated", False) and opened.format == "PNG":
            raise InputError("it is an animation. Save one frame, or the whole stack as TIFF.")
        picture: Image.Image = opened
        geometry = _geometry(opened)
        turned = opened.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
        if turned and choices.exif is None:
            raise InputError(
                "its EXIF tag turns the picture, which some programs obey and others do not. Give --exif apply "
                "if the seeds were painted on the upright picture, or --exif ignore if on the stored one."
            )
        if turned and choices.exif == "apply":
            picture = ImageOps.exif_transpose(opened)
        elif deep and opened.mode in ("RGB", "RGBA"):
            with needs_extra("files", "Reading 16-bit colour PNG"):
                import imagecodecs  # Pillow would drop the low byte.
            pixels = np.asarray(imagecodecs.png_decode(path.read_bytes()))
            return Stored(pixels, "yxc", geometry, alpha=pixels.shape[-1] in (2, 4))
        legend = {"palette": picture.getpalette()} if labels and picture.mode == "P" else {}
        if picture.mode == "P" and not labels:
            picture = picture.convert("RGBA")
        elif picture.mode == "CMYK":
            picture = picture.convert("RGB")
        pixels = np.asarray(picture)
        return Stored(pixels, "yxc"[: pixels.ndim], geometry, alpha=picture.mode.endswith("A"), legend=legend)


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


def _geometry(picture: Image.Image) -> Geometry:
    across, down = map(float, picture.info.get("dpi", (0, 0)))
    return Geometry((25.4 / down, 25.4 / across), "millimeter") if across > 0 and down > 0 else Geometry()


def _bit_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(25)[24]
