"""Correcting a prior with strokes, the adaptive threshold, and refining a rough mask."""

import numpy as np
import plain
import pytest

from napari_transduction import Kernel, Segmenter, SurePrior, refine, segment


def dice(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


@pytest.fixture(params=[(2, 0.0), (2, 0.15), (3, 0.1)], ids=str)
def scene(request):
    """Two bright discs or balls, and a way to draw more."""
    ndim, noise = request.param
    shape = (50, 110, 150)[-ndim:]

    def ball(y, x, radius):
        return plain.disc(shape, (25, y, x)[-ndim:], radius)

    left, right = ball(35, 35, 20), ball(70, 110, 22)
    return (left | right) + np.random.default_rng(0).normal(0, noise, shape), left, right, ball


@pytest.mark.parametrize("kernel", [None, Kernel(radius=1.5)], ids=["automatic", "chosen"])
@pytest.mark.parametrize("mistake", ["missed", "distractor", "phantom", "leak", "half"])
def test_a_stroke_overturns_its_region_and_no_other(scene, mistake, kernel, request):
    image, left, right, ball = scene
    if mistake == "distractor" and image.ndim == 3:
        reason = "one dab erases a real object only through the slices near it"
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    phantom, distant = ball(88, 35, 14), ball(15, 125, 10)
    wrong, stroke, label = {
        "missed": (left, ball(35, 35, 3), 2),
        "distractor": (left, ball(35, 35, 3), 1),
        "phantom": (phantom, ball(88, 35, 3), 1),
        "leak": (ball(35, 62, 15) & ~left, ball(35, 66, 3), 1),
        "half": (left & ball(35, 135, 100), ball(35, 45, 3), 2),
    }[mistake]
    prior = np.where(wrong, label == 1, left | right | distant)
    segmenter = Segmenter(image, kernel=kernel)
    before, after = (segmenter.segment(seeds, prior=prior).labels for seeds in (0 * stroke, label * stroke))
    assert dice(before == 2, prior) > 0.9
    assert np.mean(after[wrong] == label) > 0.95
    assert np.sum((after != before) & ~wrong) < 0.05 * wrong.sum()
    assert np.mean(after[distant] == 2) > 0.5


def test_a_dab_in_plain_background_stays_small(scene):
    image, left, right, ball = scene
    labels = segment(image, 2 * ball(90, 30, 3), prior=left | right).labels
    assert np.sum((labels == 2) & ~left & ~right) < ball(90, 30, 12).sum()


def test_two_clicks_split_a_merged_pair():
    first, second = plain.disc((60, 90), (30, 30), 16), plain.disc((60, 90), (30, 58), 16)
    seeds = np.zeros((60, 90), int)
    seeds[30, [30, 58]] = 4, 9
    labels = segment(first | second, seeds, prior=SurePrior(4 * (first | second))).labels
    assert dice(labels == 4, first) > 0.93
    assert dice(labels == 9, second) > 0.93


def test_a_full_kernel_with_a_prior_and_weight_is_left_alone(scene):
    image, left, right, ball = scene
    seeds = 2 * ball(35, 35, 3)
    problem = Segmenter(image, kernel=Kernel(2, 1, 1, 0, 1)).problem(seeds, prior=right, prior_weight=0.5)
    np.testing.assert_array_equal(problem.seeds, seeds)
    np.testing.assert_array_equal(problem.prior[1], right)
    np.testing.assert_array_equal(problem.prior_weight[left], 0.5 * (seeds == 0)[left])


def test_the_adaptive_threshold_ignores_a_faint_edge_beside_the_seeds():
    columns = np.indices((60, 100))[1]
    seeds = np.select([columns < 20, (columns > 40) & (columns < 60), columns > 80], [5, 2, 8])
    segmenter = Segmenter((columns > 22) * 1.0 + (columns > 77), kernel=Kernel(2, 10, 0.35, 0, 1))
    fixed, adaptive = (segmenter.segment(seeds, prior=None, threshold=each) for each in ("fixed", "adaptive"))
    assert np.sum(fixed.labels[30] == 2) == 55
    assert abs(np.sum(adaptive.labels[30] == 2) - 39) <= 8  # the middles of the bands are 39 apart
    np.testing.assert_array_equal(adaptive.labels[seeds > 0], seeds[seeds > 0])
    np.testing.assert_array_equal(adaptive.probabilities, fixed.probabilities)


@pytest.mark.parametrize("threshold", ["fixed", "adaptive"])
def test_refine_moves_outlines_onto_edges(scene, threshold):
    image, left, right, ball = scene
    rough = (7 * ball(38, 33, 20) + 255 * ball(70, 110, 26)).astype(np.uint8)
    result = refine(image, rough, threshold=threshold)
    assert (result.labels.dtype, result.label_values.tolist()) == (np.uint8, [0, 7, 255])
    # The adaptive threshold draws doubtful pixels towards the middle of the band, which here lies off the edge.
    least = 0.97 if threshold == "fixed" else 0.92
    assert dice(result.labels == 7, left) > least
    assert dice(result.labels == 255, right) > least
    assert result.probability(0).flat[0] == 1


def test_refine_keeps_small_objects_and_its_width():
    truth, rough = plain.disc((80, 80), (40, 40), 20), plain.disc((80, 80), (40, 40), 28)
    rough[2, 2] = True
    labels = refine(truth, rough, width=3).labels
    assert labels.dtype == bool
    assert labels[2, 2]
    assert labels[plain.disc((80, 80), (40, 40), 24)].all()
    with pytest.raises(ValueError, match="no outline"):
        refine(truth, 0 * rough)


def test_soft_seeds_forgive_a_stroke_that_overshoots():
    truth = plain.disc((80, 80), (40, 40), 20)
    seeds = np.zeros(truth.shape, int)
    seeds[39:42, 30:66], seeds[3:6], seeds[74:77], seeds[10:70, 72:75] = 2, 1, 1, 1
    image, overshoot = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape), (seeds == 2) & ~truth
    assert np.all(segment(image, seeds, prior=None).labels[overshoot] == 2)
    assert np.mean(segment(image, seeds, prior=None, seed_weight=0.01).labels[overshoot] == 2) < 0.3
