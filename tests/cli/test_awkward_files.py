"""Awkward input means the same to the command, and to blocks under a coarse level, as it does to `segment`."""

import functools

import numpy as np
import pytest
import tifffile
import zarr

from napari_transduction import TiledSegmenter, segment
from napari_transduction._cli import main

TRUTH = np.ones((40, 48), np.uint8)
TRUTH[9:30, 22:41] = 2
IMAGE = (40 * TRUTH + np.random.default_rng(0).integers(0, 5, TRUTH.shape)).astype(np.uint8)
SEEDS = np.zeros_like(TRUTH)
SEEDS[5:35, 6], SEEDS[20, 27:36] = 1, 2
SCORES = (TRUTH == 2).astype(np.float32)


def changed(array, where, value, dtype=None):
    array = array.astype(dtype or array.dtype)
    array[where] = value
    return array


def by_command(flags, capsys, image, seeds, **options):
    def saved(name, array):
        zarr.create_array(f"{name}.zarr", data=array, zarr_format=2)  # which keeps any type and byte order
        return f"{name}.zarr"

    flags = [saved("image", image), saved("seeds", seeds), *flags]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, dict):
            flags += [f"{flag}={label}={saved(label, plane)}" for label, plane in value.items()]
        else:
            flags += [f"{flag}={saved(name, value) if isinstance(value, np.ndarray) else value}"]
    try:
        status = main(["segment", *flags, "-o", "o.ome.tif", "--probabilities", "p.ome.tif"])
    except SystemExit as error:
        status = error.code
    said = capsys.readouterr().err
    if status:
        raise ValueError(said)
    labels, probabilities = (tifffile.imread(f"{name}.ome.tif") for name in "op")
    return labels.reshape(seeds.shape), probabilities.reshape(-1, *seeds.shape), said


