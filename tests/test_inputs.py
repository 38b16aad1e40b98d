"""Awkward input gives the right value, or an error that names its cause."""

import numpy as np
import plain
import pytest

from napari_transduction import Kernel, Segmenter, SurePrior, segment

SHAPE = (40, 48)
OBJECT = plain.disc(SHAPE, (20, 16), 10)
IMAGE = (30 + 60 * OBJECT + np.random.default_rng(0).integers(0, 10, SHAPE)).astype(np.uint8)
SEEDS = np.zeros(SHAPE, np.uint8)
SEEDS[17:23, 16], SEEDS[5:35, 40] = 2, 1
kernels = pytest.mark.parametrize("kernel", [None, Kernel()], ids=["automatic", "chosen"])
targets = pytest.mark.parametrize("target", ["regions", "objects", "classes"])


def same(first, second):
    np.testing.assert_allclose(first.probabilities, second.probabilities, atol=0.02)


@kernels
def test_defaults_find_the_object(kernel):
    result = segment(IMAGE, SEEDS, kernel=kernel)
    assert np.mean(result.labels != 1 + OBJECT) < 0.005
    assert (result.labels.dtype, result.probabilities.dtype) == (np.uint8, np.float32)


@targets
@kernels
def test_a_flat_image_splits_down_the_middle(kernel, target):
    seeds = np.zeros((20, 20), int)
    seeds[10, [3, 16]] = 1, 2
    result = segment(np.full((20, 20), 7), seeds, kernel=kernel, target=target)
    halves = 1 + (np.indices((20, 20))[1] >= 10)
    # The network has only learnt that the two sides are alike.
    assert np.mean(result.labels != halves) <= (0 if target == "classes" else 0.2)
    assert np.isfinite(result.probabilities).all()


@kernels
def test_pixels_that_are_not_finite_are_masked_and_counted(kernel):
    image = IMAGE.astype(float)
    image[3, 4], image[20, 12], image[30, 30] = np.nan, np.inf, -np.inf
    result, bad = segment(image, SEEDS, kernel=kernel), ~np.isfinite(image)
    assert result.invalid_pixels == 3
    assert not result.labels[bad].any()
    assert not result.probabilities[:, bad].any()
    assert np.mean((result.labels != 1 + OBJECT)[~bad]) < 0.005


def test_what_a_masked_array_hides_or_a_mask_has_as_nan_is_left_out():
    hole = plain.disc(SHAPE, (5, 30), 4)
    expected = segment(IMAGE, SEEDS, mask=~hole)
    hidden = segment(np.ma.masked_equal(np.where(hole, -9999, IMAGE.astype(int)), -9999), SEEDS)
    same(hidden, expected)
    assert hidden.invalid_pixels == hole.sum()
    same(segment(IMAGE, SEEDS, mask=np.where(hole, np.nan, 1)), expected)
    marks = segment(IMAGE, np.ma.masked_equal(np.where(SEEDS, SEEDS, 255), 255))
    assert (marks.label_values.tolist(), marks.labels.dtype) == ([1, 2], np.uint8)


@pytest.mark.parametrize("threshold", ["fixed", "adaptive"])
def test_every_pixel_seeded(threshold):
    result = segment(IMAGE, 1 + OBJECT, threshold=threshold)
    np.testing.assert_array_equal(result.labels, 1 + OBJECT)
    np.testing.assert_array_equal(result.probabilities, [~OBJECT, OBJECT])


@targets
@kernels
def test_an_island_stays_zero_unless_a_prior_covers_it(kernel, target):
    mask = np.ones(SHAPE, bool)
    mask[36] = mask[37:, 1] = mask[38, 0] = False
    result = segment(IMAGE, SEEDS, mask=mask, kernel=kernel, target=target)
    assert result.unreached_pixels == mask[36:].sum()
    assert result.labels[:36].all()
    assert not np.any([result.labels[36:], *result.probabilities[:, 36:], result.confidence[36:]])
    covered = segment(IMAGE, SEEDS, mask=mask, kernel=kernel, target=target, prior=OBJECT)
    assert covered.unreached_pixels == 0
    np.testing.assert_array_equal(covered.labels[36:], mask[36:])


def test_a_label_painted_only_outside_the_mask_scores_zero():
    seeds = SEEDS * 2
    seeds[0, 0] = 3
    result = segment(IMAGE, seeds, mask=seeds != 3)
    assert result.label_values.tolist() == [2, 3, 4]
    assert not result.probability(3).any()
    np.testing.assert_array_equal(result.probabilities[2], result.probability(4))


