"""The kernels round the network, each against a plain reference."""

import itertools

import numpy as np
import pytest
from scipy import ndimage, sparse
from skimage import measure

from napari_transduction._grid.boxes import whole
from napari_transduction._priors.trained import cues, geodesic, links, passes
from napari_transduction._priors.trained.boxes import seed_boxes
from napari_transduction._priors.trained.features import Features
from napari_transduction._priors.trained.grid import Grid, average, mark
from napari_transduction._priors.trained.prediction import Prediction
from napari_transduction._priors.trained.ranking import rank
from napari_transduction._priors.trained.strokes import Strokes

SHAPES = [(1, 23, 31), (7, 12, 15)]


def overlaps(first, step, count, pixels):
    edges = (first + np.arange(count + 1)[:, None]) * step
    return (np.minimum(edges[1:], np.arange(pixels) + 1) - np.maximum(edges[:-1], np.arange(pixels))).clip(0)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_cells_hold_the_mean_and_deviation_of_what_they_cover(shape, masked):
    rng = np.random.default_rng(0)
    mask = rng.random(shape) > 0.3 * masked
    values = rng.random((2, *shape), np.float32) * mask
    grid = Grid((0, 1, 2), (1.0, 2.38, 1.68), (shape[0], 12, 20))
    shares = [overlaps(*each) for each in zip(*grid, shape, strict=True)]

    def total(plane):
        return np.einsum("kz,jy,ix,zyx->kji", *shares, plane, optimize=True)

    inside = total(mask)
    first, second, square = (total(each) / np.maximum(inside, 1e-12) for each in (*values, values[0] ** 2))
    expected = [first, second, np.sqrt((square - first**2).clip(0)), inside / np.prod(grid.step)]
    np.testing.assert_allclose(average(values, mask if masked else None, grid), expected, atol=1e-3)


def test_every_seed_marks_its_cell_by_its_role():
    seeds = np.zeros((1, 9, 9), np.uint16)
    seeds[0, 0, 0], seeds[0, 2, 2], seeds[0, 4, 8], seeds[0, 8, 3] = 5, 2, 7, 1
    planes = np.zeros((3, 1, 3, 3), np.float32)
    mark(seeds, 5, 1, Grid((0, 0, 0), (1.0, 3.0, 3.0), (1, 3, 3)), planes)
    assert np.argwhere(planes[:, 0]).tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 2], [2, 2, 1]]


@pytest.mark.parametrize("draw", range(20))
def test_a_grid_covers_its_box_with_the_cells_allowed(draw):
    rng = np.random.default_rng(draw)
    shape, spacing = rng.integers(2, 400, 3).tolist(), (rng.uniform(1, 9), 1.0, 1.0)
    box = tuple(slice(*sorted(rng.choice(n + 1, 2, replace=False).tolist())) for n in shape)
    grid = Grid.over(box, spacing, 30_000, (8, 8, 8)).moved_into(shape)
    assert np.prod(grid.shape) <= 30_000
    assert not np.any(np.mod(grid.shape, 8))
    for covered, part, step in zip(grid.pixels(shape), box, grid.step, strict=True):
        assert covered.start - step <= part.start
        assert part.stop <= covered.stop + step


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_raster_scans_give_dijkstras_distances(shape):
    rng = np.random.default_rng(0)
    spacing = np.float32([2.5, 1, 1])
    pixels = np.array(list(np.ndindex(shape)))
    cost = rng.uniform(0.5, 1, (len(pixels), 16)).astype(np.float32)
    seeds = np.zeros((2, len(pixels)), np.float32)
    seeds[0, 100] = seeds[1, -1] = 1
    distance = geodesic.distances(cost, *seeds, shape, spacing)
    steps = pixels[None] - pixels[:, None]
    lengths = np.linalg.norm(steps * spacing, axis=-1) * (np.abs(steps).max(-1) == 1)
    for lane in (0, 1, 11):
        expected = sparse.csgraph.dijkstra(lengths * cost[:, lane], indices=seeds[lane % 2].argmax())
        # A few scans miss the paths that turn back often, so they may overstate a little.
        assert (distance[:, lane] >= expected * (1 - 1e-5)).all()
        assert distance[:, lane].sum() < 1.002 * expected.sum()


