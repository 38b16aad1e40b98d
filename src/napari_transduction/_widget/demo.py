"""Open napari on a sample, with the widget docked."""

import argparse
from typing import Any

import napari
from qtpy.QtCore import QTimer

from .samples import SAMPLES


def open_demo(viewer: Any, sample: str) -> Any:
    """Open a sample in a viewer, with the brush ready. Return the docked widget."""
    viewer.open_sample("napari-transduction", sample)
    if sample == "organ":
        viewer.dims.set_current_step(0, 15)
    if sample == "timelapse":
        viewer.dims.set_current_step(0, 0)
    return viewer.window.add_plugin_dock_widget("napari-transduction")[1]


def main() -> None:
    """Run `napari-transduction-demo`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", nargs="?", default="coins", choices=SAMPLES)
    sample = parser.parse_args().sample
    viewer = napari.Viewer()
    open_demo(viewer, sample)
    QTimer.singleShot(300, viewer.reset_view)  # once the dock has taken its share of the window
    napari.run()
