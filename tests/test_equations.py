"""With an explicit kernel, the answer is the paper's."""

import dataclasses

import numpy as np
import plain
import pytest

from napari_transduction import Kernel, Segmenter, segment

BASE = Kernel(s=1.5, sigma_g=3, sigma_c=0.4, patch_radius=0, radius=1.5)


@pytest.mark.parametrize("seed", range(80))
def test_random_problems_match_a_direct_solve(seed):
    rng = np.random.default_rng(seed)
    shape = [(rng.integers(30, 300),), rng.integers(6, 50, 2), rng.integers(4, 13, 3)][rng.choice([0, 1, 1, 2, 2])]
    shape = tuple(shape)
    image = plain.terrain(rng, shape, rng.integers(1, 4))
    kernel = Kernel(
        s=rng.choice([0, 1, 1.5, 2, 3]),
        sigma_g=rng.choice([1.5, 10]),
        sigma_c=rng.choice([0.05, 0.2, 1]),
        patch_radius=rng.choice([0, 0, 1, 2]),
        radius=rng.choice([1, 1, 1.5, 2, 3]),
    )
    seeds = plain.clicks(rng, shape, rng.choice(200, rng.choice([2, 2, 3, 5, 14]), replace=False) + 1)
    spacing, mask = rng.choice([0.5, 1, 1.5], len(shape)), None
    if len(shape) > 1 and rng.random() < 0.4:
        mask = np.ones(shape, bool)
        mask[1:-1, 2] = seeds[1:-1, 2] > 0
    prior, weight = None, 0.0
    if rng.random() < 0.6:
        prior = np.moveaxis(rng.dirichlet(np.full(len(np.unique(seeds)) - 1, 0.3), shape), -1, 0)
        weight = 10.0 ** rng.integers(-6, 1, shape if rng.random() < 0.3 else None)
    seed_weight = rng.choice([np.inf, np.inf, 1e3, 1, 1e-6])

    result = segment(
        image,
        seeds,
        channel_axis=-1,
        spacing=spacing,
        mask=mask,
        kernel=kernel,
        prior=prior,
        prior_weight=weight,
        seed_weight=seed_weight,
    )

    weight = weight * (1 if mask is None else mask)
    exact = plain.scores(plain.weights(image, kernel, spacing, mask), seeds, prior, weight, seed_weight)
    np.testing.assert_allclose(result.probabilities, exact, atol=0.01)
    assert result.iterations <= 20


@pytest.mark.parametrize("shape", [(23, 37), (5, 9, 21), (1, 40), (7, 1, 9), (30, 2)])
def test_weights_are_those_of_equations_9_and_3(shape):
    rng = np.random.default_rng(0)
    image, mask, spacing = plain.terrain(rng, shape, 2), rng.random(shape) > 0.1, (2, 1, 3)[: len(shape)]
    kernel = Kernel(s=1, sigma_g=3, sigma_c=2, patch_radius=1, radius=2.5)
    seeds = plain.clicks(rng, shape, [1, 2], each=6)
    problem = Segmenter(image, channel_axis=-1, spacing=spacing, mask=mask, kernel=kernel).problem(seeds, prior=None)
    exact = plain.weights(image, kernel, spacing, mask)
    np.testing.assert_allclose(problem.weights.toarray(), exact.toarray(), rtol=1e-4)
    np.testing.assert_array_equal(problem.seeds, seeds * mask)


def test_a_band_between_seeds_matches():
    image = plain.terrain(np.random.default_rng(1), (90, 140))
    seeds = 2 * plain.disc((90, 140), (40, 60), 20) + ~plain.disc((90, 140), (40, 60), 27)
    kernel = dataclasses.replace(BASE, s=0, radius=5)
    result = segment(image, seeds, channel_axis=-1, kernel=kernel, prior=None, tolerance=1e-4)
    np.testing.assert_allclose(result.probabilities, plain.scores(plain.weights(image, kernel), seeds), atol=1e-4)


