"""Make the manual's screenshots from the samples: `python docs/screenshots.py [NAME ...]`.

Without a display, put `xvfb-run -a -s "-screen 0 1400x900x24"` in front.
"""

import os
import sys
import tempfile
from pathlib import Path

import napari
import numpy as np
import tifffile
from PIL import Image
from qtpy.QtTest import QTest
from scipy import ndimage
from skimage import data

from napari_transduction._widget import samples
from napari_transduction._widget.demo import open_demo
from napari_transduction._widget.label_table import NAME

FOLDER = Path(__file__).resolve().parent / "images"


def _wait(dock):
    while not (dock.idle and dock.label_list.idle):
        QTest.qWait(10)


def _press(dock, button):
    button.native.click()
    _wait(dock)


def _stroke(seeds, label, start, end):
    for point in np.linspace(start, end, 100):
        seeds.paint(point, label)


def _widget(viewer):
    dock = open_demo(viewer, "coins")
    _press(dock, dock.controls.segment)
    return dock


def _live(viewer):
    dock = open_demo(viewer, "coins")
    seeds = dock.controls.seeds.value
    _press(dock, dock.controls.live)
    seeds.selected_label = 5
    _stroke(seeds, 5, (264, 156), (260, 190))
    return dock


def _cells(viewer):
    dock = open_demo(viewer, "cells")
    _press(dock, dock.controls.live)
    dock.controls.open_fold("cells")
    return dock


def _organ(viewer):
    dock = open_demo(viewer, "organ")
    dock.controls.region.value, dock.controls.window.value = "seeds", True
    _press(dock, dock.controls.live)
    dock.controls.open_fold("region")
    return dock


def _timelapse(viewer):
    dock = open_demo(viewer, "timelapse")
    _press(dock, dock.controls.carry)
    dock.controls.open_fold("time")
    return dock


def _prediction(viewer):
    dock = open_demo(viewer, "prediction")
    seeds = dock.controls.seeds.value
    _stroke(seeds, 1, (12, 20), (12, 110))
    _stroke(seeds, 2, (195, 198), (195, 226))
    _press(dock, dock.controls.live)
    dock.controls.open_fold("prior")
    return dock


def _finish(viewer):
    dock = _widget(viewer)
    _press(dock, dock.controls.accept)
    _stroke(dock.controls.seeds.value, 5, (264, 156), (260, 190))
    dock.controls.confidence.value = True
    _press(dock, dock.controls.live)
    dock.controls.open_fold("finish")
    return dock


def _name(dock, label, name):
    """Type a name into the list."""
    _wait(dock)
    model = dock.controls.labels.model
    model.setData(model.index([row.number for row in model.rows].index(label), NAME), name)


def _tutorial(viewer):
    viewer.open_sample("napari", "immunohistochemistry")
    dock = viewer.window.add_plugin_dock_widget("napari-transduction")[1]
    _press(dock, dock.controls.new_seeds)
    _stroke(dock.controls.seeds.value, 2, (355, 305), (465, 330))
    _press(dock, dock.controls.draw_box)
    dock.controls.boxes.value.add_rectangles(np.array([(2, 2), (262, 262)]))
    _name(dock, 2, "small gland")
    _name(dock, 3, "large gland")
    return dock


def _find(viewer):
    dock = open_demo(viewer, "cells")
    seeds = dock.controls.seeds.value
    seeds.data = seeds.data * np.isin(seeds.data, np.unique(seeds.data)[:7])
    dock.controls.open_fold("model")
    _press(dock, dock.controls.find)
    return dock


def _labels(viewer):
    dock = open_demo(viewer, "organ")
    viewer.dims.set_current_step(0, 21)
    _name(dock, 2, "liver")
    _name(dock, 3, "left kidney")
    _stroke(dock.controls.seeds.value, 3, (21, 114, 134), (21, 126, 134))
    _press(dock, dock.controls.segment)
    model = dock.controls.labels.model
    model.on_lock(model.rows[1], True)
    dock.controls.open_fold("clean")
    return dock


def _folder(viewer):
    Path("nuclei").mkdir()
    rng = np.random.default_rng(0)
    centres = [samples.scattered(12, (150, 150), 26, rng) + 15 for _ in range(8)]
    for number, each in enumerate(centres, 1):
        image = samples.microscope(samples.nuclei(each, (180, 180), 12), rng).astype(np.float32)
        tifffile.imwrite(
            f"nuclei/well {number}.tif", image, imagej=True, resolution=(2.5, 2.5), metadata={"unit": "um"}
        )
    dock = viewer.window.add_plugin_dock_widget("napari-transduction")[1]
    dock.controls.images_folder.line_edit.value = "nuclei"
    dock.controls.target.value = "objects"
    _press(dock, dock.controls.start)
    for each, button in zip(centres, (dock.controls.next, dock.controls.segment), strict=False):
        for label, centre in enumerate(each, 2):
            dock.controls.seeds.value.paint(centre, label)
        _press(dock, button)
    dock.controls.open_fold("folder")
    return dock


def _large(viewer):
    viewer.add_image([ndimage.zoom(data.coins(), zoom, order=1) for zoom in (16, 4, 1)], name="large coins")
    dock = viewer.window.add_plugin_dock_widget("napari-transduction")[1]
    _press(dock, dock.controls.new_seeds)
    _stroke(dock.controls.seeds.value, 2, (744, 1320), (748, 1456))
    _stroke(dock.controls.seeds.value, 1, (620, 1200), (900, 1220))
    _stroke(dock.controls.seeds.value, 1, (900, 1220), (910, 1500))
    _press(dock, dock.controls.segment)
    viewer.reset_view()
    viewer.scene.camera.center, viewer.scene.camera.zoom = (3000, 5400), 3.5 * viewer.scene.camera.zoom
    _press(dock, dock.controls.refine_view)
    dock.controls.open_fold("large")
    return dock


_SCENES = _widget, _tutorial, _live, _cells, _find, _organ, _timelapse, _prediction, _labels, _folder, _finish, _large
SCENES = {scene.__name__[1:]: scene for scene in _SCENES}

if __name__ == "__main__":
    scratch = tempfile.TemporaryDirectory()
    os.chdir(scratch.name)
    os.environ["NAPARI_TRANSDUCTION_RECOVERY"] = scratch.name
    for name in sys.argv[1:] or SCENES:
        window = napari.Viewer()
        window.window.resize(1380, 820)
        docked = SCENES[name](window)
        _wait(docked)
        # A first result includes adding its layers, so its time says little about the next.
        if name in ("widget", "cells", "organ", "prediction"):
            _press(docked, docked.controls.segment)
        if name != "large":
            window.reset_view()
        QTest.qWait(500)
        Image.fromarray(window.screenshot(canvas_only=False, flash=False)[..., :3]).save(
            FOLDER / f"{name}.png", optimize=True
        )
        window.close()
