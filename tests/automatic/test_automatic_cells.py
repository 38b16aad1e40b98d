"""One click in each cell, and a few examples of each class."""

import numpy as np
import pytest
from scipy import ndimage

from napari_transduction import segment


def mean_dice(found, truth):
    labels = np.unique(truth[truth > 0])
    return np.mean(
        [2 * np.sum((found == k) & (truth == k)) / (np.sum(found == k) + np.sum(truth == k)) for k in labels]
    )


def tissue(shape, spacing=None, pitch=24):
    """Clicks near a grid, numbered from 2, with each pixel's nearest click and its distance."""
    rng = np.random.default_rng(0)
    steps = np.array(spacing or [1] * len(shape))
    grid = np.array(np.meshgrid(*[np.arange(pitch / 2, size, pitch) for size in shape * steps])).reshape(len(shape), -1)
    places = ((grid + rng.uniform(-4, 4, grid.shape)) / steps[:, None]).astype(int)
    clicks = np.zeros(shape, np.uint16)
    clicks[*places] = 2 + np.arange(places.shape[1])
    distance, nearest = ndimage.distance_transform_edt(clicks == 0, steps, return_indices=True)
    return rng, clicks, clicks[*nearest], distance


@pytest.mark.parametrize("sign", [1, -1], ids=["bright", "dark"])
@pytest.mark.parametrize(("shape", "spacing"), [((144, 168), None), ((24, 72, 72), (2, 1, 1))], ids=["2D", "3D"])
def test_touching_nuclei_of_unlike_brightness_on_a_sloping_background(shape, spacing, sign):
    rng, seeds, nearest, distance = tissue(shape, spacing)
    truth = nearest * (distance < 10)
    brightness = np.r_[0, rng.uniform(0.5, 2, seeds.max())]
    image = (
        ndimage.gaussian_filter(brightness[truth], 0.7) + np.linspace(0, 0.3, shape[-1]) + rng.normal(0, 0.15, shape)
    )
    seeds[..., ::23, :][distance[..., ::23, :] > 14] = 1
    labels = segment(sign * image, seeds, spacing=spacing, target="objects", background=1).labels
    assert mean_dice(labels, truth) > 0.9


@pytest.mark.parametrize("sign", [1, -1], ids=["bright", "dark"])
@pytest.mark.parametrize("shape", [(144, 168), (48, 72, 72)], ids=["2D", "3D"])
def test_walls_part_cells_that_were_clicked_off_centre(shape, sign):
    rng, clicks, truth, _ = tissue(shape)
    walls = ndimage.maximum_filter(truth, 3) != ndimage.minimum_filter(truth, 3)
    image = sign * ndimage.gaussian_filter(1.0 * walls, 0.7) + rng.normal(0, 0.3, shape)
    seeds = np.zeros_like(clicks)
    for label in np.unique(truth):
        inner = np.argwhere(ndimage.binary_erosion(truth == label, iterations=4))
        seeds[*rng.choice(inner)] = label
    assert mean_dice(segment(image, seeds, target="objects").labels * ~walls, truth * ~walls) > 0.97


def test_hollow_cells_on_a_background_that_looks_like_their_insides():
    rng, seeds, nearest, distance = tissue((144, 180), pitch=36)
    image = np.exp(-np.square(distance - 11) / 3) + rng.normal(0, 0.1, seeds.shape)
    seeds[0, :30] = 1
    labels = segment(image, seeds, target="objects", background=1).labels
    assert mean_dice(labels, nearest * (distance < 11)) > 0.85


@pytest.mark.xfail(strict=True, reason="the network draws uneven shapes in pure noise")
def test_cells_that_the_image_does_not_show_become_round_guesses():
    rng, seeds, nearest, distance = tissue((96, 96), pitch=32)
    seeds[0] = 1
    labels = segment(rng.normal(size=seeds.shape), seeds, target="objects", background=1).labels
    assert mean_dice(labels, nearest * (distance < 13)) > 0.8


def test_many_clicked_cells_are_found_as_regions_too():
    rng, seeds, nearest, distance = tissue((192, 192))
    truth = nearest * (distance < 8)
    seeds[[0, -1]] = 1
    labels = segment((truth > 0) + rng.normal(0, 0.1, truth.shape), seeds).labels
    assert mean_dice(labels, truth) > 0.97


