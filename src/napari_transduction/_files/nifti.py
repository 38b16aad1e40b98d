"""NIfTI, through NiBabel. Arrays are turned to (c)(t)zyx, the reverse of the file's order."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from .model import MILLIMETERS, Choices, Geometry, Stored, unit_name
from .view import Along, View


class _Scaled:
    """NiBabel's proxy, with the type that its slices have once the file's slope is applied."""

    def __init__(self, proxy: Any) -> None:
        self.proxy, self.shape = proxy, proxy.shape
        self.dtype = proxy.dtype if (proxy.slope, proxy.inter) == (1, 0) else np.dtype(np.float32)

    def __getitem__(self, key: Any) -> Any:
        return self.proxy[key]


def read(path: Path, choices: Choices, labels: bool) -> Stored:
    """Open the volume and settle its spacing."""
    image: Any = nibabel.load(path, mmap=False, keep_file_open=True)  # or each slab unzips from the start
    if len(image.shape) > 5 or image.get_data_dtype().names:
        raise ValueError("only NIfTI files of plain numbers with up to five axes are read. Save channels as an axis.")
    pixels = View(_Scaled(image.dataobj), [Along(axis, n) for axis, n in enumerate(image.shape)][::-1])
    axes = "xyztc"[: len(image.shape)][::-1]
    return Stored(pixels, axes, _geometry(image, min(len(axes), 3)), notes={"nifti": image.header})


def write(path: Path, stored: Stored) -> None:
    """Write with the input's own header where it had one, so that every viewer places both alike."""
    pixels = np.asarray(stored.pixels).T
    if stored.axes == "cyx":
        pixels = pixels[:, :, None]
    source = stored.notes.get("nifti")
    image: Any
    if source is None:
        image = nibabel.Nifti1Image(pixels, stored.geometry.to_patient(), dtype=pixels.dtype)
        image.set_qform(image.affine, "aligned")
        image.header.set_xyzt_units("mm")
    else:
        kind: Any = nibabel.Nifti2Image if isinstance(source, nibabel.Nifti2Header) else nibabel.Nifti1Image
        image = kind(pixels, None, source, dtype=pixels.dtype)
        image.header.extensions.clear()
        image.header["cal_min"] = image.header["cal_max"] = 0
    image.header.set_intent("none" if "c" in stored.axes else "label")
    nibabel.save(image, path)


def _geometry(image: Any, ndim: int) -> Geometry:
    size = MILLIMETERS[unit_name(image.header.get_xyzt_units()[0]) or "millimeter"]
    zooms = np.array(image.header.get_zooms()[:ndim], float)
    steps = np.linalg.norm(image.affine[:3, :ndim], axis=0)
    doubt = None
    # Scripts often leave 1 mm in one of the two places that hold the spacing; then the other is meant.
    if np.allclose(zooms, 1):
        zooms = steps
    elif not np.allclose(steps, 1) and not np.allclose(steps, zooms, rtol=0.01):
        shown = [",".join(f"{step:g}" for step in values[::-1]) for values in (zooms, steps)]
        doubt = f"its header gives the spacing as {shown[0]} but its affine as {shown[1]}"
    if not (steps > 0).all():
        return Geometry(doubt="its affine is degenerate")
    patient = np.array(image.affine, float)
    patient[:3, :ndim] *= zooms / steps
    patient[:3] *= size
    oriented = image.header["sform_code"] or image.header["qform_code"]
    spacing = tuple((zooms[::-1] * size).tolist())
    return Geometry(spacing, "millimeter", patient=patient if oriented else None, doubt=doubt)
