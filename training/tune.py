"""Score each constant between the network and the solver at other values, on held-out cases and generated scenes."""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np

from napari_transduction import InputError, segment, touch_up
from napari_transduction._priors.trained import fusion, links, passes, ranking, search
from napari_transduction._runtime.arrays import Integers

from . import sources
from .generator import draw_scene
from .mistakes import point_out
from .scene import BACKGROUND, UNKNOWN, Scene
from .user import Painting, paint

#: Each constant's module, and the factors at which to try it.
CONSTANTS = {
    "TEMPERATURE": (fusion, (0.8, 1.25)),
    "PRIOR_WEIGHT": (fusion, (0.25, 4)),
    "CUT_RESISTANCE": (links, (0, 0.25, 4)),
    "PRECISION_POWER": (ranking, (0.1, 2)),
    "MOMENTUM": (passes, (0, 0.5, 1.5)),
    "CAUTION": (passes, (0, 0.5, 2, 3)),
    "SEED_ODDS": (passes, (3, 100)),
    "SEED_PITCH": (passes, (0.5, 2)),
    "TAIL": (search, (0.2, 5)),
    "WORTH_REPEATING": (search, (0.65, 2)),
}


def score(tasks: list[tuple[Scene, Painting]], dabs: int) -> str:
    """Give table cells: the mean error after `dabs` corrections, and the share of wrong pixels that were certain."""
    errors = []
    certain = []
    for scene, painting in tasks:
        image, _, spacing, _, mask = scene
        seeds, truth, background, task = painting
        options = {"target": "objects" if task.objects else "regions", "background": background or None}
        try:
            result = segment(image, seeds, channel_axis=0, spacing=spacing, mask=mask, **options)
        except InputError:  # only the background is painted
            continue
        known = truth != UNKNOWN
        first = np.maximum(result.labels, BACKGROUND)
        labels = _corrected(scene, first, truth, dabs)[known]
        wanted = truth[known]
        agreed, found, true = (
            np.bincount(v, minlength=truth.max() + 2) for v in (wanted[labels == wanted], labels, wanted)
        )
        objects = np.unique(seeds[seeds > BACKGROUND])
        errors.append(1 - np.mean(2 * agreed[objects] / np.maximum(found + true, 1)[objects]))
        if (wrong := first[known] != wanted).any():
            certain.append(np.mean(result.confidence[known][wrong] > 0.99))
    return f"{100 * np.mean(errors):.2f} | {100 * np.mean(certain):.1f}"


def _corrected(scene: Scene, labels: Integers, truth: Integers, dabs: int) -> Integers:
    """Point out one mistake after another to `touch_up`."""
    rng = np.random.default_rng(0)
    shape = (1, *truth.shape)[-3:]
    facts = {"background": BACKGROUND, "channel_axis": 0, "spacing": scene.spacing, "mask": scene.mask}
    for _ in range(dabs):
        if mistake := point_out(rng, labels.reshape(shape), truth.reshape(shape), (1.0, *scene.spacing)[-3:]):
            strokes = mistake.label * mistake.stroke.reshape(truth.shape)
            labels = touch_up(scene.image, labels * (labels != BACKGROUND), strokes, **facts).labels.clip(BACKGROUND)
    return labels


def main(words: list[str] | None = None) -> None:
    """Print a table."""
    parser = argparse.ArgumentParser("python -m training.tune", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of sources that training took")
    parser.add_argument("--ndim", type=int, choices=[2, 3], required=True)
    parser.add_argument("--scenes", type=int, default=200)
    parser.add_argument("--dabs", type=int, default=0, help="corrections through touch_up before the error is taken")
    parser.add_argument("--constants", nargs="+", choices=CONSTANTS, default=CONSTANTS)
    arguments = parser.parse_args(words)
    rng = np.random.default_rng(0)
    held_out = sources.Sources(sources.load(arguments.data, held_out=True), arguments.ndim)
    tasks = []
    while len(tasks) < arguments.scenes:
        painting = paint(rng, scene := draw_scene(rng, held_out))
        if painting and (painting.seeds > BACKGROUND).any():
            tasks.append((scene, painting))
    print("| constant | value | error, % | wrong and certain, % |\n|---|---|---|---|")
    print(f"| as shipped | | {score(tasks, arguments.dabs)} |", flush=True)
    for name in arguments.constants:
        module, factors = CONSTANTS[name]
        for value in np.multiply(factors, getattr(module, name)).tolist():
            with mock.patch.object(module, name, value):
                print(f"| {name} | {value:.3g} | {score(tasks, arguments.dabs)} |", flush=True)


if __name__ == "__main__":
    main()
