import itertools

import numpy as np
import plain
import pytest

from napari_transduction import Kernel, Segmenter, graph_cut, squared_laplacian


@pytest.mark.parametrize("seed", range(12))
def test_the_cut_is_the_least_of_all_labellings(seed):
    rng = np.random.default_rng(seed)
    seeds = plain.clicks(rng, (3, 4), [4, 9], each=1)
    options = {"prior": rng.random((3, 4)), "prior_weight": 0.02, "seed_weight": 0.5} if seed % 2 else {"prior": None}
    problem = Segmenter(rng.random((3, 4)), kernel=Kernel(1.5, 2, rng.choice([0.02, 0.2]), 0, 1.5)).problem(
        seeds, **options
    )
    pull = np.where(seeds > 0, min(problem.seed_weight, 1e3), problem.prior_weight).ravel()
    wanted = np.where(seeds > 0, seeds == 9, problem.prior[1] if seed % 2 else 0).ravel()

    def energy(f):
        return np.sum((f @ problem.weights.toarray()) * (1 - f) + pull * (f - wanted) ** 2, -1)

    least = energy(np.array(list(itertools.product([0, 1], repeat=12)))).min()
    assert energy(1 * (graph_cut(problem).ravel() == 9)) == pytest.approx(least, rel=1e-5)


def test_the_cut_refuses_three_labels():
    with pytest.raises(ValueError, match="two labels"):
        graph_cut(Segmenter(np.zeros(5), kernel=Kernel()).problem([1, 0, 2, 0, 3], prior=None))


def test_the_squared_laplacian_is_a_least_squares_fit():
    rng = np.random.default_rng(0)
    seeds = plain.clicks(rng, (9, 11), [1, 2, 3])
    problem = Segmenter(rng.random((9, 11)), kernel=Kernel(2, 3, 0.3, 0, 1.5)).problem(seeds, prior=None)
    weights, free = problem.weights.toarray(), seeds.ravel() == 0
    walk = np.eye(99) - weights / weights.sum(1, keepdims=True)
    expected = np.linalg.lstsq(walk[:, free], -walk @ (seeds.ravel() == 2))[0]
    np.testing.assert_allclose(squared_laplacian(problem)[1].ravel()[free], expected, atol=1e-8)


def test_both_leave_masked_pixels_and_islands_at_zero():
    problem = Segmenter([0, 0, 0, 5, 5, 5, 5, 5], mask=[1, 1, 1, 1, 1, 0, 1, 1], kernel=Kernel(2, 1, 1, 0, 1)).problem(
        [1, 0, 0, 0, 2, 0, 0, 0], prior=None
    )
    assert graph_cut(problem).tolist() == [1, 1, 1, 2, 2, 0, 0, 0]
    np.testing.assert_allclose(squared_laplacian(problem).sum(0), [1, 1, 1, 1, 1, 0, 0, 0])
