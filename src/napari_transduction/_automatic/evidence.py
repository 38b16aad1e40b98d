"""The cues by which a superpixel is judged to belong to a label, and what each is worth.

Every cue has a row for each label and is in units of log-odds. Lengths are relative to the gaps between the strokes,
and differences of look to those between neighbours, so neither the image's size nor its contrast matters.
"""

from functools import cached_property

import numpy as np

from .._arrays import Array, Bools, Floats
from .appearance import describe, resemblance
from .bridges import bridges
from .superpixels import Superpixels

P = dict(h=0.7, hs=0.4, al=11.0, be=3.0, ds=0.5, ge=0.2, gg=0.1, nr=0.3, al2=2.0, h2=1.0, bt=2.0, br=3.0, ne=0.1, rf=0.07, c0=0.05, c1=0.2, tol=2e-4, o1=0, o2=0, o3=0, o4=0.4, s3=0.4, bl=5.0)

#: The worth of each cue for a few strokes, and for seeds that fill most of each region.
WORTH = {
    "geodesic": [2.3, 4.3],
    "walk": [2.0, 0.0],
    "nearness": [0.0, 5.0],
    "nearness_within": [2.0, 0.0],
    "look": [1.9, 0.0],
    "second_look": [0.9, 1.1],
    "near_look": [0.0, 0.8],
    "overreach": [1.0, 0.0],
    "surrounding": [-2.0, 0.0],
    "room": [2.8, 0.0],
    "paint": [-1.5, 0.0],
    "territory": [1.35, 0.0],
}


def softmax(evidence: Array) -> Floats:
    """Turn rows of log-odds into probabilities."""
    odds: Floats = np.exp(np.maximum(evidence - evidence.max(0), -60), dtype=np.float32)
    odds /= odds.sum(0)
    return odds


