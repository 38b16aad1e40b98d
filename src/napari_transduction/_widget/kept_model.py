"""A model as plain values, which a project can hold."""

import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from .._api.model import Model

#: Its `target`, the bytes of its `file`, their `checksum`, and the `earlier` model that it added one image to.
KeptModel = dict[str, Any]


def kept(model: Model, earlier: KeptModel | None = None) -> KeptModel:
    """Describe a model."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        file = np.fromfile(path, np.uint8)
    before = earlier and earlier | {"earlier": None}
    return {"target": model.target, "file": file, "checksum": zlib.crc32(file.tobytes()), "earlier": before}


def model_in(record: KeptModel) -> Model:
    """Undo `kept`."""
    with tempfile.TemporaryDirectory() as folder:
        record["file"].tofile(path := Path(folder, "model"))
        return Model.load(path)
