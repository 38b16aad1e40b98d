"""The reader that lets a project be dropped on the window."""

from functools import partial
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QTimer

from .source_file import PLUGIN


def read_project_file(path: str) -> list[tuple[Any, ...]]:
    """Give no layer, and have the dock open the project."""
    viewer = napari.current_viewer()
    if viewer is None:
        raise OSError(f"{path} is a project, which opens only in a napari window.")
    # napari would take this file for the source of every layer that is made before the reader returns.
    QTimer.singleShot(0, partial(_open, viewer, Path(path).absolute()))
    return [(None,)]


def _open(viewer: Any, path: Path) -> None:
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN)  # or the one that is there
    dock.show()
    with widget.controller.status.reporting():
        widget.projects.open(path)
