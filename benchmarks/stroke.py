"""Time a stroke from the release of the mouse button to its result on screen, in a real viewer with Live on.

    python benchmarks/stroke.py [--strokes 20] [--only NAME] [--data DATA]

With a folder of cases (see cases.py), it also times Touch up on the chest CT, with each dab in the largest error.

Without a display, put `xvfb-run -a -s "-screen 0 1400x900x24"` in front. `--strokes 1000` shows whether memory grows.
"""

import argparse
import gc
import time
from pathlib import Path

import cases
import napari
import numpy as np
import psutil
from qtpy.QtCore import QEventLoop, QPoint, Qt, QTimer
from qtpy.QtTest import QTest
from scipy import ndimage
from skimage import color, data

from napari_transduction import Segmenter
from napari_transduction._widget import samples


def retina(colour):
    image = data.retina()[190:1214, 190:1214]
    seeds = np.zeros(image.shape[:2], np.uint16)
    seeds[430:470, 30:36], seeds[200:206, 200:900], seeds[800:806, 200:900] = 2, 1, 1
    return (image if colour else color.rgb2gray(image).astype(np.float32)), seeds, (1, 1), "regions"


def cells():
    (image, *_), (seeds, *_) = samples.cells()
    return ndimage.zoom(image, 2, order=1), seeds.repeat(2, 0).repeat(2, 1), (1, 1), "objects"


def organ(zoom):
    (image, *_), (seeds, *_) = samples.organ()
    steps = (1, zoom, zoom)
    return (
        ndimage.zoom(image, steps, order=1),
        ndimage.zoom(seeds, steps, order=0),
        (5, 1.5 / zoom, 1.5 / zoom),
        "regions",
    )


CASES = {
    "grey": lambda: retina(colour=False),
    "colour": lambda: retina(colour=True),
    "cells": cells,
    "volume": lambda: organ(0.88),
    "large volume": lambda: organ(2.5),
}


def run_until(done):
    """Run Qt's own loop, as napari does. Return the longest time for which it did not respond."""
    loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]

    def tick():
        ticks.append(time.perf_counter())
        if done():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start(1)
    loop.exec()
    timer.timeout.disconnect(tick)
    return np.diff(ticks).max()


