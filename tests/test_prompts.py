"""One click, one stroke, a box or a loop, with no background painted."""

import numpy as np
import plain
import pytest

from napari_transduction import InputError, Segmenter, TiledSegmenter, segment


def dice(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


@pytest.fixture(params=[2, 3], ids=["image", "volume"])
def scene(request):
    """Two like objects, and the index of the slice through their middles."""
    ndim = request.param
    shape = (48, 90, 130)[-ndim:]
    left, right = (plain.disc(shape, (24, y, x)[-ndim:], 16) for y, x in [(40, 35), (50, 95)])
    return (left | right) + np.random.default_rng(0).normal(0, 0.15, shape), left, right, (24,) * (ndim - 2)


@pytest.mark.parametrize("background", [None, 1])
@pytest.mark.parametrize("columns", [35, slice(28, 42)], ids=["click", "stroke"])
def test_one_label_is_enough(scene, columns, background):
    image, left, _, plane = scene
    seeds = np.zeros(image.shape, np.uint8)
    seeds[*plane, 40, columns] = 7
    result = segment(image, seeds, background=background)
    assert result.label_values.tolist() == [background or 0, 7]
    assert np.unique(result.labels).tolist() == [0, 7]
    assert dice(result.labels == 7, left) > 0.9
    np.testing.assert_allclose(result.probabilities.sum(0), 1, atol=1e-3)


def test_one_label_is_enough_in_blocks(scene):
    image, left, _, plane = scene
    seeds = np.zeros(image.shape, np.uint8)
    seeds[*plane, 40, 28:42] = 7
    labels = TiledSegmenter(image, block=48, coarse_pixels=image.size // 3).overview(seeds).refine()
    assert dice(labels == 7, left) > 0.9


@pytest.mark.parametrize("background", [None, 1])
def test_a_box_on_one_slice_finds_the_whole_object(scene, background):
    image, left, right, plane = scene
    boxes = {2: np.s_[*plane, 22:59, 17:54], 300: np.s_[*plane, 32:69, 77:114]}
    labels = segment(image, None, boxes=boxes, background=background).labels
    assert dice(labels == 2, left) > 0.9
    assert dice(labels == 300, right) > 0.9


def test_a_whole_box_a_loop_and_seeds_go_together(scene):
    image, left, right, plane = scene
    loop = np.zeros(image.shape, bool)
    loop[plane] = plain.disc(image.shape[-2:], (41, 36), 21)
    seeds = np.zeros(image.shape, np.int32)
    seeds[*plane, 50, 95] = 3
    for box in (loop, np.s_[6:43, 22:59, 17:54][-image.ndim :]):
        labels = segment(image, seeds, boxes={2: box}).labels
        assert labels.dtype == seeds.dtype
        assert dice(labels == 2, left) > 0.9
        assert dice(labels == 3, right) > 0.9


def test_a_box_keeps_its_place_under_a_mask_and_singleton_axes(scene):
    image, _, right, plane = scene
    mask = np.zeros(image.shape, bool)
    mask[..., 20:, 60:] = True
    labels = segment(image[..., None], None, boxes={2: np.s_[*plane, 32:69, 77:114, :]}, mask=mask[..., None]).labels
    assert dice(labels[..., 0] == 2, right) > 0.9


def test_a_moved_box_gives_what_a_fresh_call_would(scene):
    image, _, _, plane = scene
    live = Segmenter(image)
    loop = np.zeros(image.shape, bool)
    loop[plane] = plain.disc(image.shape[-2:], (40, 35), 18)
    for box in (np.s_[*plane, 22:59, 17:54], loop, np.s_[*plane, 32:69, 77:114]):
        fresh = segment(image, None, boxes={2: box})
        np.testing.assert_array_equal(live.segment(None, boxes={2: box}).probability(2), fresh.probability(2))
    assert live.problem(None, boxes={2: box}).label_values.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no seeds"),
        ({"boxes": [np.s_[1:5, 1:5]]}, "map each label"),
        ({"boxes": {0: np.s_[1:5, 1:5]}}, "label value"),
        ({"boxes": {1: np.s_[1:5, 1:5]}, "background": 1}, "takes no box"),
        ({"boxes": {2: np.s_[1:5]}}, "2 spatial axes"),
        ({"boxes": {2: (1, 1, 5, 5)}}, "as slices"),
        ({"boxes": {2: np.s_[1:5:2, 1:5]}}, "without a step"),
        ({"boxes": {2: np.s_[1.5:5, 1:5]}}, "whole numbers"),
        ({"boxes": {2: np.s_[30:40, 1:5]}}, "No pixel"),
        ({"boxes": {2: np.zeros((20, 20))}}, "is empty"),
        ({"boxes": {2: np.s_[1:5, 1:5]}, "mask": np.tri(20, k=-12)}, "outside the mask"),
        ({"boxes": {2: np.s_[1:5, 1:5]}, "prior": None}, "boxes need"),
        ({"boxes": {2: np.s_[1:5, 1:5]}, "target": "classes"}, "boxes need"),
    ],
)
def test_a_bad_box_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        segment(np.eye(20), None, **options)
