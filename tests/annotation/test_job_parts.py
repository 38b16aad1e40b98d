import numpy as np
import pytest

from napari_transduction import (
    accept,
    least_certain_place,
    measure,
    propagate,
    seeds_from_points,
    segment,
    segment_region,
)
from napari_transduction._annotation.motion import anchored
from napari_transduction._annotation.preview import Preview
from napari_transduction._annotation.slices import complete_slices
from napari_transduction._grid.axes import Axes, possible_axes


def test_points_take_the_next_labels_and_strokes_outrank_them():
    seeds = np.zeros((4, 6), np.uint8)
    seeds[0] = 254
    marked = seeds_from_points([(2.4, 0.6), (0, 3), (-0.6, 2), (3, 5), (3, 5.5), (np.nan, 1)], seeds)
    assert (marked[2, 1], marked[0, 3], marked[3, 5], np.count_nonzero(marked)) == (255, 254, 258, 8)
    assert seeds.sum() == 6 * 254
    assert seeds_from_points([(1, 1), (2, 2)], seeds, labels=[7, 7]).diagonal().tolist() == [254, 7, 7, 0]
    np.testing.assert_array_equal(seeds_from_points([], seeds), seeds)


@pytest.mark.parametrize(
    ("points", "labels"), [([(1, 1, 1)], None), ([(1, 1)], [1, 2]), ([(1, 1)], [-1]), ([(1, 1)], [1.5])]
)
def test_bad_points_are_refused(points, labels):
    with pytest.raises(ValueError, match="for each"):
        seeds_from_points(points, np.zeros((4, 4), int), labels=labels)


@pytest.mark.parametrize("background", [1, None])
@pytest.mark.slow
def test_a_region_grows_along_an_object_and_reads_nothing_else(background):
    truth = np.zeros((200, 300), bool)
    truth[40:60, 30:170] = True
    image = np.stack([truth, ~truth]) + np.random.default_rng(0).normal(0, 0.02, (2, 200, 300))
    image[:, 150:] = np.nan
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[50, 40:60], seeds[30, 30:70], seeds[70, 30:70] = 2, 1, 1
    region, result = segment_region(image, seeds, channel_axis=0, background=background)
    assert result.invalid_pixels == 0
    assert 170 < region[1].stop < 300
    assert np.mean((result.labels == 2) == truth[region]) > 0.99
    fixed, _ = segment_region(image, seeds, region=np.s_[20:80, :100], grow=False, channel_axis=0)
    assert fixed == np.s_[20:80, 0:100]
    with pytest.raises(ValueError, match="outside the image"):
        segment_region(image, seeds, region=np.s_[400:500, :], channel_axis=0)


def test_measure_counts_each_label():
    image = np.repeat([[0.0, 1, 2]], [4, 6, 10], axis=1).repeat(5, axis=0)
    seeds = np.zeros(image.shape, np.uint32)
    seeds[:, 0], seeds[:, 7], seeds[:, -1] = 4_000_000_000, 1, 7
    result = segment(image, seeds, background=1)
    table = measure(result, spacing=(2, 0.25))
    assert [table[name].tolist() for name in ("label", "pixels", "size")] == [[7, 4_000_000_000], [50, 20], [25, 10]]
    assert table["mean_confidence"][0] == pytest.approx(result.confidence[:, 10:].mean())


def test_the_least_certain_place_is_a_gap_in_a_wall_and_never_masked():
    image = np.zeros((60, 120))
    image[:, 60:] = 1
    image[40:52, 40:80] = np.linspace(0, 1, 40)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[:, :38], seeds[:, 82:], seeds[:30, :56], seeds[:30, 64:] = 1, 2, 1, 2
    mask = np.ones(image.shape, bool)
    mask[:12] = False
    result = segment(image, seeds, mask=mask, prior=None)
    first = least_certain_place(result)
    assert 38 <= first[0] <= 53
    assert result.confidence[first] < 0.5
    assert np.abs(np.subtract(least_certain_place(result, skip=[first]), first)).max() > 20


def test_accept_leaves_earlier_objects_alone():
    labels, earlier = np.array([0, 1, 1, 2, 2], np.uint16), np.array([0, 0, 1, 0, 5], np.uint8)
    annotation = earlier.copy()
    assert accept(labels, annotation) == {1: 6}
    assert annotation.tolist() == [0, 6, 1, 2, 5]
    annotation = earlier.copy()
    assert accept(labels, annotation, renumber=False) == {}
    assert annotation.tolist() == [0, 1, 1, 2, 5]
    annotation = earlier.copy()
    with pytest.raises(ValueError, match="does not fit"):
        accept(labels * 200, annotation)
    np.testing.assert_array_equal(annotation, earlier)