def filled(image, own, background):
    """The input planes of an image at its own resolution, with seeds in two columns."""
    grid = Grid((0, 0, 0), (1.0, 1.0, 1.0), (1, *image.shape))
    planes = np.zeros((cues.PLANES, *grid.shape), np.float32)
    planes[cues.OWN, ..., own] = planes[cues.BACKGROUND, ..., background] = 1
    averages = average(image[None, None].astype(np.float32), None, grid)
    cues.fill(planes, averages, grid, (1, 1, 1), cues.Task(has_background=True, objects=False))
    return planes[:, 0, len(image) // 2]


@pytest.mark.parametrize(("plane", "sign"), [(0, -1), (1, 1)], ids=["dark", "bright"])
def test_a_wall_gives_the_ground_before_it_to_the_seeds_on_that_side(plane, sign):
    image = np.zeros((16, 64))
    image[:, 48:51] = sign
    leads = filled(image, own=2, background=60)[cues.WALLS]
    assert leads[plane, 40] > 0.5
    assert leads[1 - plane, 40] < 0


def test_densities_favour_what_looks_like_the_seeds():
    row = filled(np.tile(np.arange(64) // 16 % 2, (16, 1)), own=8, background=24)
    own, rest, everything, background = row[cues.DENSITY][:, [40, 56]]
    assert own.tolist() == [1, 0]
    assert rest.tolist() == background.tolist() == [0, 1]
    assert everything.tolist() == [1, 1]
    assert row[cues.REGIONAL, 8] > 0 > row[cues.REGIONAL, 24]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_strokes_are_the_connected_components_of_each_label(shape):
    rng = np.random.default_rng(0)
    seeds = (rng.integers(1, 4, shape) * (rng.random(shape) < 0.3)).astype(np.uint16)
    strokes = Strokes.of(seeds)
    found = np.split(strokes.pixels, np.cumsum(strokes.sizes)[:-1])
    components = measure.label(seeds)
    expected = {frozenset(np.flatnonzero(components == each)) for each in range(1, components.max() + 1)}
    assert set(map(frozenset, found)) == expected
    assert strokes.labels.tolist() == [seeds.take(each[0]) for each in found]


def test_the_first_box_is_the_voronoi_cell():
    seeds = np.zeros((1, 40, 60), np.uint16)
    seeds[0, 10:13, 10], seeds[0, 11, 41] = 1, 3
    assert seed_boxes(seeds, (1, 1, 1)) == {
        1: (np.s_[0:1, 10:13, 10:11], np.s_[0:1, 0:40, 0:27]),
        3: (np.s_[0:1, 11:12, 41:42], np.s_[0:1, 0:40, 26:60]),
    }


def random_predictions(shape):
    rng = np.random.default_rng(0)
    features = Features(rng.random((2, *shape), np.float32), (1.0, 1.0, 1.0), None)
    grid = Grid((0, 0, 0), (1.0, 2.0, 2.83), (shape[0], 12, 11))
    made = [
        Prediction(label, grid, rng.standard_normal((6, *grid.shape), np.float32), rng.random(3, np.float32) + 1, 1.0)
        for label in (1, 2, 3)
    ]
    return features, made


def at_pixels(prediction, features):
    """The coefficients and the guide of every pixel."""
    places = [
        (axis + 0.5) / step - 0.5 for axis, step in zip(np.indices(features.shape), prediction.grid.step, strict=True)
    ]
    planes = [ndimage.map_coordinates(each, places, order=1, mode="nearest") for each in prediction.coefficients]
    *centres, gain = prediction.normalisation
    return planes, [
        cues.guide.py_func(each, centre, gain) for each, centre in zip(features.values, centres, strict=True)
    ]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_pixels_rank_the_interpolated_log_odds(shape):
    features, predictions = random_predictions(shape)
    odds = [np.zeros(shape)]
    for each in predictions:
        planes, guides = at_pixels(each, features)
        odds.append(planes[0] + planes[1] * guides[0] + planes[2] * guides[1])
    ranking = rank(predictions, features, whole(shape), 4, None, np.dtype(np.uint16))
    np.testing.assert_allclose(ranking.scores, np.sort(odds, 0)[:-3:-1], atol=1e-4)
    np.testing.assert_array_equal(ranking.labels, np.array([4, 1, 2, 3])[np.argsort(odds, 0)[:-3:-1]])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_box_ranks_as_the_whole_does(shape):
    features, predictions = random_predictions(shape)
    box = np.s_[shape[0] // 2 : shape[0], 3:11, 5:14]
    part = features._replace(values=features.values[:, *box].copy())
    every, own = (rank(predictions, *each, 0, None, np.dtype("u2")) for each in ((features, whole(shape)), (part, box)))
    np.testing.assert_allclose(own.scores, every.scores[:, *box], atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_links_resist_by_the_chance_of_a_cut(shape):
    features, (prediction, *_) = random_predictions(shape)
    prediction.coefficients[4], prediction.coefficients[5] = -2, 3
    planes = links.link([prediction], features, whole(shape), np.ones(shape, bool)).planes
    guides = np.array(at_pixels(prediction, features)[1])
    for axis, plane in zip(itertools.count(3 - len(planes)), planes):
        chance = 1 / (1 + np.exp(2 - 3 * np.sqrt(np.abs(np.diff(guides, axis=axis + 1)).sum(0))))
        np.testing.assert_allclose(np.delete(plane, -1, axis), 1 / (1 + links.CUT_RESISTANCE * chance), rtol=1e-3)
        assert not plane.take(-1, axis).any()


def test_a_later_pass_takes_its_share_of_the_earlier_one_where_they_overlap():
    coarse = Grid((0, 1, 2), (1.0, 4.0, 4.0), (1, 8, 8))
    fine = Grid((0, 10, 12), (1.0, 1.0, 2.0), (1, 16, 16))
    # A ramp whose value is the coordinate x in pixels.
    earlier = np.broadcast_to((np.arange(8, dtype=np.float32) + 2.5) * 4, (1, *coarse.shape)).copy()
    later = np.zeros((1, *fine.shape), np.float32)
    passes._blend(earlier, *fine.map_to(coarse), np.float32(0.25), later)
    centres = (np.arange(16) + 12.5) * 2
    np.testing.assert_allclose(later[0, 0, 5], np.where(centres < 40, 0.25 * centres.clip(max=38), 0))
