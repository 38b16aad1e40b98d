"""The cues by which a superpixel is judged to belong to a label, and what each is worth.

Every cue is a logarithm, with a row for each label. Lengths are relative to the gaps between strokes, and differences
of look to those between neighbours, so neither the image's size nor its contrast matters.
"""

import numpy as np

from .._arrays import Array, Bools, Floats
from .appearance import describe, resemblance
from .bridges import bridges
from .superpixels import Superpixels
from .verdict import softmax

#: The worth of each cue for a few strokes, and for seeds that fill much of every region. The weights were fitted to
#: half of the cases that docs/accuracy.md lists.
WORTH = {
    "geodesic": (2.3, 4.3),
    "flood": (4.0, 4.0),
    "walk": (2.0, 0.0),
    "nearness": (0.0, 5.0),
    "nearness_within": (2.0, 0.0),
    "look_anywhere": (1.9, 0.0),
    "look_nearby": (0.0, 0.8),
    "second_look": (0.7, 1.1),
    "overreach": (1.0, 0.0),
    "surrounding": (-2.0, 0.0),
    "room": (2.8, 0.0),
    "paint": (-1.5, 0.0),
    "territory": (1.35, 0.0),
}
# What a dab has paid before it sets out, in squared steps: it claims its own region, but no distant one.
_DAB_HANDICAP = 25.0
_STRANGE = 1e-5


