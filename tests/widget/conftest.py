from unittest import mock

import numpy as np
import pytest
from napari.components import ViewerModel
from napari.utils.key_bindings import KeymapHandler
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QFileDialog, QWidget

from napari_transduction import sample_layers
from napari_transduction._widget import status
from napari_transduction._widget.dock import TransductionWidget
from napari_transduction._widget.label_table import LOCK, NAME


class User:
    """Works the widget as a person would. The mouse needs a real viewer."""

    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot

    def dock(self):
        if hasattr(self.viewer, "window"):
            self.widget = self.viewer.window.add_plugin_dock_widget("napari-transduction")[1]
        else:
            self.widget = TransductionWidget(self.viewer)
            self.qtbot.addWidget(self.widget.native)
        self.controls = self.widget.controls
        self.wait()
        self.viewer.reset_view()
        return self.controls

    def undock(self):
        holder = QWidget()
        self.widget.native.setParent(holder)
        self.widget.native.setParent(None)  # which is all that napari does

    def export(self, path):
        self.choose_file(self.controls.export, path, wait=False)

    def choose_file(self, button, path, wait=True):
        answer = mock.Mock(return_value=(str(path), ""))
        with mock.patch.multiple(QFileDialog, getSaveFileName=answer, getOpenFileName=answer):
            button.native.click()
        if wait:
            self.wait()

    @property
    def rows(self):
        """The list of labels, by label."""
        self.wait()
        self.qtbot.waitUntil(lambda: self.widget.label_list.idle, timeout=60_000)
        return {row.number: row for row in self.controls.labels.model.rows}

    def cell(self, label, column):
        return self.controls.labels.model.index(list(self.rows).index(label), column)

    def click(self, label, column):
        view = self.controls.labels.native
        view.scrollTo(self.cell(label, column))
        place = view.visualRect(self.cell(label, column))
        point = QPoint(place.left() + 10, place.center().y())
        self.qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=point)
        self.wait()
        return point

    def name(self, label, text):
        view = self.controls.labels.native
        self.qtbot.mouseDClick(view.viewport(), Qt.MouseButton.LeftButton, pos=self.click(label, NAME))
        editor = view.indexWidget(view.currentIndex())
        editor.setText(text)
        self.qtbot.keyClick(editor, Qt.Key.Key_Return)
        self.qtbot.waitUntil(lambda: not self.controls.labels.editing)

    def lock(self, label):
        self.click(label, LOCK)

    def open(self, sample):
        layers = [self.viewer.add_layer(layer) for layer in sample_layers(sample)]
        self.dock()
        return layers

    def wait(self):
        # The first solve on a machine compiles.
        self.qtbot.waitUntil(lambda: self.widget.idle, timeout=180_000)

    def press(self, button):
        button.native.click()
        self.wait()

    def carry(self, first, last):
        self.viewer.dims.set_current_step(0, first)
        self.controls.last_frame.value = last
        self.press(self.controls.carry)

    @property
    def status(self):
        return self.controls.status.value

    @property
    def result(self):
        return self.widget.controller.display.outputs.labels

    @property
    def labels(self):
        return np.asarray(self.result.data)

    def probability(self, label):
        return self.widget.controller.display.outputs.planes.by_role[label]

    @property
    def canvas(self):
        return self.viewer.window._qt_viewer.canvas.native

    def on_screen(self, layer, pixel):
        """Find a pixel of the displayed plane on the canvas."""
        dims, camera = self.viewer.dims, self.viewer.scene.camera
        shown = [axis - dims.ndim for axis in dims.displayed]
        position = np.array(layer.world_to_data(dims.point))
        position[shown] = pixel
        down, right = (np.array(layer.data_to_world(position))[shown] - camera.center[-2:]) * camera.zoom
        return QPoint(round(self.canvas.width() / 2 + right), round(self.canvas.height() / 2 + down))

    def drag(self, layer, *pixels, label=None, mode="paint", wait=True, shift=False):
        keys = Qt.KeyboardModifier.ShiftModifier if shift else Qt.KeyboardModifier.NoModifier
        self.viewer.layers.selection.active = layer
        layer.mode = mode
        if label is not None:
            layer.selected_label = label
        points = [self.on_screen(layer, pixel) for pixel in pixels]
        self.qtbot.mouseMove(self.canvas, points[0])
        self.qtbot.mousePress(self.canvas, Qt.MouseButton.LeftButton, keys, pos=points[0])
        for point in points[1:]:
            self.qtbot.wait(25)  # napari throttles moves
            self.qtbot.mouseMove(self.canvas, point)
        self.qtbot.wait(25 * (len(points) > 1))
        self.qtbot.mouseRelease(self.canvas, Qt.MouseButton.LeftButton, keys, pos=points[-1])
        if wait:
            self.qtbot.wait(1)
            self.wait()

    def key(self, key, modifier=Qt.KeyboardModifier.ShiftModifier):
        if hasattr(self.viewer, "window"):
            self.qtbot.keyClick(self.canvas, getattr(Qt.Key, f"Key_{key}"), modifier)
        else:
            handler = KeymapHandler()
            handler.keymap_providers = [self.viewer]
            handler.press_key(f"Shift-{key}")
        self.wait()

    def undo(self):
        self.key("Z", Qt.KeyboardModifier.ControlModifier)

    def redo(self):
        self.key("Z", Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """numba changes the warning filters while it compiles, which on another thread would race with the tests'."""
    status._warming().join()


@pytest.fixture(autouse=True)
def recovery(tmp_path_factory, monkeypatch):
    """The folder for unsaved work, which must not be the user's."""
    folder = tmp_path_factory.mktemp("recovery")
    monkeypatch.setenv("NAPARI_TRANSDUCTION_RECOVERY", str(folder))
    return folder


@pytest.fixture(autouse=True)
def _no_failure(caplog):
    """The dock logs a bug rather than raise it. A test that provokes one clears the log."""
    yield
    failures = [record for record in caplog.get_records("call") if record.name == "napari_transduction"]
    assert not failures, "\n".join(map(caplog.handler.format, failures))


@pytest.fixture
def user(make_napari_viewer, qtbot):
    """A user at a real window."""
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1200, 860)
    return User(viewer, qtbot)


@pytest.fixture
def model(qtbot):
    """A user of the widget on a viewer without a window, which is much quicker."""
    user = User(ViewerModel(), qtbot)
    yield user
    if hasattr(user, "widget"):
        user.widget.controller.drop()


@pytest.fixture
def discs():
    """An image of three discs, their true labels 2 to 4 on the background 1, and seeds for the first two."""
    y, x = np.ogrid[:96, :128]
    truth = np.ones((96, 128), np.uint16)
    for label, (row, column) in enumerate([(30, 30), (30, 95), (70, 62)], 2):
        truth[np.hypot(y - row, x - column) < 15] = label
    image = np.array([0, 40, 200, 150, 110])[truth] + np.random.default_rng(0).normal(0, 3, truth.shape)
    seeds = np.zeros_like(truth)
    seeds[4:7, 5:120] = seeds[50:53, 5:120] = seeds[90:93, 5:120] = 1
    seeds[29:32, 22:38], seeds[29:32, 87:103] = 2, 3
    return image.astype(np.float32), truth, seeds


@pytest.fixture
def dice():
    return lambda a, b: 2 * np.sum(a & b) / (np.sum(a) + np.sum(b))
