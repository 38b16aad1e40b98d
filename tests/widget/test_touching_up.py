import threading

import dask.array
import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from napari_transduction import touch_up
from napari_transduction._widget import touching_up


@pytest.fixture
def halves(user, discs):
    """Touch up finished labels that lack the right half of each disc."""
    image, truth, _ = discs
    labels = np.where(truth > 1, truth, 0)
    labels[:48, 30:50] = labels[:48, 95:] = labels[48:, 62:] = 0
    user.viewer.add_image(image)
    finished = user.viewer.add_labels(labels.copy())
    controls = user.dock()
    assert not controls.touch_up.native.isEnabled()
    controls.annotation.value = finished
    user.press(controls.new_seeds)
    user.press(controls.touch_up)
    return finished, labels


def test_a_stroke_takes_its_mistake_as_one_undo_step(user, discs, halves):
    finished, labels = halves
    assert user.viewer.layers.selection.active is finished
    user.click(2, 1)
    finished.brush_size = 1
    user.drag(finished, (30, 38))
    strokes = np.zeros_like(labels)
    strokes[30, 38] = 2
    expected = touch_up(discs[0], labels, strokes).labels
    assert (expected != labels).sum() > 100
    np.testing.assert_array_equal(finished.data, expected)
    user.undo()
    np.testing.assert_array_equal(finished.data, labels)
    user.redo()
    np.testing.assert_array_equal(finished.data, expected)
    user.drag(finished, (70, 55), shift=True)
    assert (finished.data[70, 55], finished.selected_label) == (0, 2)
    np.testing.assert_array_equal(finished.data[:48], expected[:48])


def test_quick_strokes_all_count_and_locked_labels_stay(user, halves):
    finished, labels = halves
    user.lock(4)
    for label, pixel in [(2, (30, 38)), (3, (30, 103)), (3, (70, 55)), (4, (70, 70))]:
        user.drag(finished, pixel, label=label, wait=False)
        user.qtbot.wait(1)
    user.wait()
    assert (finished.data[24, 38], finished.data[24, 103]) == (2, 3)
    np.testing.assert_array_equal(finished.data == 4, labels == 4)
    for _ in range(3):
        user.undo()
    np.testing.assert_array_equal(finished.data, labels)


def test_undo_takes_back_a_stroke_that_is_not_written_yet(user, halves, monkeypatch):
    finished, labels = halves
    user.drag(finished, (30, 38), label=2)
    first = finished.data.copy()
    assert (first != labels).any()
    released = threading.Event()
    find = touching_up.mistake_under
    monkeypatch.setattr(touching_up, "mistake_under", lambda *arguments: released.wait() and find(*arguments))
    for pixel in (30, 103), (70, 70):
        user.drag(finished, pixel, label=3, wait=False)
        user.qtbot.wait(1)
    for _ in range(2):
        user.qtbot.keyClick(user.canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    released.set()
    user.wait()
    np.testing.assert_array_equal(finished.data, first)
    user.undo()
    np.testing.assert_array_equal(finished.data, labels)


@pytest.mark.parametrize("background", [None, 1])
def test_label_1_from_elsewhere_is_picked_and_added_to_without_seeds(user, discs, background):
    image, truth, _ = discs
    labels = truth - 1
    labels[:48, 30:50] = 0
    user.viewer.add_image(image)
    finished = user.viewer.add_labels(labels.copy())
    controls = user.dock()
    controls.background.number = background
    controls.annotation.value = finished
    user.press(controls.touch_up)
    user.click(1, 1)
    assert controls.seeds.value is None
    user.drag(finished, (30, 38))
    assert finished.data[25, 38] == 1
    user.viewer.cursor.position = (30, 95)
    user.key("L")
    assert finished.selected_label == 2
    (selected,) = controls.labels.native.selectionModel().selectedRows()
    assert controls.labels.model.rows[selected.row()].number == 2
    for number in 0, 2:
        user.key("B")
        assert finished.selected_label == number
    user.press(controls.touch_up)
    assert finished.mode == "pan_zoom"


def test_segment_takes_the_brush_off_the_finished_labels(user, halves):
    user.press(user.controls.segment)
    assert not user.controls.touch_up.value
    assert user.viewer.layers.selection.active is user.controls.seeds.value


def test_the_switch_accepts_the_result_and_off_goes_back_to_the_seeds(user, discs):
    user.viewer.add_image(discs[0])
    controls = user.dock()
    user.press(controls.new_seeds)
    user.drag(controls.seeds.value, (30, 30))
    result = user.labels.copy()
    user.key("T")
    assert controls.touch_up.value
    assert controls.annotation.value.selected_label == 2
    np.testing.assert_array_equal(controls.annotation.value.data, result)
    user.key("T")
    assert user.viewer.layers.selection.active is controls.seeds.value
    user.drag(controls.seeds.value, (30, 95))
    assert user.labels[30, 100] == 3


def test_the_threshold_moves_the_outline_at_once_and_is_accepted(model, discs):
    image, _, seeds = discs
    model.viewer.add_image(image, name="discs")
    layer = model.viewer.add_labels(np.where(seeds == 3, 0, seeds))
    layer.features = {"index": [2], "name": ["left"]}
    controls = model.dock()
    controls.background.number = 1
    controls.method.learn_prior.value = False
    controls.method.sigma_c.number = 200
    model.press(controls.segment)
    assert not controls.outline.native.isHidden()
    probability = model.viewer.layers["discs probability left"].data.copy()
    areas = []
    for percent in (20, 50, 80):
        controls.cutoff.value = percent
        assert model.widget.idle
        np.testing.assert_array_equal(model.labels == 2, probability > percent / 100)
        areas.append(model.result.features["pixels"].item())
    assert areas[0] > areas[1] > areas[2]
    model.press(controls.copy)
    assert "cutoff=0.8" in QApplication.clipboard().text()
    model.press(controls.segment)
    model.press(controls.accept)
    np.testing.assert_array_equal(controls.annotation.value.data == 2, probability > 0.8)
    assert controls.cutoff.value == 50
    assert controls.outline.native.isHidden()


def test_only_the_frame_in_view_changes_also_with_channels_and_a_lazy_image(user, discs):
    image, truth, _ = discs
    labels = np.broadcast_to(np.where(truth == 2, truth, 0), (3, 2, *truth.shape)).copy()
    labels[..., 30:] = 0
    names = ("t", "c", "y", "x")
    user.viewer.add_image(dask.array.from_array(np.broadcast_to(image, labels.shape)), axis_labels=names)
    finished = user.viewer.add_labels(labels.copy(), axis_labels=names)
    user.dock().annotation.value = finished
    user.viewer.dims.current_step = (2, 1, 0, 0)
    user.press(user.controls.touch_up)
    finished.brush_size = 1
    user.drag(finished, (30, 38))
    np.testing.assert_array_equal(finished.data[:2], labels[:2])
    assert finished.data[2, :, 25, 38].tolist() == [2, 2]