@pytest.mark.parametrize("kind", ["colour", "grain", "middle"])
def test_classes_are_found_where_nothing_was_painted(kind):
    rng = np.random.default_rng(0)
    tiles = np.kron(np.indices((4, 4)).sum(0) % 3, np.ones((50, 50), int))
    truth, noise = 1 + (tiles == 1), rng.normal(size=(3, *tiles.shape))
    image = {
        "colour": 0.3 * noise + np.array([truth, 3 - truth, 0 * truth]),
        "grain": noise[:1] * np.where(truth == 2, 3, 1),
        "middle": 0.1 * noise[:1] + tiles,
    }[kind]
    seeds = np.zeros_like(truth)
    seeds[24:27, :150] = truth[24:27, :150]
    assert np.mean(segment(image, seeds, channel_axis=0, target="classes").labels == truth) > 0.93


def test_a_dark_cell_among_bright_ones():
    rng, seeds, nearest, distance = tissue((96, 96), pitch=32)
    truth = nearest * (distance < 9)
    seeds[0] = 1
    image = np.where(truth == 6, -1, truth > 0) + rng.normal(0, 0.05, truth.shape)
    assert mean_dice(segment(image, seeds, target="objects", background=1).labels, truth) > 0.98


def test_a_background_that_is_painted_but_not_named_keeps_its_label():
    rng, seeds, nearest, distance = tissue((96, 96), pitch=32)
    truth = np.where(distance < 9, nearest, 1)
    seeds[0] = 1
    labels = segment((truth > 1) + rng.normal(0, 0.05, truth.shape), seeds, target="objects").labels
    assert np.array_equal(labels, truth)


def test_oversampled_noise_is_blurred_as_the_original_is():
    rng = np.random.default_rng(0)
    rows, columns = np.indices((80, 130))
    truth = np.select([np.hypot(rows - 40, columns - at) < 16 for at in (35, 95)], [2, 3])
    image = (truth > 0) + rng.normal(0, 0.55, truth.shape)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[39:42, 34:37], seeds[39:42, 94:97], seeds[2:5], seeds[-5:-2] = 2, 3, 1, 1
    finer = ndimage.zoom(image, 6, order=1, grid_mode=True, mode="nearest")
    labels = segment(finer, seeds.repeat(6, 0).repeat(6, 1), target="objects", background=1).labels[3::6, 3::6]
    assert np.sum(labels != truth) < 0.15 * np.count_nonzero(truth)


@pytest.mark.parametrize("light", ["ramp", "vignette"])
@pytest.mark.parametrize("shape", [(200, 240), (48, 96, 96)], ids=["2D", "3D"])
def test_cells_under_light_that_drifts_by_more_than_their_contrast(shape, light):
    rng, seeds, nearest, distance = tissue(shape, pitch=24 if len(shape) == 3 else 40)
    truth = nearest * (distance < 7)
    rows, columns = np.indices(shape[-2:]) / np.reshape(shape[-2:], (2, 1, 1))
    drift = {"ramp": 5 * columns, "vignette": 3 * np.exp(-4 * ((rows - 0.4) ** 2 + (columns - 0.5) ** 2))}[light]
    seeds[..., :2] = 1
    image = (truth > 0) + drift + rng.normal(0, 0.1, shape)
    assert mean_dice(segment(image, seeds, target="objects", background=1).labels, truth) > 0.97


def test_a_colony_in_one_half_is_not_taken_for_uneven_light():
    rng, seeds, nearest, distance = tissue((192, 384))
    truth = nearest * (distance < 10) * np.isin(nearest, seeds[:, :190])
    seeds *= np.isin(seeds, np.unique(truth)[1::7])
    clicked = truth * np.isin(truth, seeds)
    seeds[:, -20] = 1
    labels = segment((truth > 0) + rng.normal(0, 0.1, truth.shape), seeds, target="objects", background=1).labels
    assert np.mean(labels[clicked > 0] == clicked[clicked > 0]) > 0.95


def test_a_click_near_the_edge_takes_the_whole_of_a_large_cell():
    rows, columns = np.indices((160, 200))
    truth = 2 * (np.hypot(rows - 80, columns - 100) < 50)
    seeds = np.zeros_like(truth)
    seeds[80, 60], seeds[3] = 2, 1
    image = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    assert mean_dice(segment(image, seeds, target="objects", background=1).labels, truth) > 0.99
