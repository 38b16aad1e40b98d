import threading

import dask.array
import numpy as np
import pytest
import zarr
from scenes import Watched, balls, worst_dice
from scipy import ndimage
from skimage import draw

from napari_transduction import Cancelled, Kernel, SurePrior, TiledSegmenter, segment
from napari_transduction._blocks.plan import parse_memory

IMAGE, SEEDS, TRUTH = balls()
PLANE, PLANE_SEEDS, PLANE_TRUTH = balls((150, 170))


def tiled(image, **facts):
    return TiledSegmenter(image, **{"block": 32, "coarse_pixels": 4000, "memory": "1GB"} | facts)


@pytest.mark.parametrize("scene", [(IMAGE, SEEDS, TRUTH), (PLANE, PLANE_SEEDS, PLANE_TRUTH)])
def test_small_blocks_give_the_whole_solve(scene):
    image, seeds, truth = scene
    segmenter = tiled(image)
    overview = segmenter.overview(seeds)
    labels = overview.refine()
    assert min(segmenter.plan.factors) >= 2
    assert overview.coarse.labels.shape == segmenter.plan.shape
    assert worst_dice(labels, segment(image, seeds).labels) > 0.99
    assert worst_dice(labels, truth) > 0.99


@pytest.mark.parametrize("facts", [{}, {"kernel": Kernel(radius=2, patch_radius=1)}, {"kernel": Kernel.paper()}])
def test_no_seams_where_the_image_says_little(tmp_path, facts):
    faint = np.random.default_rng(0).normal(0, 3, PLANE.shape) + (PLANE_TRUTH > 1)
    # Under both margins every label is too large for a block to predict it again.
    for block in (16, 24):
        overview = tiled(faint, block=block, **facts).overview(PLANE_SEEDS)
        overview.export(tmp_path / f"{block}.zarr", probabilities=tmp_path / f"p{block}.zarr")
    small, large = (zarr.load(tmp_path / f"p{block}.zarr/0") for block in (16, 24))
    np.testing.assert_allclose(small.sum(0), 1, atol=1e-3)
    assert np.quantile(np.abs(small - large), 0.99) < 0.04
    assert np.mean(zarr.load(tmp_path / "16.zarr/0") != zarr.load(tmp_path / "24.zarr/0")) < 0.01


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.slow
def test_a_large_image_without_edges_is_split_in_blocks_much_as_in_memory(masked):
    random = np.random.default_rng(0)
    clouds = ndimage.zoom(random.normal(0, 20, (50, 50)), 30, order=1) + random.normal(0, 3, (1500, 1500))
    seeds = np.zeros(clouds.shape, np.uint8)
    seeds[300, 200:500], seeds[800:1200, 400], seeds[700, 900:1300] = 1, 2, 3
    mask = (random.random(clouds.shape) > 0.02) & (clouds < 45) if masked else None
    segmenter = TiledSegmenter(clouds, mask=mask, block=256, memory="2GB")
    assert segmenter.plan.factors == (2, 2)
    assert worst_dice(segmenter.overview(seeds).refine(), segment(clouds, seeds, mask=mask).labels) > 0.85


@pytest.mark.parametrize("click", [0, 3])
def test_in_a_large_image_labels_cross_no_wall_and_reach_no_island(click):
    seeds, mask = np.zeros((1500, 1500), np.uint8), np.ones((1500, 1500), bool)
    seeds[700, 690], seeds[50, 1400], seeds[104, 104] = 1, 2, click
    expected = np.where(np.arange(1500) < 701, 1, 2) * mask
    mask[:, 701] = mask[101:108, 101:108] = False
    mask[102:107, 102:107], expected[102:107, 102:107] = True, click
    result = segment(np.zeros(mask.shape, np.uint8), seeds, mask=mask)
    np.testing.assert_array_equal(result.labels, expected * mask)
    assert result.unreached_pixels == (0 if click else 25)


