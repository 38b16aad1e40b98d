"""What the network is shown of a stroke that corrects a label image."""

import math
from collections.abc import Sequence

import numpy as np

from ..._grid.boxes import Box, extent, widen
from ..._runtime.arrays import Array, Bools, Integers
from .cues import Task
from .prompts import Prompts

#: The indices of a correction: the stroke's label; the labels that it strikes, and other labels' strokes; the rest.
OWN, STRUCK, REST = 1, 2, 3
# The first box reaches this many times as far as the nearest outline, and at least so many of the finest pixels.
_REACH = 2.5
_LEAST_REACH = 12


def correction_prompts(own: Bools, labels: Array, struck: Sequence[int], strokes: Integers, label: int) -> Prompts:
    """Reduce a label image and all its strokes to their roles for a stroke of `label`, which has the pixels `own`."""
    rough = np.full(labels.shape, REST, np.uint16)
    for value in struck:
        np.copyto(rough, STRUCK, where=labels == value)
    np.copyto(rough, OWN, where=own)
    seeds = np.zeros(labels.shape, np.uint16)
    np.copyto(seeds, STRUCK, where=strokes != 0)
    np.copyto(seeds, OWN, where=strokes == label)
    return Prompts(seeds, STRUCK, rough=rough)


def correction_task(*, erases: bool) -> Task:
    """The task of a stroke, which `erases` if its label is the background."""
    return Task(has_background=True, objects=False, corrects=True, erases=erases)


def first_box(labels: Array, stroke: Box, spacing: Sequence[float]) -> Box:
    """Give the box in which to look first for the mistake round a stroke, from how far it is to an outline."""
    reach = float(_LEAST_REACH)
    while True:
        box = widen(stroke, [math.ceil(reach / step) for step in spacing], labels.shape)
        near = labels[widen(stroke, [math.ceil(reach / _REACH / step) for step in spacing], labels.shape)]
        if extent(box) == labels.shape or near.min() != near.max():
            return box
        reach *= 1.3
