"""Moving the outline between two labels along their probability, with no new solve."""

from copy import copy
from dataclasses import replace

import numpy as np

from .measure import measure
from .request import Answer

EVEN = 0.5


def has_cutoff(answer: Answer | None) -> bool:
    """Tell whether an answer is exact, has two labels, and is of one frame alone."""
    return answer is not None and len(answer.probabilities) == 2 and len(answer.request.frames) == 1


def cut(answer: Answer, cutoff: float) -> Answer:
    """Give the object the pixels where its probability is over `cutoff`. It is the higher of two painted labels."""
    if answer.result is None or not has_cutoff(answer):
        return answer
    solved = answer.result.labels
    if cutoff == EVEN and answer.labels is solved:
        return answer
    background = answer.request.settings.background
    other, label = sorted(answer.probabilities, key=lambda value: (value != background, value))
    probability = answer.probabilities[label]
    outside = 0 if other == background else other
    moved = copy(answer.result)
    moved.labels = solved.copy()
    if cutoff > EVEN:
        np.putmask(moved.labels, (solved == label) & (probability <= cutoff), outside)
    elif cutoff < EVEN:
        # Likelier pixels that the result lacks were left to accepted objects.
        np.putmask(moved.labels, (solved == outside) & (probability > cutoff) & (probability <= EVEN), label)
    return replace(answer, labels=moved.labels, table=measure(moved))
