"""The lazy array and the alignment of grids, against plain indexing."""

import pickle

import numpy as np
import pytest

from napari_transduction._grid.alignment import align, snap
from napari_transduction._grid.lazy import AxisMap, LazyArray

VOLUME = np.random.default_rng(0).integers(1, 99, (5, 6, 7))


def random_box(rng, shape):
    return tuple(slice(*np.sort(rng.choice(length + 1, 2, replace=False))) for length in shape)


@pytest.mark.parametrize("clamp", [False, True])
def test_any_box_reads_as_indexing_each_pixel_would_also_after_pickling(clamp):
    rng = np.random.default_rng(0)
    for _ in range(100):
        steps = [-2, -1, 0, 0.5, 1, 1.5, 3]
        axes = tuple(AxisMap(axis, 6, rng.integers(-3, 6), rng.choice(steps)) for axis in rng.permutation(3))
        lazy = LazyArray(VOLUME, axes, clamp=clamp)
        expected = np.zeros(lazy.shape, int)
        for pixel in np.ndindex(lazy.shape):
            index = np.zeros(3, int)
            for each, at in zip(axes, pixel, strict=True):
                index[each.axis] = np.floor(each.start + at * each.step + 0.5)
            nearest = index.clip(0, np.subtract(VOLUME.shape, 1))
            if clamp or (nearest == index).all():
                expected[pixel] = VOLUME[*nearest]
        box = random_box(rng, lazy.shape)
        np.testing.assert_array_equal(lazy[box], expected[box])
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy.crop(box))).read(), expected[box])


def test_axes_can_be_flipped_added_and_held():
    lazy = LazyArray(VOLUME, (AxisMap(2, 11, 8, -1), AxisMap(None, 2), AxisMap(0, 4, 3)), {1: 4})
    expected = np.pad(VOLUME[3:, 4, ::-1].T, [(2, 2), (0, 2)])[:, None].repeat(2, 1)
    rng = np.random.default_rng(0)
    for _ in range(100):
        box = random_box(rng, lazy.shape)
        np.testing.assert_array_equal(lazy[box], expected[box])


def test_a_plain_read_makes_no_copy_and_a_pickled_crop_holds_only_its_part():
    data = np.zeros((1000, 1000), np.uint8)
    assert np.shares_memory(LazyArray.of(data, [1, 0]).read(), data)
    assert len(pickle.dumps(LazyArray.of(data).crop(np.s_[10:20, 10:20]))) < 1000


def test_an_array_is_enlarged_as_a_level_if_it_can_be_one_and_else_from_edge_to_edge():
    line = LazyArray.of(np.arange(4))
    assert line.enlarged((9,)).read().tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 3]
    assert line.enlarged((6,)).read().tolist() == [0, 1, 1, 2, 3, 3]
    assert line.enlarged((6,)).native().read().tolist() == [0, 1, 2, 3]


def test_alignment_takes_turns_and_whole_factors_despite_rounding():
    plane = VOLUME[0]
    # The source's rows run backwards along the grid's second axis, and its pixels are two of the grid's high.
    matrix = np.array([[0, 2.001, 0.49], [-1, 0, 5.01], [0, 0, 1]])
    axes = snap(align(matrix, plane.shape, (14, 6)), plane.shape)
    np.testing.assert_array_equal(LazyArray(plane, axes).read(), plane[::-1].T.repeat(2, 0))


def test_alignment_refuses_oblique_grids_and_snapping_refuses_shifted_or_finer_ones():
    assert align(np.array([[1, 0.1, 0], [0, 1, 0], [0, 0, 1]]), (9, 9), (9, 9)) is None
    for row in ([1, 0, 0.3], [1.5, 0, 0.25], [0.5, 0, -0.25]):
        assert snap(align(np.array([row, [0, 1, 0], [0, 0, 1]]), (9, 9), (9, 9)), (9, 9)) is None
