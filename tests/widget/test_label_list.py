import csv
from unittest import mock

import numpy as np
import pytest
import tifffile
from napari.layers import Image
from npe2 import PluginManager
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog

from napari_transduction._grid.axes import Axes
from napari_transduction._widget.label_locks import locked_labels
from napari_transduction._widget.label_table import NAME, NUMBER, SIZE
from napari_transduction._widget.legend import colours_in, names_in
from napari_transduction._widget.sizes import pixel_size_to_show
from napari_transduction._widget.world_grid import WorldGrid

PLUGIN = "napari-transduction"


def segmented(user, discs):
    place = {"scale": (0.5, 0.5), "units": "um"}
    user.viewer.add_image(discs[0], name="discs", **place)
    seeds = user.viewer.add_labels(discs[2], name="seeds", **place)
    controls = user.dock()
    controls.background.number = 1
    user.press(controls.segment)
    return controls, seeds


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("scale", "unit", "expected"),
    [
        ((5, 0.7, 0.7), "mm", (0.00245, "mL")),
        ((500, 700, 700), "um", (0.000245, "mL")),
        ((0.03,) * 3, "mm", (2.7e-5, "mm³")),
        ((0.2, 0.2), "mm", (0.04, "mm²")),
        ((0.0005, 0.0005), "mm", (0.25, "µm²")),
        ((40, 4, 4), "nm", (6.4e-7, "µm³")),
        ((2, 2), "pixel", (1, "pixels")),
    ],
)
def test_sizes_are_in_the_fields_unit(scale, unit, expected):
    grid = WorldGrid.of(Image(np.zeros((6,) * len(scale)), scale=scale, units=unit))
    size, symbol = pixel_size_to_show(grid, Axes("zyx"[-len(scale) :], grid.shape), grid)
    assert (size, symbol) == (pytest.approx(expected[0]), expected[1])


def test_a_coarse_level_is_measured_in_the_images_own_pixels(model, discs):
    model.viewer.add_image([discs[0].repeat(2, 0).repeat(2, 1), discs[0]], multiscale=True)
    model.viewer.add_labels(discs[2], scale=(2, 2), translate=(0.5, 0.5))
    model.press(model.dock().segment)
    assert model.rows[2].size == 4 * (model.labels == 2).sum()


def test_measurements_survive_accept_follow_edits_and_keep_names_as_text(user, discs, tmp_path):
    controls, _ = segmented(user, discs)
    user.name(2, "=2+2")
    assert names_in(user.result.features) == {2: "=2+2"}
    inside = user.labels == 2
    before = user.rows[2]
    assert (before.size, before.mean) == pytest.approx((inside.sum() / 4, discs[0][inside].mean()))
    user.press(controls.accept)
    assert not any("edited" in layer.name for layer in user.viewer.layers)
    assert user.rows[2] == before._replace(accepted=True)

    finished = controls.annotation.value
    user.drag(finished, (30, 22), (30, 38), mode="erase")
    assert user.rows[2].size == (finished.data == 2).sum() / 4 < before.size
    user.undo()
    assert user.rows[2].size == before.size

    user.click(4, NUMBER)
    user.drag(controls.seeds.value, (70, 55), (70, 69))
    user.press(controls.segment)
    user.choose_file(controls.save_measurements, tmp_path / "table.csv")
    table = read_csv(tmp_path / "table.csv")
    assert [(row["label"], row["name"], row["unit"]) for row in table] == [
        ("2", "'=2+2", "µm²"),
        ("3", "", "µm²"),
        ("4", "", "µm²"),
    ]
    assert [float(row["size"]) for row in table] == [user.rows[label].size for label in (2, 3, 4)]
    assert float(table[0]["intensity_max"]) == discs[0][inside].max()


