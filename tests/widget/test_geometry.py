import os
import subprocess
import sys

import numpy as np
import pytest
from napari.layers import Image, Labels

from napari_transduction import segment, segment_layers

TRANSFORMS = {
    "scaled": {"scale": (3, 1), "translate": (5, -9)},
    "flipped": {"scale": (-3, 1)},
    "rotated": {"scale": (3, 1), "rotate": 30, "translate": (4, 4)},
    "affine": {"scale": (6, 0.5), "affine": [[0, 2, 11], [0.5, 0, -3], [0, 0, 1]]},
}


@pytest.mark.parametrize("region", [None, np.s_[3:60, 8:120]])
@pytest.mark.parametrize("place", TRANSFORMS.values(), ids=TRANSFORMS)
def test_spacing_and_position_come_from_the_whole_transform(discs, place, region):
    pixels, _, seeds = discs
    image = Image(pixels, **place)
    labels, _, plane, *_ = segment_layers(image, Labels(seeds, **place), region=region, grow=False)
    box = region or np.s_[0:96, 0:128]
    expected = segment(pixels[box], seeds[box], spacing=(3, 1))
    np.testing.assert_array_equal(labels.data[box], expected.labels)
    np.testing.assert_allclose(plane.data, expected.probability(2), atol=1e-4)
    for pixel in [(0, 0), (40, 7)]:
        np.testing.assert_allclose(labels.data_to_world(pixel), image.data_to_world(pixel), atol=1e-9)
        inside = np.add(pixel, [side.start for side in box])
        np.testing.assert_allclose(plane.data_to_world(pixel), image.data_to_world(inside), atol=1e-9)


def test_alpha_is_no_feature(discs):
    grey, _, seeds = discs
    colour = np.stack([grey, grey / 2, 255 - grey], axis=-1).clip(0, 255).astype(np.uint8)
    alpha = np.random.default_rng(0).integers(0, 255, (*grey.shape, 1), np.uint8)
    plane = segment_layers(Image(np.concatenate([colour, alpha], axis=-1), rgb=True), Labels(seeds))[2]
    np.testing.assert_array_equal(plane.data, segment(colour, seeds, channel_axis=-1).probability(2))


def test_a_channel_axis_within_a_layer(discs):
    grey, _, seeds = discs
    channels = np.stack([grey, -grey])
    expected = segment(channels, seeds, channel_axis=0).labels
    for painted in (seeds, np.stack([seeds * (seeds == 1), seeds * (seeds > 1)])):
        labels = segment_layers(Image(channels, axis_labels=("c", "y", "x")), Labels(painted))[0]
        np.testing.assert_array_equal(labels.data, [expected] * 2)


def test_axes_of_length_one_are_no_question(discs):
    grey, _, seeds = discs
    labels = segment_layers(Image(grey[None, None, None]), Labels(seeds[None, None, None]))[0]
    np.testing.assert_array_equal(labels.data[0, 0, 0], segment(grey, seeds).labels)


def coarse(seeds):
    return seeds[::2, ::2], {"scale": (2, 2), "translate": (0.5, 0.5)}, seeds[::2, ::2].repeat(2, 0).repeat(2, 1)


def cropped(seeds):
    return seeds[10:], {"translate": (10, 0)}, np.pad(seeds[10:], [(10, 0), (0, 0)])


def mirrored(seeds):
    return seeds[::-1], {"scale": (-1, 1), "translate": (95, 0)}, seeds


def transposed(seeds):
    return seeds.T, {"affine": [[0, 1, 0], [1, 0, 0], [0, 0, 1]]}, seeds


def in_other_units(seeds):
    return seeds, {"scale": (1000, 1000), "units": "nm"}, seeds


@pytest.mark.parametrize("regrid", [coarse, cropped, mirrored, transposed, in_other_units])
def test_seeds_on_another_grid_are_mapped_when_that_is_exact(discs, regrid):
    data, place, meant = regrid(discs[2])
    labels = segment_layers(Image(discs[0], units="um"), Labels(data, **{"units": "um"} | place))[0]
    np.testing.assert_array_equal(labels.data, segment(discs[0], meant).labels)


