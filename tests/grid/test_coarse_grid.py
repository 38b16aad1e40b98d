"""The coarser grid, against reshaping."""

import numpy as np

from napari_transduction._grid.boxes import split, whole
from napari_transduction._grid.coarse import CoarseGrid

IMAGE = np.random.default_rng(0).integers(0, 255, (48, 64, 72), np.uint8)
GRID = CoarseGrid.by(IMAGE.shape, (3, 4, 5))


def test_sums_add_up_over_any_blocks():
    total = np.zeros(GRID.shape)
    for box in split(whole(IMAGE.shape), (7, 30, 16)):
        total[GRID.under(box)] += GRID.sums(IMAGE[box], box)
    expected = np.pad(IMAGE, [(0, 0), (0, 0), (0, 3)]).reshape(16, 3, 16, 4, 15, 5).sum((1, 3, 5))
    np.testing.assert_array_equal(total, expected)


def test_every_way_down_undoes_the_way_up():
    coarse = np.random.default_rng(0).integers(0, 5, GRID.shape, np.uint8)
    fine = GRID.enlarge(coarse)
    assert fine.shape == IMAGE.shape
    for downsample in (GRID.mean, GRID.sample, GRID.seeds):
        np.testing.assert_array_equal(downsample(fine), coarse)


def test_the_last_pixel_of_a_shape_that_was_rounded_down_stands_for_the_remainder():
    grid = CoarseGrid((7,), (3,), (2,))
    assert grid.enlarge(np.array([5, 6])).tolist() == [5, 5, 5, 6, 6, 6, 6]
    assert grid.under((slice(6, 7),)) == (slice(1, 2),)
