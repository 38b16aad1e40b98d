import napari
import numpy as np
import pytest
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_transduction import Kernel, Settings, sample_layers, segment


def test_accept_is_one_undo_step_and_readies_the_next(user, discs, dice):
    image, truth, painted = discs
    user.viewer.add_image(image)
    earlier = np.zeros(image.shape, np.uint8)
    earlier[25:35, 38:60] = 2
    mine = user.viewer.add_labels(earlier.copy(), name="mine")
    seeds = user.viewer.add_labels(painted.copy(), name="seeds")
    controls = user.dock()
    controls.background.number, controls.annotation.value = 1, mine
    user.press(controls.live)
    result = user.labels.copy()
    user.key("Return")
    np.testing.assert_array_equal(mine.data, np.where(earlier, earlier, np.where(result == 2, 4, result)))
    np.testing.assert_array_equal(seeds.data, painted == 1)
    assert (seeds.selected_label, user.labels.any()) == (5, False)
    np.testing.assert_array_equal(user.viewer.layers["seeds (before Accept)"].data, painted)
    assert "Added 2 labels to 'mine'" in user.status

    first = mine.data.copy()
    seeds.brush_size = 3
    user.drag(seeds, (70, 54), (70, 70))
    user.press(controls.accept)
    assert dice(mine.data == 5, truth == 4) > 0.95
    user.viewer.layers.selection.active = mine
    for expected in (first, earlier):
        user.undo()
        np.testing.assert_array_equal(mine.data, expected)


def test_accept_takes_the_users_edits_of_the_result(model):
    model.open("coins")
    model.press(model.controls.accept)
    assert "no result" in model.status
    model.press(model.controls.segment)
    result = model.result
    result.paint((290, 5), 9)
    edited = result.data.copy()
    model.press(model.controls.accept)
    np.testing.assert_array_equal(model.viewer.layers["coins accepted"].data, edited)
    np.testing.assert_array_equal(result.data, edited)


@pytest.mark.parametrize(("shape", "complaint"), [((96, 128), "uint8"), ((96, 100), "does not lie")])
def test_a_refused_accept_changes_nothing(model, discs, shape, complaint):
    image, _, painted = discs
    model.viewer.add_image(image)
    seeds = model.viewer.add_labels(painted * 100, name="seeds")
    model.dock().annotation.value = mine = model.viewer.add_labels(np.zeros(shape, np.uint8))
    model.press(model.controls.segment)
    model.press(model.controls.accept)
    assert complaint in model.status
    assert not mine.data.any()
    assert model.labels.any()
    np.testing.assert_array_equal(seeds.data, painted * 100)


def test_accept_in_a_time_lapse_leaves_other_frames_strokes(model):
    _, seeds = model.open("timelapse")
    seeds.data[5] = seeds.data[0]
    model.viewer.dims.set_current_step(0, 0)
    model.press(model.controls.segment)
    model.press(model.controls.accept)
    assert (seeds.data[0].max(), seeds.data[5].max()) == (1, 15)
    assert model.controls.annotation.value.data.any(axis=(1, 2)).tolist() == [True] + [False] * 11


def test_the_features_table_has_physical_sizes(model, discs):
    image, _, seeds = discs
    place = {"scale": (0.5, 250), "units": ("um", "nm")}
    model.viewer.add_image(image, **place)
    model.viewer.add_labels(seeds, **place)
    model.dock().background.number = 1
    model.press(model.controls.segment)
    table, expected = model.result.features, segment(image, seeds, spacing=(2, 1), background=1)
    assert table["label"].tolist() == [2, 3]
    for row in table.itertuples():
        inside = expected.labels == row.label
        assert (row.size, row.unit) == (pytest.approx(inside.sum() * 500 * 250), "nm²")
        assert row.mean_confidence == pytest.approx(expected.confidence[inside].mean(), abs=1e-4)


def plain(model):
    image, seeds = model.open("coins")
    image.name, seeds.name = "it's \"a\"\n']); raise SystemExit #", "{seeds}\\"


