"""A folder of images to label one after another, and where each one's labels, project and prediction lie."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from .._runtime.errors import InputError
from . import formats, project

# What Cellpose, ilastik and scripts add to an image's name.
_SUFFIX = re.compile(r"[_.-](cp_masks|masks?|labels?|seg|segmentation|seeds|pred|prediction|probabilities)$", re.I)
_NO_IMAGES = ("stl_obj", "imagej_rois", "ilastik", "slices", None)
# Labels of other images are TIFF. Most libraries would read a PNG's palette as colours.
_KEPT_ENDINGS = (".nii", ".nii.gz", ".nrrd")


class QueueEntry(NamedTuple):
    """One image of a folder."""

    name: str
    image: Path
    labels: Path
    project: Path
    prediction: Path | None

    @property
    def done(self) -> bool:
        """Whether its labels have been saved."""
        return self.labels.exists()


def queue_entries(images: Path, output: Path, predictions: Path | None) -> list[QueueEntry]:
    """List the images of a folder with their numbers in order. A Zarr or a folder of DICOM files is one image."""
    for folder in filter(None, (images, predictions)):
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}.")
    if output.resolve() in [folder.resolve() for folder in filter(None, (images, predictions))]:
        raise InputError("The labels would replace the images or the predictions. Save them to another folder.")
    files = _readable(images)
    stems = Counter(map(formats.stem, files))
    files = [path for path in files if not _is_companion(path, stems)]
    if not files:
        raise InputError(f"{images} holds no images. {formats.KNOWN_ENDINGS}")
    if all(path.is_file() and formats.input_format(path) == "dicom" for path in files):
        raise InputError(f"{images} holds DICOM files. Choose the folder above it, with a folder for each series.")
    predicted = _predictions([] if predictions is None else _readable(predictions), files)
    entries = []
    for path in sorted(files, key=lambda path: _in_number_order(path.name)):
        stem = formats.stem(path)
        name = stem if stems[stem] == 1 else path.name
        ending = formats.output_ending(path)
        labels = output / f"{name}{ending if ending in _KEPT_ENDINGS else '.tif'}"
        # nnU-Net leaves an image's channel number out of its prediction's name.
        prediction = predicted.get(stem) or predicted.get(stem.removesuffix("_0000"))
        entries.append(QueueEntry(name, path, labels, output / "projects" / f"{name}{project.ENDING}", prediction))
    if predictions is not None and not any(entry.prediction for entry in entries):
        raise InputError(f"No file in {predictions} is named after an image, as {entries[0].name}.tif would be.")
    return entries


def _readable(folder: Path) -> list[Path]:
    return [path for path in formats.visible(folder) if formats.input_format(path) not in _NO_IMAGES]


def _is_companion(path: Path, stems: Counter[str]) -> bool:
    """Tell whether a file holds the labels or the prediction of an image beside it."""
    stem = formats.stem(path)
    shorter = _SUFFIX.sub("", stem)
    return formats.ending(path) == ".seg.nrrd" or (shorter != stem and shorter in stems)


def _predictions(files: list[Path], images: list[Path]) -> dict[str, Path]:
    """Give each file by its name, and also by that name less a suffix."""
    taken = {path.resolve() for path in images}
    by_stem = {formats.stem(path): path for path in files if path.resolve() not in taken}
    return {_SUFFIX.sub("", stem): path for stem, path in by_stem.items()} | by_stem


def _in_number_order(name: str) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name.casefold()))]
