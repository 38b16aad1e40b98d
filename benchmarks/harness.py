"""What the benchmarks share: the folder of cases, a large image, a stopwatch and tables."""

import argparse
import time
from pathlib import Path

import cases
import numpy as np
from skimage import data


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder of cases, as cases.py describes it")
    return arguments


def case(folder, suite, prefix):
    return next(cases.load(folder, suite, prefix))


def retina():
    """A megapixel of scikit-image's fundus photograph, with strokes on the optic disc and round it."""
    image = data.retina()[200:1224, 100:1124]
    seeds = np.zeros(image.shape[:2], np.uint8)
    seeds[400:500, 120:126] = 2
    seeds[800:806, 300:800] = seeds[120:126, 300:800] = seeds[300:700, 400:406] = 1
    return image, seeds


def timed(call, repeats=3):
    """The least seconds of some calls, and the last one's result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def table(*heads):
    print()
    row(*heads)
    print("|---" * len(heads) + "|")


def row(*cells):
    print("|", " | ".join(f"{each:.3g}" if isinstance(each, float) else str(each) for each in cells), "|", flush=True)