def tuned(model):
    image, _ = model.open("coins")
    image.contrast_limits = (40, 200)
    controls = model.controls
    controls.method.apply(Settings(kernel=Kernel(s=1, radius=2), seed_weight=3, learn_prior=False, rescale=True))
    controls.window.value, controls.region.value = True, "seeds"
    controls.points.value = model.viewer.add_points([(260, 170)])


def corrected(model):
    model.open("prediction")[-1].paint((10, 40), 1)
    model.controls.trust.value = -3


def carried(model):
    _, seeds = model.open("timelapse")
    model.viewer.dims.set_current_step(0, 0)
    model.controls.last_frame.value = 2
    model.press(model.controls.carry)
    seeds.paint((2, 10, 10), 30)


@pytest.mark.parametrize("set_up", [plain, tuned, corrected, carried])
def test_copy_as_python_reproduces_the_result(model, monkeypatch, set_up):
    set_up(model)
    model.press(model.controls.segment)
    model.press(model.controls.copy)
    monkeypatch.setattr(napari, "current_viewer", lambda: model.viewer)
    names = {}
    exec(QApplication.clipboard().text(), names)
    again = names["layers"][0]
    assert again in model.viewer.layers
    frame = 2 if set_up is carried else ...
    assert again.data[frame].any()
    np.testing.assert_array_equal(again.data[frame], model.labels[frame])


def test_settings_survive_a_file(model, monkeypatch, tmp_path):
    image, _ = model.open("coins")
    settings = Settings(
        Kernel(s=0, sigma_c=2.5e-7, patch_radius=1),
        "classes",
        7,
        False,
        1.234567e-8,
        0.3,
        20,
        "adaptive",
        0.002,
        (10, 90),
    )
    settings.save(tmp_path / "in.json")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "in.json"), ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out.json"), ""))
    model.press(model.controls.load)
    assert image.contrast_limits == [10, 90]
    model.press(model.controls.save)
    assert Settings.load(tmp_path / "out.json") == settings

    (tmp_path / "in.json").write_text("{}")
    before = model.controls.settings()
    model.press(model.controls.load)
    assert "cannot be read as settings" in model.status
    assert model.controls.settings() == before


def test_accept_first_solves_strokes_that_the_result_has_not_seen(model):
    _, seeds = model.open("coins")
    model.press(model.controls.segment)
    seeds.paint((262, 172), 5)
    model.press(model.controls.accept)
    assert model.controls.annotation.value.data[262, 182] == 5


def test_finished_masks_taken_for_seeds_are_not_erased(model, discs):
    model.viewer.add_image(discs[0])
    masks = model.viewer.add_labels(discs[1] - 1)
    model.press(model.dock().segment)
    assert "background" in model.status
    model.press(model.controls.accept)
    np.testing.assert_array_equal(masks.data, discs[1] - 1)
    assert "left as it is" in model.status


def test_a_prediction_is_not_accepted_into_itself(model, discs):
    model.viewer.add_image(discs[0])
    controls = model.dock()
    controls.prior.value = controls.annotation.value = masks = model.viewer.add_labels(discs[1] - 1)
    model.press(controls.segment)
    model.press(controls.accept)
    assert "in place" in model.status
    np.testing.assert_array_equal(masks.data, discs[1] - 1)


def test_a_dock_opened_again_goes_on_where_the_last_stopped(model, discs):
    image = model.viewer.add_image(discs[0])
    model.viewer.add_labels(discs[2])
    first = model.dock()
    first.background.number, first.target.value = 1, "objects"
    model.press(first.segment)
    model.press(first.accept)
    model.undock()
    model.viewer.layers.move(model.viewer.layers.index(image), 2)
    second = model.dock()
    for name in ("image", "seeds", "target", "background", "annotation"):
        assert getattr(second, name).value == getattr(first, name).value


