"""A second Accept: beside, inside or on top of what the first one wrote."""

import napari
import numpy as np
import pytest
from napari.layers.labels._labels_key_bindings import new_label
from qtpy.QtWidgets import QApplication
from scipy import ndimage

Y, X = np.indices((80, 120))
LEFT = (np.hypot(Y - 40, X - 46) < 16) & (X < 60)
RIGHT = (np.hypot(Y - 40, X - 73) < 16) & (X >= 60)


def begin(user, image, target="regions", prior=None):
    """Dock over an image, and make seeds with the background along its top and bottom."""
    user.viewer.add_image(image)
    controls = user.dock()
    controls.target.value = target
    controls.prior.value = prior
    user.press(controls.new_seeds)
    seeds = controls.seeds.value
    seeds.brush_size = 3
    if prior is None:
        seeds.data[[4, -5], 5:-5] = 1
    return seeds


def touching():
    return ndimage.gaussian_filter(100.0 * (LEFT | RIGHT), 1) + np.random.default_rng(0).normal(20, 3, Y.shape)


def finish(user):
    user.press(user.controls.segment)
    user.press(user.controls.accept)
    return user.controls.annotation.value.data


def pieces(mask):
    return ndimage.label(mask, np.ones((3, 3)))[1]


@pytest.mark.parametrize("first", [(40, 46), (40, 72)], ids=["other cell", "same cell"])
@pytest.mark.parametrize("click", ["stroke", "point"])
def test_a_click_inside_an_accepted_object_splits_it(model, dice, click, first):
    seeds = begin(model, touching(), "objects")
    model.controls.annotation.value = annotation = model.viewer.add_labels(np.zeros(Y.shape, np.uint16))
    seeds.paint(first, 2)
    finish(model)[LEFT | RIGHT] = 2  # whether or not the solve took both cells
    before = annotation.data.copy()
    if click == "stroke":
        seeds.paint((40, 74), seeds.selected_label)
    else:
        model.controls.points.value = points = model.viewer.add_points(ndim=2)
        points.add((40, 74))
    model.press(model.controls.segment)
    assert "will split 1 accepted object" in model.status
    np.testing.assert_array_equal(annotation.data, before)
    model.press(model.controls.accept)
    for label, truth in ((2, LEFT), (3, RIGHT)):
        assert dice(annotation.data == label, truth) > 0.85
        assert pieces(annotation.data == label) == 1
    assert annotation.data[before != 0].all()
    model.press(model.controls.segment)
    assert not model.labels.any()
    annotation.undo()
    np.testing.assert_array_equal(annotation.data, before)


def test_a_cell_beside_a_finished_one_is_one_piece_and_can_be_scripted(model, dice, monkeypatch):
    seeds = begin(model, touching(), "objects")
    finished = 7 * ndimage.binary_erosion(LEFT).astype(np.uint16)
    model.controls.annotation.value = model.viewer.add_labels(finished.copy())
    seeds.paint((40, 74), 2)
    model.press(model.controls.segment)
    assert model.result.features["label"].tolist() == [2]
    model.press(model.controls.copy)
    monkeypatch.setattr(napari, "current_viewer", lambda: model.viewer)
    names = {}
    exec(QApplication.clipboard().text(), names)
    np.testing.assert_array_equal(names["layers"][0].data, model.labels)
    accepted = finish(model)
    np.testing.assert_array_equal(accepted == 7, finished == 7)
    assert dice(accepted == 2, RIGHT) > 0.85
    assert pieces(accepted == 2) == 1


def test_a_stroke_that_overshoots_into_a_neighbour_does_not_split_it(model):
    seeds = begin(model, touching())
    model.controls.annotation.value = model.viewer.add_labels(7 * LEFT.astype(np.uint16))
    seeds.data[40, 55:85] = 2
    np.testing.assert_array_equal(finish(model) == 7, LEFT)
    assert seeds.data.max() == 1


@pytest.mark.xfail(strict=True, reason="the network stops short where no edge shows")
def test_a_new_object_reaches_an_accepted_one_where_no_edge_parts_them(model):
    bar = (abs(Y - 40) < 12) & (abs(X - 60) < 45)
    seeds = begin(model, 100.0 * bar + np.random.default_rng(0).normal(20, 3, Y.shape))
    model.controls.annotation.value = model.viewer.add_labels(7 * (bar & (X < 50)).astype(np.uint16))
    seeds.data[40, 85:100] = 2
    assert np.mean(finish(model)[bar & (X >= 50)] == 2) > 0.9


def test_undoing_accept_with_live_on_frees_the_pixels(model):
    seeds = begin(model, touching())
    model.controls.annotation.value = annotation = model.viewer.add_labels(np.zeros(Y.shape, np.uint16))
    annotation.data_setitem(np.nonzero(LEFT), 7)
    seeds.data[40, 50:85] = 2
    model.controls.live.value = True
    model.wait()
    assert model.labels[40, 52] == 0
    annotation.undo()
    model.wait()
    assert model.labels[40, 52] == 2


