import threading

import numpy as np
import pytest
from napari.layers import Image, Labels
from scipy import ndimage

from napari_transduction import propagate, sample_layers, segment, segment_layers
from napari_transduction._widget import samples

TRUTH = samples.drifting()


class Reel:
    """An array on disk that notes which frames a worker reads, and can hold one back."""

    def __init__(self, array, held=None):
        self.array, self.shape, self.dtype, self.ndim, self.size = (
            array,
            array.shape,
            array.dtype,
            array.ndim,
            array.size,
        )
        self.held, self.go, self.reads = held, threading.Event(), []

    def __getitem__(self, index):
        if threading.current_thread() is not threading.main_thread():
            self.reads.append(index[0])
            if index[0].start == self.held:
                self.go.wait(60)
        return self.array[index]


@pytest.mark.slow
def test_one_frame_then_carried_then_corrected(user, dice):
    image, seeds = user.open("timelapse")
    controls, dims = user.controls, user.viewer.dims
    assert not controls.axes.visible
    dims.set_current_step(0, 0)
    user.press(controls.segment)
    assert user.labels[0].any()
    assert not user.labels[1:].any()
    controls.last_frame.value = 6
    user.press(controls.carry)
    assert dims.current_step[0] == 6
    assert not user.labels[7:].any()
    assert min(dice(user.labels[6] == label, TRUTH[6] == label) for label in range(2, 16)) > 0.85
    assert set(user.result.features["frame"]) == set(range(7))
    scripted = dict(propagate(image.data, seeds.data, frames=range(7), target="objects", background=1))
    assert np.mean(user.labels[6] == scripted[6].labels) > 0.999

    user.press(controls.live)
    row, column = np.argwhere(TRUTH[6] == 2).mean(axis=0)
    seeds.brush_size = 3
    user.drag(seeds, (row, column), label=40)
    controls.last_frame.value = 8
    user.press(controls.carry)
    for frame in (6, 8):
        assert dice(user.labels[frame] == 40, TRUTH[frame] == 2) > 0.85
        assert dice(user.labels[frame] == 3, TRUTH[frame] == 3) > 0.85
    assert not (user.labels[5] == 40).any()


def test_frames_are_read_one_at_a_time_and_cancel_keeps_the_finished(model):
    (image, look, _), (seeds, seeds_look, _) = samples.timelapse()
    reel = Reel(image, held=3)
    model.viewer.add_image(reel, contrast_limits=(0, 300), **look)
    model.viewer.add_labels(seeds, **seeds_look)
    model.viewer.dims.set_current_step(0, 0)
    model.dock().carry.native.click()
    model.qtbot.waitUntil(lambda: len(reel.reads) == 4, timeout=60_000)
    model.controls.cancel.native.click()
    reel.go.set()
    model.wait()
    assert [(read.start, read.stop) for read in reel.reads] == [(frame, frame + 1) for frame in range(4)]
    assert model.labels.any(axis=(1, 2)).tolist() == [True] * 3 + [False] * 9
    assert "finished frames stay" in model.status


def test_a_volume_in_time_is_asked_about_and_carried_backwards(model):
    z, y, x = np.ogrid[:12, :32, :48]
    balls = np.stack([(2 * z - 11) ** 2 + (y - 16) ** 2 + (x - 18 - 2 * frame) ** 2 < 70 for frame in range(4)])
    seeds = np.zeros(balls.shape, np.uint8)
    seeds[3, 6, 16, 22:27], seeds[3, 6, 2], seeds[3, 6, 29] = 2, 1, 1
    model.viewer.add_image(balls + np.random.default_rng(0).normal(0, 0.05, balls.shape), scale=(1, 2, 1, 1))
    model.viewer.add_labels(seeds, scale=(1, 2, 1, 1))
    controls = model.dock()
    model.press(controls.segment)
    assert "time from depth" in model.status
    assert len(model.viewer.layers) == 2
    controls.axes.value = "tzyx"
    model.viewer.dims.set_current_step(0, 3)
    controls.last_frame.value = 0
    model.press(controls.carry)
    assert np.mean((model.labels == 2) == balls) > 0.995


@pytest.mark.parametrize(
    ("told", "possible"),
    [
        ({}, ("zyx", "tyx", "cyx")),
        ({"axis_labels": ("Time", "y", "x")}, ("tyx",)),
        ({"units": ("s", "um", "um")}, ("tyx",)),
        ({"units": "um"}, ("zyx",)),
        ({"units": "um", "axis_labels": ("t", "y", "x")}, ("tyx",)),
        ({"axis_labels": ("channel", "y", "x")}, ("cyx",)),
    ],
)
def test_it_asks_only_when_names_and_units_do_not_tell(model, told, possible):
    model.viewer.add_image(np.zeros((5, 8, 8)), **told)
    axes = model.dock().axes
    assert axes.choices == possible
    model.widget.show()
    assert axes.visible == (len(possible) > 1)


