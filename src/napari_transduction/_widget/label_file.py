"""The label file of an image of a folder, and what its project remembers of it."""

import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Labels

from .._annotation.checksum import checksum
from .controller import Controller
from .current_labels import CurrentLabels
from .legend import name_features, names_in
from .levels import empty_labels
from .notes import noted_for
from .projects import Projects
from .writers import write_labels


class _Contents(NamedTuple):
    """What the file is to hold."""

    labels: Any
    names: dict[int, str]

    def checksum(self) -> list[Any]:
        return [checksum(np.asarray(self.labels)), repr(sorted(self.names.items()))]


class LabelFile:
    """Writes the labels on show. The project keeps checksums of them and of the file, to tell which has changed."""

    def __init__(self, controller: Controller, projects: Projects) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._projects = projects

    def write(self, path: Path) -> None:
        """Write the file, also if there are no labels."""
        self._write(path, self._on_show())

    def update(self, path: Path) -> None:
        """Write the file again if the labels have changed."""
        if self._controls.annotation.value is None and self._projects.extras.get("saved labels") is not None:
            return  # the layer that it was written from has been put away
        contents = self._on_show()
        if contents is not None and contents.checksum() != self._projects.extras.get("saved labels"):
            self._write(path, contents)

    def is_as_saved(self, path: Path) -> bool:
        """Tell whether the file is the one that the project has last written or read."""
        return path.is_file() and self._projects.extras.get("saved file") == zlib.crc32(path.read_bytes())

    def take_as_saved(self, path: Path) -> None:
        """Note that the file holds the labels on show."""
        self._note(path, self._on_show())

    def _note(self, path: Path, contents: _Contents | None) -> None:
        self._projects.extras["saved labels"] = None if contents is None else contents.checksum()
        self._projects.extras["saved file"] = zlib.crc32(path.read_bytes())

    def _write(self, path: Path, contents: _Contents | None) -> None:
        layer = self._controls.annotation.value
        if layer is None:
            grid = self._controller.builder.view().grid
            metadata = noted_for(self._controls.image.value)
            layer = Labels(empty_labels(grid.shape, np.uint8), metadata=metadata, **grid.placement)
        if contents is None:
            write_labels(path, layer)
        else:
            write_labels(path, layer, contents.labels, name_features(contents.names))
        self._note(path, contents)

    def _on_show(self) -> _Contents | None:
        """Give the finished labels, with any result as Accept would add it."""
        layer = self._controls.annotation.value
        outputs = self._controller.display.outputs
        finished = None if layer is None else _Contents(layer.data, names_in(layer.features))
        if outputs is None or not outputs.frames:
            return finished
        current = CurrentLabels.of(self._controller)
        if current.result is None or (layer is not None and current.finished is None):
            return finished
        dtype = current.result.dtype if layer is None else np.promote_types(layer.dtype, current.result.dtype)
        labels = np.zeros(current.axes.shape, dtype)
        names = dict(current.finished_names)
        for frame in range(current.axes.frame_count):
            here, painted_as = current.read(frame)
            labels[current.axes.box(frame)] = current.axes.expand(here)
            names |= {
                number: name for number in np.unique(here).tolist() if (name := current.name_of(number, painted_as))
            }
        return _Contents(labels, names)