@pytest.mark.parametrize(("dtype", "highest"), [("u4", 4_000_000_000), ("u8", 2**64 - 1), ("f8", 4e9), (">i2", 300)])
def test_label_values_come_back_unchanged(dtype, highest):
    numbered = SEEDS.copy()
    numbered[2, 2] = 3
    values = np.array([0, 7, 42, highest], dtype)
    result = segment(IMAGE, values[numbered], background=7)
    assert result.labels.dtype == np.dtype(dtype).newbyteorder("=")
    assert result.label_values.tolist() == [7, 42, highest]
    values[1] = 0
    np.testing.assert_array_equal(result.labels, values[segment(IMAGE, numbered, background=1).labels])
    assert result.probability(highest)[2, 2] == 1


@kernels
@pytest.mark.parametrize(
    "convert",
    [
        *(lambda a, kind=kind: a.astype(kind) for kind in ("i1", "u2", ">i4", "i8", "f2", ">f4", "f8")),
        np.asfortranarray,
        lambda a: np.repeat(a, 2, 1)[:, ::2],
        np.ndarray.tolist,
    ],
)
def test_storage_changes_nothing(convert, kernel):
    image, seeds = convert(IMAGE), convert(SEEDS)
    if isinstance(image, np.ndarray):
        image.flags.writeable = seeds.flags.writeable = False
    same(segment(image, seeds, kernel=kernel), segment(IMAGE, SEEDS, kernel=kernel))


@kernels
def test_a_bool_image(kernel):
    assert np.mean(segment(OBJECT, SEEDS, kernel=kernel).labels != 1 + OBJECT) < 0.005


@kernels
@pytest.mark.parametrize("shape", [(1, 40, 48), (40, 1, 48), (40, 48, 1), (1, 1, 40, 48)])
def test_axes_of_length_one(shape, kernel):
    result = segment(IMAGE.reshape(shape), SEEDS.reshape(shape), kernel=kernel)
    assert result.probabilities.shape == (2, *shape)
    np.testing.assert_array_equal(result.labels.squeeze(), segment(IMAGE, SEEDS, kernel=kernel).labels)


def test_a_single_row_and_a_three_slice_volume():
    assert np.sum(segment(IMAGE[20:21], SEEDS[20:21]).labels[0, 8:] != 1 + OBJECT[20, 8:]) <= 1
    labels = segment(np.dstack([IMAGE] * 3), np.dstack([0 * SEEDS, SEEDS, 0 * SEEDS])).labels
    assert np.mean(labels != 1 + OBJECT[..., None]) < 0.005


@pytest.mark.parametrize(
    "prior",
    [OBJECT, OBJECT * np.uint8(255), OBJECT * 255.0, OBJECT * np.uint16(65535), OBJECT * 2, np.stack([~OBJECT, OBJECT]),
     {2: OBJECT}, {1: ~OBJECT}, {2: OBJECT, 1: ~OBJECT}, SurePrior(1 + OBJECT)],
)  # fmt: skip
def test_forms_of_one_prior(prior):
    same(segment(IMAGE, SEEDS, prior=prior), segment(IMAGE, SEEDS, prior=1.0 * OBJECT))


def test_a_soft_prior_saved_in_eight_bits():
    same(segment(IMAGE, SEEDS, prior=IMAGE * 2.001), segment(IMAGE, SEEDS, prior=IMAGE * 2))
    same(segment(IMAGE, SEEDS, prior=IMAGE * 2), segment(IMAGE, SEEDS, prior=IMAGE * 2 / 255))


def test_priors_for_labels_that_are_not_painted():
    corner = plain.disc(SHAPE, (0, 0), 9)
    result = segment(IMAGE + 100 * corner, SEEDS, prior={300: corner, 2: OBJECT})
    assert result.label_values.tolist() == [1, 2, 300]
    assert result.labels[[0, 20, 39], [0, 12, 47]].tolist() == [300, 2, 1]
    for prior in ({5: OBJECT}, SurePrior(5 * OBJECT)):
        alone = segment(IMAGE, 0 * SEEDS, prior=prior)
        assert alone.label_values.tolist() == [0, 5]
        assert np.mean(alone.labels != 5 * OBJECT) < 0.005


