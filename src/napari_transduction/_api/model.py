"""A model and its file: a NumPy archive of plain arrays, with a header in JSON."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._files.drafts import drafting
from .._grid.checks import checked_choice, checked_label, checked_number
from .._priors.learnt.examples import Lesson
from .._priors.learnt.exemplars import can_teach
from .._priors.learnt.standard import Standard
from .._priors.learnt.teaching import TARGETS, TaughtImage, Teaching
from .._priors.learnt.view import column_count
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .._runtime.memory import require_memory

FORMAT = "napari-transduction model"
VERSION = 1
_FACTS = ("target", "background", "ndim", "least_score")


@dataclass(frozen=True, eq=False, repr=False)
class Model(Teaching):
    """What `learn` has learnt. Pass it to `segment` as the `prior`, with or without seeds.

    It holds filter responses of the taught pixels, and no picture. It never changes: teaching gives a new one.

    Attributes
    ----------
    target : {"classes", "objects"}
        What it finds.
    background : int or None
        The label that means "nothing here".
    ndim, channels : int
        Those of the images that it takes.
    label_values : ndarray
        Its classes, ascending.
    least_score : float
        For objects, the score that a find must have. See `with_least_score`.
    """

    def with_least_score(self, score: float) -> "Model":
        """Give the same model with another threshold, from 0.1 to 1. A higher one trades false finds for misses."""
        return replace(self, least_score=checked_number("least_score", score, 0.1, 1))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which every later release will read."""
        header = {"format": FORMAT, "version": VERSION, "images": len(self.images)}
        header |= {name: getattr(self, name) for name in _FACTS}
        arrays = {"header": np.array(json.dumps(header)), "mixing": self.mixing, "directions": self.directions}
        for number, image in enumerate(self.images):
            fields = image._asdict()
            fields |= fields.pop("lesson")._asdict() | fields.pop("standard")._asdict()
            arrays |= {f"{number}/{name}": np.asarray(values) for name, values in fields.items()}
        with drafting(Path(path)) as draft:
            with draft.open("wb") as file:
                np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
            draft.replace(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a model's file. That runs no code from it."""
        try:
            with zipfile.ZipFile(path) as archive:
                require_memory(sum(each.file_size for each in archive.infolist()), f"Is {path} a model?")
            with np.load(path, allow_pickle=False) as arrays:
                return _parsed(arrays)
        except InputError as error:
            raise InputError(f"{path} cannot be read as a model: {error}") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is no model, or is damaged. Make one with learn.") from error


def _parsed(arrays: Mapping[str, Array]) -> Model:
    header = json.loads(str(arrays["header"]))
    if header["format"] != FORMAT:
        raise ValueError(header["format"])
    if header["version"] != VERSION:
        raise InputError(
            f"its version is {header['version']!r}, and this release reads {VERSION}. Upgrade napari-transduction."
        )
    target, background, ndim, least_score = (header[name] for name in _FACTS)
    checked_choice("target", target, TARGETS)
    mixing = _array(arrays, "mixing", np.float32, (None, None))
    directions = _array(arrays, "directions", np.float32, (min(len(mixing), 3), len(mixing)))
    if ndim not in (2, 3) or header["images"] < 1:
        raise ValueError(header)
    columns = column_count(len(mixing), ndim)
    images = tuple(_image(arrays, f"{number}/", columns, mixing.shape[1]) for number in range(header["images"]))
    labels = set(np.concatenate([each.lesson.labels for each in images]).tolist())
    if len(labels) < 2 or 0 in labels or (target == "objects" and not can_teach(np.array(list(labels)))):
        raise ValueError(labels)
    background = None if background is None else checked_label("background", background)
    return Model(target, background, ndim, mixing, directions, images).with_least_score(least_score)


def _image(arrays: Mapping[str, Array], prefix: str, columns: int, channels: int) -> TaughtImage:
    def read(name: str, *shape: int | None, dtype: type = np.float32, positive: bool = False) -> Array:
        values = _array(arrays, prefix + name, dtype, shape)
        if positive and not (values > 0).all():
            raise ValueError(name)
        return values

    rows = read("rows", None, columns)
    return TaughtImage(
        Lesson(rows, read("labels", len(rows), dtype=np.uint64), read("weights", len(rows), positive=True)),
        read("sample", None, columns),
        Standard(read("centres", columns), read("spreads", columns, positive=True)),
        read("low", channels, dtype=np.float64),
        read("span", channels, dtype=np.float64, positive=True),
        float(read("zoom", dtype=np.float64, positive=True)),
        float(read("pixel_size", dtype=np.float64)),
    )


def _array(arrays: Mapping[str, Array], name: str, dtype: type, shape: tuple[int | None, ...]) -> Array:
    """Read an array of this shape, in which None stands for any length. Only a span may be infinite."""
    values: Array = arrays[name].astype(dtype, casting="equiv")
    fits = all(length and wanted in (None, length) for length, wanted in zip(values.shape, shape, strict=True))
    if not (fits and (name.endswith("span") or np.isfinite(values).all())):
        raise ValueError(name)
    return values
