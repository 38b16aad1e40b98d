"""Decide how large a clicked object is: a click in a colony may mean the colony, or one of its cells.

Beside the outlines that the clicks gave, balls of a half, a quarter and an eighth of their size are tried as examples,
in a window round each click. The size is taken at which the clicks lie deepest in objects that are clearly seen.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..._grid.boxes import Box, widen
from ..._runtime.arrays import Bools, Integers
from ..method import Piece
from .centres import POSSIBLE, Centres
from .examples import Examples, evenly
from .exemplars import can_teach, exemplars, sizes_of, zoom_for
from .scorer import Scorer
from .standard import Standard
from .view import View
from .viewpoint import Viewpoint

_DIVISORS = (2, 4, 8)
_LEAST_SIZE = 2.5
_MOST_WINDOWS = 6
# A window reaches this many sizes from its click, by the number of axes.
_REACH = {2: 10, 3: 4}
# A smaller size has to do this much better than the outlines' own.
_MARGIN = 1.5


class _Window(NamedTuple):
    label: int
    box: Box
    view: View
    #: The view's pixels under the label's seeds.
    seeded: tuple[Integers, ...]


def likeliest_objects(piece: Piece, outlined: Integers) -> Integers:
    """Give rough objects for a piece's seeds, which are only those of objects: `outlined`, or else smaller ones."""
    sizes = sizes_of(outlined, piece.prepared.spacing)
    size = float(np.median(sizes)) if len(sizes) else 0
    smaller = [size / divisor for divisor in _DIVISORS if size / divisor >= _LEAST_SIZE]
    if not smaller:
        return outlined
    trials = [(_MARGIN * _tried(piece, size, outlined)[0], outlined), *(_tried(piece, each) for each in smaller)]
    return max(trials, key=lambda trial: trial[0])[1]


def _tried(piece: Piece, size: float, outlined: Integers | None = None) -> tuple[float, Integers]:
    """Learn from `outlined` or from balls, and again from the clicked objects that this finds. Rate and give those."""
    spacing = piece.prepared.spacing
    windows = _windows(piece, size)
    objects = [
        ndimage.distance_transform_edt(piece.seeds[box] != label, spacing) < size - 1
        if outlined is None
        else outlined[box] == label
        for label, box, *_ in windows
    ]
    found = np.zeros_like(piece.seeds)
    for _ in range(2):
        examples = Examples.joined(
            [exemplars(each.view, mask.astype(np.int32)) for each, mask in zip(windows, objects, strict=True)]
        )
        if not can_teach(examples.labels):
            return 0, found
        standard = Standard.of(examples.sample)
        scorer = Scorer.fit([examples.lesson(standard)], examples.layout, examples.sample, standard)
        centres = [Centres.of(scorer, each.view) for each in windows]
        objects = [_clicked(window, each) for window, each in zip(windows, centres, strict=True)]
    for window, mask in zip(windows, objects, strict=True):
        found[window.box][mask] = window.label
    depth = np.mean([each.depth[window.seeded].mean() for window, each in zip(windows, centres, strict=True)])
    clear, possible = np.sum([each.counts() for each in centres], 0)
    return float(depth**2 * np.sqrt((clear + 1) / (possible + 1))), found


def _windows(piece: Piece, size: float) -> list[_Window]:
    prepared = piece.prepared
    seeded = [(label, box) for label, box in enumerate(ndimage.find_objects(piece.seeds), 1) if box]
    reach = np.ceil(_REACH[max(2, prepared.ndim)] * size / prepared.spacing).astype(int).tolist()
    windows = []
    for label, tight in (seeded[index] for index in evenly(len(seeded), _MOST_WINDOWS)):
        box = widen(tight, reach, prepared.shape)
        view = Viewpoint(zoom_for(size)).view_of_box(piece, box)
        windows.append(_Window(label, box, view, view.points_under(np.nonzero(piece.seeds[box] == label))))
    return windows


def _clicked(window: _Window, centres: Centres) -> Bools:
    """Mark the pixels of a window that lie in the object under its seeds."""
    basins = centres.basins(POSSIBLE)
    own = basins[window.seeded][centres.depth[window.seeded].argmax()]
    return window.view.labels_to_image((basins == own) & (own > 0))
