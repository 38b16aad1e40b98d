"""What the dock does to the user's strokes, edits and choices when they change their mind, or close it."""

import gc
import weakref

import napari
import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from napari.layers import Layer
from npe2 import PluginManager

from napari_transduction import segment
from napari_transduction._annotation import frame_solver
from napari_transduction._widget.dock import TransductionWidget
from napari_transduction._widget.reader import layers_in

LEFT = np.broadcast_to(np.arange(128) < 64, (96, 128))


def begin(user, discs, frames=None):
    """Dock over the discs and their seeds, or over a time-lapse of them with seeds on the first frame."""
    pixels, _, painted = discs
    if frames is None:
        image = user.viewer.add_image(pixels, name="discs")
        seeds = user.viewer.add_labels(painted.copy(), name="seeds")
    else:
        image = user.viewer.add_image(np.stack([pixels] * frames), name="discs", axis_labels=("t", "y", "x"))
        seeds = user.viewer.add_labels(np.stack([painted] + [0 * painted] * (frames - 1)), name="seeds")
        user.viewer.dims.set_current_step(0, 0)
    user.dock().background.number = 1
    return image, seeds


def reopen(user):
    user.undock()
    return user.dock()


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("name", ["mask", "prior", "region"])
def test_going_back_to_none_counts(model, discs, name, live):
    begin(model, discs)
    controls = model.controls
    choice = getattr(controls, name)
    controls.grow.value = False
    controls.live.value = live
    if name == "mask":
        choice.value = model.viewer.add_labels(LEFT.astype(np.uint8))
    elif name == "prior":
        choice.value = model.viewer.add_labels(7 * (discs[1] == 4))
    else:
        choice.value = model.viewer.add_shapes([[(0, 0), (95, 64)]])
    model.press(controls.segment)
    expected = segment(discs[0], discs[2], background=1).labels
    assert np.mean(model.labels == expected) < 0.98
    choice.native.setCurrentIndex(0)
    model.wait()
    if live:
        assert np.mean(model.labels == expected) > 0.998
    model.press(controls.accept)
    assert np.mean(controls.annotation.value.data == expected) > 0.998


def test_a_result_that_the_inputs_no_longer_give_is_not_shown_or_accepted(model, discs):
    begin(model, discs)
    model.press(model.controls.live)
    model.controls.prior.value = model.viewer.add_image(discs[0] - 100)
    model.wait()
    assert "prior has scores" in model.status
    assert not model.labels.any()
    model.press(model.controls.accept)
    assert model.controls.annotation.value is None


@pytest.mark.parametrize("name", ["seeds", "prior"])
def test_the_only_source_of_labels_can_go_to_none_and_back(model, discs, name):
    begin(model, discs)
    controls = model.controls
    if name == "prior":
        controls.seeds.value = None
        controls.prior.value = model.viewer.add_labels(discs[1] * (discs[1] > 1))
    choice = getattr(controls, name)
    source = choice.value
    controls.live.value = True
    model.wait()
    model.result.paint((80, 110), 9)
    before = model.labels.copy()
    choice.value = None
    model.wait()
    shown = [layer for layer in model.viewer.layers if "segmentation" in layer.name and layer.visible]
    assert [np.unique(layer.data).tolist() for layer in shown] == [[0, 9]]
    choice.value = source
    model.wait()
    np.testing.assert_array_equal(model.labels, before)


@pytest.mark.parametrize("frame", [0, 1, 2])
def test_carried_frames_come_back_with_their_seeds(model, discs, frame):
    _, seeds = begin(model, discs, frames=3)
    model.carry(0, 2)
    model.viewer.dims.set_current_step(0, frame)
    model.press(model.controls.live)
    for layer in (None, seeds):
        model.controls.seeds.value = layer
        model.wait()
    model.press(model.controls.accept)
    assert model.controls.annotation.value.data[:, 30, 30].tolist() == [2, 2, 2]


def test_removing_the_seeds_leaves_the_result_as_an_ordinary_layer(model, discs):
    _, seeds = begin(model, discs)
    model.press(model.controls.live)
    result = model.result
    model.viewer.layers.remove(seeds)
    model.wait()
    assert model.result is None
    assert result in model.viewer.layers
    assert result.data[30, 30] == 2


def test_a_setting_counts_on_every_carried_frame(model, discs):
    image, _ = begin(model, discs, frames=3)
    model.carry(0, 2)
    model.press(model.controls.live)
    model.controls.mask.value = model.viewer.add_labels(LEFT.astype(np.uint8))
    model.wait()
    model.viewer.dims.set_current_step(0, 1)
    model.wait()
    assert model.labels[:, 30, 95].tolist() == [3, 0, 0]
    model.press(model.controls.accept)
    accepted = model.controls.annotation.value.data
    assert accepted.shape == image.data.shape
    assert accepted[:, 30, 30].tolist() == [2, 2, 2]
    assert not accepted[:, ~LEFT].any()


