import numpy as np
import pytest
from napari.layers import Shapes

from napari_transduction import segment, segment_layers


def test_new_and_one_click_show_the_object_and_shift_takes_away(user, discs, dice):
    image, truth, _ = discs
    user.viewer.add_image(image)
    controls = user.dock()
    user.press(controls.new_seeds)
    seeds = controls.seeds.value
    user.drag(seeds, (30, 30))
    assert dice(user.labels == 2, truth == 2) > 0.9
    user.drag(seeds, (30, 41), shift=True)
    assert (seeds.data[30, 41], user.labels[30, 41], seeds.selected_label) == (1, 0, 2)
    user.undo()
    assert user.labels[30, 41] == 2


def test_one_label_is_enough_and_the_switch_does_not_take_it_for_the_background(model, discs):
    image, _, seeds = discs
    model.viewer.add_image(image)
    model.viewer.add_labels((seeds == 2).astype(np.uint8))
    controls = model.dock()
    model.press(controls.segment)
    np.testing.assert_array_equal(model.labels, segment(image, seeds == 2).labels)
    model.press(controls.rest)
    assert controls.background.number == 2
    controls.background.number = None
    assert not controls.rest.value


def test_boxes_and_loops_give_objects_and_accept_clears_them(user, discs, dice, tmp_path):
    image, truth, _ = discs
    user.viewer.add_image(image, scale=(2, 2), translate=(5, 9))
    controls = user.dock()
    user.press(controls.draw_box)
    boxes = controls.boxes.value
    user.drag(boxes, (13, 13), (30, 30), (47, 47), mode="add_rectangle")
    assert dice(user.labels == 2, truth == 2) > 0.9
    assert user.viewer.layers.selection.active is controls.seeds.value
    angles = np.linspace(0, 6, 12)
    user.drag(boxes, *zip(30 + 18 * np.sin(angles), 95 + 18 * np.cos(angles), strict=True), mode="add_polygon_lasso")
    assert dice(user.labels == 3, truth == 3) > 0.9
    user.choose_file(controls.save_project, tmp_path / "work.transduction")
    user.choose_file(controls.open_project, tmp_path / "work.transduction")
    boxes = controls.boxes.value
    user.press(controls.accept)
    assert not boxes.nshapes
    user.drag(boxes, (53, 45), (70, 60), (87, 79), mode="add_rectangle")
    assert np.unique(user.labels).tolist() == [0, 4]
    user.press(controls.accept)
    for label in (2, 3, 4):
        assert dice(controls.annotation.value.data == label, truth == label) > 0.9


def test_a_box_on_one_slice_finds_the_whole_object(model, dice):
    ball = np.linalg.norm(np.indices((40, 48, 48)) - 20, axis=0) < 11
    image = model.viewer.add_image(100.0 * ball + np.random.default_rng(0).normal(0, 3, ball.shape))
    controls = model.dock()
    controls.region.value = "seeds"
    model.press(controls.draw_box)
    corners = [(20, 8, 8), (20, 8, 32), (20, 32, 32), (20, 32, 8)]
    controls.boxes.value.add_rectangles(np.array(corners))
    model.wait()
    assert dice(model.labels == 2, ball) > 0.8
    scripted = segment_layers(image, None, boxes=Shapes([corners]))[0]
    assert dice(scripted.data == 1, ball) > 0.8


@pytest.mark.parametrize("target", ["regions", "objects"])
def test_undo_takes_back_boxes_and_strokes_in_their_order(user, discs, target):
    user.viewer.add_image(discs[0])
    controls = user.dock()
    controls.target.value = target
    user.press(controls.draw_box)
    boxes = controls.boxes.value
    seeds = controls.seeds.value

    def on_show():
        return boxes.nshapes, bool(seeds.data.any()), [user.labels[30, column] for column in (30, 95)]

    user.drag(boxes, (13, 13), (30, 30), (47, 47), mode="add_rectangle")
    user.drag(seeds, (90, 10), shift=True)
    user.drag(boxes, (13, 78), (30, 95), (47, 112), mode="add_rectangle")
    states = [(0, False, [0, 0]), (1, False, [2, 0]), (1, True, [2, 0]), (2, True, [2, 3])]
    for state in states[2::-1]:
        user.undo()
        assert on_show() == state
    for state in [*states[1:], states[-1]]:
        user.redo()
        assert on_show() == state
    boxes.remove([0])
    user.undo()
    assert on_show() == states[-1]
    user.undo()
    user.drag(boxes, (53, 45), (70, 60), (87, 79), mode="add_rectangle")
    assert user.labels[70, 62] not in (0, 2)
    user.undock()
    assert not seeds.keymap


@pytest.mark.parametrize("obstacle", ["prior", "textures"])
def test_a_box_that_cannot_be_used_is_refused_and_kept(model, discs, obstacle):
    model.viewer.add_image(discs[0])
    controls = model.dock()
    model.press(controls.draw_box)
    if obstacle == "prior":
        controls.prior.value = model.viewer.add_labels(discs[1])
    else:
        controls.target.value = "classes"
    controls.boxes.value.add_rectangles(np.array([[12, 12], [48, 48]]))
    model.wait()
    assert model.status.startswith("Boxes are for regions or cells")
    assert controls.boxes.value.nshapes == 1