def specks():
    """Discs about the size of a coarse pixel, each with its own label, on 1."""
    truth = np.ones((160, 200), np.uint16)
    centres = [(y, x) for y in range(14, 150, 19) for x in range(13, 190, 21)]
    for label, centre in enumerate(centres, 2):
        truth[draw.disk(centre, 5)] = label
    return 50.0 * (truth > 1) + np.random.default_rng(0).normal(0, 4, truth.shape), truth, centres


@pytest.mark.parametrize("target", ["objects", "regions"])
@pytest.mark.parametrize("lift", [np.s_[:], np.s_[None]])
def test_cells_too_small_for_the_coarse_grid_are_found_from_clicks(target, lift):
    image, truth, centres = specks()
    seeds = np.zeros_like(truth)
    seeds[1, :40] = 1
    seeds[*np.transpose(centres)] = np.arange(2, len(centres) + 2)
    labels = tiled(image[lift], coarse_pixels=600).overview(seeds[lift], target=target, background=1).refine()
    assert worst_dice(labels, segment(image, seeds, target=target, background=1).labels) > 0.97
    assert worst_dice(labels, truth * (truth > 1)) > 0.85


def test_cells_wider_than_the_margin_come_whole_from_the_coarse_level():
    labels = tiled(PLANE, block=16).overview(PLANE_SEEDS, target="objects", background=1).refine()
    assert worst_dice(labels, PLANE_TRUTH * (PLANE_TRUTH > 1)) > 0.98


def test_one_classifier_serves_blocks_that_hold_no_seed():
    image, truth, _ = specks()
    seeds = np.zeros_like(truth)
    seeds[:45, :45] = 1 + (truth[:45, :45] > 1)
    labels = tiled(image, coarse_pixels=300).overview(seeds, target="classes").refine()
    assert worst_dice(labels, segment(image, seeds, target="classes").labels) > 0.99
    assert worst_dice(labels, 1 + (truth > 1)) > 0.9


def test_many_classes_get_a_coarser_level_in_the_same_memory():
    segmenter, seeds = TiledSegmenter(np.zeros((500, 500)), memory="450MB"), np.zeros((500, 500), np.uint8)
    assert segmenter.plan.whole
    seeds[::40, 250] = np.arange(1, 14)
    assert segmenter.overview(seeds, target="classes").coarse.labels.shape == segmenter.plan.shape == (250, 250)


def test_many_regions_need_no_more_memory_than_two():
    segmenter, seeds = TiledSegmenter(np.zeros((400, 400)), memory="450MB"), np.zeros((400, 400), np.uint8)
    seeds[::10, 200] = np.arange(1, 41)
    assert segmenter.overview(seeds).coarse.labels.shape == (400, 400)


def test_numpy_dask_and_zarr_agree():
    colour = np.stack([PLANE, 255 - PLANE], -1)
    expected = tiled(colour, channel_axis=-1).overview(PLANE_SEEDS).refine()
    for wrap in (dask.array.from_array, lambda array, chunks: zarr.create_array({}, data=array, chunks=chunks)):
        overview = tiled(wrap(colour, (40, 25, 1)), channel_axis=-1).overview(wrap(PLANE_SEEDS, (33, 50)))
        np.testing.assert_array_equal(overview.refine(), expected)


def test_a_pyramid_is_read_coarse_and_a_region_fine():
    image, seeds, truth = balls((601, 703))
    levels = [Watched(image), Watched(image[1::2, 1::2]), Watched(image[2::4, 2::4][:150, :175])]
    segmenter = tiled(levels, coarse_pixels=30_000)
    assert (segmenter.plan.level, segmenter.plan.factors, segmenter.plan.shape) == (2, (4, 4), (150, 175))
    coarse_seeds = seeds[:600, :700].reshape(150, 4, 175, 4).max((1, 3))
    overview = segmenter.overview(coarse_seeds)
    assert [level.read.any() for level in levels] == [False, False, True]
    levels[2].read[:] = False
    segmenter.overview(seeds)
    assert not levels[2].read.any()
    overview.refine(np.s_[:1, :1])  # the first call also samples the scale
    levels[0].read[:] = False
    assert np.mean(overview.refine(np.s_[30:90, 150:300]) != truth[30:90, 150:300]) < 0.002
    assert 0 < levels[0].read.mean() < 0.05
    assert worst_dice(overview.refine(), truth) > 0.99