class Evidence:
    """What speaks for each label at each of some superpixels."""

    def __init__(self, cells: Superpixels, background: int | None) -> None:
        self._cells = cells
        painted = cells.painted
        self._share = painted / np.maximum(painted.sum(1, keepdims=True), 1)
        nearest, second = np.sort(cells.distance, axis=0)[:2]
        #: The usual distance from a stroke to another label's, and each label's own (a column).
        self.gap = float(np.median(second[painted.any(0)])) + 1
        self.room: Array = (self._share @ second + 1)[:, None]
        closest = softmax(cells.distance * (-10 / self.gap))
        far = closest @ (cells.size * np.square(nearest))
        # From 0 to 1, how plainly a label's strokes lie round all the others, as a background's do.
        self._surrounding = np.clip((far / (far.sum() + 1e-30) - 0.5) / 0.35, 0, 1)[:, None]
        # A dab in the middle of the image is also nearest to much that is far away, but it is round nothing.
        places = cells.place.astype(np.float64)
        extent = np.sqrt(
            np.maximum(self._share @ np.square(places).sum(0) - np.square(self._share @ places.T).sum(1), 0)
        )
        extent += 0.1 * self.gap
        self._surrounding *= np.clip(2 * (extent / np.sort(extent)[-2] - 1), 0, 1)[:, None]
        if background is not None:
            self._surrounding = (np.arange(1, len(painted) + 1) == background)[:, None] * 1.0
        covered = ((painted.sum(1) + 1) / (closest @ cells.pixels + 1)).min()
        # From 0 to 1, as the least painted label comes to cover from a twentieth to a fifth of what is nearest to it.
        self._filled = float(np.clip(np.log(covered / 0.05) / np.log(4), 0, 1))
        self._looks, steps = describe(cells, self._share)
        #: The step in look at each contact, 1 on average.
        self.steps: Floats = steps

    def total(self) -> Floats:
        """Weigh the cues together; a label that the mask keeps from a superpixel gets minus infinity."""
        cues, reachable, strange = self._cues()
        total = np.zeros(self._share.shape, np.float32)
        for name, cue in cues.items():
            for_strokes, for_fills = WORTH[name]
            total += (for_strokes + self._filled * (for_fills - for_strokes)) * cue
        if strange.any():
            # No cue knows anything of what is utterly unlike every stroke, such as air. It goes with what it touches.
            scores = softmax(total)
            taken = self._cells.harmonic(self._cells.area / self._cells.length, scores * ~strange, scores)
            total[:, strange] = 2 * np.log(taken[:, strange].clip(0.02, 1))
        return np.where(reachable, total, np.float32(-np.inf))

    def _cues(self) -> tuple[dict[str, Array], Bools, Bools]:
        """Give the cues, where each label can reach, and which superpixels look like no stroke at all."""
        cells, share, looks, outer = self._cells, self._share, self._looks, self._surrounding
        enclosed = outer.max()
        spread = np.sqrt(np.maximum(share @ np.square(looks).sum(0) - np.square(share @ looks.T).sum(1), 0))
        reach = 11 * (cells.distance + 0.1 * self.gap)
        odds, typical = resemblance(cells, looks, share, np.hypot(0.7, 0.4 * spread), reach)
        geodesic, held = self._paths(odds, typical)
        distance = np.minimum(cells.distance, cells.distance_to(held & (share == 0)))
        away, near = distance.min(0) / self.gap, distance + 0.1 * self.gap
        close = 1 / (1 + np.square(0.3 * away))
        cues = {
            "geodesic": -np.log(np.minimum(geodesic, 1e20) + 0.1),
            "nearness": -np.log(near),
            # Strokes round an object say where it ends, and that what looks like it further off is something else.
            "nearness_within": -enclosed * np.log(near),
            "look_anywhere": (1 - enclosed) * np.log(odds),
            "look_nearby": close * np.log(odds),
            "overreach": (outer - enclosed) * np.minimum(distance / self.room, 3),
        }
        cues["flood"] = self._flood(odds, typical, held)
        guess = softmax(
            WORTH["flood"][0] * cues["flood"]
            + 2 * cues["geodesic"]
            + sum(cues[name] for name in ("nearness", "nearness_within", "look_anywhere"))
            + cues["look_nearby"] / 2
            + outer * np.minimum(away, 3)
        )
        examples = guess**3 * cells.diameter
        examples = examples / (examples.sum(1, keepdims=True) + 1e-30) + 0.2 * share
        cues["second_look"] = close * np.log(resemblance(cells, looks, examples, np.ones(len(share)), 2 * near)[0])
        if self._filled < 1:
            weights = cells.area / cells.length * ((1 + np.square(self.steps)) ** -1.5 + 1e-3)
            walk = cells.harmonic(weights, np.where(share.any(0), cells.painted, held), guess)
            # Size speaks for a background against what it surrounds, but not for one of those against another.
            territory = np.log(guess @ cells.size + 1)[:, None]
            territory += enclosed * (1 - outer) * (np.average(territory, weights=1 - outer) - territory)
            cues |= {
                "walk": np.log(walk.clip(0, 1) + 0.07),
                # A stroke runs down the middle of its region, so one with room about it stands for more. The walk
                # favours long strokes, which says nothing of their regions.
                "room": np.log(self.room),
                "paint": np.log((share > 0) @ cells.diameter + 1)[:, None],
                "territory": territory,
                "surrounding": outer * (0.4 if cells.ndim == 3 else 1),
            }
        return cues, np.isfinite(geodesic), (typical.max(0) < _STRANGE) & ~share.any(0)

    def _flood(self, odds: Array, typical: Array, held: Bools) -> Array:
        """How little of another label's look lies on the way from each label's strokes, however long the way.

        It counts only where the look has earned it: the labels do not share one, and the image shows no other.
        """
        cells = self._cells
        explained = np.minimum(2 * typical.max(0), 1) @ cells.size / cells.size.sum()
        confused = (self._share * (1 - odds)).sum(1).max() + 1e-6
        trust = np.clip((explained - 0.9) / 0.07, 0, 1) * np.clip(np.log(0.08 / confused) / np.log(4), 0, 1)
        ways = np.zeros(held.shape)
        if trust:
            for way, own, rival in zip(ways, held, 1 - typical / (typical.sum(0) + 1e-30), strict=True):
                cost = np.maximum(rival[cells.first], rival[cells.second]) ** 3
                way[:] = cells.geodesic(np.where(own, 0, np.inf)[None], cost)[0]
        flood: Array = -trust * np.log(np.minimum(ways, 1e20) + 0.003)
        return flood

    def _paths(self, odds: Array, typical: Array) -> tuple[Floats, Bools]:
        """Each label's geodesic distance, and the superpixels that its strokes or the bridges between them hold."""
        cells = self._cells
        change = np.abs(cells.across(odds)).sum(0) / 2
        cost = np.square(self.steps + 3 * change) + 0.2 * cells.length / self.gap
        held = self._share > 0
        strokes = [cells.pieces(own) for own in held]
        start = np.zeros(held.shape)
        for label, pieces in enumerate(strokes):
            length = np.bincount(pieces, held[label] * cells.diameter)[pieces]
            start[label] = _DAB_HANDICAP * (1 - self._filled) * np.maximum(1 - length / (0.4 * length.max() + 1e-9), 0)
        plain = cells.geodesic(np.where(held, start, np.inf), cost)
        geodesic = plain.copy()
        for label in np.flatnonzero(self._surrounding < 0.3).tolist():
            allowed = (cells.blur(typical[label][None])[0] > 0.135) & (
                plain[label] < 3 * np.delete(plain, label, 0).min(0)
            )
            ends = held[label] & (start[label] < _DAB_HANDICAP / 2)  # a bridge would undo a dab's handicap
            added = bridges(cells, ends, strokes[label], cost + 5 * cells.length / self.room[label], allowed)
            if added.any():
                held[label] |= added
                start[label, added] = 0
                geodesic[label] = cells.geodesic(np.where(held[label], start[label], np.inf)[None], cost)[0]
        return geodesic, held
