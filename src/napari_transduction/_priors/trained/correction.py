"""What the network is shown of a stroke that corrects a label image."""

import math
from collections.abc import Sequence

import numpy as np

from ..._grid.boxes import Box, extent, widen
from ..._runtime.arrays import Integers
from .cues import Task
from .prompts import Prompts

#: The indices of a correction: the stroke's label; the labels that it strikes, and other labels' strokes; the rest.
OWN, STRUCK, REST = 1, 2, 3
# The first box reaches this many times as far as the nearest outline, and at least so many of the finest pixels.
_REACH = 2.5
_LEAST_REACH = 12


def correction_prompts(labels: Integers, strokes: Integers, label: int, struck: Sequence[int]) -> Prompts:
    """Reduce a label image and all the strokes on it to the roles that they have for a stroke of `label`."""
    rough = np.full(labels.shape, REST, np.uint16)
    for value in struck:
        rough[labels == value] = STRUCK
    rough[labels == label] = OWN
    seeds = np.zeros(labels.shape, np.uint16)
    seeds[strokes != 0] = STRUCK
    seeds[strokes == label] = OWN
    return Prompts(seeds, STRUCK, rough=rough)


def correction_task(*, erases: bool) -> Task:
    """The task of a stroke, which `erases` if its label is the background."""
    return Task(has_background=True, objects=False, corrects=True, erases=erases)


def first_box(rough: Integers, stroke: Box, spacing: Sequence[float]) -> Box:
    """Give the box in which to look first for the mistake round a stroke, from how far it is to an outline."""
    reach = float(_LEAST_REACH)
    while True:
        box = widen(stroke, [math.ceil(reach / step) for step in spacing], rough.shape)
        near = widen(stroke, [math.ceil(reach / _REACH / step) for step in spacing], rough.shape)
        if extent(box) == rough.shape or (rough[near] != STRUCK).any():
            return box
        reach *= 1.3