def test_plain_blocks_do_not_read_the_image():
    image = Watched(balls((600, 700))[0])
    overview = tiled(image, coarse_pixels=30_000).overview(balls((600, 700))[1], background=1)
    overview.refine(np.s_[:8, :8])
    image.read[:] = False
    assert not overview.refine(np.s_[96:160, 608:672]).any()
    assert not image.read.any()


def test_seeds_that_share_a_coarse_pixel_all_survive():
    seeds = PLANE_SEEDS.astype(np.uint32)
    seeds[90, 30:33] = [8, 9, 4_000_000_000]
    overview = tiled(PLANE).overview(seeds)
    assert set(np.unique(overview.coarse.labels)) == set(np.unique(seeds[seeds > 0]))
    np.testing.assert_array_equal(overview.refine()[seeds > 0], seeds[seeds > 0])


def test_masks_and_nans(tmp_path):
    image, mask = PLANE.astype(np.float32), np.ones(PLANE.shape, bool)
    image[20:23, 140:145], mask[100:, :40] = np.nan, False
    done = tiled(image, mask=mask).overview(PLANE_SEEDS, background=1).export(tmp_path / "o.zarr")
    labels, expected = zarr.load(tmp_path / "o.zarr/0"), segment(image, PLANE_SEEDS, mask=mask, background=1)
    assert (done.invalid_pixels, done.unreached_pixels) == (15, 0)
    assert worst_dice(labels, expected.labels) > 0.99
    labels = tiled(image, mask=mask).overview(PLANE_SEEDS).refine()
    np.testing.assert_array_equal(labels == 0, ~mask | np.isnan(image))
    np.testing.assert_array_equal(tiled(np.ma.array(PLANE, mask=~mask)).overview(PLANE_SEEDS).refine() == 0, ~mask)


@pytest.mark.parametrize("wall", [59, 60, 61])
@pytest.mark.parametrize("gap", [1, 10])
def test_labels_do_not_jump_a_thin_wall_of_the_mask(tmp_path, wall, gap):
    seeds, mask = np.zeros(PLANE.shape, np.uint8), np.ones(PLANE.shape, bool)
    seeds[70, wall - gap], seeds[20, wall + gap], mask[:, wall], mask[:, 130] = 1, 2, False, False
    done = tiled(np.zeros(PLANE.shape), mask=mask).overview(seeds).export(tmp_path / "o.zarr")
    expected = segment(np.zeros(PLANE.shape), seeds, mask=mask)
    np.testing.assert_array_equal(zarr.load(tmp_path / "o.zarr/0"), expected.labels)
    assert done.unreached_pixels == expected.unreached_pixels == 150 * 39


@pytest.mark.parametrize(
    "prior",
    [
        SurePrior(PLANE_TRUTH),
        {7: (PLANE_TRUTH == 7) * np.uint8(230) + np.uint8(1), 300: (PLANE_TRUTH == 300) * np.uint8(230)},
        np.stack([label == PLANE_TRUTH for label in (1, 7, 300)]),
    ],
)
def test_a_prior_decides_where_the_image_is_blank(prior):
    options, blank = {"prior": prior, "prior_weight": np.full(PLANE.shape, 2.0)}, np.zeros(PLANE.shape)
    labels = tiled(blank).overview(PLANE_SEEDS, **options).refine()
    assert worst_dice(labels, segment(blank, PLANE_SEEDS, **options).labels) > 0.995