def test_a_name_typed_on_the_slider_counts(model):
    model.viewer.add_image(np.zeros((5, 8, 8)))
    model.dock()
    model.viewer.dims.axis_labels = ("t", "y", "x")
    assert model.controls.axes.value == "tyx"


def test_a_script_never_takes_time_for_depth(discs):
    image, _, seeds = discs
    layers = Image(np.stack([image] * 2), units=("s", "px", "px")), Labels(np.stack([0 * seeds, seeds]))
    with pytest.raises(ValueError, match="time-lapse"):
        segment_layers(*layers)
    labels = segment_layers(*layers, frames=1)[0].data
    assert not labels[0].any()
    np.testing.assert_array_equal(labels[1], segment(image, seeds).labels)


def test_a_fitted_region_holds_what_was_carried_and_later_seeds(model):
    _, seeds = model.open("timelapse")
    seeds.data[0, 150:] = 0
    seeds.data[2][ndimage.binary_erosion(TRUTH[2] == TRUTH[2, 200:].max(), iterations=8)] = 50
    model.viewer.dims.set_current_step(0, 0)
    model.controls.region.value, model.controls.last_frame.value = "seeds", 3
    model.press(model.controls.carry)
    carried = np.unique(model.labels[3])
    assert 50 in carried
    seeds.paint((3, 5, 5), 1)
    model.press(model.controls.segment)
    np.testing.assert_array_equal(np.unique(model.labels[3]), carried)


def test_a_previous_result_of_another_shape_is_refused():
    image, seeds = sample_layers("timelapse")
    with pytest.raises(ValueError, match="previous must be"):
        segment_layers(image, seeds, frames=1, previous=(Labels(TRUTH[:, ::2, ::2]), 0))


def test_units_that_are_set_later_count(model):
    image = model.viewer.add_image(np.zeros((5, 8, 8)))
    model.dock()
    image.units = ("s", "px", "px")
    model.wait()
    assert model.controls.axes.value == "tyx"
    image.data = np.zeros((8, 8))
    model.wait()
    assert model.controls.axes.value == "yx"


def test_another_images_axis_names_do_not_count(model):
    model.viewer.add_image(np.zeros((5, 8, 8)), axis_labels=("z", "y", "x"))
    model.dock().image.value = model.viewer.add_image(np.zeros((5, 8, 8)))
    assert model.controls.axes.choices == ("zyx", "tyx", "cyx")


def test_a_guess_of_depth_is_said_and_the_answer_is_kept(model, discs):
    image = model.viewer.add_image(np.stack([discs[0]] * 3))
    model.viewer.add_labels(np.stack([discs[2]] * 3))
    other = model.viewer.add_image(discs[0])
    controls = model.dock()
    assert "taken for depth" in model.status
    model.press(controls.segment)
    assert "taken for depth" in model.status
    count = len(model.viewer.layers)
    controls.axes.value = "tyx"
    for controls.image.value in (other, image):
        model.wait()
    model.press(controls.segment)
    assert "depth" not in model.status
    assert (len(model.viewer.layers), model.labels.any(axis=(1, 2)).sum()) == (count, 1)


def test_the_frame_solved_is_the_one_that_napari_shows(model, discs):
    model.viewer.add_image(np.stack([discs[0]] * 4), axis_labels=("t", "y", "x"))
    model.viewer.add_labels(np.stack([discs[2]] * 4))
    model.dock()
    model.viewer.dims.set_point(0, 2.5)  # as beside a layer with twice the frames
    model.press(model.controls.segment)
    assert model.result.get_value((2.5, 30, 30), world=True) == 2


def test_carried_objects_merge_in_the_frame_in_view(model):
    image, _ = model.open("timelapse")
    model.carry(0, 1)
    for label in (2, 3):
        model.viewer.cursor.position = image.data_to_world((1, *np.argwhere(TRUTH[1] == label).mean(axis=0)))
        model.key("M")
    model.press(model.controls.segment)
    assert np.mean(model.labels[1][TRUTH[1] == 3] == 2) > 0.8


def test_labels_are_not_carried_from_another_level(model):
    (pixels, look, _), (painted, seeds_look, _) = samples.timelapse()
    model.viewer.add_image([pixels, pixels[:, ::2, ::2]], **look)
    model.viewer.add_labels(painted, **seeds_look)
    controls = model.dock()
    model.carry(0, 1)
    controls.level.value = 1
    model.press(controls.new_seeds)
    model.press(controls.segment)
    assert "An object is needed" in model.status
