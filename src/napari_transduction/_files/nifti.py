"""NIfTI, through NiBabel. Arrays are turned to (c)(t)zyx, the reverse of the file's order."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from .._grid.lazy import LazyArray
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .geometry import Geometry, millimeters, scaled
from .stored import ReadOptions, Stored

# By the low three bits of xyzt_units. NiBabel refuses the whole byte if its time bits are undefined.
_UNITS = {1: "meter", 3: "micrometer"}
_LONGEST_IN_VERSION_1 = 32_767


class _Scaled:
    """NiBabel's proxy for a file with a slope, in single precision."""

    dtype = np.dtype(np.float32)

    def __init__(self, proxy: Any, labels: bool) -> None:
        self._proxy = proxy
        self._labels = labels
        self.shape = proxy.shape

    def __getitem__(self, key: Any) -> Array:
        values: Array = self._proxy[key]
        if not self._labels:
            return values
        # Labels that were saved from floats into an integer header come back up to half a step off.
        return np.where(np.abs(values - np.rint(values)) <= 0.51 * abs(self._proxy.slope), np.rint(values), values)


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Open the volume and settle its spacing."""
    # nibabel.load would look for another name if the ending is in mixed case.
    with nibabel.openers.ImageOpener(str(path)) as file:
        second = nibabel.Nifti2Header.may_contain_header(file.read(nibabel.Nifti2Header.sizeof_hdr))
    kind: Any = nibabel.Nifti2Image if second else nibabel.Nifti1Image
    files = kind.make_file_map({"image": str(path)})
    image = kind.from_file_map(files, mmap=False, keep_file_open=True)  # or each slab unzips from the start
    if len(image.shape) > 5 or image.get_data_dtype().names:
        raise InputError("only NIfTI files of plain numbers with up to five axes are read. Save channels as an axis.")
    proxy = image.dataobj if (image.dataobj.slope, image.dataobj.inter) == (1, 0) else _Scaled(image.dataobj, labels)
    pixels = LazyArray.of(proxy, range(len(image.shape))[::-1])
    axes = "xyztc"[: len(image.shape)][::-1]
    is_labels = image.header["intent_code"] == nibabel.nifti1.intent_codes.code["label"]
    geometry = _geometry(image, min(len(axes), 3))
    return Stored(pixels, axes, geometry, is_labels=bool(is_labels), header={"nifti": image.header})


def write(path: Path, stored: Stored) -> None:
    """Write with the input's own header where it had one, so that every viewer places both alike."""
    pixels = np.asarray(stored.pixels).T
    if stored.axes in ("cyx", "tyx"):
        pixels = pixels[:, :, None]
    source = stored.header.get("nifti")
    second = isinstance(source, nibabel.Nifti2Header) or max(pixels.shape) > _LONGEST_IN_VERSION_1
    kind: Any = nibabel.Nifti2Image if second else nibabel.Nifti1Image
    if source is None:
        geometry = stored.geometry.for_itk()
        image = kind(pixels, scaled(geometry.affine(), millimeters(geometry.unit)), dtype=pixels.dtype)
        image.set_qform(image.affine, "aligned")
        image.header.set_xyzt_units("mm")
    else:
        image = kind(pixels, None, source, dtype=pixels.dtype)
        image.header.extensions.clear()
        image.header["cal_min"] = image.header["cal_max"] = 0
    image.header.set_intent("none" if "c" in stored.axes else "label")
    nibabel.save(image, path)


def _geometry(image: Any, ndim: int) -> Geometry:
    unit = _UNITS.get(int(image.header["xyzt_units"]) & 7, "millimeter")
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
    spacing = tuple(zooms[::-1].tolist())
    in_millimeters = tuple(step * millimeters(unit) for step in spacing)
    if not (image.header["sform_code"] or image.header["qform_code"]):
        return Geometry(spacing, unit, itk=Geometry(in_millimeters, "millimeter"), doubt=doubt)
    patient = np.array(image.affine, float)
    patient[:3, :ndim] *= zooms / steps
    qform = _other_qform(image)
    # ITK follows the sform only if that holds scanner coordinates.
    followed = patient if qform is None or image.header["sform_code"] == 1 else qform
    itk = Geometry(in_millimeters, "millimeter", patient=scaled(followed, millimeters(unit)))
    return Geometry(spacing, unit, patient=patient, qform=qform, itk=itk, doubt=doubt)


def _other_qform(image: Any) -> Array | None:
    """Give the qform if it is set and differs from the sform by more than rounding."""
    qform: Array | None = image.header.get_qform(coded=True)[0]
    slack = 1e-4 * np.abs(image.affine[:3, :3]).max()
    return None if qform is None or np.allclose(qform, image.affine, rtol=1e-5, atol=slack) else qform
