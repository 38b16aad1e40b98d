"""Classes from an image's own strokes, and from a model."""

import json
import threading
import zipfile
from pathlib import Path

import numpy as np
import plain
import pytest
import threadpoolctl
from scipy import ndimage
from taught_scenes import strokes, tissue

from napari_transduction import Cancelled, InputError, Model, Segmenter, TiledSegmenter, learn, segment
from napari_transduction._priors.learnt.view import View

IMAGE, TRUTH = tissue(0)
SEEDS = strokes(TRUTH)


@pytest.fixture(scope="module")
def model():
    return learn([IMAGE], [SEEDS])


def agreement(image, truth, model, **options):
    return np.mean(segment(image, None, prior=model, **options).labels == truth)


def test_textures_that_differ_only_in_direction():
    rng = np.random.default_rng(0)
    truth = 1 + np.kron(np.indices((3, 3)).sum(0) % 2, np.ones((80, 80), int))
    fibres = [ndimage.gaussian_filter(rng.normal(size=truth.shape), sigmas) for sigmas in ((4, 0.8), (0.8, 4))]
    seeds = strokes(truth) * (np.arange(240)[:, None] < 80)
    assert np.mean(segment(np.choose(truth - 1, fibres), seeds, target="classes").labels == truth) > 0.85


def test_thin_lines_under_uneven_light_stay_joined():
    rows, columns = np.indices((160, 200))
    lines = np.abs((rows + 8 * np.sin(columns / 15)) % 40 - 20) < 1.2
    image = columns / 60 - lines + np.random.default_rng(0).normal(0, 0.2, lines.shape)
    seeds = np.where(lines, 2 * (rows < 40), (rows % 40 == 0) & (rows < 90))
    found = segment(image, seeds, target="classes").labels == 2
    assert 2 * np.sum(found & lines) / (found.sum() + lines.sum()) > 0.85
    assert ndimage.label(found, np.ones((3, 3)))[1] == 4


def test_one_faint_channel_among_many_of_noise():
    image = np.random.default_rng(0).normal(size=(60, *TRUTH.shape))
    image[37] += 1.5 * (TRUTH == 2)
    assert np.mean(segment(image, SEEDS, channel_axis=0, target="classes").labels == TRUTH) > 0.92


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (0.2, 0), (257, -3000)])
def test_another_exposure(model, gain, offset):
    image, truth = tissue(1)
    assert agreement(gain * image + offset, truth, model) > 0.96


@pytest.mark.parametrize(("share", "gain"), [(0, 1), (0.05, 1), (0.9, 1), (0.05, 0.3), (0.9, 0.3)])
def test_more_or_less_of_a_class_is_not_taken_for_another_exposure(model, share, gain):
    image, truth = tissue(2, share=share)
    assert agreement(gain * image, truth, model) > 0.95


def test_equal_channels_are_one_in_teaching_and_in_use(model):
    image = tissue(1)[0]
    rgb = np.dstack([image] * 3)
    expected = segment(image, None, prior=model).labels
    np.testing.assert_array_equal(segment(rgb, None, prior=model, channel_axis=-1).labels, expected)
    assert learn([np.dstack([IMAGE] * 3)], [SEEDS], channel_axis=-1).digest == learn([IMAGE], [SEEDS]).digest

    def in_blocks(pixels, **keywords):
        return TiledSegmenter(pixels, coarse_pixels=5000, block=100, **keywords).overview(None, prior=model).refine()

    np.testing.assert_array_equal(in_blocks(rgb, channel_axis=-1), in_blocks(image))
    rgb[-1, -1, 2] += 1
    with pytest.raises(InputError, match="3 channels"):
        in_blocks(rgb, channel_axis=-1)


