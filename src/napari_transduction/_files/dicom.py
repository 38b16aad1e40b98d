"""DICOM series, through SimpleITK. Values are rescaled as the files say, so a CT is in Hounsfield units."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK

from .._runtime.errors import InputError
from .metaimage import check_size, from_itk
from .stored import ReadOptions, Stored

_SERIES = "0020|000e"
_DESCRIPTION = "0008|103e"
_POSITION = "0020|0032"
_SPACINGS = ("0028|0030", "0018|1164", "0018|2010")
# The share of a step by which the distances between slices may differ, since positions are rounded.
_UNEVEN = 0.05


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Read the whole series that a folder holds, or that a file belongs to."""
    files = companions(path)
    first = _header(files[0])
    check_size(first, len(files), read_options)
    stored = from_itk(first.Execute()) if len(files) == 1 else _stack(files)
    if stored.pixels.shape[0] == 1 and not any(map(first.HasMetaDataKey, (_POSITION, *_SPACINGS))):
        # A picture without calibration, for which ITK makes up pixels of 1 mm.
        stored = Stored(stored.pixels[0], stored.axes[1:])
    return replace(stored, name=_tag(first, _DESCRIPTION), header={"dicom files": files})


def companions(path: Path) -> list[Path]:
    """List the files of the series, in order along the slices' normal."""
    path = path.absolute()
    if path.is_file():
        header = _header(path)
        if header.GetSize()[2] > 1 or not _tag(header, _POSITION) or not _tag(header, _SERIES):
            return [path]
        return _files(path.parent, _tag(header, _SERIES))
    series = [_files(path, uid) for uid in SimpleITK.ImageSeriesReader.GetGDCMSeriesIDs(str(path))]
    if not series:
        raise InputError("none of its DICOM files holds an image. Open the folder of one series.")
    if len(series) > 1:
        listed = (f"{each[0].name} ({len(each)} files) {_tag(_header(each[0]), _DESCRIPTION)}" for each in series)
        raise InputError(
            f"it holds {len(series)} DICOM series. Give any one file of the series that you want, and the rest of it "
            f"is found: {'; '.join(map(str.strip, listed))}."
        )
    return series[0]


def _files(folder: Path, uid: str) -> list[Path]:
    return [Path(name) for name in SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), uid)]


def _header(path: Path) -> SimpleITK.ImageFileReader:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _tag(header: SimpleITK.ImageFileReader, key: str) -> str:
    value = header.GetMetaData(key) if header.HasMetaDataKey(key) else ""
    return str(value.encode("utf-8", "replace").decode().strip(" \0"))


def _stack(files: list[Path]) -> Stored:
    """Read slices as a volume, if they lie on one regular grid."""
    headers = [_header(file) for file in files]
    if any(header.GetSize()[2] > 1 or not _tag(header, _POSITION) for header in headers):
        raise InputError("its files are no slices of one volume, but separate images. Give one of the files.")
    directions = np.array([header.GetDirection() for header in headers])
    if len({header.GetSize() for header in headers}) > 1 or np.ptp(directions, axis=0).max() > 1e-3:
        raise InputError(
            "the slices of its series differ in size or orientation, as with a localizer among them. "
            "Copy those of one volume to a folder of their own."
        )
    origins = np.array([header.GetOrigin() for header in headers])
    steps = np.linalg.norm(np.diff(origins, axis=0), axis=1)
    if len(np.unique(origins.round(3), axis=0)) < len(origins):
        raise InputError(
            "its series has several slices in one place, as times, echoes or copies do. Copy those of one volume to "
            "a folder of their own, or convert the series to NIfTI."
        )
    if np.ptp(steps) > _UNEVEN * steps.min():
        at = int(np.abs(steps - np.median(steps)).argmax())
        raise InputError(
            f"its slices are {steps.min():.3g} to {steps.max():.3g} mm apart, so they lie on no regular grid. Look "
            f"for missing files between {files[at].name} and {files[at + 1].name}, or resample the series."
        )
    reader = SimpleITK.ImageSeriesReader()
    reader.SetFileNames([str(file) for file in files])
    reader.SetImageIO("GDCMImageIO")
    reader.SetSpacingWarningRelThreshold(_UNEVEN)
    reader.ForceOrthogonalDirectionOff()  # or the slices of a tilted gantry would be shifted
    if len({header.GetPixelID() for header in headers}) > 1:
        reader.SetOutputPixelType(SimpleITK.sitkFloat32)  # each slice has its own slope, as in PET
    return from_itk(reader.Execute())
