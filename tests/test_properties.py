"""What holds for any image, on seeded random ones."""

import numpy as np
import plain
import pytest

from napari_transduction import Kernel, Segmenter, segment


@pytest.fixture(params=range(12))
def case(request):
    rng = np.random.default_rng(request.param)
    shape = tuple(rng.integers(30, 70, 2) if request.param % 2 else rng.integers(8, 24, 3))
    seeds = plain.clicks(rng, shape, range(1, rng.choice([2, 3, 9]) + 1), each=3)
    options = {"target": ("regions", "objects", "classes")[request.param % 3], "channel_axis": -1}
    options |= {"kernel": Kernel(), "prior": None} if request.param >= 9 else {}
    return rng, plain.terrain(rng, shape, rng.choice([1, 2, 3])), seeds, options


def test_probabilities_are_probabilities_and_seeds_hold(case):
    _, image, seeds, options = case
    result = segment(image, seeds, **options)
    assert 0 <= result.probabilities.min() <= result.probabilities.max() <= 1
    np.testing.assert_allclose(result.probabilities.sum(0), 1, atol=1e-5)
    np.testing.assert_array_equal(result.labels[seeds > 0], seeds[seeds > 0])
    np.testing.assert_array_equal(result.confidence[seeds > 0], 1)


def test_renaming_labels_renames_the_result(case):
    rng, image, seeds, options = case
    names = np.r_[0, rng.permutation(1000)[: seeds.max()] + 1]
    before, after = segment(image, seeds, **options), segment(image, names[seeds], **options)
    for label in before.label_values:
        np.testing.assert_allclose(after.probability(names[label]), before.probability(label), atol=0.02)


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (257, -1000), (3e4, 1e9)])
def test_units_change_nothing(case, gain, offset):
    _, image, seeds, options = case
    spacing = np.array([2.0, 1, 1])[: seeds.ndim]
    before = segment(image, seeds, spacing=spacing, **options)
    after = segment(image * gain + offset, seeds, spacing=spacing * gain, **options)
    np.testing.assert_allclose(after.probabilities, before.probabilities, atol=0.02)


def test_flipping_and_transposing_move_the_result(case):
    rng, image, seeds, options = case
    options = options | {"prior": None}  # the networks have only learnt this symmetry
    order, axis = rng.permutation(seeds.ndim), rng.integers(seeds.ndim)

    def move(array):
        return np.flip(array, axis).transpose(*order, *range(seeds.ndim, array.ndim))

    before, after = segment(image, seeds, **options), segment(move(image), move(seeds), **options)
    np.testing.assert_allclose(after.probability(2), move(before.probability(2)), atol=0.02)


def test_any_edits_end_where_a_fresh_solve_does(case):
    rng, image, seeds, options = case
    segmenter = Segmenter(
        image, channel_axis=options.pop("channel_axis"), kernel=(kernel := options.pop("kernel", None))
    )
    edited = seeds.copy()
    for _ in range(5):
        edited[tuple(slice(at, at + 4) for at in rng.integers(seeds.shape))] = rng.integers(seeds.max() + 2)
        edited = np.where(seeds > 0, seeds, edited)
        fresh = segment(image, edited, channel_axis=-1, kernel=kernel, **options)
        np.testing.assert_allclose(segmenter.segment(edited, **options).probabilities, fresh.probabilities, atol=0.02)
