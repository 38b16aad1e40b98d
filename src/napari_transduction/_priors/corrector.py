"""Give the mistake that each stroke points at to the stroke's label, for `touch_up` and for a caller's own prior."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._grid.boxes import Box, enclosing, extent, spanning, widen, within
from .._grid.image import CheckedImage
from .._paper.design import Design
from .._paper.graph import NeighbourGraph
from .._paper.system import System
from .._paper.zones import Zones
from .._runtime.arrays import Array, Bools, Integers
from .prepared import PreparedImage
from .trained.boxes import with_margin
from .trained.correction import OWN, STRUCK, correction_prompts, correction_task, first_box
from .trained.features import Features
from .trained.fusion import fuse
from .trained.prediction import Prediction
from .trained.search import search
from .trained.strokes import Strokes

_TOLERANCE = 0.02


class Correction(NamedTuple):
    """Pixels that have been given to one label."""

    #: Their flat indices, and the values that they had.
    pixels: Integers
    previous: Array
    value: int


class Corrector(NamedTuple):
    """A label image to correct in place, and the strokes on it. Both are (z, y, x) and C-contiguous."""

    #: Gives a box of the image.
    read: Callable[[Box], CheckedImage]
    spacing: Sequence[float]
    labels: Array
    #: Label indices, and the value that each index stands for in `labels`.
    strokes: Integers
    values: Array
    #: The value that means "nothing here", and those whose pixels stay as they are.
    background: int
    locked: Collection[int]

    def correct(self) -> list[Correction]:
        """Apply each stroke that contradicts the labels, in raster order."""
        strokes = Strokes.of(self.strokes)
        corrections = []
        for pixels, index in zip(strokes.split(), strokes.labels.tolist(), strict=True):
            value = int(self.values[index])
            against = pixels[self._changeable(self.labels.take(pixels), value)]
            if len(against):
                changed = self._mistake(np.array(np.unravel_index(against, self.labels.shape)), index)
                corrections.append(Correction(changed, self.labels.take(changed), value))
                self.labels.put(changed, value)
        for correction in reversed(corrections):
            self._undo_cut_off(correction)
        return corrections

    def _undo_cut_off(self, correction: Correction) -> None:
        """Restore the pixels of a correction that later ones have parted from every stroke of its label."""
        pixels, previous, value = correction
        kept = self.labels.take(pixels) == value
        if not kept.all():
            places = np.array(np.unravel_index(pixels[kept], self.labels.shape))
            marks = self.strokes.take(pixels[kept])
            loose = ~_joined(places, (marks != 0) & (self.values[marks] == value))
            self.labels.put(pixels[kept][loose], previous[kept][loose])

    def _changeable(self, labels: Array, value: int) -> Bools:
        changeable: Bools = ~np.isin(labels, [value, *self.locked], kind="sort") & (value not in self.locked)
        return changeable

    def _mistake(self, stroke: Integers, index: int) -> Integers:
        """List the pixels of the mistake round a stroke's coordinates, in windows that grow until one holds it."""
        shape = self.labels.shape
        tight = spanning(stroke)
        near = first_box(self.labels, tight, self.spacing)
        while True:
            window = widen(near, extent(near), shape)
            corner = np.array([[side.start] for side in window])
            places = self._mistake_in(window, stroke - corner, near, index) + corner
            if not places.size:
                return np.empty(0, np.intp)
            found = spanning(places)
            if enclosing(with_margin(found, self.spacing, shape), window) == window:
                return np.asarray(np.ravel_multi_index(tuple(places), shape))
            near = enclosing(near, with_margin(found, self.spacing, shape))

    def _mistake_in(self, window: Box, stroke: Integers, near: Box, index: int) -> Integers:
        """Give the coordinates in a window of the mistake round `stroke`, which is in the same coordinates."""
        value = int(self.values[index])
        labels = self.labels[window]
        image = self.read(window)
        features = PreparedImage(image.values, image.spacing, image.mask).searcher.features
        struck = np.unique(labels[*stroke]).tolist()
        prompts = correction_prompts(labels == value, labels, struck, self.strokes[window], index)
        tight = spanning(stroke)
        task = correction_task(erases=value == self.background)
        prediction = search(features, prompts, OWN, task, tight, within(near, window)).prediction
        box = widen(enclosing(prediction.grid.pixels(labels.shape), tight), [1, 1, 1], labels.shape)
        changeable = self._changeable(labels[box], value)
        if features.mask is not None:
            changeable &= features.mask[box]
        cropped = Features(np.ascontiguousarray(features.values[:, *box]), features.spacing, changeable)
        won = _solve(prediction, cropped, box, prompts.seeds[box] * changeable)
        corner = np.array([[side.start] for side in box])
        sources = np.zeros(won.shape, bool)
        sources[*(stroke - corner)] = True
        places: Integers = np.array(np.nonzero(won)) + corner
        return places[:, _joined(places, sources[won])]


def _joined(places: Integers, sources: Bools) -> Bools:
    """Mark the pixels, given as columns of coordinates, that a path through their faces joins to one of `sources`."""
    if not len(sources):
        return sources
    places = places - places.min(1, keepdims=True)
    region = np.zeros(places.max(1) + 1, bool)
    region[*places] = True
    pieces = ndimage.label(region)[0][*places]
    joined: Bools = np.isin(pieces, pieces[sources])
    return joined


def _solve(prediction: Prediction, features: Features, box: Box, seeds: Integers) -> Bools:
    """Solve the paper's system for the stroke's label against the present ones, and mark where it wins."""
    graph, grown, prior = fuse([prediction], features, box, seeds, STRUCK, None)
    assert features.mask is not None
    assert isinstance(graph, NeighbourGraph)
    winners = grown * features.mask
    design = Design(graph.on_axes(winners.shape), winners, prior)
    if design.free(features.mask).any():
        zones = Zones(System(design, features.mask, math.inf), 2, _TOLERANCE, lambda _: None)
        winners[zones.unknown] = zones.labels[0]
    won: Bools = winners == OWN
    return won
