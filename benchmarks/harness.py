"""What the benchmarks share: the data folder's own modules, large images, and a stopwatch."""

import argparse
import importlib
import sys
import time
from pathlib import Path

import numpy as np
from skimage import data


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder of cases; corpus.py and reference.py lie beside it")
    return arguments


def beside(folder, name):
    """Import a module that comes with the data."""
    sys.dont_write_bytecode = True
    sys.path.append(str(folder.resolve().parent))
    return importlib.import_module(name)


def case(folder, suite, name):
    return next(each for each in beside(folder, "corpus").cases(suite, folder) if each.name.startswith(name))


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