def by_blocks(image, seeds, mask=None, **options):
    tiled = TiledSegmenter(image, mask=mask, block=16, coarse_pixels=seeds.size // 4 + 8)
    done = tiled.overview(seeds, **options).export("o.zarr", probabilities="p.zarr")
    assert not tiled.plan.whole
    return zarr.load("o.zarr/0"), zarr.load("p.zarr/0"), f"{done.invalid_pixels} NaN, {done.unreached_pixels} pixels"


@pytest.fixture(params=["command", "command in blocks", "coarse level"])
def solve(request, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if request.param == "coarse level":
        return by_blocks
    return functools.partial(by_command, ["--block", "16"] if "blocks" in request.param else [], capsys)


FLAT_SEEDS = changed(changed(np.zeros((20, 20), np.uint8), (10, 3), 1), (10, 16), 2)
ISLAND = changed(np.ones(TRUTH.shape, bool), np.s_[:, 45], False)
OUTSIDE = changed(np.ones(TRUTH.shape, bool), np.s_[:, 43:], False)
SPECK = changed(changed(np.ones(TRUTH.shape, bool), np.s_[34:37, 14:17], False), (35, 15), True)
STRAY = changed(SEEDS, np.s_[:, 43], 3)
ACCEPTED = {
    "one value": (np.zeros((20, 20)), FLAT_SEEDS, {}),
    "NaN and infinity": (changed(changed(IMAGE, np.s_[2:5, 10:13], np.nan, float), (35, 35), np.inf), SEEDS, {}),
    "all seeded": (IMAGE, TRUTH, {}),
    "island": (IMAGE, SEEDS, {"mask": ISLAND}),
    "an island of one pixel": (IMAGE, SEEDS, {"mask": SPECK}),
    "NaN in the mask": (IMAGE, SEEDS, {"mask": np.where(OUTSIDE, 1, np.nan)}),
    "island under a prior": (IMAGE, SEEDS, {"mask": ISLAND, "prior": SCORES}),
    "a stroke just outside the mask": (IMAGE, STRAY, {"mask": OUTSIDE}),
    "a stroke on NaNs": (np.where(OUTSIDE, IMAGE, np.nan), STRAY, {}),
    "the highest label": (IMAGE, np.uint32([0, 7, 4_000_000_000])[SEEDS], {}),
    "whole floats": (IMAGE, SEEDS.astype(float), {}),
    "prior to 255": (IMAGE, SEEDS, {"prior": np.uint8(255 * SCORES)}),
    "prior as a mask": (IMAGE, 0 * SEEDS, {"prior": SCORES > 0}),
    "prior of an unpainted label": (IMAGE, SEEDS * (SEEDS == 1), {"prior": {9: SCORES}}),
    "infinite weight": (IMAGE, SEEDS, {"prior": SCORES, "prior_weight": np.inf}),
    "infinite weights": (IMAGE, SEEDS, {"prior": SCORES, "prior_weight": np.full(TRUTH.shape, np.inf)}),
    "bool": (TRUTH == 2, SEEDS, {}),
    "signed": ((IMAGE - 100.0).astype(np.int8), SEEDS.astype(np.int64), {}),
    "float16": (IMAGE.astype(np.float16), SEEDS.astype(np.float16), {}),
    "byte-swapped": (IMAGE.astype(">u2"), SEEDS.astype(">i4"), {"mask": OUTSIDE.astype(">f4")}),
    "not contiguous": (IMAGE.T[::-1], SEEDS.T[::-1], {}),
    "three slices": (np.stack([IMAGE] * 3), np.stack([SEEDS] * 3), {}),
    "an axis of length 1": (IMAGE[None], SEEDS[None], {}),
    "one row": (IMAGE[20:21], SEEDS[20:21], {}),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_accepted(solve, name):
    image, seeds, options = ACCEPTED[name]
    image, seeds = image.view(), seeds.view()
    image.flags.writeable = seeds.flags.writeable = False
    expected = segment(image, seeds, **options)
    labels, probabilities, said = solve(image, seeds, **options)
    # From a coarse level the network sees another image, so where nothing marks the outline it may lie elsewhere.
    moved = 0 if solve is not by_blocks else 0.15 if name == "one value" else 0.025
    assert np.mean(labels != expected.labels) <= moved
    np.testing.assert_array_equal(labels == 0, expected.labels == 0)
    assert probabilities.shape == expected.probabilities.shape
    np.testing.assert_allclose(probabilities.sum(0), expected.probabilities.sum(0), atol=1e-3)
    assert not expected.invalid_pixels or f"{expected.invalid_pixels} NaN" in said
    assert not expected.unreached_pixels or f"{expected.unreached_pixels} pixels" in said


@pytest.mark.parametrize(
    ("seeds", "options", "message"),
    [
        (0 * SEEDS, {}, "no seeds. Click"),
        (SEEDS == 1, {"background": 1}, "Only label 1 is painted"),
        (STRAY * (STRAY != 2), {"mask": OUTSIDE}, "Paint"),
        (changed(SEEDS, (0, 0), -1, int), {}, "use mask"),
        (changed(SEEDS, (0, 0), 0.5, float), {}, "whole numbers"),
        (changed(SEEDS, (0, 0), np.nan, float), {}, "whole numbers"),
        (SEEDS[1:], {}, "shape"),
        (SEEDS, {"mask": 0 * SEEDS}, "mask leaves no pixel"),
        (SEEDS, {"prior": changed(SCORES, (3, 3), -0.9)}, "logits"),
        (SEEDS, {"prior": changed(SCORES, (3, 3), np.nan)}, "prior holds NaNs"),
        (SEEDS, {"prior": SCORES[1:]}, "prior.* shape|shape of prior"),
        (SEEDS, {"prior": SCORES, "prior_weight": changed(1 + SCORES, (3, 3), -1)}, "prior_weight must be"),
        (SEEDS, {"prior": SCORES, "prior_weight": changed(SCORES, (3, 3), np.nan)}, "prior_weight must be"),
        (SEEDS, {"trust": 0}, "trust must be"),
        (SEEDS, {"seed_weight": -1}, "seed_weight must be"),
        (SEEDS, {"tolerance": np.nan}, "tolerance must be"),
    ],
)
def test_refused(solve, tmp_path, seeds, options, message):
    with pytest.raises(ValueError, match=message):
        solve(IMAGE, seeds, **options)
    assert not list(tmp_path.glob("[.op].*"))
