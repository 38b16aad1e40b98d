import numpy as np
import pytest
from skimage import draw

from napari_transduction._annotation.cleanup import drop_small, fill_holes, smooth, split_objects


@pytest.fixture
def labels():
    """A ring round a ring, with a speck of each elsewhere."""
    labels = np.zeros((60, 80), np.uint8)
    for radius, label in ((25, 3), (18, 0), (12, 200), (5, 0)):
        labels[draw.disk((30, 30), radius)] = label
    labels[2:4, 70:72] = 3
    labels[50, 70] = 200
    return labels


def test_the_largest_part_keeps_its_number_and_the_others_may_outgrow_the_type(labels):
    parts = split_objects(labels, 255)
    assert [parts[30, 8], parts[30, 20], parts[2, 70], parts[50, 70]] == [3, 200, 255, 256]
    np.testing.assert_array_equal(parts != 0, labels != 0)


def test_only_parts_under_the_size_are_dropped(labels):
    assert np.argwhere(drop_small(labels, 4) != labels).tolist() == [[50, 70]]


def test_a_hole_goes_to_the_innermost_label_and_other_labels_stay(labels):
    filled = fill_holes(labels)
    assert [filled[30, 30], filled[30, 15], filled[30, 70]] == [200, 3, 0]
    np.testing.assert_array_equal(filled[labels != 0], labels[labels != 0])


def test_smoothing_removes_a_spur_but_opens_no_gap_and_loses_no_object():
    labels = np.zeros((40, 60), np.uint8)
    labels[:20, :30] = 1
    labels[:20, 30:] = 2
    expected = labels.copy()
    labels[20:30, 10] = 1
    labels[35, 50] = expected[35, 50] = 3
    smoothed = smooth(labels, 1.5, (1, 1))
    np.testing.assert_array_equal(smoothed[:18], expected[:18])
    np.testing.assert_array_equal(smoothed[21:], expected[21:])


def test_smoothing_leaves_thick_slices_apart():
    labels = np.zeros((5, 30, 30), np.uint8)
    labels[2] = 1
    labels[3, :, :15] = 1
    np.testing.assert_array_equal(smooth(labels, 1.5, (10, 1, 1)), labels)


@pytest.mark.parametrize("locked", [3, 200])
def test_a_locked_label_neither_loses_nor_gains(labels, locked):
    labels[28:32, 55:62] = 3
    for cleaned in (
        split_objects(labels, 201, {locked}),
        drop_small(labels, 10, {locked}),
        fill_holes(labels, {locked}),
        smooth(labels, 4, (1, 1), {locked}),
    ):
        np.testing.assert_array_equal(cleaned == locked, labels == locked)
        assert (cleaned != labels).any()
