"""Score `fill_between_slices` beside interpolating the outlines, and `propagate` beside keeping the first frame.

It uses only public names, so an earlier release can be scored with it.
"""

import dataclasses
import itertools
import time

import cases
import numpy as np
from harness import parser, row, table
from scipy import ndimage

from napari_transduction import fill_between_slices, propagate

VOLUMES = ("abdomen_mr", "cardiac", "chest", "mitochondria3d", "nuclei3d", "tumours")
#: This many slices are labelled, evenly from the first that holds an object to the last, unless that leaves no gaps.
LABELLED = 5


def tubes():
    """A straight tube that crosses the slices at a slant, and a winding one, both in noise."""
    rng = np.random.default_rng(0)
    z, y, x = np.ogrid[:49, :128, :128]
    paths = {"oblique tube": (64, 15 + 2 * z), "winding tube": (64 + 25 * np.sin(z / 4), 64 + 25 * np.cos(z / 7))}
    for name, (rows, columns) in paths.items():
        inside = np.hypot(y - rows, x - columns) < 9
        image = ndimage.gaussian_filter(inside.astype(float), 1) + rng.normal(0, 0.15, inside.shape)
        yield name, [cases.Case(image, None, inside.astype(np.uint8) + 1, background=1)]


def interpolate(labels, slices, background):
    """Shape-based interpolation of each label's signed distance."""
    filled = labels.copy()
    for first, last in itertools.pairwise(slices):
        deepest = np.zeros((last - first - 1, *labels.shape[1:]))
        shares = np.linspace(0, 1, last - first + 1)[1:-1, None, None]
        for label in np.setdiff1d(np.intersect1d(labels[first], labels[last]), background):
            ends = labels[[first, last]] == label
            (box,) = ndimage.find_objects(ndimage.maximum_filter(ends.any(0), 5).view(np.uint8))
            before, after = (
                ndimage.distance_transform_edt(end) - ndimage.distance_transform_edt(~end) for end in ends[:, *box]
            )
            depth = (1 - shares) * before + shares * after
            filled[first + 1 : last, *box][depth > deepest[:, *box]] = label
            np.maximum(deepest[:, *box], depth, out=deepest[:, *box])
    return filled


def filling(case):
    """Give the errors of ours and of interpolation on the slices in between, for the objects that were labelled."""
    truth = np.where(case.truth == 0, case.background, case.truth)
    used = np.flatnonzero((truth != case.background).any((1, 2)))
    slices = np.linspace(used[0], used[-1], min(LABELLED, 1 + (used[-1] - used[0]) // 3)).round().astype(int).tolist()
    seeds = np.zeros_like(truth)
    seeds[slices] = truth[slices]
    scored = case.truth * np.isin(case.truth, seeds[slices])
    scored[slices] = scored[: slices[0]] = scored[slices[-1] :] = 0
    judge = dataclasses.replace(case, truth=scored)
    options = case.facts | case.options | {"background": case.background}
    ours = fill_between_slices(case.image, seeds, slices, **options).labels
    results = ours, interpolate(seeds, slices, case.background)
    return [judge.error(np.where(each == 0, case.background, each)) for each in results]


def carrying(case):
    """Give the mean errors of ours and of the first frame's labels over the later frames, and CPU seconds a frame."""
    start = time.process_time()
    frames = propagate(case.image, case.seeds, background=case.background, **case.facts)
    results = np.array([result.labels for _, result in frames])
    seconds = (time.process_time() - start) / len(results)
    errors = []
    for labels, truth in zip(results[1:], case.truth[1:], strict=True):
        if np.isin(truth, [0, case.background], invert=True).any():
            judge = dataclasses.replace(case, truth=truth)
            errors.append([judge.error(np.where(each == 0, case.background, each)) for each in (labels, results[0])])
    return [*np.mean(errors, 0).tolist(), seconds]


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=["slices", "frames"], default=["slices", "frames"])
    arguments = command.parse_args()
    if "slices" in arguments.parts:
        table("volumes", "error", "interpolated")
        errors = []
        for name, suite in itertools.chain(((name, cases.load(arguments.data, name)) for name in VOLUMES), tubes()):
            errors.append(np.mean([filling(case) for case in suite], 0).tolist())
            row(name, *errors[-1])
        row("geometric mean of the real suites", *np.exp(np.log(errors[: len(VOLUMES)]).mean(0)).tolist())
    if "frames" in arguments.parts:
        table("movie", "error", "first frame kept", "seconds a frame")
        for name in sorted(cases.MOVIES):
            for case in cases.load(arguments.data, name):
                row(f"{name}/{case.name}", *carrying(case))
