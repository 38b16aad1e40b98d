"""The widget agrees with `segment` on awkward input, or names the cause and loses nothing."""

import numpy as np
import pytest
from napari.layers import Image, Labels

from napari_transduction import segment, segment_layers


def run(user, image, seeds, **choices):
    user.viewer.add_image(image, rgb=False, contrast_limits=(0, 255))
    user.viewer.add_labels(seeds, name="seeds")
    controls = user.dock()
    for name, value in choices.items():
        getattr(controls, name).value = user.viewer.add_layer(value) if isinstance(value, Image | Labels) else value
    user.press(controls.segment)


def test_a_flat_image_is_split_down_the_middle(model):
    seeds = np.zeros((20, 20), np.uint8)
    seeds[10, 2], seeds[10, 17] = 1, 2
    run(model, np.full((20, 20), 7.0), seeds)
    assert np.mean(model.labels != 1 + np.arange(20) // 10) <= 0.2


@pytest.mark.parametrize("window", [False, True])
def test_nan_and_infinite_pixels_are_left_out_and_counted(model, discs, window):
    image, _, seeds = discs
    image[60, :3] = np.nan, np.inf, -np.inf
    run(model, image, seeds, window=window)
    assert "3 pixels left out" in model.status
    assert not model.labels[60, :3].any()


def test_an_island_without_seeds_is_counted(model, discs):
    mask = np.ones((96, 128), np.uint8)
    mask[:, 122] = 0
    run(model, discs[0], discs[2], mask=Labels(mask))
    assert "480 pixels cut off" in model.status
    assert not model.labels[:, 122:].any()


def test_huge_labels_are_shown_and_accepted_unchanged(user, discs):
    seeds = np.array([0, 7, 42, 4_000_000_000], np.uint32)[discs[2]]
    expected = segment(discs[0], seeds).labels
    run(user, discs[0], seeds)
    user.press(user.controls.accept)
    np.testing.assert_array_equal(user.controls.annotation.value.data, expected)
    assert user.controls.seeds.value.selected_label == 4_000_000_001


def test_negative_seeds_point_to_the_mask(model, discs):
    run(model, discs[0], np.where(discs[2] == 3, -1, discs[2].astype(np.int8)))
    assert "use mask" in model.status


@pytest.mark.parametrize("part", [np.s_[30:31], np.s_[:, 30:31], np.s_[None], np.s_[..., None], np.s_[::-1, ::2]])
@pytest.mark.parametrize("dtype", [np.float16, ">i2"])
def test_odd_shapes_and_types(model, discs, part, dtype):
    image, seeds = discs[0].astype(dtype)[part], discs[2][part]
    run(model, image, seeds)
    np.testing.assert_array_equal(model.labels, segment(image, seeds).labels)


def test_read_only_seeds_are_accepted_and_left(model, discs):
    discs[2].flags.writeable = False
    run(model, discs[0], discs[2])
    model.press(model.controls.accept)
    assert "'seeds' is left as it is" in model.status
    np.testing.assert_array_equal(model.controls.annotation.value.data, segment(discs[0], discs[2]).labels)


@pytest.mark.parametrize("text", ["0", "-1", "nan", "much"])
def test_a_bad_parameter_is_refused_by_name(model, discs, text):
    run(model, discs[0], discs[2])
    model.controls.method.sigma_c.value = text
    model.press(model.controls.segment)
    assert model.status.startswith(("sigma_c must be", "σc must be"))


def test_a_mask_saved_in_colour_or_with_a_batch_axis(discs):
    mask = np.broadcast_to(np.arange(128) < 100, (96, 128)).astype(np.uint8)
    red = np.stack([255 * mask, 0 * mask, 0 * mask, np.full_like(mask, 255)], axis=-1)
    for layer in (Image(red, rgb=True), Image(mask[None]), Labels(mask[None])):
        labels = segment_layers(Image(discs[0]), Labels(discs[2]), mask=layer)[0].data
        np.testing.assert_array_equal(labels != 0, mask)


def test_a_further_channel_with_more_axes_than_the_image_is_refused(discs):
    stack = Image(np.stack([discs[0]] * 5), name="stack")
    with pytest.raises(ValueError, match="'stack' has more axes"):
        segment_layers([Image(discs[0]), stack], Labels(discs[2]))


def test_a_stack_of_scores_is_not_taken_for_the_images_channels(discs):
    image = Image(np.stack([discs[0]] * 2), axis_labels=("c", "y", "x"))
    stack = np.stack([discs[1] == label for label in (1, 2, 3, 4)]).astype(np.float32)
    with pytest.raises(ValueError, match="where the image has its channels"):
        segment_layers(image, None, prior=Image(stack, rgb=False))


@pytest.mark.parametrize("faint", [1, 60])
def test_an_eight_bit_prior_keeps_its_scale_in_a_region(discs, faint):
    prior = np.where(discs[1] == 2, 255, faint * (discs[1] == 3)).astype(np.uint8)
    labels = segment_layers(Image(discs[0]), None, prior=Image(prior), region=np.s_[:50, 70:], grow=False)[0]
    assert labels.data.max() == 1


def test_a_nan_mask_and_a_masked_image_leave_pixels_out(discs):
    hidden = np.broadcast_to(np.arange(128) >= 110, (96, 128))
    seeds = Labels(discs[2])
    for image, mask in [(discs[0], Image(np.where(hidden, np.nan, 1))), (np.ma.array(discs[0], mask=hidden), None)]:
        labels = segment_layers(Image(image, contrast_limits=(0, 255)), seeds, mask=mask)[0].data
        np.testing.assert_array_equal(labels == 0, hidden)