def test_a_result_serves_as_a_prior():
    first = segment(IMAGE, SEEDS * 3)
    same(
        segment(IMAGE, 0 * SEEDS, prior=first),
        segment(IMAGE, 0 * SEEDS, prior={3: first.probability(3), 6: first.probability(6)}),
    )


def test_results_and_segmenters_keep_their_own_copies():
    image, seeds = IMAGE.copy(), SEEDS.copy()
    segmenter = Segmenter(image)
    image[:] = 0
    result = segmenter.segment(seeds)
    seeds[0] = 2
    segmenter.segment(seeds)
    same(result, segment(IMAGE, SEEDS))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seeds": 0 * SEEDS}, "no seeds. Click"),
        ({"seeds": SEEDS == 2, "background": 1}, "Only label 1 is painted. Paint an object"),
        ({"seeds": SEEDS == 2, "prior": None}, "Only label 1 is painted. Paint the background"),
        ({"mask": SEEDS != 2}, "Label 2 is painted only outside the mask"),
        ({"seeds": SEEDS.astype(int) - 1}, "negative.*use mask"),
        ({"seeds": SEEDS / 2}, "whole numbers"),
        ({"seeds": np.where(SEEDS, SEEDS, np.nan)}, "whole numbers"),
        ({"seeds": SEEDS[1:]}, r"shape of seeds is \(39, 48\)"),
        ({"image": np.dstack([IMAGE] * 3)}, "channel_axis"),
        ({"image": IMAGE * 1j}, "real numbers"),
        ({"image": IMAGE * np.nan}, "Every pixel"),
        ({"image": IMAGE[:0]}, "no pixels"),
        ({"image": np.zeros((2, 2, 2, 2))}, "three spatial axes"),
        ({"channel_axis": 2}, "channel_axis=2"),
        ({"mask": 0 * SEEDS}, "mask leaves no pixel"),
        ({"mask": OBJECT.T}, "shape of mask"),
        *(
            ({"spacing": spacing}, "spacing must be 2 positive")
            for spacing in [(0, 1), (-1, 1), (np.nan, 1), (1, 1, 1)]
        ),
        ({"prior": 8.0 * OBJECT - 4}, "logits"),
        ({"prior": OBJECT + SEEDS}, "SurePrior"),
        ({"prior": np.where(OBJECT, np.nan, 0)}, "prior holds NaNs"),
        ({"prior": OBJECT.T}, "shape of prior"),
        ({"prior": np.ones((3, *SHAPE)) / 3, "seeds": SEEDS * 4}, r"painted labels are \[4, 8\]"),
        ({"prior": {0: OBJECT}}, "key of prior"),
        ({"kernel": Kernel(sigma_g=0.01)}, "sigma_g=0.01 links no pixel"),
        ({"kernel": Kernel(patch_radius=50)}, "patch_radius=50 makes patches of over"),
        ({"prior": "learn"}, "prior"),
        ({"prior": SurePrior(OBJECT), "background": 1}, "also an object"),
        ({"prior": OBJECT, "prior_weight": 0, "seeds": 0 * SEEDS}, "no weight"),
        *(
            ({name: value}, name)
            for name in ("tolerance", "seed_weight", "trust", "background")
            for value in (0, -1, np.nan)
        ),
        *(({"prior_weight": value}, "prior_weight") for value in (-1, np.nan, np.ones(3))),
        *(({name: "paper"}, name) for name in ("target", "threshold", "kernel")),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        segment(**{"image": IMAGE, "seeds": SEEDS} | change)


@pytest.mark.parametrize(
    ("name", "value"),
    [*((name, value) for name in ("s", "sigma_g", "sigma_c", "patch_radius", "radius") for value in (-1, np.nan, "3")),
     ("sigma_g", 0), ("sigma_c", 0), ("radius", 0), ("patch_radius", 0.5)],
)  # fmt: skip
def test_bad_kernels_are_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        Kernel(**{name: value})


@targets
@kernels
def test_nothing_outside_a_small_mask_matters(kernel, target):
    image, seeds, mask = (np.pad(each, [(30, 7), (11, 50)]) for each in (IMAGE, SEEDS, np.ones(SHAPE, bool)))
    noisy = np.where(mask, image, np.random.default_rng(1).integers(0, 255, mask.shape))
    result = segment(noisy, seeds, mask=mask, kernel=kernel, target=target)
    same(result, segment(image, seeds, mask=mask, kernel=kernel, target=target))
    assert not result.labels[~mask].any()
    assert np.mean(result.labels[mask] != 1 + OBJECT.ravel()) < 0.01