def test_a_preview_keeps_single_pixel_seeds_that_share_a_block():
    seeds = np.zeros((1000, 1001), np.uint8)
    seeds[0, 0], seeds[0, 1], seeds[999, 1000] = 3, 5, 4
    labels = Preview(np.zeros(seeds.shape), None, (1, 1), None).labels(seeds, {})
    assert (labels.shape, labels[999, 1000], np.unique(labels).tolist()) == (seeds.shape, 4, [3, 4, 5])


@pytest.mark.parametrize(
    ("shape", "roles", "expected"),
    [
        ((8, 8), [None] * 2, ["yx"]),
        ((5, 8, 8), [None] * 3, ["zyx", "tyx", "cyx"]),
        ((3, 5, 8, 8), ["t", None, None, None], ["tzyx", "tcyx"]),
        ((3, 5, 8, 8), [None, "z", None, None], ["tzyx", "czyx"]),
        ((1, 5, 8, 8), [None] * 4, ["zzyx", "ztyx", "zcyx"]),
        ((8, 8, 5), [None, None, "t"], ["yxt"]),
    ],
)
def test_what_unnamed_axes_can_be(shape, roles, expected):
    assert possible_axes(shape, roles) == expected


def test_wrong_axes_are_refused():
    for letters in ("yx", "tty", "qyx"):
        with pytest.raises(ValueError, match="axes="):
            Axes(letters, (2, 3, 4))


def test_complete_slices_are_background_where_unpainted():
    seeds = np.zeros((9, 60, 60), np.uint8)
    seeds[0, 10:50, 10:40], seeds[4, 10:50, 20:50] = 2, 2
    completed, background = complete_slices(seeds, [(0, 0), (0, 4)], None)
    assert background == 3
    np.testing.assert_array_equal(completed[[0, 4]], np.where(seeds, seeds, 3)[[0, 4]])
    assert not np.delete(completed, [0, 4], 0).any()
    with pytest.raises(ValueError, match="no slice 9"):
        complete_slices(seeds, [(0, 9)], 3)


def test_carried_objects_are_anchored_unless_the_user_has_spoken():
    carried = np.zeros((9, 30), np.uint16)
    carried[2:7, 2:7], carried[2:7, 12:17], carried[2:7, 22:27] = 300, 4, 5
    seeds = np.zeros(carried.shape, np.uint8)
    seeds[2, 12], seeds[8, 0] = 9, 5
    marked = anchored(seeds, carried)
    assert np.argwhere(marked != seeds).tolist() == [[4, 4]]
    assert marked[4, 4] == 300


def test_labels_follow_an_object_that_moves_by_more_than_half_its_width():
    y, x = np.ogrid[:96, :160]
    truth = np.stack([np.hypot(y - 48, x - 30 - 9 * frame) < 8 for frame in range(8)])
    images = np.linspace(1, 0.5, 8)[:, None, None] * truth + np.random.default_rng(0).normal(0, 0.03, truth.shape)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[0, 48, 28:33], seeds[0, 20], seeds[0, 76] = 2, 1, 1
    frame, result = list(propagate(images, seeds, background=1))[-1]
    assert frame == 7
    assert np.sum((result.labels == 2) != truth[7]) < 0.1 * truth[7].sum()


@pytest.mark.parametrize("wrong", ["seeds", "mask"])
def test_a_region_is_not_cut_from_arrays_on_different_grids(wrong):
    seeds = np.zeros((100, 100), np.uint8)
    seeds[10, 10], seeds[20, 20] = 1, 2
    arrays = {"seeds": seeds, "mask": np.ones(seeds.shape)}
    with pytest.raises(ValueError, match=f"The shape of {wrong}"):
        segment_region(np.zeros(seeds.shape), grow=False, **arrays | {wrong: arrays[wrong][::2, ::2]})


def test_what_a_masked_array_hides_is_left_out():
    image = np.ma.masked_equal(np.arange(64.0).reshape(8, 8), 20)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[0], seeds[7] = 1, 2
    assert segment_region(image, seeds)[1].invalid_pixels == 1
    assert next(propagate(image[None], seeds[None]))[1].invalid_pixels == 1