def test_a_time_lapse_has_rows_for_each_frame(model, tmp_path):
    model.open("timelapse")
    model.carry(0, 1)
    model.choose_file(model.controls.save_measurements, tmp_path / "table.csv")
    table = read_csv(tmp_path / "table.csv")
    assert {row["frame"] for row in table} == {"0", "1"}
    sizes = {int(row["label"]): float(row["size"]) for row in table if row["frame"] == "1"}
    assert sizes == {label: row.size for label, row in model.rows.items() if row.size}


def test_a_click_goes_to_the_object_and_a_colour_reaches_the_accepted_layer(user, discs):
    controls, seeds = segmented(user, discs)
    user.click(3, SIZE)
    assert np.hypot(*np.subtract(user.viewer.scene.camera.center[-2:], (15, 47.5))) < 2
    with mock.patch.object(QColorDialog, "getColor", return_value=QColor("red")):
        controls.labels.native.doubleClicked.emit(user.cell(3, NUMBER))
    user.press(controls.accept)
    for layer in (seeds, user.result, controls.annotation.value):
        assert colours_in(layer.colormap, [3]) == {3: (1, 0, 0)}


def test_of_thousands_of_labels_only_the_rows_in_view_are_drawn(user):
    labels = np.arange(1, 10_001, dtype=np.uint16).reshape(100, 100).repeat(4, 0).repeat(4, 1)
    user.viewer.add_image(labels)
    controls = user.dock()
    asked = set()
    controls.labels.model.colour_of = lambda row: asked.add(row.number)
    controls.annotation.value = user.viewer.add_labels(labels)
    rows = user.rows
    controls.labels.native.grab()
    assert (rows[10_000].size, rows[10_000].mean) == (16, 10_000)
    assert 0 < len(asked) < 30


def test_a_locked_label_is_accepted_with_the_others_unchanged_and_holds_against_everything(user, discs):
    controls, seeds = segmented(user, discs)
    shown = user.labels.copy()
    kept = shown == 2
    user.lock(2)
    finished = controls.annotation.value
    assert locked_labels(finished) == {2}
    np.testing.assert_array_equal(finished.data, shown)

    seeds.data[shown == 3] = 3
    seeds.data[28:32, 20:26] = 7  # would split it
    seeds.data[69:72, 55:69] = 2  # would add to it
    user.press(controls.segment)
    assert np.unique(user.labels).tolist() == [0, 3]
    user.result.data[10:50, 10:50] = 2
    user.press(controls.accept)
    controls.fewest_pixels.value = 10_000
    controls.smoothing.value = 8
    user.press(controls.smooth)
    user.drag(finished, (30, 20), (30, 60), (30, 100), mode="erase")
    user.drag(finished, (60, 20), (60, 30), label=2)
    user.qtbot.wait(1)
    assert finished.data[30, 95] == 0
    user.press(controls.drop_small)
    np.testing.assert_array_equal(finished.data, 2 * kept)

    user.lock(2)
    user.press(controls.drop_small)
    assert not finished.data.any()


@pytest.mark.parametrize("touch_up", [False, True])
@pytest.mark.parametrize("end", [32, 100], ids=["all refused", "half refused"])
def test_redo_does_not_bring_back_what_a_lock_refused(user, discs, end, touch_up):
    controls, _ = segmented(user, discs)
    user.lock(2)
    finished = controls.annotation.value
    before = finished.data.copy()
    controls.touch_up.value = touch_up
    finished.brush_size = 4
    user.drag(finished, (30, 28), (30, end), mode="erase")
    user.qtbot.wait(1)
    after = finished.data.copy()
    np.testing.assert_array_equal(after == 2, before == 2)
    assert (after != before).any() == (end == 100)
    user.redo()
    np.testing.assert_array_equal(finished.data, after)
    user.undo()
    if end == 100:
        np.testing.assert_array_equal(finished.data, before)
    user.redo()
    np.testing.assert_array_equal(finished.data, after)