def time_case(viewer, widget, name, strokes):
    pixels, painted, spacing, target = CASES[name]()
    viewer.layers.clear()
    image = viewer.add_image(pixels, scale=spacing)
    seeds = viewer.add_labels(painted.copy(), scale=spacing)
    widget.controls.target.value, widget.controls.background.number = target, 1
    widget.controls.live.value = True
    run_until(lambda: widget.idle)
    viewer.reset_view()
    canvas, result = viewer.window._qt_viewer.canvas.native, widget.controller.display.outputs.labels
    written, drawn = [], []
    result.events.set_data.connect(lambda: written.append(time.perf_counter()))
    canvas.frameSwapped.connect(swapped := lambda: drawn.append(time.perf_counter()))
    alone = Segmenter(pixels, channel_axis=-1 if image.rgb else None, spacing=spacing)
    alone.segment(painted, target=target, background=1)
    rng, rows, memory = np.random.default_rng(0), [], []
    seeds.mode, seeds.brush_size = "paint", 4
    for stroke in range(strokes):
        if target == "regions":
            seeds.selected_label = 1 + stroke % 2
        start = canvas.rect().center() + QPoint(*rng.integers(-120, 120, 2).tolist())
        end = start + QPoint(12, 0) if target == "regions" else start
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
        QTest.mouseMove(canvas, end)
        pause = time.perf_counter() + 0.1
        run_until(lambda pause=pause: time.perf_counter() > pause)
        written.clear(), drawn.clear()
        released = time.perf_counter()
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=end)
        stall = run_until(lambda: widget.idle and (not written or (drawn and drawn[-1] > written[-1])))
        if not written:  # the stroke changed no pixel
            continue
        first, exact = (min(at for at in drawn if at > moment) - released for moment in (written[0], written[-1]))
        began = time.perf_counter()
        alone.segment(seeds.data, target=target, background=1)
        solve = time.perf_counter() - began
        began = time.perf_counter()
        canvas.repaint()
        rows.append((first, exact, solve, time.perf_counter() - began, stall))
        if stroke in (strokes // 5, strokes - 1):
            gc.collect()
            memory.append(psutil.Process().memory_info().rss / 1e6)
    canvas.frameSwapped.disconnect(swapped)
    times = " | ".join(f"{1000 * value:.0f}" for value in np.median(rows, axis=0))
    print(f"| {name} | {painted.size / 1e6:.1f} | {times} | {memory[-1] - memory[0]:+.0f} |", flush=True)


def largest_error(labels, truth, tried):
    """Give the deepest pixel of the largest connected error that has not been dabbed there before."""
    parts = ndimage.label((labels != truth) & ~tried)[0]
    largest = np.bincount(parts[parts > 0]).argmax()
    box = ndimage.find_objects(parts)[largest - 1]
    depth = ndimage.distance_transform_edt(np.pad(parts[box] == largest, 1))
    return tuple(np.unravel_index(depth.argmax(), depth.shape) + np.array([side.start - 1 for side in box]))


def time_touch_up(viewer, widget, case, strokes):
    controls = widget.controls
    viewer.layers.clear()
    viewer.add_image(case.image, scale=case.spacing)
    viewer.add_labels(case.seeds.copy(), scale=case.spacing)
    controls.target.value, controls.background.number = "regions", case.background
    controls.segment.native.click()
    run_until(lambda: widget.idle)
    controls.touch_up.value = True
    run_until(lambda: widget.idle)
    viewer.reset_view()
    layer, canvas = controls.annotation.value, viewer.window._qt_viewer.canvas.native
    layer.brush_size = 3
    written, drawn, rows = [], [], []
    layer.events.paint.connect(lambda: written.append(time.perf_counter()))
    canvas.frameSwapped.connect(swapped := lambda: drawn.append(time.perf_counter()))
    truth = np.where(case.truth == case.background, 0, case.truth)
    tried = case.truth == 0
    for _ in range(strokes):
        pixel = largest_error(layer.data, truth, tried)
        tried[pixel] = True
        before = layer.data.copy()
        viewer.dims.set_point(0, layer.data_to_world(pixel)[0])
        viewer.scene.camera.center = layer.data_to_world(pixel)[1:]
        layer.selected_label = int(truth[pixel])
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=canvas.rect().center())
        pause = time.perf_counter() + 0.1
        run_until(lambda pause=pause: time.perf_counter() > pause and widget.label_list.idle)
        written.clear(), drawn.clear()
        released = time.perf_counter()
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=canvas.rect().center())
        # napari announces the dab, the step that takes it back, and then the correction.
        run_until(lambda: True)
        stall = run_until(lambda: widget.idle and (len(written) < 3 or (drawn and drawn[-1] > written[-1])))
        if len(written) == 3:
            shown = min(at for at in drawn if at > written[-1]) - released
            rows.append((1000 * shown, 1000 * stall, np.count_nonzero(layer.data != before)))
    canvas.frameSwapped.disconnect(swapped)
    (fastest, *_), (median, stall, changed), (slowest, *_) = np.percentile(rows, (0, 50, 100), axis=0)
    print(
        f"\nTouch up on {case.truth.size / 1e6:.1f} megavoxels, {len(rows)} dabs: {median:.0f} ms from mouse to screen "
        f"({fastest:.0f} to {slowest:.0f}), longest stall {stall:.0f} ms, {changed:,.0f} voxels changed."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--strokes", type=int, default=20)
    parser.add_argument("--only", choices=[*CASES, "touch up"])
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    viewer = napari.Viewer()
    viewer.window.resize(1300, 860)
    widget = viewer.window.add_plugin_dock_widget("napari-transduction")[1]
    print("Medians in ms. Memory is the growth in MB over the last four fifths of the strokes.\n")
    print("| case | megapixels | first pixels | exact pixels | solve alone | redraw alone | longest stall | memory |")
    print("|---" * 8 + "|")
    for name in CASES:
        if arguments.only in (None, name):
            time_case(viewer, widget, name, arguments.strokes)
    if arguments.data and arguments.only in (None, "touch up"):
        time_touch_up(viewer, widget, next(cases.load(arguments.data, "chest")), arguments.strokes)
    viewer.close()


if __name__ == "__main__":
    main()
