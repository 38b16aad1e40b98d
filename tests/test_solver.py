"""The solver's work is bounded, can be stopped, and does not depend on the threads."""

import pickle
import threading
import tracemalloc

import numba
import numpy as np
import plain
import pytest
from skimage import data

from napari_transduction import Cancelled, ConvergenceError, Kernel, Segmenter, SurePrior, segment
from napari_transduction._solver import Chunks, Solver, krylov


def strokes(shape):
    seeds = np.zeros(shape, np.uint8)
    seeds[..., shape[-2] // 2, 5:15], seeds[..., -2, -20:-5] = 1, 2
    return seeds


@pytest.mark.parametrize("sigma_c", [1, 5, 50])
@pytest.mark.parametrize("side", [64, 256, 1024])
def test_iterations_do_not_grow_with_the_image(side, sigma_c):
    image = np.tile(data.camera(), (2, 2))[200 - side // 6 :][:side, :side]
    result = segment(image, strokes(image.shape), kernel=Kernel(1.5, 10, sigma_c, 0, 1), prior=None)
    assert result.iterations <= 14


@pytest.mark.parametrize("spacing", [(1, 1, 1), (8, 1, 1), (1, 8, 8)])
def test_iterations_in_a_volume(spacing):
    image = plain.terrain(np.random.default_rng(0), (24, 100, 100))[..., 0]
    result = segment(image, strokes(image.shape), spacing=spacing, kernel=Kernel(1.5, 2, 0.1, 0, 1), prior=None)
    assert result.iterations <= 16


def test_a_pocket_behind_the_weakest_links_gets_its_score():
    image = 100.0 * plain.disc((120, 120), (60, 25), 18)
    seeds = np.zeros(image.shape, int)
    seeds[:, 0], seeds[:, -1] = 1, 2
    kernel = Kernel(2, 10, 1, 0, 1)
    exact = plain.scores(plain.weights(image[..., None], kernel), seeds)
    assert exact[1, 60, 25] < 0.3
    np.testing.assert_allclose(segment(image, seeds, kernel=kernel, prior=None).probabilities, exact, atol=0.01)


@pytest.mark.parametrize("kernel", [None, Kernel(radius=1.5)])
def test_threads_change_nothing(monkeypatch, kernel):
    results = []
    for threads in (1, 2, 16):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        results.append(segment(data.camera(), strokes((512, 512)), kernel=kernel).probabilities)
    np.testing.assert_allclose(results[0], results[1], atol=1e-4)
    np.testing.assert_allclose(results[0], results[2], atol=1e-4)


def test_failure_to_converge_raises(monkeypatch):
    monkeypatch.setattr(krylov, "MOST_ITERATIONS", 2)
    with pytest.raises(ConvergenceError, match=r"below 0\.01"):
        segment(data.camera(), strokes((512, 512)), kernel=Kernel(), prior=None)


def test_progress_rises_to_one_and_cancelling_loses_nothing():
    segmenter, seeds, shares = Segmenter(data.coins(), kernel=Kernel()), strokes(data.coins().shape), []
    whole = segmenter.segment(seeds, prior=None, progress=shares.append)
    assert len(shares) > 4
    assert shares == sorted(shares)
    assert shares[-1] == 1
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        segmenter.segment(seeds, prior=None, cancel=cancel, progress=lambda share: share > 0.5 and cancel.set())
    np.testing.assert_allclose(segmenter.segment(seeds, prior=None).probabilities, whole.probabilities, atol=0.02)


def test_a_band_stores_few_pixels():
    band = plain.disc((1000, 1000), (500, 500), 300) & ~plain.disc((1000, 1000), (500, 500), 290)
    assert Chunks(band, np.eye(2, dtype=int)).size < 6 * band.sum()


def cells(across, side=12):
    """A grid of numbered squares between dark walls."""
    rows, columns = np.indices((across * side,) * 2)
    labels = (rows // side * across + columns // side + 1).astype(np.uint16)
    return 1.0 * ((rows % side > 0) & (columns % side > 0)), labels, (rows % side == 6) & (columns % side == 6)


@pytest.fixture
def solved(monkeypatch):
    """The number of nodes in each system that is solved."""
    sizes, solve = [], Solver.solve
    monkeypatch.setattr(Solver, "solve", lambda self, y, *rest: sizes.append(len(y)) or solve(self, y, *rest))
    return sizes


def test_each_label_is_solved_near_itself_and_no_stack_exists(solved):
    image, labels, _ = cells(30)
    options = {"kernel": Kernel(2, 10, 0.2, 0, 1), "prior": SurePrior(labels), "prior_weight": 0.5}
    segment(image, 0 * labels, **options)
    solved.clear()
    tracemalloc.start()
    result = segment(image, 0 * labels, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(result.labels[image > 0], labels[image > 0])
    assert sum(solved) < 15 * image.size
    assert peak < 900 * image.size / 3


@pytest.mark.parametrize("seed_weight", [np.inf, 2.0])
def test_a_click_solves_only_the_labels_near_it_and_changes_no_bit(solved, seed_weight):
    image, labels, centres = cells(24, side=13)
    image += np.random.default_rng(0).normal(0, 0.1, image.shape)
    kernel, seeds = Kernel(2, 10, 0.3, 0, 1), labels * centres
    options = {"prior": SurePrior(labels), "prior_weight": 0.5, "seed_weight": seed_weight}
    live = Segmenter(image, kernel=kernel)
    live.segment(seeds, **options)
    whole = sum(solved)
    # A stroke in a neighbour, one far from its label, one that fills whole chunks, and an erasure.
    for box, label in ((np.s_[30, 40], 51), (np.s_[200, 250], 1), (np.s_[99:104, 60:110], 200), (np.s_[200, 250], 0)):
        seeds[box] = label
        solved.clear()
        result = live.segment(seeds, **options)
        assert 0 < sum(solved) < whole / 3
        fresh = segment(image, seeds, kernel=kernel, **options)
        np.testing.assert_array_equal(result.labels, fresh.labels)
        np.testing.assert_array_equal(result.confidence, fresh.confidence)
        np.testing.assert_array_equal(result.probability(1), fresh.probability(1))


@pytest.mark.parametrize("change", ["tolerance", "prior_weight", "prior"])
def test_no_score_is_reused_once_its_equations_change(change):
    image, labels, centres = cells(12)
    kernel, seeds = Kernel(2, 10, 0.5, 0, 1), labels * centres
    options = {"prior": SurePrior(labels), "prior_weight": 0.5}
    live = Segmenter(image, kernel=kernel)
    before = live.segment(seeds, **options).confidence
    options[change] = {"tolerance": 1e-3, "prior_weight": 0.6, "prior": SurePrior(np.roll(labels, 1, 1))}[change]
    after = live.segment(seeds, **options).confidence
    assert (after != before).any()
    np.testing.assert_array_equal(after, segment(image, seeds, kernel=kernel, **options).confidence)


def walled_discs(across, side):
    """Numbered discs with a click each, on a background that is painted along one side."""
    _, labels, centres = cells(across, side)
    inside = np.any([plain.disc(labels.shape, centre, 4) for centre in np.argwhere(centres)], 0)
    seeds = np.where(centres, labels + 1, 0)
    seeds[-1] = 1
    return 1.0 * inside, np.where(inside, labels + 1, 1), seeds


def test_walled_labels_without_a_prior_share_solves_of_the_whole_image(solved):
    image, _, seeds = walled_discs(8, 20)
    segment(image, seeds, kernel=Kernel(2, 10, 0.1, 0, 1), prior=None)
    assert 0 < sum(size > image.size for size in solved) < 48


@pytest.mark.parametrize(("sigma_c", "weight"), [(0.1, 0), (0.22, 0), (0.4, 0.01), (0.4, 0.1)])
def test_the_errors_of_many_labels_do_not_add_up_in_the_background(sigma_c, weight):
    image, labels, seeds = walled_discs(12, 14)
    segmenter = Segmenter(image, kernel=Kernel(2, 10, sigma_c, 0, 1))
    options = {"prior": SurePrior(labels), "prior_weight": weight} if weight else {"prior": None}
    exact = plain.solve(segmenter.problem(seeds, **options))
    np.testing.assert_allclose(segmenter.segment(seeds, **options).probabilities, exact, atol=0.01)


def test_a_score_is_followed_down_a_corridor_without_a_prior():
    image, labels, centres = cells(12)
    corridor = np.s_[61:72, 1:]
    image[corridor] = 1
    seeds, weight = labels * centres, np.full(image.shape, 0.5)
    seeds[61:72, 12:], weight[corridor] = 0, 0
    segmenter = Segmenter(image, kernel=Kernel(2, 10, 0.1, 0, 1))
    options = {"prior": SurePrior(labels), "prior_weight": weight}
    exact = plain.solve(segmenter.problem(seeds, **options))
    assert exact[60, 66, -2] > 0.5
    np.testing.assert_allclose(segmenter.segment(seeds, **options).probabilities, exact, atol=0.01)


@pytest.mark.parametrize("weight", [0.005, 0.02, 0.5])
def test_a_firm_prior_matches_a_direct_solve(weight):
    """The larger weights leave the solver no coarse level."""
    rng = np.random.default_rng(0)
    image, seeds = plain.terrain(rng, (120, 120)), plain.clicks(rng, (120, 120), [1, 2])
    segmenter = Segmenter(image, channel_axis=-1, kernel=Kernel(2, 10, 0.3, 0, 1))
    options = {"prior": plain.disc((120, 120), (50, 70), 30) * 1.0, "prior_weight": weight}
    exact = plain.solve(segmenter.problem(seeds, **options))
    np.testing.assert_allclose(segmenter.segment(seeds, **options).probabilities, exact, atol=0.01)


@pytest.mark.parametrize("weight", [0, 0.003, 0.3])
def test_many_labels_match_a_direct_solve(weight):
    image, labels, centres = cells(7)
    segmenter = Segmenter(image, kernel=Kernel(2, 10, 0.5, 0, 1))
    options = {"prior": SurePrior(np.roll(labels, 2, 0)), "prior_weight": weight}
    result = pickle.loads(pickle.dumps(segmenter.segment(labels * centres, **options)))
    exact = plain.solve(segmenter.problem(labels * centres, **options))
    np.testing.assert_allclose(result.probabilities, exact, atol=0.01)
    np.testing.assert_allclose(result.probabilities.sum(0), 1, atol=1e-5)
    np.testing.assert_array_equal(result.probability(20), result.probabilities[19])
    second, best = np.sort(result.probabilities, 0)[-2:]
    np.testing.assert_allclose(result.confidence, best - second, atol=1e-6)
    np.testing.assert_array_equal(np.take_along_axis(result.probabilities, result.labels[None] - 1, 0)[0], best)


@pytest.mark.parametrize("seed", [2, 10, 14])
def test_very_heavy_weights_beside_very_light_ones(seed):
    rng = np.random.default_rng(seed)
    image, seeds, score = plain.terrain(rng, (70, 70)), plain.clicks(rng, (70, 70), [1, 2]), rng.random((70, 70))
    weight, kernel = np.pad(np.full((68, 68), 2e-5), 1, constant_values=1e6), Kernel(2, 10, 0.05, 0, 1)
    result = segment(image, seeds, channel_axis=-1, kernel=kernel, prior=score, prior_weight=weight, tolerance=1e-3)
    exact = plain.scores(plain.weights(image, kernel), seeds, [1 - score, score], weight)
    np.testing.assert_allclose(result.probabilities, exact, atol=1e-3)
    assert result.iterations <= 15