def test_a_stroke_overturns_a_prior_in_blocks_far_from_it():
    wrong = np.where(PLANE_TRUTH == 7, 1, PLANE_TRUTH)
    labels = tiled(PLANE, block=16).overview(PLANE_SEEDS * (PLANE_SEEDS == 7), prior=SurePrior(wrong)).refine()
    assert worst_dice(labels, PLANE_TRUTH) > 0.98


def test_an_object_of_the_prior_too_small_for_the_coarse_grid_is_kept():
    rough = PLANE_TRUTH.copy()
    rough[20:22, 140] = 5
    overview = tiled(PLANE).overview(0 * PLANE_SEEDS, prior=SurePrior(rough), prior_weight=100)
    assert 5 not in overview.coarse.label_values
    np.testing.assert_array_equal(overview.refine(), rough)


def test_soft_seeds_are_forgiven():
    seeds = PLANE_SEEDS.copy()
    seeds[2, 100] = 7
    assert tiled(PLANE).overview(seeds, seed_weight=0.01).refine()[2, 100] == 1
    assert tiled(PLANE).overview(seeds).refine()[2, 100] == 7


def test_progress_rises_on_the_calling_thread_and_cancel_stops():
    seen, cancel = [], threading.Event()
    overview = tiled(IMAGE).overview(SEEDS, progress=lambda share: seen.append((share, threading.get_ident())))
    assert seen == sorted(seen)
    assert (seen[-1][0], {thread for _, thread in seen}) == (1, {threading.get_ident()})
    with pytest.raises(Cancelled):
        overview.refine(progress=lambda share: share > 0.2 and cancel.set(), cancel=cancel)


@pytest.mark.parametrize("shape", [(1000, 1000, 1000), (40, 8000, 8000), (100_000, 80_000)])
def test_the_plan_fits_the_memory(shape):
    plan = TiledSegmenter(np.broadcast_to(0, shape), memory="2GB").plan
    assert 0.1e9 < plan.bytes <= 1.6e9
    assert plan.threads * plan.block_bytes + plan.bytes // 3 <= 1.6e9


def test_thick_slices_are_coarsened_last():
    assert tiled(IMAGE, spacing=(6, 1, 1), coarse_pixels=30_000).plan.factors == (1, 3, 3)


def test_bad_input_is_refused_before_anything_is_read():
    image = Watched(IMAGE)
    with pytest.raises(ValueError, match="shape of seeds"):
        tiled(image).overview(SEEDS[1:])
    with pytest.raises(ValueError, match="tolerance"):
        tiled(image).overview(SEEDS, tolerance=2)
    with pytest.raises(ValueError, match="shape of prior"):
        tiled(image).overview(SEEDS, prior=SEEDS[1:])
    with pytest.raises(ValueError, match="channel_axis"):
        tiled(np.zeros((2, 3, 4, 5)))
    with pytest.raises(MemoryError, match="One block"):
        TiledSegmenter(np.broadcast_to(0, (999, 999, 999)), block=512, memory="1GB")
    assert not image.read.any()


def test_sizes():
    assert [parse_memory(size) for size in ("2GB", "1.5 GiB", "800m", 3e9, 123)] == [2e9, 1.5 * 2**30, 8e8, 3e9, 123]


def test_a_segmentation_is_the_same_prior_in_blocks_as_in_memory():
    rows, columns = np.indices((120, 160))
    image = (rows // 40 * 4 + columns // 40).astype(np.float32)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[20::40, 20::40] = np.arange(1, 13).reshape(3, 4)
    earlier = segment(image, seeds, prior=None, background=1)
    expected = segment(image, 0 * seeds, prior=earlier).labels
    assert expected[20, 20] == 1, "the background keeps its value"
    np.testing.assert_array_equal(tiled(image).overview(0 * seeds, prior=earlier).refine(), expected)
