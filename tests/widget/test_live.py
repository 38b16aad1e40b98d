import gc
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import qtpy
from qtpy.QtCore import Qt

from napari_transduction import Cancelled, Segmenter, segment
from napari_transduction._annotation import frame_solver, preview


@pytest.fixture
def held(monkeypatch):
    """Make solves on the full grid wait until `go` is set, or until they are cancelled."""

    class Gate:
        go, entered, cancelled = threading.Event(), threading.Event(), threading.Event()

    class Held(Segmenter):
        def segment(self, seeds, **options):
            if seeds.size >= 96 * 128:
                assert threading.current_thread() is not threading.main_thread()
                options["progress"](0.25)
                Gate.entered.set()
                while not Gate.go.wait(0.002):
                    if options["cancel"].is_set():
                        Gate.cancelled.set()
                        raise Cancelled
            return super().segment(seeds, **options)

    monkeypatch.setattr(frame_solver, "Segmenter", Held)
    yield Gate
    Gate.go.set()


def begin(user, discs):
    image, _, seeds = discs
    layers = user.viewer.add_image(image), user.viewer.add_labels(seeds.copy())
    user.dock()
    return layers


@pytest.mark.slow
def test_the_result_follows_every_kind_of_edit(user, discs):
    image, seeds = begin(user, discs)
    seeds.brush_size = 4
    user.key("W")
    assert user.controls.live.value

    def check(label):
        assert user.labels[70, 62] == label
        assert np.mean(user.labels == segment(image.data, seeds.data).labels) > 0.998

    before = user.labels[70, 62]
    user.drag(seeds, (70, 54), (70, 70), label=5)
    check(5)
    user.undo()
    check(before)
    user.redo()
    check(5)
    user.drag(seeds, (70, 62), label=6, mode="fill")
    check(6)
    seeds.brush_size = 12
    user.drag(seeds, (70, 52), (70, 72), mode="erase")
    check(before)
    for corner in [(64, 56), (64, 68), (76, 62)]:
        user.drag(seeds, corner, label=7, mode="polygon")
    user.key("Return", Qt.KeyboardModifier.NoModifier)
    check(7)
    user.controls.background.number = 7
    user.wait()
    assert user.labels[70, 62] == 0


def test_scripted_edits_hidden_undo_and_new_data_are_followed(model, discs):
    image, seeds = begin(model, discs)
    model.press(model.controls.live)
    seeds.paint((70, 62), 5)
    model.wait()
    assert model.labels[70, 62] == 5
    seeds.visible = False
    seeds.undo()
    model.qtbot.waitUntil(lambda: bool(model.labels[70, 62] != 5))
    image.data = image.data[::-1].copy()
    model.wait()
    assert np.mean(model.labels == segment(image.data, seeds.data).labels) > 0.998
    seeds.data = np.zeros(seeds.data.shape, np.uint8)
    model.wait()
    assert not model.labels.any()
    assert "An object is needed" in model.status


def test_an_image_edited_in_place_is_read_again(model, discs):
    image, seeds = begin(model, discs)
    model.press(model.controls.segment)
    image.data[...] = image.data[:, ::-1].copy()
    image.data[:, 40:] = 0
    model.press(model.controls.segment)
    assert np.mean(model.labels == segment(image.data, seeds.data).labels) > 0.998


def test_looking_around_starts_no_job(model):
    _, seeds = model.open("organ")
    model.press(model.controls.live)
    serial = model.widget.controller.display.outputs.serial
    model.viewer.dims.set_current_step(0, 3)
    model.viewer.dims.roll()
    seeds.refresh()
    seeds.name = "strokes"
    model.viewer.add_image(np.zeros((4, 4)))
    model.wait()
    assert model.widget.controller.display.outputs.serial == serial


def test_the_newest_request_wins(model, discs, held):
    _, seeds = begin(model, discs)
    model.controls.live.value = True
    for label in (5, 6, 7):
        model.qtbot.waitUntil(held.entered.is_set)
        held.entered.clear()
        seeds.paint((70, 62), label)
    model.qtbot.waitUntil(held.entered.is_set)
    assert held.cancelled.is_set()
    assert len(model.viewer.layers) == 2
    held.go.set()
    model.wait()
    assert model.labels[70, 62] == 7


def test_progress_and_cancel(model, discs, held):
    begin(model, discs)
    model.controls.segment.native.click()
    model.qtbot.waitUntil(lambda: not model.controls.busy.native.isHidden())
    model.qtbot.waitUntil(lambda: model.controls.progress.value == 250)
    model.press(model.controls.cancel)
    assert model.status == "Cancelled."
    assert model.controls.busy.native.isHidden()
    assert len(model.viewer.layers) == 2


