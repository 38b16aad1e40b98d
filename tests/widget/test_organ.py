import numpy as np

from napari_transduction import fill_between_slices, least_certain_place, sample_layers, segment, segment_region
from napari_transduction._widget import samples

LIVER = samples.abdomen() == 3


def test_strokes_in_two_orientations_in_a_drawn_region(user, dice):
    image, seeds = user.open("organ")
    viewer, controls = user.viewer, user.controls
    viewer.dims.order = (1, 0, 2)
    viewer.dims.set_current_step(1, 92)
    viewer.reset_view()
    seeds.brush_size = 2
    user.drag(seeds, (9, 56), (27, 56), label=2)
    assert (seeds.data[10:27, 92, 56] == 2).all()
    viewer.dims.order = (0, 1, 2)
    viewer.dims.set_current_step(0, 15)
    viewer.reset_view()
    user.press(controls.draw_region)
    user.drag(viewer.layers["region"], (40, 18), (90, 70), (110, 122), mode="add_rectangle")
    user.qtbot.waitUntil(lambda: viewer.layers.selection.active is seeds)
    user.press(controls.segment)
    region = viewer.layers["region of interest"]
    top, bottom = region.translate[1] / 1.5, region.translate[1] / 1.5 + region.data.shape[1]
    assert top == 40
    assert 124 < bottom < 192, "the liver reaches row 123, beyond the rectangle"
    assert dice(user.labels == 2, LIVER) > 0.9

    controls.grow.value = False
    user.press(controls.segment)
    assert region.data.shape[1] == 71
    assert not user.labels[:, 111:].any()

    user.key("U")
    answer = user.widget.controller.display.outputs.answer
    place = least_certain_place(answer.result, spacing=(5, 1.5, 1.5))
    world = image.data_to_world([at + side.start for at, side in zip(place, answer.region, strict=True)])
    np.testing.assert_allclose((viewer.dims.point[0], *viewer.scene.camera.center[1:]), world)
    np.testing.assert_allclose(image.data_to_world(viewer.layers["least certain place"].data[0]), world)
    user.key("U")
    assert not np.allclose((viewer.dims.point[0], *viewer.scene.camera.center[1:]), world)


def test_the_window_the_spacing_and_the_confidence(model):
    image, seeds = model.open("organ")
    image.data, seeds.data = image.data[12:24, ::2, ::2], seeds.data[12:24, ::2, ::2]
    model.controls.window.value = model.controls.confidence.value = model.controls.live.value = True
    for limits in [(-160, 240), (60, 80)]:
        image.contrast_limits = limits
        model.wait()
        expected = segment(image.data.clip(*limits), seeds.data, spacing=(5, 1.5, 1.5), background=1)
        np.testing.assert_allclose(model.viewer.layers["confidence"].data, expected.confidence, atol=0.04)
    model.press(model.controls.confidence)
    assert "confidence" not in model.viewer.layers


def test_a_region_fitted_round_the_seeds(model, dice):
    image, _ = model.open("organ")
    model.controls.region.value = "seeds"
    model.press(model.controls.segment)
    region, plane = model.viewer.layers["region of interest"], model.probability(2)
    assert region.visible
    assert region.data.size < image.data.size
    assert dice(model.labels == 2, LIVER) > 0.9
    np.testing.assert_allclose(plane.extent.world, region.extent.world)
    assert plane.data[tuple(np.rint(plane.world_to_data(image.data_to_world((15, 80, 56)))).astype(int))] == 1
    model.controls.region.value = None
    model.press(model.controls.segment)
    assert region not in model.viewer.layers
    np.testing.assert_allclose(plane.extent.world, image.extent.world)
    model.controls.region.value = "seeds"
    model.press(model.controls.segment)
    np.testing.assert_allclose(model.viewer.layers.extent.world, image.extent.world)


def test_slices_between_complete_ones_are_filled(user, dice):
    image, seeds = user.open("organ")
    seeds.data = np.zeros_like(seeds.data)
    declared = [5, 9, 18, 27, 31]
    for index in declared:
        seeds.data[index] = 2 * LIVER[index]
        user.viewer.dims.set_current_step(0, index)
        assert not user.controls.complete.value
        user.key("F")
    user.viewer.dims.set_current_step(0, 18)
    assert user.controls.complete.value
    user.press(user.controls.segment)
    assert dice(user.labels == 2, LIVER) > 0.95
    np.testing.assert_array_equal(user.labels[declared], seeds.data[declared])
    scripted = fill_between_slices(image.data, seeds.data, declared, background=1, spacing=(5, 1.5, 1.5))
    np.testing.assert_array_equal(user.labels, scripted.labels)


def test_pointing_at_an_object_needs_a_slice(model):
    image, seeds = model.open("organ")
    model.press(model.controls.segment)
    model.viewer.dims.ndisplay = 3
    model.viewer.cursor.position = image.data_to_world((0, 80, 56))  # where the ray enters, in front of the liver
    model.key("L")
    assert "Show one slice" in model.status
    assert seeds.selected_label == 2


def test_undoing_accept_brings_back_the_complete_slices(model):
    _, seeds = model.open("organ")
    seeds.data = np.zeros_like(seeds.data)
    for index in (9, 18, 27):
        seeds.data[index] = 2 * LIVER[index]
        model.viewer.dims.set_current_step(0, index)
        model.key("F")
    model.press(model.controls.segment)
    before = model.labels.copy()
    model.press(model.controls.accept)
    model.viewer.dims.set_current_step(0, 18)
    assert not model.controls.complete.value
    seeds.undo()
    model.controls.annotation.value.undo()
    model.press(model.controls.segment)
    np.testing.assert_array_equal(model.labels, before)
    model.viewer.dims.set_current_step(0, 9)
    model.key("F")
    for index, declared in ((18, True), (9, False)):
        model.viewer.dims.set_current_step(0, index)
        assert model.controls.complete.value == declared


def test_the_least_certain_place_is_itself_in_doubt():
    image, seeds = (layer.data for layer in sample_layers("organ"))
    _, result = segment_region(image.clip(-160, 240), seeds, spacing=(5, 1.5, 1.5), background=1)
    assert result.confidence[least_certain_place(result, spacing=(5, 1.5, 1.5))] < 0.5
