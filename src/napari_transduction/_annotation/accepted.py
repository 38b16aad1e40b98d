"""Accepted objects in a later solve: they hold their pixels, and a stroke inside one splits it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import measure

from .._grid.boxes import Box, widen
from .._runtime.arrays import Array, Bools
from .points import pixels_under

# A prior that is solved again may leave slivers this many pixels wide along the outlines that were accepted from it.
_SLIVER = 3


class _Split(NamedTuple):
    """A connected part of an accepted object that holds another label's stroke."""

    number: int
    box: Box
    part: Bools
    """In the box."""


class AcceptedObjects:
    """The accepted objects in one region of a frame.

    `accepted` and `strokes` are label arrays of one shape, and `strokes` lacks the background's. `numbers` gives the
    accepted object that a label adds to. A label also adds to the object of its own number if it is painted on it.
    `clicks` is an (N, ndim) array of the pixels that the objects were once seeded at. The `locked` objects are
    neither split, added to nor painted out.
    """

    def __init__(
        self,
        accepted: Array,
        strokes: Array,
        numbers: Mapping[int, int],
        clicks: Array,
        spacing: Sequence[float],
        locked: Collection[int] = (),
    ) -> None:
        self._accepted = accepted
        self._strokes = strokes
        self._clicks = clicks
        self._spacing = spacing
        self._locked = list(locked)
        self._taken: Bools = accepted != 0
        self._values = np.unique(accepted[self._taken])
        self.numbers = dict(numbers)
        self._add_overlapping(strokes)
        self._splits = self._find_splits()
        self._fixed = self._taken.copy()
        for split in self._splits:
            self._fixed[split.box] &= ~split.part
        self._anchors: list[tuple[int, ...] | None] = []
        self._own: Array | None = None
        """Each accepted pixel's label in the solve, if the objects are seeds."""
        self._highest = 0
        """Labels above this one stand for accepted objects in the solve."""

    @property
    def split(self) -> tuple[int, ...]:
        """The numbers of the objects that strokes may take pixels from."""
        return tuple(sorted({split.number for split in self._splits}))

    def as_seeds(self, seeds: Array, others: Collection[int]) -> Array:
        """Return `seeds` with every accepted object as a label. One that is being split gets one seed only.

        `others` are the labels of the solve that may have no seed.
        """
        self._highest = max([int(seeds.max()), *others])
        dtype = np.promote_types(seeds.dtype, np.min_scalar_type(self._highest + len(self._values)))
        labels = np.arange(len(self._values), dtype=dtype) + dtype.type(self._highest + 1)
        for label in np.unique(self._strokes[self._strokes != 0]).tolist():
            labels[self._values == self.numbers.get(label, 0)] = label
        self._own = np.zeros(seeds.shape, dtype)
        self._own[self._taken] = labels[np.searchsorted(self._values, self._accepted[self._taken])]
        # The end of a stroke that overshoots into a neighbour does not count, but the background's strokes do.
        combined = np.where(self._fixed & (seeds == self._strokes), self._own, seeds)
        self._anchors = [self._anchor(split, seeds[split.box]) for split in self._splits]
        for split, anchor in zip(self._splits, self._anchors, strict=True):
            if anchor is not None:
                combined[split.box][anchor] = self._own[split.box][anchor]
        return combined

    def painted(self, labels: Array) -> Bools:
        """Tell which labels of the solve are the user's, rather than stand-ins for accepted objects."""
        return np.ones(labels.shape, bool) if self._own is None else labels <= self._highest

    def subtracted(self, labels: Array) -> Array:
        """Return a solve's labels without the pixels that other accepted objects keep."""
        if self._own is None:
            self._add_overlapping(labels)
        keep = self.painted(labels) & (~self._fixed | self._same_object(labels))
        if closed := [label for label, number in self.numbers.items() if number in self._locked]:
            keep &= ~np.isin(labels, closed)
        return np.where(keep, labels, 0)

    def painted_out(self, labels: Array, strokes: Bools) -> Bools:
        """Mark the accepted pixels that `strokes` of the background have taken from a prior, whose result is `labels`.

        Objects that the prior never held are 0 in `labels` too, so a stroke that only overshoots into one leaves it.
        """
        erased = np.zeros(labels.shape, bool)
        lost = self._taken & (labels == 0) & ~np.isin(self._accepted, self._locked)
        if not (lost & strokes).any():
            return erased
        numbered = measure.label(strokes)
        mostly_on = 2 * np.bincount(numbered.ravel(), lost.ravel()) > np.bincount(numbered.ravel())
        parts = measure.label(np.where(lost, self._accepted, 0))
        boxes = ndimage.find_objects(parts)
        for number in np.unique(parts[lost & strokes]).tolist():
            box = widen(boxes[number - 1], [1] * parts.ndim, parts.shape)
            part = parts[box] == number
            hit = part & strokes[box]
            depth = ndimage.distance_transform_edt(part, self._spacing)
            if mostly_on[numbered[box][hit]].any() or 2 * depth[hit].max() >= depth.max():
                erased[box] |= part
        return erased

    def cleaned(self, labels: Array, mask: Bools | None) -> Array:
        """Like `subtracted`, and leave no unseeded fragments of any label along an accepted outline."""
        result = self.subtracted(labels)
        self._close_gaps(labels, result)
        new = np.where(self._same_object(result), 0, result)
        for bounds in ndimage.find_objects((new != 0).view(np.uint8)):
            box = widen(bounds, [_SLIVER] * new.ndim, new.shape)
            result[box][self._fragments(new[box], labels[box], box)] = 0
        for split, anchor in zip(self._splits, self._anchors, strict=False):
            self._share_out(split, anchor, labels[split.box], result[split.box], mask)
        return result

    def _add_overlapping(self, labels: Array) -> None:
        overlapping = np.unique(labels[self._taken & (labels == self._accepted)]).tolist()
        self.numbers = {label: label for label in overlapping} | self.numbers

    def _same_object(self, labels: Array) -> Bools:
        """Mark the accepted pixels whose label adds to the very object that holds them."""
        both = self._taken & (labels != 0)
        values, rows = np.unique(labels[both], return_inverse=True)
        numbers = np.array([self.numbers.get(label, 0) for label in values.tolist()], np.uint64)
        same = np.zeros(labels.shape, bool)
        same[both] = numbers[rows] == self._accepted[both]
        return same

    def _find_splits(self) -> list[_Split]:
        """Find, for each stroke that lies mostly on other objects, the one that holds most of it."""
        outside_own = np.where(self._same_object(self._strokes), 0, self._strokes)
        if not outside_own[self._taken].any():
            return []
        strokes = measure.label(outside_own)
        clicks: dict[int, list[Array]] = {}
        for index, box in enumerate(ndimage.find_objects(strokes), 1):
            stroke = strokes[box] == index
            under = self._accepted[box][stroke]
            if 2 * np.count_nonzero(under) > under.size:
                values, counts = np.unique(under[under != 0], return_counts=True)
                number = int(values[counts.argmax()])
                pixel = np.argwhere(stroke)[np.argmax(under == number)] + [side.start for side in box]
                if number not in self._locked:
                    clicks.setdefault(number, []).append(pixel)
        if not clicks:
            return []
        parts = measure.label(np.where(np.isin(self._accepted, list(clicks)), self._accepted, 0))
        boxes = ndimage.find_objects(parts)
        found = {int(parts[tuple(pixel)]): number for number, pixels in clicks.items() for pixel in pixels}
        return [_Split(number, boxes[part - 1], parts[boxes[part - 1]] == part) for part, number in found.items()]

    def _anchor(self, split: _Split, seeds: Array) -> tuple[int, ...] | None:
        """Choose a pixel of the box to seed the old object: its own click, or one that is far from the new strokes."""
        inner = (slice(1, -1),) * seeds.ndim
        depth = ndimage.distance_transform_edt(np.pad(split.part, 1), self._spacing)[inner]
        strokes = split.part & (self._strokes[split.box] != 0)
        distance = ndimage.distance_transform_edt(~strokes, self._spacing)
        score = np.where(seeds == 0, np.minimum(depth, distance / 2), 0)
        clicked = np.zeros(seeds.shape, bool)
        clicked[pixels_under(self._clicks - [side.start for side in split.box], seeds.shape)[1]] = True
        # Clicks are erased, so the new one may well lie in the same cell. The old object is then the other cell.
        clicked &= distance > depth
        if score[clicked].any():
            score = np.where(clicked, score, 0)
        if not score.any():
            return None
        return tuple(int(at) for at in np.unravel_index(score.argmax(), score.shape))

    def _close_gaps(self, solved: Array, result: Array) -> None:
        """Give new labels, in `result`, the pixels that an accepted object won between them and itself.

        Where no edge parts the two, their outline falls halfway between the seeds, but accepted objects do not grow.
        """
        unclaimed = ~self.painted(solved) & ~self._taken
        if not unclaimed.any():
            return
        new = (result != 0) & ~self._taken
        pieces = measure.label(unclaimed, connectivity=1)
        boxes = ndimage.find_objects(pieces)
        for piece in np.unique(pieces[ndimage.binary_dilation(new) & unclaimed]).tolist():
            box = widen(boxes[piece - 1], [1] * pieces.ndim, pieces.shape)
            if not self._taken[box].any():
                continue
            to_accepted = ndimage.distance_transform_edt(~self._taken[box], self._spacing)
            to_new, nearest = ndimage.distance_transform_edt(~new[box], self._spacing, return_indices=True)
            between = (pieces[box] == piece) & (to_accepted + to_new / 2 < to_accepted[tuple(nearest)])
            result[box][between] = result[box][tuple(nearest)][between]

    def _fragments(self, new: Array, solved: Array, box: Box) -> Bools:
        """Mark the connected pieces of `new` that hold no stroke and are left over beside an accepted object."""
        taken = self._taken[box]
        pieces = measure.label(new)
        unseeded = np.ones(pieces.max() + 1, bool)
        unseeded[pieces[self._strokes[box] == new]] = False
        unseeded[0] = False
        beside = np.zeros_like(unseeded)
        beside[pieces[ndimage.binary_dilation(taken)]] = True
        if self._own is not None:
            return np.asarray((unseeded & beside)[pieces])
        # A prior's objects need no strokes, so only the slivers of those that were accepted go.
        beside[pieces[~ndimage.binary_dilation(taken, iterations=_SLIVER)]] = False
        beside[pieces[~np.isin(new, np.unique(solved[taken]))]] = False
        return np.asarray(unseeded[pieces] & (beside[pieces] | taken))

    def _share_out(
        self, split: _Split, anchor: tuple[int, ...] | None, solved: Array, result: Array, mask: Bools | None
    ) -> None:
        """Give each pixel of a split object that neither side won to the nearer side, in `result`."""
        assert self._own is not None
        won = split.part & (result != 0)
        if anchor is not None:
            pieces = measure.label(split.part & (solved == self._own[split.box]))
            won |= (pieces == pieces[anchor]) & (pieces != 0)
        if not won.any():
            return
        nearest = ndimage.distance_transform_edt(~won, self._spacing, return_distances=False, return_indices=True)
        undecided = split.part & ~won
        if mask is not None:
            undecided &= mask[split.box]
        result[undecided] = result[tuple(nearest)][undecided]
