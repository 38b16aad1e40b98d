"""Time the default pipeline beside its peers, and measure peak memory. Run it on an otherwise idle Linux machine.

Every measurement has a fresh process. Ours is the best of three calls, labels and one probability plane in hand. The
random walker runs once in each mode, and a mode is stopped as soon as it is behind the best so far.
"""

import dataclasses
import functools
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import peers as other_tools
from cases import Case
from corrections import dab
from harness import case, parser, retina, row, table, timed
from scipy import ndimage
from skimage import segmentation

from napari_transduction import Kernel, Segmenter, segment, touch_up, warm_up


def made(image, seeds, spacing=None):
    channel_axis = -1 if image.ndim > seeds.ndim else None
    return Case(image, seeds, seeds, spacing, channel_axis)


def mirrored(sample, shape):
    """Mirror a case out to a larger shape, which keeps its noise and detail, as enlarging would not."""
    extra = [(0, new - old) for new, old in zip(shape, sample.seeds.shape, strict=True)]
    image = np.pad(sample.image, extra + [(0, 0)] * (sample.image.ndim - len(shape)), "symmetric")
    return made(image, np.pad(sample.seeds, extra, "symmetric"), sample.spacing)


def grey(sample):
    return made(sample.image[..., 1].copy(), sample.seeds)


def fundus():
    return made(*retina())


def ct():
    return case(folder, "tumours", "STS_002_CT")


INPUTS = {
    "ultrasound": lambda: case(folder, "ultrasound", "benign_001"),
    "photograph": lambda: case(folder, "regions", "image_0001"),
    "retina, grey": lambda: grey(fundus()),
    "retina, colour": fundus,
    "large, grey": lambda: grey(mirrored(fundus(), (2828, 2828))),
    "large, colour": lambda: mirrored(fundus(), (2828, 2828)),
    "MR": lambda: case(folder, "tumours", "STS_002_MR"),
    "CT": ct,
    "MR, two channels": lambda: case(folder, "tumours", "brats_2013_pat0001"),
    "chest CT, five labels": lambda: case(folder, "chest", "LUNG"),
}


def ours(sample, **options):
    result = segment(sample.image, sample.seeds, spacing=sample.spacing, channel_axis=sample.channel_axis, **options)
    return result.labels, result.probability(result.label_values[-1])


def walker(sample, mode):
    with warnings.catch_warnings(action="ignore"):
        spacing = sample.spacing and np.divide(sample.spacing, min(sample.spacing))
        options = {"mode": mode, "spacing": spacing, "channel_axis": sample.channel_axis, "return_full_prob": True}
        return segmentation.random_walker(sample.image, sample.seeds, **options).argmax(0)


