"""Corrections that stay where they are put."""

import threading

import numpy as np
import plain
import pytest
from scipy import ndimage

from napari_transduction import Cancelled, InputError, touch_up


@pytest.fixture(params=[2, 3], ids=["image", "volume"])
def scene(request):
    """An image of two balls, their true labels, and a way to draw a dab on their middle slice."""
    ndim = request.param
    shape = (50, 110, 150)[-ndim:]
    truth = (2 * plain.disc(shape, (25, 35, 35)[-ndim:], 20) + 3 * plain.disc(shape, (25, 70, 110)[-ndim:], 22)).astype(
        "u1"
    )

    def dab(y, x, value):
        strokes = np.zeros(shape, np.uint16)
        strokes[(25,) * (ndim - 2)] = value * plain.disc(shape[-2:], (y, x), 2)
        return strokes

    return (truth > 0) + np.random.default_rng(0).normal(0, 0.1, shape), truth, dab


@pytest.mark.parametrize("mistake", ["missed", "half", "leak", "phantom", "misnamed"])
def test_one_dab_takes_the_whole_mistake_and_no_other(scene, mistake):
    image, truth, dab = scene
    columns = np.indices(truth.shape)[-1]

    def ball(y, x, radius):
        return plain.disc(truth.shape, (25, y, x)[-truth.ndim :], radius)

    wrong, given, strokes = {
        "missed": (truth == 2, 0, dab(35, 35, 2)),
        "half": ((truth == 2) & (columns > 35), 0, dab(35, 45, 2)),
        "leak": (ball(35, 62, 15) & (truth == 0), 2, dab(35, 66, 1)),
        "phantom": (ball(88, 35, 14), 5, dab(88, 35, 1)),
        "misnamed": (truth == 2, 3, dab(35, 35, 2)),
    }[mistake]
    elsewhere = (truth == 3) & (columns > 120)
    labels = np.where(wrong, given, truth * ~elsewhere)
    corrected = touch_up(image, labels, strokes, background=1).labels
    assert corrected.dtype == labels.dtype
    assert np.mean(corrected[wrong] == truth[wrong]) > 0.9
    assert np.sum((corrected != labels) & ~wrong) < 0.1 * wrong.sum()
    assert not corrected[elsewhere].any()


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_input_only_unlocked_pixels_joined_to_a_stroke_change(seed):
    rng = np.random.default_rng(seed)
    shape = [(70, 90), (9, 40, 50), (1, 60, 1, 50), (80,)][seed % 4]
    image = ndimage.gaussian_filter(rng.normal(size=(*shape, 2)), 2)
    labels = np.digitize(ndimage.gaussian_filter(rng.normal(size=shape), 4), [-0.02, 0, 0.02, 0.04]) * 2
    strokes = np.zeros(shape, int)
    strokes.flat[rng.integers(strokes.size, size=6)] = [1, 2, 4, 4, 6, 70_000]
    mask = rng.random(shape) > 0.05
    before = labels.copy()
    spacing = rng.uniform(1, 3, len(shape))
    result = touch_up(image, labels, strokes, background=1, locked=[6], channel_axis=-1, spacing=spacing, mask=mask)
    np.testing.assert_array_equal(labels, before)
    changed = result.labels != labels
    np.testing.assert_array_equal(result.labels == 6, labels == 6)
    assert not changed[~mask].any()
    obeyed = (strokes != 0) & (strokes != 6) & (labels != 6) & mask
    np.testing.assert_array_equal(result.labels[obeyed], np.where(strokes == 1, 0, strokes)[obeyed])
    for value in np.unique(result.labels[changed]):
        own = changed & (result.labels == value)
        np.testing.assert_array_equal(ndimage.binary_propagation(own & (strokes == (value or 1)), mask=own), own)
    assert len(result.previous) == changed.sum()
    result.labels[result.changed] = result.previous
    np.testing.assert_array_equal(result.labels, labels)


def test_no_strokes_and_strokes_that_agree_change_nothing(scene):
    image, truth, dab = scene
    for strokes in (0 * truth, dab(35, 35, 2) + dab(90, 20, 1)):
        np.testing.assert_array_equal(touch_up(image, truth, strokes, background=1).labels, truth)


def test_a_new_label_widens_the_type(scene):
    image, truth, dab = scene
    assert touch_up(image, truth == 3, dab(35, 35, 300)).labels[truth == 2].max() == 300


def test_only_the_pixels_round_the_mistake_are_read():
    truth = plain.disc((1500, 1500), (700, 900), 14)
    read = []

    class Lazy:
        shape, dtype = truth.shape, np.dtype(float)

        def __getitem__(self, key):
            read.append(truth[key].size)
            return truth[key].astype(float)

    labels = truth.astype(np.uint8)
    labels[:, 900:] = 0
    strokes = np.zeros_like(labels)
    strokes[700, 907] = 1
    assert touch_up(Lazy(), labels, strokes).labels[truth].mean() > 0.95
    assert sum(read) < 0.03 * truth.size


def test_it_can_be_cancelled(scene):
    image, truth, dab = scene
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(Cancelled):
        touch_up(image, truth, dab(90, 20, 4), cancel=cancel)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.zeros((8, 9))}, "shape of labels"),
        ({"strokes": np.full((8, 8), 0.5)}, "whole numbers"),
        ({"labels": -np.eye(8)}, "negative"),
        ({"image": np.zeros((8, 8, 3))}, "channel_axis"),
        ({"locked": 3}, "list of label values"),
        ({"locked": [1.5]}, "Each of locked"),
        ({"background": 0}, "background must be"),
        ({"spacing": [1]}, "spacing must be"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        touch_up(**{"image": np.eye(8), "labels": np.eye(8), "strokes": 2 * np.eye(8)} | change)