@pytest.mark.parametrize("step", ["split", "fill_holes", "drop_small", "smooth"])
def test_each_clean_up_is_one_undo_step_for_all_frames(model, step):
    labels = np.zeros((2, 40, 40), np.uint8)
    labels[:, 5:25, 5:25] = labels[:, 30:33, 30:33] = 255
    labels[:, 14, 14] = 0
    model.viewer.add_image(labels, axis_labels=tuple("tyx"))
    finished = model.viewer.add_labels(
        labels.copy(), axis_labels=tuple("tyx"), features={"index": [255], "name": ["a"]}
    )
    controls = model.dock()
    controls.annotation.value = finished
    model.press(getattr(controls, step))
    assert (finished.data != labels).any(axis=(1, 2)).all()
    assert set(names_in(finished.features)) == set(np.unique(finished.data)) - {0}
    model.viewer.layers.selection.active.undo()
    np.testing.assert_array_equal(finished.data, labels)


def test_painting_out_an_accepted_prediction_removes_it_but_an_overshoot_does_not(model, discs):
    image, truth, _ = discs
    predicted = np.where(truth == 1, 0, truth)
    predicted[70:90, 5:25] = 5
    predicted[truth == 4] = 0
    model.viewer.add_image(image)
    controls = model.dock()
    controls.prior.value = model.viewer.add_labels(predicted)
    model.press(controls.new_seeds)
    model.press(controls.segment)
    model.press(controls.accept)
    finished = controls.annotation.value
    finished.data[truth == 4] = 9  # by hand
    expected = np.where(finished.data == 5, 0, finished.data)
    assert finished.data[80, 15] == 5
    controls.seeds.value.data[79:81, 10:51] = controls.background.number
    controls.seeds.value.data[70:80, 49:51] = controls.background.number
    model.press(controls.segment)
    assert "Accept will remove" in model.status
    assert 5 not in model.rows
    model.press(controls.accept)
    np.testing.assert_array_equal(finished.data, expected)


@pytest.mark.parametrize("dock_first", [False, True])
def test_a_files_channels_are_used_and_its_segmentation_is_no_seeds(model, discs, tmp_path, dock_first):
    image, truth, strokes = discs
    PluginManager.instance().discover()
    tifffile.imwrite(tmp_path / "a.tif", np.stack([image, -image]), imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite(tmp_path / "a_labels.tif", np.where(truth == 4, 0, truth - 1))
    tifffile.imwrite(tmp_path / "b_labels.tif", strokes)
    if dock_first:
        model.dock()
    first, second = model.viewer.open(tmp_path / "a.tif", plugin=PLUGIN)
    (opened,) = model.viewer.open(tmp_path / "a_labels.tif", plugin=PLUGIN)
    controls = model.controls if dock_first else model.dock()
    assert (controls.image.value, controls.channels.value) == (first, [second])
    assert (controls.seeds.value, controls.annotation.value) == (None, opened)
    assert model.rows[1].size == (truth == 2).sum()
    assert [row.painted_as for row in model.rows.values()] == [1, 2, 3, 4]
    model.press(controls.new_seeds)
    assert (controls.background.number, controls.seeds.value.selected_label) == (3, 4)
    controls.seeds.value = None
    assert model.viewer.open(tmp_path / "b_labels.tif", plugin=PLUGIN) == [controls.seeds.value]


def test_save_labels_first_segments_the_strokes_that_wait(user, discs, tmp_path):
    controls, _ = segmented(user, (*discs[:2], discs[2] * (discs[2] != 3)))
    user.press(controls.accept)
    controls.seeds.value.data[discs[2] == 3] = 3
    user.choose_file(controls.save_labels, tmp_path / "labels.tif")
    assert np.unique(tifffile.imread(tmp_path / "labels.tif")).tolist() == [0, 2, 3]


def test_naming_the_first_label_is_enough_to_paint_and_watch(user, discs):
    user.viewer.add_image(discs[0])
    controls = user.dock()
    user.name(2, "left")
    user.drag(controls.seeds.value, (30, 24), (30, 36))
    assert user.labels[38, 30] == 2
    view = controls.labels.native
    assert view.columnWidth(NAME) >= view.sizeHintForColumn(NAME)