def test_another_stain():
    def stained(image, gains):
        return 255 - np.multiply.outer(image, gains)

    image, truth = tissue(1)
    taught = learn([stained(IMAGE, [0.9, 1, 0.4])], [SEEDS], channel_axis=-1)
    assert agreement(stained(image, [0.5, 1.2, 0.7]), truth, taught, channel_axis=-1) > 0.96


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("zoom", [0.5, 2.5])
def test_another_size_of_pixel(zoom, known):
    taught = learn([IMAGE], [SEEDS], spacing=(0.5, 0.5))
    assert agreement(*tissue(1, zoom=zoom), taught, spacing=(0.5 / zoom,) * 2 if known else None) > 0.94


def test_a_volume_with_thick_slices_along_any_axis():
    (image, truth), (other, wanted) = (tissue(seed, (40, 48, 48)) for seed in (0, 1))
    taught = learn([image[::3]], [strokes(truth)[::3]], spacing=(3, 1, 1))
    assert agreement(other[:, :, ::3], wanted[:, :, ::3], taught, spacing=(1, 1, 3)) > 0.9


def test_the_result_solves_its_problem(model):
    live = Segmenter(tissue(1, (48, 56))[0])
    expected = plain.solve(live.problem(None, prior=model))
    np.testing.assert_allclose(live.segment(None, prior=model).probabilities, expected, atol=0.01)


def test_a_segmenter_gives_what_a_fresh_one_does(model):
    image, truth = tissue(1)
    live = Segmenter(image)
    live.segment(strokes(truth), target="classes")
    live.segment(strokes(truth), prior=model)
    expected = segment(image, None, prior=model).probabilities
    np.testing.assert_array_equal(live.segment(None, prior=model).probabilities, expected)


def test_a_stroke_corrects_its_like_and_can_be_added(model):
    image, truth = tissue(1, share=0.2)
    stripes = 130 + 50 * np.sin(np.arange(40))
    image[:40, :40] = image[-40:, -40:] = stripes
    seeds = np.zeros_like(truth)
    seeds[[12, 25], 5:35] = 7
    assert np.mean(segment(image, seeds, prior=model).labels[-36:, -36:] == 7) > 0.9
    wiser = learn([image], [seeds], model=model)
    assert (wiser.label_values.tolist(), model.label_values.tolist()) == ([1, 2, 7], [1, 2])
    assert np.mean(segment(image, None, prior=wiser).labels[-36:, -36:] == 7) > 0.9


def test_later_images_count_no_more_than_earlier_ones():
    weights = [each.lesson.weights.sum() for each in learn([IMAGE[:80, :80]] * 8, [SEEDS[:80, :80]] * 8).images]
    assert max(weights) == pytest.approx(min(weights))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 2), (17, 1, 33)])
def test_tiny_and_flat_images(model, shape):
    for image in (np.full(shape, 100), np.random.default_rng(0).normal(130, 30, shape)):
        np.testing.assert_allclose(segment(image, None, prior=model).probabilities.sum(0), 1, atol=1e-4)


def test_finished_labels_whose_background_is_0():
    taught = learn([IMAGE, tissue(3)[0]], [5 * (TRUTH == 2), 5 * (tissue(3)[1] == 2)], finished=True, background=1)
    image, truth = tissue(1)
    assert agreement(image, 5 * (truth == 2), taught) > 0.97


def test_every_part_of_a_mask_is_classified(model):
    image, truth = tissue(1)
    mask = np.indices(truth.shape)[0] % 50 > 4
    assert agreement(image, truth * mask, model, mask=mask) > 0.95


def test_what_lies_outside_a_mask_has_no_part_in_the_responses():
    mask = np.indices((1, 160, 160))[2] < 90
    images = (np.where(mask, IMAGE / 200, outside)[None].astype(np.float32) for outside in (0, 5))
    first, second = (View(image, image, np.ones(3), mask).sample for image in images)
    np.testing.assert_array_equal(first, second)


def test_the_limit_on_blas_is_lifted_afterwards(model):
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        segment(IMAGE[:40, :40], None, prior=model)
        assert threadpoolctl.threadpool_info()[: len(before)] == before