@pytest.mark.parametrize("how", ["typed", "picked", "in new seeds"])
def test_more_of_the_same_organ_keeps_its_number(model, discs, how):
    seeds = begin(model, discs[0])
    seeds.data[50, 5:-5] = 1
    seeds.data[29:32, 22:38] = 2
    finish(model)
    if how == "picked":
        model.viewer.cursor.position = (30, 30)
        model.key("L")
    else:
        if how == "in new seeds":
            background = seeds.data.copy()
            model.press(model.controls.new_seeds)
            seeds = model.controls.seeds.value
            seeds.data[...] = background
        assert seeds.selected_label == 3
        seeds.selected_label = 2
    seeds.data[29:32, 87:103] = seeds.selected_label
    accepted = finish(model)
    assert (accepted[30, 30], accepted[30, 95]) == (2, 2)


def test_naparis_new_label_skips_accepted_objects(user, discs):
    seeds = begin(user, discs[0])
    seeds.data[29:32, 22:38] = 2
    finish(user)
    new_label(seeds)
    assert seeds.selected_label == 3


@pytest.mark.parametrize(("source", "unused"), [("prior", 6), ("points", 4)])
def test_naparis_new_label_skips_the_objects_of_a_prior_and_of_points(model, discs, source, unused):
    if source == "prior":
        seeds = begin(model, discs[0], prior=model.viewer.add_labels(discs[1] * (discs[1] > 1)))
    else:
        seeds = begin(model, discs[0], target="objects")
        model.controls.points.value = model.viewer.add_points([[30, 30], [30, 95]])
    new_label(seeds)
    assert seeds.selected_label == unused


@pytest.mark.parametrize("edit", ["merge", "trim"])
def test_strokes_that_an_accepted_edit_overrules_do_not_undo_it_later(model, discs, edit):
    seeds = begin(model, discs[0])
    seeds.data[29:32, 22:38] = 2
    seeds.data[29:32, 87:103] = 3
    model.press(model.controls.segment)
    if edit == "merge":
        model.result.fill((30, 95), 2)
    else:
        model.result.data[:, 98:] = 0
    model.result.data[3:6, 5:15] = 2
    first = finish(model).copy()
    assert seeds.data[4, 5:15].all(), "the background's strokes are needed again"
    seeds.data[69:72, 55:70] = seeds.selected_label
    second = finish(model)
    assert second[70, 62]
    np.testing.assert_array_equal(second[:50], first[:50])


def test_other_seeds_with_the_same_label_make_another_object(model, discs):
    seeds = begin(model, discs[0])
    seeds.data[50, 5:-5] = 1
    other = seeds.data.copy()
    seeds.data[29:32, 22:38] = other[29:32, 87:103] = 2
    finish(model)
    model.controls.seeds.value = model.viewer.add_labels(other)
    accepted = finish(model)
    assert (accepted[30, 30], accepted[30, 95]) == (2, 3)


@pytest.mark.parametrize("kind", ["labels", "scores"])
def test_a_prediction_that_is_corrected_again_keeps_its_numbers(model, discs, kind):
    image, truth, _ = discs
    found = np.isin(truth, (2, 3))
    model.viewer.add_image(image)
    controls = model.dock()
    controls.prior.value = (
        model.viewer.add_labels(found * truth) if kind == "labels" else model.viewer.add_image(1.0 * found)
    )
    controls.background.number = 1
    first = finish(model).copy()
    model.press(controls.new_seeds)
    controls.seeds.value.data[69:72, 55:70] = 2
    second = finish(model)
    np.testing.assert_array_equal(second[first != 0], first[first != 0])
    np.testing.assert_array_equal(np.unique(second), np.unique(first))
    assert np.mean(second[truth == 4] == 2) > 0.9


def test_strokes_stay_if_their_label_was_not_written(model, discs):
    seeds = begin(model, discs[0], "classes")
    model.controls.background.number = 1
    model.controls.annotation.value = model.viewer.add_labels(7 * (discs[1] == 2).astype(np.uint16))
    seeds.data[29:32, 22:38] = 2
    seeds.data[29:32, 87:103] = 3
    accepted = finish(model)
    assert (accepted[30, 30], accepted[30, 95]) == (7, 3)
    assert (seeds.data[30, 30], seeds.data[30, 95]) == (2, 0)


def test_labels_are_carried_through_a_frame_that_is_accepted(model, discs):
    model.viewer.add_image(np.stack([discs[0]] * 3), axis_labels=("t", "y", "x"))
    model.viewer.add_labels(np.stack([discs[2], 0 * discs[2], 0 * discs[2]]))
    controls = model.dock()
    controls.background.number = 1
    finished = np.zeros((3, 96, 128), np.uint16)
    finished[1][discs[1] == 2] = 2
    controls.annotation.value = model.viewer.add_labels(finished)
    model.carry(0, 2)
    model.press(controls.accept)
    assert finished[:, 30, 30].tolist() == [2, 2, 2]
