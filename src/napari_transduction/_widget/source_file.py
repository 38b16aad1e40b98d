"""What a layer remembers of the file that it, or its image, came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import napari
from napari.layers import Layer

from .._files.geometry import Geometry
from .notes import notes_of

PLUGIN = "napari-transduction"


@dataclass(frozen=True, eq=False)
class SourceFile:
    """An image file, with what its layers' transforms cannot hold: its header, and where ITK puts it."""

    path: Path
    #: The axes of each of its layers, (t)(?)(z)yx, and their lengths.
    axes: str
    shape: tuple[int, ...]
    geometry: Geometry
    header: Mapping[str, Any]


def source_of(layer: Layer) -> SourceFile | None:
    """Give the file that is noted on a layer."""
    source: SourceFile | None = notes_of(layer).get("source")
    return source


def file_of(layer: Layer) -> tuple[str, str] | None:
    """Give the path that a layer was read from, and the plugin that read it."""
    if isinstance(layer, napari.layers.Image) and (source := source_of(layer)) is not None:
        return str(source.path), PLUGIN
    if layer.source.path and layer.source.reader_plugin:
        return str(Path(layer.source.path).absolute()), layer.source.reader_plugin
    file: tuple[str, str] | None = notes_of(layer).get("file")
    return file


def open_images() -> list[Layer]:
    """List the Image layers of the current viewer: selected ones first, then visible ones, each from the top."""
    viewer = napari.current_viewer()
    if viewer is None:
        return []
    images = [layer for layer in reversed(viewer.layers) if isinstance(layer, napari.layers.Image)]
    return sorted(images, key=lambda layer: (layer not in viewer.layers.selection, not layer.visible))