def _measure(pipe, repeats):
    def kilobytes(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    call, sample, arguments, options = pipe.recv()
    middle = np.zeros([32] * sample.seeds.ndim, np.uint8)
    middle[..., 5, 5], middle[..., 25, 25] = 1, 2
    small = np.random.default_rng(0).random(middle.shape + sample.image.shape[middle.ndim :]).astype(sample.image.dtype)
    warm_up()
    call(
        dataclasses.replace(
            sample,
            image=small + np.eye(32, dtype=small.dtype)[(...,) + (None,) * (small.ndim - middle.ndim)],
            seeds=middle,
        ),
        *arguments,
    )
    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    pipe.send(None)
    first, _ = timed(lambda: bool(len(call(sample, *arguments, **options))), 1)
    peak = 1024 * (kilobytes("VmHWM") - before) / sample.seeds.size
    pipe.send(
        (min([first] + [timed(lambda: call(sample, *arguments, **options), 1)[0] for _ in range(repeats - 1)]), peak)
    )


def measure(call, sample, *arguments, repeats=3, limit=None, **options):
    """Seconds and peak bytes a pixel of ``call(sample, ...)`` in a new process; infinite past `limit` seconds."""
    context = multiprocessing.get_context("spawn")
    pipe, other = context.Pipe()
    process = context.Process(target=_measure, args=(other, repeats))
    process.start()
    other.close()
    pipe.send((call, sample, arguments, options))
    pipe.recv()
    figures = pipe.recv() if pipe.poll(limit) else (np.inf, np.inf)
    process.terminate()
    process.join()
    return figures


def fastest_walker(sample):
    image = sample.image.astype(np.float64)
    sample, best = dataclasses.replace(sample, image=(image - image.min()) / np.ptp(image)), (np.inf, np.inf, "")
    for mode in ("cg_mg", "cg_j", "bf") if sample.seeds.ndim == 2 else ("cg_mg", "cg_j"):
        best = min(best, (*measure(walker, sample, mode, repeats=1, limit=min(best[0], 3600)), mode))
    return best


def peers():
    table(
        "image",
        "megapixels",
        "ours, s",
        "bytes a pixel",
        "walker, s",
        "its bytes",
        "ratio",
        "watershed, s",
        "GrowCut, s",
    )
    for name in inputs:
        sample = INPUTS[name]()
        (seconds, peak), (theirs, their_peak, mode) = measure(ours, sample), fastest_walker(sample)
        others = [
            measure(tool, sample, setting, repeats=1)[0]
            for tool, setting in ((other_tools.watershed, ("gradient", 1)), (other_tools.growcut, 0.0))
        ]
        size = sample.seeds.size / 1e6
        row(name, size, seconds, round(peak), f"{theirs:.3g} ({mode})", round(their_peak), theirs / seconds, *others)


def corrections():
    table("image", "stroke, s", "erasure, s", "walker, s", "ratio", "largest difference from a fresh solve")
    for name in ("retina, grey", "retina, colour", "CT"):
        sample, seconds, difference = INPUTS[name](), {True: [], False: []}, 0.0
        live = Segmenter(sample.image, spacing=sample.spacing, channel_axis=sample.channel_axis)
        seeds, rng = sample.seeds.copy(), np.random.default_rng(0)
        live.segment(seeds)
        for turn in range(9):
            if painting := turn % 3 < 2:
                *depth, y, x = rng.integers(np.array(seeds.shape) * 0.8)
                stroke = (*depth, slice(y, y + 4), slice(x, x + 25))
            seeds[stroke] = painting * (1 + turn % 2)
            took, plane = timed(lambda: live.segment(seeds).probability(2), 1)  # noqa: B023
            seconds[painting].append(took)
            difference = max(difference, float(np.abs(plane - ours(dataclasses.replace(sample, seeds=seeds))[1]).max()))
        stroke, erasure, theirs = (
            float(np.median(seconds[True])),
            float(np.median(seconds[False])),
            fastest_walker(sample)[0],
        )
        row(name, stroke, erasure, theirs, theirs / max(stroke, erasure), difference)


def touch_ups():
    """Ten dabs on the chest, each in the largest error."""
    table("touch-up, median s", "slowest", "walker, s", "ratio to the median", "to the slowest")
    sample = case(folder, "chest", "")
    labels = segment(sample.image, sample.seeds, **sample.facts, background=sample.background).labels
    seeds, seconds = sample.seeds, []
    for _ in range(10):
        earlier, (seeds, _) = seeds, dab(sample, seeds, np.where(labels == 0, sample.background, labels))
        call = functools.partial(touch_up, sample.image, labels, seeds * (seeds != earlier))
        took, result = timed(functools.partial(call, background=sample.background, **sample.facts), 2)
        labels = result.labels
        seconds.append(took)
    median, theirs = float(np.median(seconds)), fastest_walker(sample)[0]
    row(median, max(seconds), theirs, theirs / median, theirs / max(seconds))


def cells():
    """About a thousand clicked nuclei, or cells with walls, in a mosaic of a real case."""
    for suite, name, shape in (("nuclei", "27c30f", (1280, 1280)), ("neurites", "00", (1420, 1420))):
        sample = case(folder, suite, name)
        mosaic = mirrored(sample, shape)
        ground = mosaic.seeds == (sample.background or -1)
        clicks = ndimage.label((mosaic.seeds > 0) & ~ground, np.ones((3, 3)))[0]
        many, two = (
            np.where(clicks, clicks + 1, ground),
            np.where(clicks, 2 if sample.background else 1 + clicks % 2, ground),
        )
        yield (
            suite,
            made(mosaic.image, many.astype(np.uint16)),
            made(mosaic.image, two.astype(np.uint16)),
            sample.background,
        )


def labels():
    table("image", "labels", "target", "seconds", "bytes a pixel", "walker, s", "ratio", "one more click, s", "ratio")
    for name, many, two, background in cells():
        theirs = fastest_walker(two)[0]
        for options in ({}, {"target": "objects", "background": background}):
            seconds, peak = measure(ours, many, **options)
            live, seeds, rng, clicks = Segmenter(many.image), many.seeds.copy(), np.random.default_rng(0), []
            live.segment(seeds, **options)
            for _ in range(5):
                seeds.flat[rng.integers(seeds.size)] = seeds.max() + 1
                clicks.append(timed(lambda: live.segment(seeds, **options), 1)[0])  # noqa: B023
            click, target = float(np.median(clicks)), options.get("target", "default")
            row(name, many.seeds.max(), target, seconds, round(peak), theirs, theirs / seconds, click, theirs / click)


def sizes():
    table("image", "megapixels", "seconds", "seconds a megapixel", "bytes a pixel")
    for name, sample, shape in (
        *(("retina, colour", fundus(), (side, side)) for side in (1024, 3240)),
        *(("CT", ct(), shape) for shape in ((48, 143, 161), (103, 308, 347), (200, 512, 512))),
    ):
        seconds, peak = measure(ours, mirrored(sample, shape), repeats=2)
        row(name, np.prod(shape) / 1e6, seconds, seconds / np.prod(shape) * 1e6, round(peak))


def bands():
    table("what is free", "share of pixels", "default, s", "paper kernel, s")
    sample = mirrored(fundus(), (2048, 2048))
    radius = np.hypot(*(np.indices((2048, 2048)) - 1024))
    rings = {width: np.select([radius < 700 - width, radius > 700 + width], [2, 1]) for width in (600, 100, 10)}
    jobs = [("a band", made(sample.image, ring.astype(np.uint8)), {}) for ring in rings.values()]
    jobs += [("a mask", sample, {"mask": np.indices(radius.shape).max(0) < side}) for side in (2048, 1024, 512)]
    for name, job, options in jobs:
        share = float(np.mean((job.seeds == 0) & options.get("mask", True)))
        row(
            name,
            share,
            *(measure(ours, job, **options, **more)[0] for more in ({}, {"kernel": Kernel.paper(), "prior": None})),
        )


def threads():
    counts = [count for count in (1, 2, 4, 8, 16) if count <= os.cpu_count()]
    table("image", "kernel", *(f"{count}, s" for count in counts), "gain")
    for name in ("retina, colour", "CT", "large, grey"):
        for kernel, options in (("default", {}), ("radius 1", {"kernel": Kernel(sigma_c=10), "prior": None})):
            seconds = []
            for count in counts:
                os.environ["NUMBA_NUM_THREADS"] = str(count)
                seconds.append(measure(ours, INPUTS[name](), **options)[0])
            del os.environ["NUMBA_NUM_THREADS"]
            row(name, kernel, *seconds, seconds[0] / seconds[-1])


def start():
    def run(imports, call, repeats=5, **environment):
        image = "import numpy as np; a = np.random.default_rng(0).random((64, 64)); s = np.zeros((64, 64), int)"
        code = f"{imports}; {image}; a[:32] += 2; s[5, 5] = 1; s[50, 50] = 2; {call}(a / 3, s)"
        command = [sys.executable, "-W", "ignore", "-c", code]
        return timed(lambda: subprocess.run(command, check=True, env=os.environ | environment), repeats)[0]

    table("import and a first 64 × 64 solve", "seconds")
    row("scikit-image", run("from skimage.segmentation import random_walker", "random_walker"))
    row("ours", run("from napari_transduction import segment", "segment"))
    with tempfile.TemporaryDirectory() as empty:
        row(
            "ours, the first time ever",
            run("from napari_transduction import segment", "segment", 1, NUMBA_CACHE_DIR=empty),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, corrections, touch_ups, labels, sizes, bands, threads, start)}
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=parts, default=parts)
    command.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS, help="the images for `peers`")
    arguments = command.parse_args()
    folder, inputs = arguments.data, arguments.inputs
    warm_up()
    for name in arguments.parts:
        parts[name]()
