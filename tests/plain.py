"""The paper's equations, pixel by pixel and in float64: what the fast code is tested against."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree


def weights(image, kernel, spacing=None, mask=None):
    """Equations 9 and 3 for an image with channels last."""
    shape = image.shape[:-1]
    pixels = np.argwhere(np.ones(shape))
    around = np.argwhere(np.ones([2 * kernel.patch_radius + 1] * len(shape))) - kernel.patch_radius
    members = (pixels[:, None] + around).clip(0, np.array(shape) - 1)
    patches = image[tuple(np.moveaxis(members, -1, 0))].reshape(len(pixels), -1).astype(float)
    pairs = KDTree(pixels).query_pairs(kernel.radius, output_type="ndarray")
    i, j = (pairs if mask is None else pairs[mask.ravel()[pairs].all(1)]).T
    places = pixels * (1 if spacing is None else np.array(spacing) / min(spacing))
    near = np.exp(-np.sum((places[i] - places[j]) ** 2, 1) / (2 * kernel.sigma_g**2))
    alike = np.exp(-np.sum((patches[i] - patches[j]) ** 2, 1) / (2 * kernel.sigma_c**2)) + 1e-6
    i, j, similarity = np.r_[i, j], np.r_[j, i], np.tile(near * alike, 2)
    degree = 1 + np.bincount(i, similarity, len(pixels))
    return sparse.csr_array((similarity / (degree[i] * degree[j]) ** (1 - kernel.s / 2), (i, j)), (len(pixels),) * 2)


def scores(matrix, seeds, prior=None, prior_weight=0.0, seed_weight=np.inf, label_values=None):
    """Equation 7, or 8 for infinite seed weights. Pixels with no link and no pull score 0."""
    labels = np.unique(seeds[seeds > 0]) if label_values is None else label_values
    y = np.stack(
        [np.where(seeds > 0, seeds == label, 0 if prior is None else prior[k]) for k, label in enumerate(labels)]
    )
    y, c = y.reshape(len(labels), -1).T.astype(float), np.where(seeds > 0, seed_weight, prior_weight).ravel()
    held = np.isinf(c) | (matrix.sum(1) + c == 0)
    y[c == 0] = 0
    laplacian = sparse.diags_array(matrix.sum(1)) - matrix
    system = sparse.diags_array(1.0 * ~held) @ laplacian + sparse.diags_array(np.where(held, 1, c))
    return spsolve(system.tocsc(), np.where(held, 1, c)[:, None] * y).T.reshape(-1, *seeds.shape)


def solve(problem):
    return scores(
        problem.weights, problem.seeds, problem.prior, problem.prior_weight, problem.seed_weight, problem.label_values
    )


def terrain(rng, shape, channels=1):
    """Plateaus with edges and a little noise, channels last."""
    smooth = ndimage.gaussian_filter(rng.normal(size=(*shape, channels)), [2] * len(shape) + [0])
    return np.round(smooth / smooth.std()) + rng.normal(0, 0.1, smooth.shape)


def clicks(rng, shape, labels, each=2):
    seeds = np.zeros(shape, np.min_scalar_type(max(labels)))
    seeds.flat[rng.choice(seeds.size, each * len(labels), replace=False)] = np.repeat(labels, each)
    return seeds


def disc(shape, centre, radius):
    return sum((axis - at) ** 2 for axis, at in zip(np.indices(shape), centre, strict=True)) <= radius**2
