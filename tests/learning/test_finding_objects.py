"""Finding the rest from a few clicks, and models of objects."""

import threading

import numpy as np
import pytest
from scipy import ndimage
from taught_scenes import cells, clicks, f1

from napari_transduction import (
    Cancelled,
    InputError,
    Model,
    TiledSegmenter,
    find_the_rest,
    learn,
    seeds_from_points,
    segment,
)
from napari_transduction._priors.learnt.peaks import peaks

IMAGE, TRUTH, CENTRES = cells(0)
SEEDS = clicks(IMAGE.shape, CENTRES[:5])


@pytest.fixture(scope="module")
def found():
    return find_the_rest(IMAGE, SEEDS, background=1)


def test_each_other_cell_gets_one_click(found):
    assert sorted(TRUTH[*found.clicks().T]) == list(range(6, 25))
    seeds = seeds_from_points(found.clicks(), SEEDS)
    assert f1(segment(IMAGE, seeds, target="objects", background=1).labels, TRUTH) == 1


def test_the_score_orders_the_finds(found):
    assert (np.diff(found.scores) <= 0).all()
    assert len(found.clicks(0.1)) == len(found.points) >= len(found.clicks()) > len(found.clicks(1)) == 0
    assert not segment(IMAGE, None, prior=found.model.with_least_score(1)).labels.any()


def test_a_volume():
    image, truth, centres = cells(0, (40, 64, 64), radius=7, count=14)
    centres[:, 0] //= 2
    found = find_the_rest(image[::2], clicks(image[::2].shape, centres[:4]), spacing=(2, 1, 1))
    assert sorted(truth[::2][*found.clicks().T]) == list(range(5, 15))


def test_a_mask_and_an_axis_of_length_1_keep_the_places():
    mask = np.indices(IMAGE.shape)[1] > 60
    within = CENTRES[CENTRES[:, 1] > 70]
    points = find_the_rest(IMAGE[:, None], clicks(IMAGE.shape, within[:4])[:, None], mask=mask[:, None]).clicks()
    assert mask[points[:, 0], points[:, 2]].all()
    assert set(TRUTH[points[:, 0], points[:, 2]]) >= set(TRUTH[*within[4:].T])


def test_rejecting_a_find_teaches_its_like():
    grainy = (TRUTH > 0) & (TRUTH % 3 == 0)
    image = IMAGE + grainy * 90 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=IMAGE.shape), 1)
    seeds = clicks(IMAGE.shape, CENTRES[[0, 1, 3, 4, 6]])
    before = find_the_rest(image, seeds)
    after = find_the_rest(image, seeds, rejected=CENTRES[[2, 5]])
    assert not set(TRUTH[*after.points.T]) & {3, 6}
    assert after.scores[grainy[*after.points.T]].sum() < 0.5 * before.scores[grainy[*before.points.T]].sum() + 0.1
    assert np.count_nonzero(~grainy[*after.clicks().T]) >= 10


@pytest.mark.parametrize(("gain", "radius"), [(1, 9), (0.1, 9), (1, 6), (3, 16)])
def test_the_next_image_with_another_exposure_or_size(found, gain, radius):
    image, truth, _ = cells(1, (22 * radius,) * 2, radius)
    assert f1(segment(gain * image, None, prior=found.model).labels, truth) > 0.93


@pytest.mark.parametrize("count", [0, 1])
def test_an_image_with_next_to_nothing(found, count):
    image = cells(1, count=1)[0] if count else np.random.default_rng(1).normal(20, 4, (200, 200))
    assert len(np.unique(segment(image, None, prior=found.model).labels)) == 1 + count


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 2), (17, 1, 33)])
def test_tiny_and_flat_images_hold_nothing(found, shape):
    assert not segment(np.full(shape, 20), None, prior=found.model).labels.any()


def test_a_model_learns_from_a_rejection_or_a_background_stroke_alone(found):
    image, truth, centres = cells(1)
    wiser = find_the_rest(image, None, rejected=centres[:1], model=found.model)
    assert (len(wiser.model.images), 1 in truth[*wiser.points.T]) == (2, False)
    stroke = (truth == 0) & (np.arange(200) == 50)
    assert len(find_the_rest(image, stroke, model=found.model).clicks()) == 24


def test_seeds_correct_a_model(found):
    image, truth, centres = cells(1)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[*centres[0]] = 200
    seeds[centres[1, 0], centres[1, 1] - 4 : centres[1, 1] + 5] = 1
    labels = segment(image, seeds, prior=found.model).labels
    assert np.mean(labels[truth == 1] == 200) > 0.8
    assert np.mean(labels[truth == 2] == 0) > 0.8
    assert len(np.unique(labels)) == 24


def test_finished_labels_and_a_saved_model(tmp_path):
    learn([IMAGE], [TRUTH], target="objects", finished=True).with_least_score(0.45).save(tmp_path / "cells.model")
    model = Model.load(tmp_path / "cells.model")
    assert (model.target, model.background, model.least_score) == ("objects", None, 0.45)
    image, truth, _ = cells(1)
    assert f1(segment(image, None, prior=model).labels, truth) > 0.97


@pytest.mark.parametrize("background", [None, 1])
def test_blocks_find_each_object_once(background):
    model = learn([IMAGE], [SEEDS], target="objects", background=background)
    image, truth, _ = cells(1, (260, 300), count=45)
    labels = TiledSegmenter(image, coarse_pixels=9000, block=100).overview(None, prior=model).refine()
    assert f1(labels, truth) > 0.97


def test_blocks_with_nothing_in_them(found):
    image = np.random.default_rng(1).normal(20, 4, (200, 200))
    assert not TiledSegmenter(image, coarse_pixels=9000, block=100).overview(None, prior=found.model).refine().any()


def test_bad_input_and_cancelling():
    with pytest.raises(InputError, match="No object is marked"):
        find_the_rest(IMAGE, None)
    with pytest.raises(InputError, match="rejected must have"):
        find_the_rest(IMAGE, SEEDS, rejected=[[500, 0]])
    with pytest.raises(InputError, match="finds classes"):
        find_the_rest(IMAGE, SEEDS, model=learn([IMAGE], [1 + (TRUTH > 0)]))
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        find_the_rest(IMAGE, SEEDS, cancel=cancel, progress=lambda share: cancel.set())


def test_prominence_is_the_height_above_the_saddle():
    places, prominences = peaks(np.array([[1, 5, 2, 4, 4, 3, 9, 0, 2]], np.float32), 0)
    assert (places.tolist(), prominences.tolist()) == ([1, 3, 6, 8], [3, 1, 9, 2])


def test_a_grey_picture_in_rgb_gives_the_same_finds(found):
    rgb = np.dstack([IMAGE] * 3)
    np.testing.assert_array_equal(find_the_rest(rgb, SEEDS, background=1, channel_axis=-1).points, found.points)