class Evidence:
    """What speaks for each label at each of some superpixels."""

    def __init__(self, cells: Superpixels, background: int | None) -> None:
        self.cells = cells
        painted = cells.painted
        self.share = share = painted / np.maximum(painted.sum(1, keepdims=True), 1)
        nearest, second = np.sort(cells.distance, axis=0)[:2]
        #: The usual distance from a stroke to another label's, and each label's own.
        self.gap = float(np.median(second[painted.any(0)])) + 1
        self.room = (share @ second + 1)[:, None]
        closest = softmax(cells.distance * (-10 / self.gap))
        far = closest @ (cells.size * np.square(nearest))
        #: From 0 to 1, how plainly each label's strokes lie round all the others, as a background's do.
        self.surrounding = np.clip((far / (far.sum() + 1e-30) - 0.5) / 0.35, 0, 1)[:, None]
        if background is not None:
            self.surrounding = (np.arange(1, len(share) + 1) == background)[:, None] * 1.0
        covered = (painted.sum(1) / (closest @ cells.pixels + 1e-9)).min()
        #: From 0 to 1, how far the seeds are filled regions rather than strokes.
        self.filled = float(np.clip(np.log(covered / P["c0"]) / np.log(P["c1"] / P["c0"]), 0, 1))
        self.looks, self.steps = describe(cells, share, P["ds"])

    def total(self) -> Floats:
        """Weigh all the cues together; a label that the mask keeps from a superpixel gets minus infinity."""
        total = np.zeros(self.share.shape, np.float32)
        for name, (strokes, filled) in WORTH.items():
            if worth := strokes + self.filled * (filled - strokes):
                total += worth * self.cue(name)
        return np.where(np.isfinite(self._geodesic), total, np.float32(-np.inf))

    def cue(self, name: str) -> Array:
        s = self.surrounding
        match name:
            case "geodesic":
                return -np.log(np.minimum(self._geodesic, 1e20) + P["gg"])
            case "walk":
                cells = self.cells
                weights = cells.area / cells.length * ((1 + np.square(self.steps)) ** -1.5 + 1e-3)
                return np.log(cells.harmonic(weights, self._held, self._guess, P["tol"]).clip(0, 1) + P["rf"])
            case "nearness":
                return -np.log(self._distance + P["ne"] * self.gap)
            case "nearness_within":
                return s.max() * self.cue("nearness")
            case "look":
                return (1 - s.max()) * np.log(self._first_look[0])
            case "near_look":
                return np.log(self._first_look[0]) / (1 + np.square(P["nr"] * self._distance.min(0) / self.gap))
            case "second_look":
                examples = self._guess**3 * self.cells.diameter
                examples = examples / (examples.sum(1, keepdims=True) + 1e-30) + 0.2 * self.share
                reach = P["al2"] * (self._distance + 0.1 * self.gap)
                odds, _ = resemblance(self.cells, self.looks, examples, np.full(len(s), P["h2"]), reach)
                return np.log(odds) / (1 + np.square(P["nr"] * self._distance.min(0) / self.gap))
            case "overreach":
                return (s - s.max()) * np.minimum(self._distance / self.room, 3)
            case "surrounding":
                return s * (P["s3"] if self.cells.ndim == 3 else 1)
            case "room":
                return np.log(self.room)
            case "paint":
                return np.log((self.share > 0) @ self.cells.diameter + 1)[:, None]
            case "territory":
                return np.log(self._guess @ self.cells.size + 1)[:, None]

    @cached_property
    def _first_look(self) -> tuple[Array, Array]:
        share, looks = self.share, self.looks
        spread = np.sqrt(np.maximum(share @ np.square(looks).sum(0) - np.square(share @ looks.T).sum(1), 0))
        reach = P["al"] * (self.cells.distance + 0.1 * self.gap)
        return resemblance(self.cells, looks, share, np.hypot(P["h"], P["hs"] * spread), reach)

    @cached_property
    def _paths(self) -> tuple[Floats, Bools]:
        cells, (odds, typical) = self.cells, self._first_look
        change = np.abs(cells.across(odds)).sum(0) / 2
        cost = (np.square(self.steps + P["be"] * change) + P["ge"] * cells.length / self.gap).astype(np.float32)
        held = self.share > 0
        start = P["o1"] * (1 - odds) + P["o2"] * np.maximum(-np.log(typical + 1e-3), 0)
        if P["o3"]:
            for label, own in enumerate(held):
                piece = cells.pieces(own)
                size = np.bincount(piece, own * cells.diameter)[piece]
                start[label] += P["o3"] * np.maximum(1 - size / (P["o4"] * size.max()), 0)
        geodesic = np.array([cells.geodesic(own, cost, s) for own, s in zip(held, start)])
        joined, plain = held.copy(), geodesic.copy()
        for label in np.flatnonzero(self.surrounding < 0.3):
            rival = np.delete(plain, label, 0).min(0)
            allowed = (typical[label] > np.exp(-P["bt"])) & (plain[label] < P["br"] * rival)
            if (added := bridges(cells, held[label], cost + (P['bl'] * cells.length / self.room[label]).astype(np.float32), allowed)).any():
                joined[label] |= added
                geodesic[label] = cells.geodesic(joined[label], cost, start[label])
        return geodesic, joined

    @property
    def _geodesic(self) -> Floats:
        return self._paths[0]

    @cached_property
    def _held(self) -> Array:
        return np.where(self.share.any(0), self.cells.painted, self._paths[1])

    @cached_property
    def _distance(self) -> Floats:
        added = self._paths[1] & (self.share == 0)
        return np.minimum(self.cells.distance, self.cells.distance_to(added))

    @cached_property
    def _guess(self) -> Floats:
        s, away = self.surrounding, self._distance.min(0) / self.gap
        look = (1 - s.max() + 0.5 / (1 + np.square(P["nr"] * away))) * np.log(self._first_look[0])
        return softmax(2 * self.cue("geodesic") + (1 + s.max()) * self.cue("nearness") + look + s * np.minimum(away, 3))