@pytest.mark.parametrize("weight", [1e-6, 1e-3, 1])
def test_a_prior_needs_no_seeds(weight):
    rng = np.random.default_rng(2)
    image, score, seeds = plain.terrain(rng, (40, 40)), rng.random((40, 40)) ** 2, np.zeros((40, 40), int)
    result = segment(image, seeds, channel_axis=-1, kernel=BASE, prior=score, prior_weight=weight)
    exact = plain.scores(plain.weights(image, BASE), seeds, [1 - score, score], weight, label_values=[1, 2])
    np.testing.assert_allclose(result.probabilities, exact, atol=0.01)


def test_scores_rise_evenly_along_a_flat_line():
    seeds = np.zeros(501, int)
    seeds[[0, -1]] = 1, 2
    result = segment(np.zeros(501), seeds, kernel=Kernel(2, 1, 1, 0, 1), prior=None, tolerance=1e-4)
    np.testing.assert_allclose(result.probability(2), np.linspace(0, 1, 501), atol=1e-4)


def test_a_tie_goes_to_the_higher_label():
    assert segment([0, 0, 0], [9, 0, 4], kernel=BASE, prior=None).labels.tolist() == [9, 9, 4]


@pytest.mark.parametrize(
    "change",
    [
        *(
            {"kernel": dataclasses.replace(BASE, **{name: value})}
            for name, value in {"s": 0, "sigma_g": 0.5, "sigma_c": 1, "patch_radius": 1, "radius": 3}.items()
        ),
        {"spacing": (4, 1)},
        {"mask": np.indices((30, 30))[0] != 15},
        {"prior": None},
        {"prior_weight": 0.1},
        {"trust": 100},
        {"seed_weight": 0.1},
    ],
    ids=str,
)
def test_every_parameter_changes_the_answer(change):
    rng = np.random.default_rng(3)
    image, seeds = plain.terrain(rng, (30, 30))[..., 0], plain.clicks(rng, (30, 30), [1, 2], each=4)
    options = {"kernel": BASE, "prior": rng.random((30, 30)), "prior_weight": 1e-3}
    before, after = (segment(image, seeds, **each).probability(2) for each in (options, options | change))
    assert np.abs(after - before)[np.arange(30) != 15].max() > 0.03


@pytest.mark.parametrize("tolerance", [0.1, 1e-3, 1e-5])
def test_tolerance_bounds_the_error(tolerance):
    rng = np.random.default_rng(4)
    image, seeds = plain.terrain(rng, (60, 60)), plain.clicks(rng, (60, 60), [1, 2])
    segmenter = Segmenter(image, channel_axis=-1, kernel=Kernel(1.5, 10, 0.1, 0, 1))
    result = segmenter.segment(seeds, prior=None, tolerance=tolerance)
    assert np.abs(result.probabilities - plain.solve(segmenter.problem(seeds, prior=None))).max() <= tolerance
    assert result.iterations != segmenter.segment(seeds, prior=None).iterations


@pytest.mark.parametrize("target", ["regions", "objects", "classes"])
@pytest.mark.parametrize(
    "options", [{}, {"prior": None}, {"seed_weight": 2.0}, {"prior_weight": 0.05}, {"prior": "own"}], ids=str
)
@pytest.mark.parametrize("kernel", [None, Kernel(s=1)])
def test_problem_is_what_segment_solves(kernel, target, options):
    rng = np.random.default_rng(5)
    image, seeds = plain.terrain(rng, (40, 50))[..., 0], plain.clicks(rng, (40, 50), [3, 5, 9], each=5)
    options = options | {"target": target} | ({"prior": {5: image > 0}} if options.get("prior") else {})
    segmenter = Segmenter(image, kernel=kernel)
    exact = plain.solve(segmenter.problem(seeds, **options))
    np.testing.assert_allclose(segmenter.segment(seeds, **options).probabilities, exact, atol=0.01)
