"""Score classes, models applied to other images, and finding the rest, beside a random forest."""

import time

import cases
import numpy as np
import peers
from harness import parser, row, table
from skimage import color, data

from napari_transduction import find_the_rest, learn, seeds_from_points, segment

CLASSES = ["histology", "vessels", "myelin", "superalloy"]
OBJECTS = ["nuclei", "particles", "phase_cells", "bacteria", "nuclei3d"]
#: The error of `peers.forest`, at the better of its settings, when it is taught on a suite's first case.
FOREST_TAUGHT_ONCE = {"histology": 47.5, "vessels": 41.0, "myelin": 52.0, "superalloy": 72.9}
CLICKS = 5
TAUGHT_IMAGES = 3


def suites(names):
    for suite in names:
        if not arguments.suites or suite in arguments.suites:
            yield suite, list(cases.load(arguments.data, suite))


def classes():
    """Each image from its own strokes."""
    forest = cases.classical_errors(arguments.data)
    table("suite", "error", "forest", "ratio")
    ratios = []
    for suite, loaded in suites(CLASSES):
        error = np.mean(
            [each.error(segment(each.image, each.seeds, target="classes", **each.facts).labels) for each in loaded]
        )
        ratios.append(error / forest[suite])
        row(suite, error, forest[suite], ratios[-1])
    row("geometric mean", "", "", np.exp(np.log(ratios).mean()))


def speed():
    """Seconds of processor time for a megapixel, features included. Set NUMBA_NUM_THREADS=1 to compare fairly."""
    table("megapixel of", "classes", "seconds", "forest", "times faster")
    for suite, (first, *_) in suites(CLASSES):
        image, seeds = (np.tile(each, (2, 2, 1)[: each.ndim])[:1000, :1000] for each in (first.image, first.seeds))
        case = cases.Case(image, seeds, seeds, channel_axis=first.channel_axis)
        ours = processor_seconds(segment, image, seeds, target="classes", **case.facts)
        theirs = processor_seconds(peers.forest, case, 16)
        row(suite, seeds.max(), ours, theirs, theirs / ours)


def channels():
    """Seconds of processor time for an image of 512 x 512 pixels."""
    table("channels", "seconds", "for each channel")
    rng = np.random.default_rng(0)
    stain = color.rgb2gray(data.immunohistochemistry()).astype(np.float32)
    seeds = np.zeros(stain.shape, np.uint8)
    seeds[::64, ::8] = 1 + (stain[::64, ::8] < 0.5)
    for count in (3, 20, 200):
        image = stain * rng.normal(size=(count, 1, 1)).astype(np.float32) + rng.random(
            (count, *stain.shape), np.float32
        )
        seconds = processor_seconds(segment, image, seeds, target="classes", channel_axis=0)
        row(count, seconds, seconds / count)


def processor_seconds(call, *positional, **keywords):
    seconds = []
    for _ in range(2):
        start = time.process_time()
        call(*positional, **keywords)
        seconds.append(time.process_time() - start)
    return min(seconds)


def transfer():
    """Each image from the strokes of its suite's first."""
    table("suite", "error", "forest", "ratio")
    for suite, (first, *others) in suites(CLASSES):
        model = learn([first.image], [first.seeds], target="classes", **first.facts)
        error = np.mean([each.error(segment(each.image, None, prior=model, **each.facts).labels) for each in others])
        row(suite, error, FOREST_TAUGHT_ONCE[suite], error / FOREST_TAUGHT_ONCE[suite])


def few_clicks(case):
    """Keep the background's strokes, and the clicks of a few objects at random."""
    objects = np.setdiff1d(case.seeds, [0, case.background])
    kept = np.random.default_rng(0).permutation(objects)[:CLICKS]
    return case.seeds * np.isin(case.seeds, [case.background, *kept])


def f1(case, labels):
    """Match objects at an intersection over union above one half. False ones mostly in unknown pixels are left out."""
    known = case.truth != 0
    truth = np.where(case.truth == case.background, 0, case.truth).astype(int)
    labels = labels.astype(int)
    pairs = np.zeros((truth.max() + 1, labels.max() + 1))
    np.add.at(pairs, (truth[known], labels[known]), 1)
    true_sizes = pairs.sum(1, keepdims=True)
    sizes = pairs.sum(0)
    matched = (pairs / np.maximum(true_sizes + sizes - pairs, 1) > 0.5)[1:, 1:]
    scored = (2 * sizes > np.bincount(labels.ravel()))[1:] | matched.any(0)
    return 2 * matched.sum() / (np.count_nonzero(true_sizes[1:]) + scored.sum())


def rest():
    """F1 from five clicks and the background's strokes, as the mean over the images."""
    table("suite", "objects", "F1")
    for suite, loaded in suites(OBJECTS):
        scores = []
        for case in loaded:
            seeds = few_clicks(case)
            found = find_the_rest(case.image, seeds, background=case.background, **case.facts)
            clicks = seeds_from_points(found.clicks(), seeds)
            scores.append(f1(case, segment(case.image, clicks, **case.options, **case.facts).labels))
        row(suite, sum(int(case.seeds.max()) - 1 for case in loaded), np.mean(scores))


def next_images():
    """F1 of a model from five clicks in each of the first three images, on the others. Colour is made grey."""
    table("suite", "taught on", "applied to", "F1")
    for suite, loaded in suites(OBJECTS):
        images = [each.image if each.channel_axis is None else each.image.mean(each.channel_axis) for each in loaded]
        count = min(TAUGHT_IMAGES, len(loaded) - 1)
        first = loaded[0]
        seeds = [few_clicks(each) for each in loaded[:count]]
        model = learn(images[:count], seeds, target="objects", background=first.background, spacing=first.spacing)
        scores = [
            f1(case, segment(image, None, prior=model, spacing=case.spacing).labels)
            for case, image in zip(loaded[count:], images[count:], strict=True)
        ]
        row(suite, count, len(scores), np.mean(scores))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classes, speed, channels, transfer, rest, next_images)}
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=parts, default=parts)
    command.add_argument("--suites", nargs="+")
    arguments = command.parse_args()
    for name in arguments.parts:
        parts[name]()
