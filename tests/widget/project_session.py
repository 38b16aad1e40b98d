"""A napari of its own for the tests of projects. It prints what is on show: `open PROJECT`, or `work`."""

import pickle
import sys

import napari
import numpy as np
from qtpy.QtTest import QTest

from napari_transduction._files.project import read_project
from napari_transduction._widget import projects
from napari_transduction._widget.complete import complete_slices_of
from napari_transduction._widget.label_locks import locked_labels
from napari_transduction._widget.world_grid import WorldGrid

LOOK = ("name", "visible", "opacity", "blending", "contrast_limits", "brush_size", "selected_label", "mode")


def on_show(widget):
    controller = widget.controller
    controls = widget.controls
    viewer = controller.viewer
    layers = [
        {name: getattr(layer, name, None) for name in LOOK}
        | {
            "data": np.array(layer.data),
            "type": np.array(layer.data).dtype.name,
            "placement": WorldGrid.of(layer).placement | {"units": str(layer.units)},
            "features": layer.features.to_dict("list") if hasattr(layer, "features") else None,
            "colours": np.array(layer.colormap.colors) if hasattr(layer, "colormap") else None,
        }
        for layer in viewer.layers
    ]
    switches = controls.live, controls.window, controls.confidence, controls.grow, controls.advance, controls.axes
    edits = controller.display.outputs.frames[0].edits
    return {
        "layers": layers,
        "chosen": [choice.current_choice for choice in controls.layer_choices],
        "settings": repr(controls.settings()),
        "switches": [switch.value for switch in switches],
        "locked": locked_labels(controls.annotation.value),
        "complete": complete_slices_of(controls.seeds.value),
        "outdated": controller.outdated(0),
        "edited": 0 if edits is None else edits.decode().sum(),
        "view": (viewer.dims.point, viewer.dims.order, viewer.layers.selection.active.name),
    }


def wait(condition):
    for _ in range(18_000):
        if condition():
            return
        QTest.qWait(10)
    raise TimeoutError


if __name__ == "__main__":
    answer, sys.stdout = sys.stdout.buffer, sys.stderr  # napari prints its notifications
    projects.AUTOSAVE_SECONDS = 0.2
    viewer = napari.Viewer()
    widget = viewer.window.add_plugin_dock_widget("napari-transduction")[1]
    if sys.argv[1] == "open":
        widget.projects.open(sys.argv[2])
    else:
        viewer.open_sample("napari-transduction", "coins")
        widget.controls.segment.native.click()
        wait(lambda: widget.idle)
        widget.controls.seeds.value.paint((10, 10), 1)
        viewer.layers[0].name = "the last change"
        path = widget.projects.path
        wait(lambda: path.exists() and read_project(path)["layers"][0]["keywords"]["name"] == "the last change")
        wait(lambda: any(path.parent.glob("*.running")))
    wait(lambda: widget.idle)
    pickle.dump(on_show(widget), answer)
    answer.flush()
    if sys.argv[1] == "work":
        wait(lambda: False)  # until it is killed