def test_a_provisional_answer_comes_first_and_is_never_accepted(model, discs, held, dice, monkeypatch):
    monkeypatch.setattr(frame_solver, "PREVIEW_ABOVE", 5000)
    monkeypatch.setattr(preview, "PREVIEW_PIXELS", 3500)
    image, seeds = begin(model, discs)
    exact = segment(image.data, seeds.data).labels
    model.controls.segment.native.click()
    model.qtbot.waitUntil(lambda: "provisional" in model.status, timeout=60_000)
    assert "provisional" in model.result.name
    assert dice(model.labels == 2, discs[1] == 2) > 0.85
    assert not np.array_equal(model.labels, exact)
    model.controls.accept.native.click()
    assert model.controls.annotation.value is None
    held.go.set()
    model.wait()
    assert "provisional" not in model.result.name
    np.testing.assert_array_equal(model.controls.annotation.value.data, exact)


def test_a_cancelled_provisional_answer_does_not_stay(model, discs, held, monkeypatch):
    monkeypatch.setattr(frame_solver, "PREVIEW_ABOVE", 5000)
    monkeypatch.setattr(preview, "PREVIEW_PIXELS", 3500)
    begin(model, discs)
    model.controls.segment.native.click()
    model.qtbot.waitUntil(lambda: "provisional" in model.status, timeout=60_000)
    model.press(model.controls.cancel)
    assert not model.labels.any()


@pytest.mark.parametrize("which", [0, 1])
def test_removing_an_input_in_mid_solve(model, discs, held, which):
    layers = begin(model, discs)
    model.controls.live.value = True
    model.qtbot.waitUntil(held.entered.is_set)
    model.viewer.layers.remove(layers[which])
    model.qtbot.waitUntil(held.cancelled.is_set)
    held.go.set()
    model.wait()
    assert len(model.viewer.layers) == 1
    model.viewer.add_layer(layers[which])
    model.wait()
    assert model.labels[30, 30] == 2


def test_renaming_and_removing_results_in_mid_solve(model, discs, held):
    image, seeds = begin(model, discs)
    model.controls.segment.native.click()
    model.qtbot.waitUntil(held.entered.is_set)
    image.name, seeds.name = "other", "names"
    held.go.set()
    model.wait()
    assert (model.controls.image.value, model.controls.seeds.value) == (image, seeds)
    model.controls.segment.native.click()
    for name in (model.result.name, model.probability(2).name):
        model.viewer.layers.remove(name)
    model.wait()
    model.press(model.controls.segment)
    assert model.result in model.viewer.layers
    assert model.probability(2) in model.viewer.layers


@pytest.mark.parametrize("closing", ["dock", "viewer"])
def test_closing_in_mid_solve(user, discs, held, closing):
    _, seeds = begin(user, discs)
    user.controls.live.value = True
    user.qtbot.waitUntil(held.entered.is_set)
    if closing == "dock":
        user.viewer.window.remove_dock_widget(user.widget.native)
        assert not user.viewer.keymap
    else:
        user.viewer.close()
    assert held.cancelled.wait(5)
    held.go.set()
    seeds.paint((70, 62), 5)
    user.qtbot.wait(50)
    assert len(user.viewer.layers) == (2 if closing == "dock" else 0)


@pytest.mark.slow
def test_strokes_leak_no_memory(model, discs):
    _, seeds = begin(model, discs)
    model.press(model.controls.live)

    def paint(strokes):
        for stroke in range(strokes):
            seeds.paint((70, 62), 2 + stroke % 2)
            model.wait()
        seeds.editable, seeds.editable = False, True  # which clears the undo history
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        used = [paint(10) for _ in range(6)]
    finally:
        tracemalloc.stop()
    # Keeping as little as one copy of the seeds for each stroke would take four times this.
    # A leak shows in every round, while Qt's and Python's tables grow in one leap.
    assert np.median(np.diff(used)) < 2.5 * seeds.data.nbytes


def test_undo_is_followed_after_scrolling_an_axis_that_the_seeds_lack(model, discs):
    _, seeds = begin(model, discs)
    model.viewer.add_image(np.zeros((4, 96, 128)))
    model.press(model.controls.live)
    seeds.paint((70, 62), 5)
    model.wait()
    model.viewer.dims.set_current_step(0, 3)
    seeds.undo()
    model.wait()
    assert model.labels[70, 62] != 5


@pytest.mark.skipif(not qtpy.PYQT6, reason="PySide keeps whatever is connected to a widget's signals")
@pytest.mark.slow
def test_closed_docks_are_collected_without_an_error(user, discs):
    begin(user, discs)
    closed = weakref.WeakSet()
    for turn in range(6):  # the order in which a cycle is taken apart depends on the ages of its objects
        user.press(user.controls.segment)
        gc.collect(turn % 3)
        closed.add(user.widget.controller)
        user.viewer.window.remove_dock_widget(user.widget.native)
        user.dock()
        with ThreadPoolExecutor() as pool:
            pool.submit(gc.collect).result() if turn > 2 else gc.collect()
    user.qtbot.waitUntil(lambda: gc.collect() >= 0 and not closed)