def test_touching_up_one_frame_loses_no_other(model):
    model.open("timelapse")
    model.viewer.dims.set_current_step(0, 0)
    model.controls.last_frame.value = 2
    model.press(model.controls.carry)
    model.result.paint((1, 5, 5), 99)
    model.press(model.controls.segment)
    model.press(model.controls.accept)
    accepted = model.controls.annotation.value.data
    assert (accepted.any(axis=(1, 2)).sum(), accepted[1, 5, 5]) == (3, 99)


def test_the_next_image_is_not_accepted_into_the_last_ones_labels(model):
    model.dock()
    for _ in range(2):
        model.viewer.layers.extend(sample_layers("coins"))
        model.press(model.controls.segment)
        model.press(model.controls.accept)
    first, second = [layer for layer in model.viewer.layers if layer.name.endswith("accepted")]
    np.testing.assert_array_equal(first.data, second.data)


@pytest.mark.parametrize("unseen", ["hidden undo", "written to the array", "cancelled"])
def test_accept_never_takes_a_result_of_other_seeds(model, unseen):
    _, seeds = model.open("coins")
    seeds.paint((262, 172), 5)
    model.press(model.controls.segment)
    if unseen == "hidden undo":
        seeds.visible = False
        model.wait()
        seeds.undo()
    elif unseen == "written to the array":
        seeds.data[seeds.data == 5] = 0
    else:
        seeds.undo()
        model.controls.cancel.native.click()
    model.press(model.controls.accept)
    assert np.unique(model.controls.annotation.value.data).tolist() == [0, 2, 3, 4]


def test_accept_solves_a_correction_on_a_frame_that_is_out_of_view(model):
    _, seeds = model.open("timelapse")
    model.carry(0, 2)
    place = np.argwhere(model.labels[1] == 2).mean(axis=0).round().astype(int)
    seeds.paint((1, *place), 40)
    model.press(model.controls.accept)
    assert model.controls.annotation.value.data[1, *place] == 40


def test_a_renumbered_object_takes_no_number_of_another_frame(model):
    image, _ = model.open("timelapse")
    earlier = np.zeros(image.data.shape, np.uint16)
    earlier[0, 0, 0], earlier[5, 0, 0] = 2, 16
    model.controls.annotation.value = model.viewer.add_labels(earlier, scale=image.scale, units=image.units)
    model.carry(0, 0)
    model.press(model.controls.accept)
    assert np.unique(earlier[0]).tolist() == [0, *range(2, 16), 17]


@pytest.mark.parametrize("view", ["hidden", "rolled", "3D", "other units"])
def test_accept_writes_the_result_and_nothing_else_in_any_view(user, view):
    image, seeds = user.open("organ")
    place = {"scale": image.scale, "units": image.units}
    mine = user.viewer.add_labels(np.zeros_like(seeds.data), visible=view != "hidden", **place)
    user.controls.annotation.value = mine
    user.viewer.dims.set_current_step(0, 1 if view == "other units" else 15)
    if view == "rolled":
        user.viewer.dims.roll()
    elif view == "3D":
        user.viewer.dims.ndisplay = 3
    elif view == "other units":
        user.viewer.layers.units = ("um",) * 3
        user.viewer.dims.set_point(0, 75)
    user.press(user.controls.segment)
    result, painted = user.labels.copy(), seeds.data.copy()
    user.press(user.controls.accept)
    assert "Added 1 label" in user.status
    np.testing.assert_array_equal(mine.data, result)
    np.testing.assert_array_equal(seeds.data, painted == 1)
    assert mine.visible == (view != "hidden")


def test_accepting_into_the_seeds_is_refused(model):
    _, seeds = model.open("coins")
    before = seeds.data.copy()
    model.press(model.controls.segment)
    model.controls.annotation.value = seeds
    model.press(model.controls.accept)
    assert model.controls.seeds.value is None
    assert "Press New" in model.status
    np.testing.assert_array_equal(seeds.data, before)


def test_a_prediction_can_be_corrected_further_after_accept(model):
    *_, seeds = model.open("prediction")
    model.press(model.controls.segment)
    model.press(model.controls.accept)
    seeds.paint((195, 210), seeds.selected_label)
    model.press(model.controls.segment)
    assert model.labels[195, 210] == 2
