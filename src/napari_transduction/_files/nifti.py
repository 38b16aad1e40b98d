"""NIfTI, through NiBabel. Arrays are turned to (c)(t)zyx, the reverse of the file's order."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from .._arrays import Array
from .._errors import InputError
from .geometry import Geometry, millimeters
from .model import Choices, Stored
from .view import Along, View


class _Scaled:
    """NiBabel's proxy for a file with a slope, in single precision."""

    dtype = np.dtype(np.float32)

    def __init__(self, proxy: Any, labels: bool) -> None:
        self._proxy, self._labels, self.shape = proxy, labels, proxy.shape

    def __getitem__(self, key: Any) -> Array:
        values: Array = self._proxy[key]
        if not self._labels:
            return values
        # Labels that were saved from floats into an integer header come back up to half a step off.
        return np.where(np.abs(values - np.rint(values)) <= 0.51 * abs(self._proxy.slope), np.rint(values), values)


def read(path: Path, choices: Choices, labels: bool) -> Stored:
    """Open the volume and settle its spacing."""
    image: Any = nibabel.load(path, mmap=False, keep_file_open=True)  # or each slab unzips from the start
    if len(image.shape) > 5 or image.get_data_dtype().names:
        raise InputError("only NIfTI files of plain numbers with up to five axes are read. Save channels as an axis.")
    proxy = image.dataobj if (image.dataobj.slope, image.dataobj.inter) == (1, 0) else _Scaled(image.dataobj, labels)
    pixels = View(proxy, [Along(axis, n) for axis, n in enumerate(image.shape)][::-1])
    axes = "xyztc"[: len(image.shape)][::-1]
    return Stored(pixels, axes, _geometry(image, min(len(axes), 3)), header={"nifti": image.header})


def write(path: Path, stored: Stored) -> None:
    """Write with the input's own header where it had one, so that every viewer places both alike."""
    pixels = np.asarray(stored.pixels).T
    if stored.axes == "cyx":
        pixels = pixels[:, :, None]
    source = stored.header.get("nifti")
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
    size = millimeters(image.header.get_xyzt_units()[0])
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
