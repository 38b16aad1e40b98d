"""Run the two small U-Nets that turn a classifier's log-odds into outlines, slice by slice."""

from collections.abc import Sequence

import numpy as np

from ..._grid.boxes import Box, split, whole, widen, within
from ..._runtime.arrays import Array, Floats
from ..._runtime.cancel import check_cancelled
from ..._runtime.inference import session
from ..._runtime.threads import in_parallel
from .classifier import softmax
from .scorer import Scorer, margins
from .view import View

#: Each network's outputs: the log-odds of the class, or those of lying in an object and of the depth within it.
OUTPUTS = {"classes": 1, "objects": 2}
# Slices are cut into tiles, which bounds the memory and lets threads share one slice.
_TILE = 352
_MARGIN = 32


def class_probabilities(scorer: Scorer, view: View) -> Floats:
    """Refine each class against the rest, as (classes, z, y, x) on the image's pixels."""
    if len(scorer.labels) == 1:  # of seeds in blocks, all but one label's may lie on pixels that take no part
        return view.to_image(np.ones((1, *view.shape), np.float32))
    logits = scorer.logits(view)
    each_class = (inputs(scorer, view, logits, [scorer.labels == label]) for label in scorer.labels)
    refined = np.concatenate([view.to_image(refine("classes", *planes)) for planes in each_class])
    # The difference of two classes' log-odds counts the evidence between them twice.
    refined /= 2
    return softmax(refined)


def inputs(scorer: Scorer, view: View, logits: Floats, groups: Sequence[Array]) -> tuple[Floats, Floats]:
    """Give the guide (slices, 1, y, x) of the first of some groups of classes, and the log-odds of all in cells."""
    odds = np.concatenate([margins(logits, group) for group in groups])
    return scorer.guide(view, groups[0])[:, None], view.in_slices(odds)


def refine(name: str, guide: Floats, odds: Floats) -> Floats:
    """Apply a network to its `inputs`. The result has shape (outputs, slices, y, x)."""
    shape = (len(guide), *guide.shape[2:])
    refined = np.empty((OUTPUTS[name], *shape), np.float32)
    network = session(__package__, f"{name}.onnx")
    tiles = list(split(whole(shape), (1, _TILE, _TILE)))

    def run(first: int, last: int) -> None:
        for tile in tiles[first:last]:
            check_cancelled()
            outer = widen(tile, (0, _MARGIN, _MARGIN), shape)
            planes = {"guide": _cut(guide, outer, 1), "odds": _cut(odds, outer, 2)}
            refined[:, *tile] = network.run(None, planes)[0].swapaxes(0, 1)[:, *within(tile, outer)]

    in_parallel(run, len(tiles), work=20 * guide.size)
    return refined


def _cut(planes: Floats, box: Box, step: int) -> Floats:
    rows, columns = (slice(part.start // step, part.stop // step) for part in box[1:])
    return np.ascontiguousarray(planes[box[0], :, rows, columns])