def test_a_mask_that_is_edited_in_place_counts_at_accept(model, discs):
    begin(model, discs)
    model.controls.mask.value = mask = model.viewer.add_labels(np.ones((96, 128), np.uint8))
    model.press(model.controls.segment)
    mask.data[~LEFT] = 0
    model.press(model.controls.accept)
    assert np.unique(model.controls.annotation.value.data).tolist() == [0, 2]


def test_each_image_keeps_its_own_layers_and_result(model, discs):
    first, seeds = begin(model, discs)
    controls = model.controls
    controls.mask.value = mask = model.viewer.add_labels(LEFT.astype(np.uint8))
    model.press(controls.live)
    result = model.result
    solved = result.data.copy()
    controls.image.value = second = model.viewer.add_image(discs[0][::-1])
    model.wait()
    assert controls.seeds.value is None
    assert controls.mask.value is None
    model.press(controls.accept)
    assert "no result" in model.status
    model.press(controls.new_seeds)
    own = controls.seeds.value
    controls.image.value = first
    model.wait()
    assert (controls.seeds.value, controls.mask.value, model.result) == (seeds, mask, result)
    np.testing.assert_array_equal(result.data, solved)
    controls.image.value = second
    assert controls.seeds.value is own


@pytest.mark.parametrize("closed", [False, True])
def test_the_seeds_of_a_removed_image_do_not_pass_to_the_next(model, discs, closed):
    image, _ = begin(model, discs)
    if closed:
        model.undock()
    model.viewer.layers.remove(image)
    model.viewer.add_image(discs[0][::-1])
    controls = model.dock() if closed else model.controls
    assert controls.image.value is not None
    assert controls.seeds.value is None


def test_seeds_that_fit_only_the_next_image_stay_chosen(model, discs):
    model.viewer.add_image(np.eye(40))
    image, seeds = begin(model, discs)
    model.controls.image.value = image
    assert model.controls.seeds.value is seeds


def test_a_reopened_dock_shows_what_the_last_one_did(model, discs):
    model.viewer.add_image(discs[0][::-1])
    image, seeds = begin(model, discs)
    first = model.controls
    first.image.value = image
    first.seeds.value = seeds
    first.channels.value = [model.viewer.add_image(-discs[0])]
    first.mask.value = model.viewer.add_labels(LEFT.astype(np.uint8))
    first.points.value = model.viewer.add_points([(70, 60)])
    first.region.value = "seeds"
    first.window.value = True
    first.grow.value = False
    first.trust.value = 3
    first.method.radius.number = 2
    model.press(first.segment)
    layers = list(model.viewer.layers)
    solved = model.labels.copy()
    names = ("image", "seeds", "channels", "mask", "points", "region", "window", "grow", "trust")
    chosen = [getattr(first, name).value for name in names]
    second = reopen(model)
    assert [getattr(second, name).value for name in names] == chosen
    assert second.settings() == first.settings()
    model.press(second.segment)
    assert list(model.viewer.layers) == layers
    np.testing.assert_array_equal(model.labels, solved)


def test_a_reopened_dock_accepts_carried_frames_and_edits(model, discs):
    begin(model, discs, frames=4)
    model.carry(0, 2)
    result = model.result
    result.paint((1, 80, 10), 8)
    model.undock()
    result.paint((3, 80, 10), 9)
    shown = result.data.copy()
    model.press(model.dock().accept)
    np.testing.assert_array_equal(model.controls.annotation.value.data, shown)


def test_what_is_remembered_keeps_no_layer_alive(model, discs):
    begin(model, discs)
    model.press(model.controls.segment)
    layers = weakref.WeakSet(model.viewer.layers)
    model.controls.image.value = model.viewer.add_image(np.eye(8))
    for layer in list(layers):
        model.viewer.layers.remove(layer)
    del layer
    model.wait()
    gc.collect()
    assert not list(layers)


@pytest.mark.parametrize("name", ["discs segmentation", "discs probability 2"])
@pytest.mark.parametrize("then", ["segment", "accept"])
def test_a_renamed_layer_is_left_alone(model, discs, name, then):
    _, seeds = begin(model, discs)
    model.press(model.controls.segment)
    layer = model.viewer.layers[name]
    layer.name = "first try"
    data = layer.data.copy()
    visible = layer.visible
    seeds.paint((70, 62), 2)
    model.press(getattr(model.controls, then))
    assert model.viewer.layers["first try"] is layer
    assert layer.visible == visible
    np.testing.assert_array_equal(layer.data, data)
    assert name in model.viewer.layers


def test_an_added_column_follows_its_labels_and_outlasts_accept(model, discs):
    _, seeds = begin(model, discs)
    model.press(model.controls.segment)
    model.result.features = model.result.features.assign(phase=["G1", "M"])
    seeds.data[seeds.data == 2] = 0
    for label in (4, 5):
        seeds.paint((70, 62), label)
        model.press(model.controls.segment)
        assert model.result.features["label"].tolist() == [3, label]
        assert model.result.features["phase"][0] == "M"
    model.press(model.controls.accept)
    assert model.viewer.layers["discs segmentation (edited)"].features["phase"].tolist() == ["G1", "M"]


