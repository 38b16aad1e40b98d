"""Filling between labelled slices, and carrying labels into the next frame."""

import numpy as np
import pytest
from scipy import ndimage

from napari_transduction import InputError, fill_between_slices, propagate
from napari_transduction._priors.trained.interpolation import interpolated


def dice(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


def noisy(inside):
    return inside + np.random.default_rng(0).normal(0, 0.1, inside.shape)


@pytest.mark.parametrize("axis", [0, 2])
def test_an_oblique_tube_is_followed_between_slices_that_do_not_overlap(axis):
    z, y, x = np.ogrid[:25, :60, :100]
    tube = np.hypot(y - 30, x - 20 - 2.5 * z) < 9
    seeds = 2 * tube * (z % 12 == 0)
    image, seeds, tube = (np.moveaxis(each, 0, axis) for each in (noisy(tube), seeds, tube))
    assert dice(fill_between_slices(image, seeds, [0, 12, 24], axis=axis).labels == 2, tube) > 0.9


def test_interpolation_grows_a_shape_evenly_and_ends_a_lone_one_half_way():
    y, x = np.ogrid[:60, :90]
    seeds = np.zeros((12, 60, 90), np.uint16)
    seeds[0] = 1 + (np.hypot(y - 30, x - 30) < 8) + 2 * (np.hypot(y - 30, x - 75) < 8)
    seeds[8] = 1 + (np.hypot(y - 30, x - 30) < 20)
    rough = interpolated(seeds, 1, (1, 1, 1), None)
    np.testing.assert_array_equal(rough[[0, 8]], seeds[[0, 8]])
    assert dice(rough[4] == 2, np.hypot(y - 30, x - 30) < 14) > 0.97
    assert np.flatnonzero((rough == 3).any((1, 2))).tolist() == [0, 1, 2, 3]
    assert not rough[9:].any()
    seeds[8, 3, 3] = 0
    assert interpolated(seeds, 1, (1, 1, 1), None) is None


@pytest.mark.parametrize("ndim", [2, 3])
def test_objects_end_divide_and_keep_their_numbers(ndim):
    places = np.indices((24, 110, 130)[-ndim:])

    def ball(y, x, radius):
        return sum((axis - at) ** 2 for axis, at in zip(places, (12, y, x)[-ndim:], strict=True)) < radius**2

    def frame(time):
        dividing = ball(80, 50, 11) if time < 2 else ball(80, 52 - 4 * time, 8) | ball(80, 48 + 4 * time, 8)
        return (
            2 * ball(25, 25, 10) * (time < 3)
            + 3 * dividing
            + 4 * ball(20 + 2 * time, 90, 8)
            + 900 * ball(20 + 2 * time, 107, 8)
        )

    truth = np.stack([frame(time) for time in range(6)])
    images = noisy((truth > 0) * 0.9 ** np.arange(6).reshape(-1, *[1] * ndim))
    seeds = np.zeros_like(truth)
    seeds[0] = np.maximum(truth[0], 1)
    labels = [result.labels for _, result in propagate(images, seeds, background=1)]
    assert dice(labels[2] == 2, truth[2] == 2) > 0.9
    assert not (labels[3] == 2).any()
    assert ndimage.label(labels[5] == 3)[1] == 2
    for label in (3, 4, 900):
        assert dice(labels[5] == label, truth[5] == label) > 0.85


def test_carrying_goes_on_after_the_last_object_has_gone():
    truth = np.zeros((4, 60, 60), np.uint8)
    truth[:2, 20:40, 20:40] = 2
    seeds = np.zeros_like(truth)
    seeds[0] = np.maximum(truth[0], 1)
    areas = [np.count_nonzero(result.labels) for _, result in propagate(noisy(truth / 2), seeds, background=1)]
    assert areas[1] > 350
    assert areas[2:] == [0, 0]


@pytest.mark.parametrize("indices", [2, [5], np.array([True, False, True]), np.nonzero([1, 0, 1]), [0.5]], ids=repr)
def test_bad_indices_are_refused_by_name(indices):
    stack = np.stack([np.eye(8)] * 3)
    with pytest.raises(InputError, match=r"^slices"):
        fill_between_slices(stack, stack, indices)
    with pytest.raises(InputError, match=r"^frames"):
        next(propagate(stack, stack, frames=indices))


def test_frames_may_be_a_list_and_seeds_must_match_them():
    frames = [np.tri(8)] * 3
    seeds = [0 * frames[0], frames[0] + 1, 0 * frames[0]]
    assert [frame for frame, _ in propagate(frames, seeds, frames=[1, 2])] == [1, 2]
    for wrong, message in [
        (seeds, "no seeds in frame 0"),
        (seeds[1], "time as its first"),
        (None, "time as its first"),
    ]:
        with pytest.raises(InputError, match=message):
            next(propagate(frames, wrong))


@pytest.mark.parametrize(("value", "axis", "named"), [(np.nan, 0, "seeds"), (2, 5, "axis")])
def test_filling_names_the_argument_that_is_wrong(value, axis, named):
    seeds = np.zeros((4, 8, 8))
    seeds[0, 4, 4] = value
    with pytest.raises(InputError, match=named):
        fill_between_slices(np.ones(seeds.shape), seeds, [0], axis=axis)
