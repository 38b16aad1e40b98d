"""PNG and JPEG, through Pillow."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from .._extras import needs_extra
from .model import Choices, Geometry, Stored, in_one_unit

Image.MAX_IMAGE_PIXELS = None  # The limit is the memory allowed.


def read(path: Path, choices: Choices, labels: bool) -> Stored:
    """Read the whole picture."""
    with Image.open(path) as opened:
        choices.check_room(opened.width * opened.height * len(opened.getbands()))
        if labels and opened.format != "PNG":
            raise ValueError(f"{opened.format} compression alters label values. Save the labels as PNG or TIFF.")
        if getattr(opened, "is_animated", False) and opened.format == "PNG":
            raise ValueError("it is an animation. Save one frame, or the whole stack as TIFF.")
        picture: Image.Image = opened
        geometry = _geometry(opened)
        if opened.getexif().get(ExifTags.Base.Orientation, 1) > 1:
            if choices.exif is None:
                raise ValueError(
                    "its EXIF tag turns the picture, which some programs obey and others do not. Give --exif apply "
                    "if the seeds were painted on the upright picture, or --exif ignore if on the stored one."
                )
            if choices.exif == "apply":
                picture = ImageOps.exif_transpose(opened)
        elif opened.format == "PNG" and opened.mode in ("RGB", "RGBA") and _bit_depth(path) == 16:
            with needs_extra("files", "Reading 16-bit colour PNG"):
                import imagecodecs  # Pillow would drop the low byte.
            deep = np.asarray(imagecodecs.png_decode(path.read_bytes()))
            return Stored(deep, "yxc", geometry, alpha=deep.shape[-1] in (2, 4))
        notes = {"palette": picture.getpalette()} if labels and picture.mode == "P" else {}
        if picture.mode == "P" and not labels:
            picture = picture.convert("RGBA")
        elif picture.mode == "CMYK":
            picture = picture.convert("RGB")
        pixels = np.asarray(picture)
        return Stored(pixels, "yxc"[: pixels.ndim], geometry, alpha=picture.mode.endswith("A"), notes=notes)


def write(path: Path, stored: Stored) -> None:
    """Write labels, with the seeds' palette if they had one, or the second of two probabilities as 0–255."""
    pixels = np.asarray(stored.pixels)
    if "c" in stored.axes:
        pixels = np.rint(pixels[1] * 255).astype(np.uint8)
    elif pixels.itemsize > 2:
        raise ValueError("PNG holds labels up to 65,535. Write .tif instead.")
    picture = Image.fromarray(pixels.reshape([n for n in pixels.shape if n > 1] if pixels.ndim > 2 else pixels.shape))
    if "palette" in stored.notes and "c" not in stored.axes and pixels.max() < len(stored.notes["palette"]) // 3:
        picture.putpalette(stored.notes["palette"])
    spacing, unit = stored.geometry.spacing, stored.geometry.unit
    if spacing and unit:
        (height, width, _), _ = in_one_unit([*spacing[-2:], 1], [unit, unit, "inch"])
        if min(height, width) > 1e-8:  # PNG counts pixels per metre in 32 bits.
            picture.save(path, dpi=(1 / width, 1 / height))
            return
    picture.save(path)


def _geometry(picture: Image.Image) -> Geometry:
    across, down = map(float, picture.info.get("dpi", (0, 0)))
    return Geometry((25.4 / down, 25.4 / across), "millimeter") if across > 0 and down > 0 else Geometry()


def _bit_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(25)[24]