@pytest.mark.parametrize("shape", [(300, 280), (40, 70, 70)])
def test_blocks_agree_with_memory(shape):
    image, truth = tissue(0, shape)
    taught = learn([image], [strokes(truth)], background=1)
    other = tissue(1, shape)[0]
    labels = TiledSegmenter(other, coarse_pixels=5000, block=100).overview(None, prior=taught).refine()
    assert np.mean(labels == segment(other, None, prior=taught).labels) > 0.98


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (np.zeros((20, 20, 3)) + np.arange(3), {"channel_axis": -1}, "1 channel, but.*3 channels"),
        (np.zeros((20, 20, 3)), {}, "2D images.*is 3D"),
        (np.zeros((20, 20)), {"target": "objects"}, "finds classes"),
        (np.zeros((20, 20)), {"background": 2}, "background is label 1"),
        (np.zeros((20, 20)), {"spacing": (500, 500)}, "one unit"),
        (np.zeros((20, 20)), {"boxes": {3: np.s_[2:9, 2:9]}}, "boxes need"),
    ],
)
def test_what_does_not_suit_the_model_is_refused(image, options, words):
    taught = learn([IMAGE], [SEEDS], background=1, spacing=(0.5, 0.5))
    with pytest.raises(InputError, match=words):
        segment(image, None, prior=taught, **options)


@pytest.mark.parametrize(
    ("images", "seeds", "options", "words"),
    [
        (IMAGE, SEEDS, {}, "must be a list"),
        ([], [], {}, "no images"),
        ([IMAGE, IMAGE], [SEEDS], {}, "2 images, but seeds has 1"),
        ([IMAGE], [0 * SEEDS], {}, "no seeds"),
        ([IMAGE], [SEEDS == 2], {}, "Only label 1"),
        ([IMAGE], [SEEDS], {"target": "regions"}, "target must be"),
        ([IMAGE], [SEEDS], {"finished": True}, "Name a label"),
        ([IMAGE], [SEEDS == 1], {"target": "objects", "background": 1}, "No object"),
        ([IMAGE, IMAGE[:9]], [SEEDS, SEEDS], {}, "Image 2: The shape of seeds"),
    ],
)
def test_bad_lessons_are_refused(images, seeds, options, words):
    with pytest.raises(InputError, match=words):
        learn(images, seeds, **options)


def test_learning_can_be_cancelled():
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        learn([IMAGE] * 2, [SEEDS] * 2, cancel=cancel, progress=lambda share: cancel.set())


def test_a_saved_model_gives_the_same_result(model, tmp_path):
    model.save(tmp_path / "Tissue.model")
    loaded = Model.load(tmp_path / "Tissue.model")
    assert repr(loaded) == repr(model)
    expected = segment(IMAGE.T, None, prior=model).probabilities
    np.testing.assert_array_equal(segment(IMAGE.T, None, prior=loaded).probabilities, expected)


def test_a_file_of_version_1_still_describes_images_as_this_release_does():
    stored = Model.load(Path(__file__).with_name("version-1.model"))
    image, truth = tissue(0, (40, 40))
    np.testing.assert_allclose(learn([image], [strokes(truth)]).images[0].sample, stored.images[0].sample, atol=2e-3)
    assert agreement(*tissue(1), stored) > 0.9


class Trap:
    def __reduce__(self):
        return pytest.fail, ("Loading ran code.",)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"header": json.dumps({"format": "napari-transduction model", "version": 2})}, "version is 2.*Upgrade"),
        ({"header": "[]"}, "no model"),
        ({"mixing": np.array([Trap()])}, "no model"),
        ({"0/rows": np.zeros((3, 3), np.float32)}, "damaged"),
        ({"0/zoom": np.nan}, "damaged"),
    ],
)
def test_other_files_are_refused(model, tmp_path, change, words):
    model.save(tmp_path / "good.model")
    with np.load(tmp_path / "good.model") as arrays:
        np.savez(tmp_path / "bad.npz", **{**arrays, **change})
    with pytest.raises(InputError, match=words):
        Model.load(tmp_path / "bad.npz")


def test_a_file_that_was_cut_short_is_refused(model, tmp_path):
    path = tmp_path / "cut.model"
    model.save(path)
    assert zipfile.is_zipfile(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        Model.load(path)
