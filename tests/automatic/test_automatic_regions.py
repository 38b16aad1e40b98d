"""With nothing to tune, strokes give the region that was meant."""

import dataclasses

import numpy as np
import plain
import pytest
from scipy import ndimage
from skimage import data, filters, segmentation

from napari_transduction import Segmenter, segment


def dice(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


def noisy(image, noise, seed=0):
    return image + np.random.default_rng(seed).normal(0, noise, image.shape)


def blob(shape, radius):
    """A disc or ball, a dab in it and a stroke beside it."""
    centre = [size * 3 // 7 for size in shape]
    seeds = np.zeros(shape, np.uint8)
    seeds[*centre[:-1], centre[-1] - 3 : centre[-1] + 3] = 2
    seeds[*centre[:-2], 5:-5, -6] = 1
    return plain.disc(shape, centre, radius), seeds


@pytest.mark.parametrize(("shape", "radius"), [((90, 120), 25), ((400, 500), 70), ((50, 50, 60), 16)], ids=str)
@pytest.mark.parametrize(("noise", "least"), [(0, 0.9999), (0.05, 0.999), (0.4, 0.96)])
def test_outlines_lie_on_edges(shape, radius, noise, least):
    truth, seeds = blob(shape, radius)
    assert dice(segment(noisy(truth, noise), seeds).labels == 2, truth) > least


@pytest.mark.parametrize("target", ["regions", "objects", "classes"])
def test_hot_pixels_and_distant_extremes_do_no_harm(target):
    truth, seeds = blob((120, 160), 25)
    image = noisy(40.0 * truth, 6)
    image[105:, :40], image[:12, :40] = 1000, -1000
    image[51, 68] = image[90, 20] = 1e9
    labels = segment(image, seeds, target=target, background=1).labels
    assert dice(labels[15:100] == 2, truth[15:100]) > 0.97


def test_a_channel_in_other_units_counts_beside_a_loud_noisy_one():
    truth, seeds = blob((100, 120), 25)
    image = np.stack([noisy(0.0 * truth, 5000, seed=1), 1e-4 * noisy(truth, 0.1)])
    assert dice(segment(image, seeds, channel_axis=0).labels == 2, truth) > 0.99


@pytest.mark.parametrize("target", ["regions", "objects", "classes"])
def test_units_change_nothing_in_an_image_without_edges(target):
    rng = np.random.default_rng(3)
    image = np.round(
        100 + 20 * ndimage.zoom(plain.terrain(rng, (70, 83))[..., 0], 5, order=1) + rng.normal(0, 3, (350, 415))
    )
    seeds = ndimage.maximum_filter(plain.clicks(rng, image.shape, [1, 2, 3]), 5)
    expected = segment(image.astype(np.uint8), seeds, target=target).probabilities
    rescaled = segment(image * 0.37 - 1e4, seeds, target=target).probabilities
    np.testing.assert_allclose(rescaled, expected, atol=0.02)


@pytest.mark.parametrize("target", ["regions", "objects"])
def test_a_turned_image_gives_nearly_the_turned_result(target):
    image = data.coins()
    seeds = 2 * plain.disc(image.shape, (54, 45), 5) + 3 * plain.disc(image.shape, (262, 175), 5)
    seeds[88:92, 20:360] = 1
    expected = segment(image, seeds, target=target).labels
    turned = segment(image[::-1].T, seeds[::-1].T, target=target).labels.T[::-1]
    assert min(dice(turned == label, expected == label) for label in (2, 3)) > 0.97


def a_line_and_a_speck():
    """The Dice of each, in one large image."""
    rows, columns = np.ogrid[:900, :1000]
    line = (np.abs(rows - 400 - 150 * np.sin(columns / 150)) < 2.5) & (columns > 50) & (columns < 950)
    speck = plain.disc(line.shape, (100, 700), 4)
    seeds = np.zeros(line.shape, np.uint8)
    seeds[:, 60:90][line[:, 60:90]], seeds[100, 700], seeds[[30, 800], 100:900] = 2, 3, 1
    labels = segment(noisy(line + 0.6 * speck, 0.05), seeds).labels
    return dice(labels == 2, line), dice(labels == 3, speck)


def test_a_thin_line_survives_in_a_large_image():
    assert a_line_and_a_speck()[0] > 0.85


@pytest.mark.xfail(strict=True, reason="the speck's box also holds the line, so its cells are too coarse")
def test_a_speck_survives_in_a_large_image():
    assert a_line_and_a_speck()[1] > 0.9


@pytest.mark.xfail(strict=True, reason="the network loses a faint tube far from its strokes")
def test_a_faint_tube_is_followed_between_the_slices_that_are_painted():
    depth, rows, columns = np.ogrid[:60, :48, :48]
    tube = np.hypot(rows - 20 - 6 * np.sin(depth / 20), columns - 24) < 5
    seeds = np.zeros(tube.shape, np.uint8)
    for index in (3, 30, 56):
        seeds[index] = np.where(ndimage.binary_erosion(tube[index], iterations=2), 2, 0)
        seeds[index, [5, 42], 5:43] = seeds[index, 5:43, [8, 40]] = 1
    assert dice(segment(noisy(tube, 0.6), seeds, spacing=(3, 1, 1)).labels == 2, tube) > 0.85


def test_two_objects_of_one_label_are_not_joined():
    truth = plain.disc((100, 160), (50, 50), 24) | plain.disc((100, 160), (50, 106), 24)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[50, 40:60] = seeds[50, 96:116] = 2
    seeds[[5, 95], 10:150] = 1
    found = segment(noisy(truth, 0.08), seeds).labels == 2
    assert ndimage.label(found)[1] == 2
    assert dice(found, truth) > 0.995


def test_what_looks_like_the_object_but_lies_beyond_the_strokes_is_left():
    truth, other = plain.disc((100, 200), (50, 50), 20), plain.disc((100, 200), (50, 150), 20)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[50, 40:60], seeds[[15, 85], 20:80], seeds[20:80, [15, 85]] = 2, 1, 1
    assert dice(segment(noisy(truth | other, 0.15), seeds).labels == 2, truth) > 0.99


def test_a_dab_fixes_its_own_region_and_no_other():
    shape = (160, 240)
    body, limb, other = (
        plain.disc(shape, at, radius) for at, radius in (((80, 60), 35), ((80, 112), 20), ((80, 200), 20))
    )
    live = Segmenter(noisy(np.where(body, 1, 0.25 * (limb | other)), 0.04))
    seeds = np.zeros(shape, np.uint8)
    seeds[60:100, 60], seeds[[20, 140], 20:220] = 2, 1
    assert dice(live.segment(seeds).labels == 2, body) > 0.98
    seeds[78:83, 113:118] = 2
    assert dice(live.segment(seeds).labels == 2, body | limb) > 0.98


def test_doubt_shows_where_no_edge_decides():
    image = noisy(np.tile(np.arange(200) >= 150, (120, 1)), 0.02)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[20:100, [10, 110, 190]] = 1, 2, 3
    result = segment(image, seeds)
    assert result.labels[60, 140:160].tolist() == [2] * 10 + [3] * 10
    assert result.confidence[60, 30:90].min() < 0.15
    assert result.confidence[60, 140:160].mean() > 0.75


def test_finer_sampling_gives_the_same_answer():
    truth, seeds = blob((24, 30, 36), 8)
    image = noisy(ndimage.gaussian_filter(1.0 * truth, 1), 0.1)
    small = segment(image, seeds).labels == 2
    large = segment(
        ndimage.zoom(image, 4, order=1, grid_mode=True, mode="nearest"), np.kron(seeds, np.ones((4, 4, 4), np.uint8))
    )
    assert dice(large.labels[2::4, 2::4, 2::4] == 2, small) > 0.9


def test_many_regions_each_keep_their_own():
    truth = np.kron(np.arange(1, 31).reshape(5, 6), np.ones((30, 30), int))
    seeds = np.zeros_like(truth)
    seeds[8::30, 20::30] = truth[8::30, 20::30]
    assert np.array_equal(segment(noisy(truth * 12 % 31, 0.05), seeds).labels, truth)


@pytest.mark.parametrize("target", ["regions", "objects", "classes"])
def test_no_label_crosses_a_slanted_wall_of_the_mask(target):
    rows, columns = np.indices((80, 80))
    seeds = np.zeros((80, 80), np.uint8)
    seeds[40, 42], seeds[5, 70], seeds[78, 2] = 2, 3, 1
    image = noisy(0.0 * seeds, 1)
    result = segment(image, seeds, mask=rows != columns, target=target)
    if target != "classes":
        assert (result.labels[rows > columns] == 1).all()
        assert (result.labels[rows < columns] > 1).all()
    other = segment(np.where(rows == columns, 1e6, image), seeds, mask=rows != columns, target=target)
    np.testing.assert_array_equal(other.probabilities, result.probabilities)


@pytest.mark.parametrize("target", ["regions", "objects", "classes"])
@pytest.mark.parametrize("case", range(24))
def test_odd_images_and_masks_give_the_solution_of_their_problem(case, target):
    rng = np.random.default_rng(case)
    shape = [(rng.integers(4, 900),), (2, rng.integers(2, 60)), rng.integers(3, 60, 2), rng.integers(2, 14, 3)][
        case % 4
    ]
    image = rng.integers(0, rng.choice([1, 2, 200]), shape)
    seeds = plain.clicks(rng, shape, range(1, rng.integers(2, 5) + 1), each=1)
    mask = (rng.random(shape) < rng.choice([0, 0.5, 0.9, 1])) | (seeds > 0)
    live = Segmenter(image, mask=mask, spacing=rng.choice([1, 1.5, 8], len(shape)))
    options = {"target": target, "background": rng.choice([None, 1])}
    result, problem = live.segment(seeds, **options), live.problem(seeds, **options)
    pieces = ndimage.label(mask)[0]
    reached = np.isin(pieces, pieces[seeds > 0])
    np.testing.assert_allclose(result.probabilities.sum(0), reached, atol=1e-4)
    problem = dataclasses.replace(problem, prior_weight=problem.prior_weight + 1.0 * ~reached)
    np.testing.assert_allclose(result.probabilities, plain.solve(problem) * reached, atol=0.01)


def stroke_on_one_side():
    seeds = np.zeros((128, 128), np.uint8)
    seeds[62:66, 55:72], seeds[6:9, 10:110] = 2, 1
    return plain.disc(seeds.shape, (64, 64), 30), seeds


@pytest.mark.parametrize("options", [{}, {"target": "objects", "background": 1}], ids=["regions", "objects"])
def test_unpainted_air_and_bone_go_with_the_tissue_that_they_touch(options):
    truth, seeds = stroke_on_one_side()
    image = noisy(40.0 * truth, 8)
    image[105:], image[20:30, 100:120] = -1000, 2000
    assert dice(segment(image, seeds, **options).labels == 2, truth) > 0.97


@pytest.mark.parametrize("draw", range(4))
def test_a_dab_in_the_middle_of_a_noisy_image_is_not_taken_for_its_background(draw):
    truth, seeds = stroke_on_one_side()
    assert dice(segment(noisy(truth, 0.7, draw), seeds).labels == 2, truth) > 0.95


def coins():
    """scikit-image's coins, the markers of its watershed example, and the coins that that finds."""
    image = data.coins()
    markers = np.select([image < 30, image > 150], [1, 2])
    return image, markers, ndimage.binary_fill_holes(segmentation.watershed(filters.sobel(image), markers) == 2)


def test_markers_from_thresholds_find_the_coins_on_a_table_that_is_as_bright_as_some():
    image, markers, truth = coins()
    assert dice(segment(image, markers).labels == 2, truth) > 0.95


@pytest.mark.parametrize("row", [10, 230])
@pytest.mark.parametrize("coin", [(54, 45), (262, 175)])
def test_a_dab_takes_its_own_coin_wherever_the_table_is_stroked(coin, row):
    image, _, truth = coins()
    numbered = ndimage.label(truth)[0]
    seeds = 2 * plain.disc(image.shape, coin, 5)
    seeds[row : row + 3, 20:300] = 1
    assert dice(segment(image, seeds).labels == 2, numbered == numbered[coin]) > 0.95


@pytest.mark.parametrize("noise", [0.02, 0.25])
@pytest.mark.parametrize(("shape", "radius"), [((150, 200), 20), ((700, 900), 60), ((60, 60, 90), 13)], ids=str)
def test_a_closed_edge_holds_where_the_background_drifts_past_the_object(shape, radius, noise):
    truth, seeds = blob(shape, radius)
    image = noisy(truth + np.linspace(4, 0, shape[-1]), noise)
    assert dice(segment(image, seeds).labels == 2, truth) > 0.95


def test_a_closed_edge_claims_nothing_beyond_a_wall_of_the_mask():
    truth, seeds = blob((300, 400), 40)
    mask = np.arange(300)[:, None] + 0 * seeds != 270
    seeds[265:] = 0
    result = segment(noisy(truth + np.linspace(4, 0, 400), 0.02), seeds, mask=mask)
    assert dice(result.labels == 2, truth) > 0.97
    assert result.unreached_pixels == 29 * 400
    assert not result.labels[270:].any()


def test_a_speckled_mask_does_not_hide_a_closed_edge():
    truth, seeds = blob((700, 900), 60)
    mask = (np.random.default_rng(0).random(truth.shape) > 0.1) | (seeds > 0)
    result = segment(noisy(truth + np.linspace(4, 0, 900), 0.05), seeds, mask=mask)
    assert dice(result.labels == 2, truth & mask) > 0.97
    parts = ndimage.label(mask)[0]
    np.testing.assert_array_equal(result.labels > 0, np.isin(parts, parts[seeds > 0]))