@pytest.mark.parametrize(
    "place",
    [{"scale": (0.5, 0.5)}, {"scale": (1.5, 1)}, {"translate": (0.4, 0)}, {"rotate": 5}, {"translate": (500, 0)}],
)
def test_other_seeds_get_a_message_and_the_offer_of_a_match(model, discs, place):
    model.viewer.add_image(discs[0])
    wrong = model.viewer.add_labels(discs[2].copy(), **place)
    model.press(model.dock().segment)
    assert "do not line up" in model.status
    assert "New" in model.status
    model.press(model.controls.new_seeds)
    assert "Click" in model.status
    np.testing.assert_array_equal(wrong.data, discs[2])


def test_a_prior_or_mask_that_misses_the_image_is_refused(discs):
    image, seeds = Image(discs[0]), Labels(discs[2])
    for option in ("prior", "mask"):
        with pytest.raises(ValueError, match="'half' does not lie on the image"):
            segment_layers(image, seeds, **{option: Labels(discs[1][:50], name="half")})
    with pytest.raises(TypeError, match="call segment"):
        segment_layers(discs[0], seeds)


@pytest.mark.slow
def test_workqueue_threading_beside_a_wide_labels_layer():
    code = """
import numpy as np
from napari.components import ViewerModel
from magicgui.application import use_app
from napari_transduction._widget import dock
from napari_transduction._widget import samples

app, viewer = use_app().native, ViewerModel()
(image, _, _), (seeds, _, _) = samples.coins()
viewer.add_image(image)
seeds = viewer.add_labels(seeds.astype(np.int32))
widget = dock.TransductionWidget(viewer)
widget.controls.live.value = True
for stroke in range(10):
    seeds.paint((50, 100 + stroke), 70000)
    while not widget.idle:
        seeds.colormap._data_to_texture(seeds.data)  # napari's parallel kernel, beside the solve
        app.processEvents()
assert widget.controller.display.outputs.labels.data[50, 100] == 70000
import numba
assert numba.threading_layer() == "workqueue"
"""
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"NUMBA_THREADING_LAYER": "workqueue"})


def test_a_window_clips_as_the_contrast_limits_do(discs):
    image, seeds = Image(discs[0], contrast_limits=(0, 120)), Labels(discs[2].astype(">u2"))
    expected = segment(discs[0].clip(0, 120), discs[2]).probability(2)
    for window in (True, (0, 120), [(0, 120)]):
        np.testing.assert_array_equal(segment_layers(image, seeds, window=window)[2].data, expected)


@pytest.mark.parametrize(
    ("option", "value"), [("window", (9, 1)), ("frames", []), ("frames", 1), ("region", np.s_[::2, :]), ("axes", "zyx")]
)
def test_a_bad_option_is_refused_by_name(discs, option, value):
    with pytest.raises(ValueError, match=option):
        segment_layers(Image(discs[0]), Labels(discs[2]), **{option: value})


@pytest.mark.parametrize(("name", "value"), [("scale", (0.5, 0.5)), ("translate", (9, 9)), ("units", "um")])
def test_the_results_move_with_an_image_that_is_calibrated_later(model, name, value):
    image, seeds = model.open("coins")
    model.controls.region.value = "seeds"
    model.press(model.controls.segment)
    model.press(model.controls.accept)
    seeds.paint((262, 172), 5)
    model.press(model.controls.segment)
    layers = list(model.viewer.layers)
    for layer in (image, seeds):
        setattr(layer, name, value)
    model.press(model.controls.segment)
    assert list(model.viewer.layers) == layers
    assert {(layer.units, *layer.scale) for layer in layers} == {(image.units, *image.scale)}
    np.testing.assert_array_equal(model.result.extent.world, image.extent.world)
    row = model.result.features.iloc[0]
    assert row["size"] == row["pixels"] * image.scale.prod()
    assert row["unit"] in (("\u00b5m²", "\u03bcm²") if name == "units" else ("pixel²",))  # pint has used both letters
    model.press(model.controls.accept)
    assert model.viewer.layers["coins accepted"].data[262, 172] == 5


def test_a_tilted_grid_has_its_true_sizes(discs):
    place = {"affine": [[1, 0, 0], [0.5, 1, 0], [0, 0, 1]]}
    table = segment_layers(Image(discs[0], **place), Labels(discs[2], **place))[0].features
    np.testing.assert_allclose(table["size"], table["pixels"])