def test_edits_stay_on_top_of_later_results(model, discs):
    _, seeds = begin(model, discs)
    model.press(model.controls.live)
    model.result.brush_size = 3
    model.result.paint((80, 10), 9)
    model.result.paint((20, 30), 0)
    for label in (4, 5):
        seeds.paint((70, 62), label)
        model.wait()
        assert model.labels[[80, 20, 70], [10, 30, 62]].tolist() == [9, 0, label]
    assert sum("edited" in layer.name for layer in model.viewer.layers) == 1
    seeds.data[seeds.data == 3] = 0
    model.press(model.controls.accept)
    assert model.controls.annotation.value.data[[80, 20, 30], [10, 30, 95]].tolist() == [9, 0, 0]


def test_an_edit_that_was_undone_is_no_edit(model, discs):
    begin(model, discs)
    model.press(model.controls.segment)
    result = model.result
    result.paint((80, 10), 9)
    result.undo()
    model.press(model.controls.segment)
    assert model.result is result


def test_an_edit_is_carried_on_and_stays_on_its_frame(model, discs):
    begin(model, discs, frames=4)
    model.carry(0, 1)
    third = np.nonzero(discs[1] == 4)
    model.result.data_setitem((np.ones_like(third[0]), *third), 9)
    model.carry(1, 3)
    assert model.labels[:, 70, 62].tolist() == [0, 9, 9, 9]
    model.carry(0, 2)
    assert model.labels[1, 70, 62] == 9


def test_a_half_made_merge_does_not_outlast_accept(model, discs):
    _, seeds = begin(model, discs)
    model.controls.prior.value = model.viewer.add_labels(np.where(discs[1] == 1, 0, discs[1]))
    model.press(model.controls.segment)
    model.viewer.cursor.position = (30, 30)
    model.key("M")
    model.press(model.controls.accept)
    model.press(model.controls.segment)
    strokes = seeds.data.copy()
    model.viewer.cursor.position = (70, 62)
    model.key("M")
    assert "merge with 4" in model.status
    np.testing.assert_array_equal(seeds.data, strokes)


@pytest.mark.parametrize("then", ["uncertain", "segment", "accept"])
def test_saved_layers_open_again_after_the_least_certain_place(model, discs, tmp_path, then):
    begin(model, discs)
    model.press(model.controls.segment)
    model.press(model.controls.uncertain)
    model.press(getattr(model.controls, then))
    PluginManager.instance().discover()
    model.viewer.layers.save(str(tmp_path / "all"), plugin="napari")
    other = ViewerModel()
    for path in (tmp_path / "all").iterdir():
        other.open(path, plugin="napari")
    assert len(other.layers) == len(model.viewer.layers)


@pytest.mark.parametrize("where", ["solve", "preview", "main thread"])
def test_a_bug_is_shown_as_a_failure(model, discs, monkeypatch, caplog, where):
    def broken(*_, **__):
        return np.ones(2) + np.ones(3)

    begin(model, discs)
    monkeypatch.setattr(frame_solver, "PREVIEW_ABOVE", 0 if where == "preview" else 10**9)
    if where == "main thread":
        monkeypatch.setattr(model.widget.controller.display, "show_planes", broken)
    else:
        monkeypatch.setattr(frame_solver, "Segmenter" if where == "solve" else "Preview", broken)
    model.press(model.controls.segment)
    assert "failed" in model.status
    assert "could not be broadcast" in caplog.text
    caplog.clear()


def test_an_old_napari_is_told_which_version_is_needed(qtbot, monkeypatch):
    monkeypatch.setattr(napari, "__version__", "0.8.1")
    widget = TransductionWidget(ViewerModel())
    qtbot.addWidget(widget.native)
    widget.reset_choices()
    (notice,) = widget
    assert "needs napari 0.9 or later, and this is napari 0.8.1" in notice.value


@pytest.mark.parametrize("use", ["none", "channel", "mask"])
def test_new_goes_on_to_an_image_that_was_just_opened_unless_that_has_another_use(model, discs, use):
    first = model.viewer.add_image(discs[0])
    controls = model.dock()
    model.press(controls.new_seeds)
    second = model.viewer.add_image(discs[0][::-1])
    if use == "channel":
        controls.channels.value = [second]
    elif use == "mask":
        controls.mask.value = second
    model.press(controls.new_seeds)
    assert controls.image.value is (second if use == "none" else first)


def test_new_goes_on_to_all_channels_of_a_file(model, discs, tmp_path):
    tifffile.imwrite(tmp_path / "two.tif", np.stack([discs[0]] * 2), imagej=True, metadata={"axes": "CYX"})
    model.viewer.add_image(discs[0])
    controls = model.dock()
    model.press(controls.new_seeds)
    channels = [model.viewer.add_layer(Layer.create(*each)) for each in layers_in(tmp_path / "two.tif")]
    model.press(controls.new_seeds)
    assert [controls.image.value, *controls.channels.value] == channels
