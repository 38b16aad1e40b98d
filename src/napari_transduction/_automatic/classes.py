"""The design for ``target="classes"``: a classifier of local colour and texture gives every pixel its prior."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Floats, Integers
from .._design import Prior
from .evidence import softmax
from .filters import squared_slope
from .scene import Scene
from .verdict import Verdict

PRIOR_WEIGHT = 0.15
P = {"s1": 1.0, "s2": 2.0, "s3": 4.0, "l2": 10.0, "w": 0.15, "sure": 0.98, "bal": 0.3, "hinge": 0.3, "T": 1.0}


def classes(scene: Scene, seeds: Integers, label_count: int, background: int | None) -> Verdict:
    """Design seeds and a prior for examples of textures that may occur anywhere."""
    planes = responses(scene)
    classifier = Classifier.learn(planes, seeds, label_count)
    free = seeds == 0 if scene.mask is None else (seeds == 0) & scene.mask
    scores = classifier.predict(planes).reshape(label_count, -1).compress(free.ravel(), 1)
    weight = P["w"] if scene.mask is None else np.float32(P["w"]) * (scene.spread(seeds)[0][free] > 0)
    return Verdict(seeds, Prior(scores, np.arange(1, label_count + 1, dtype=seeds.dtype)[:, None], weight))


def responses(scene: Scene) -> list[Floats]:
    """Describe each pixel by its surroundings at three scales."""
    planes, finer = [], scene.features
    for sigma in (P["s1"], P["s2"], P["s3"]):
        blurred = scene.smooth(scene.features, sigma)
        detail = np.square(finer - blurred).sum(0)
        planes += [*blurred, np.sqrt(squared_slope(blurred, scene.spacing)), np.sqrt(scene.smooth(detail, 1.5 * sigma))]
        finer = blurred
    return planes


@dataclass(frozen=True)
class Classifier:
    """Multinomial logistic regression on each response and on its distance from its mean over the seeds."""

    centres: Floats
    slopes: Floats
    bends: Floats
    offsets: Floats

    @classmethod
    def learn(cls, planes: list[Floats], seeds: Integers, label_count: int) -> "Classifier":
        """Fit to the seeded pixels."""
        where = np.flatnonzero(seeds)
        labels = seeds.ravel()[where]
        samples = np.array([plane.ravel()[where] for plane in planes], np.float64)
        wanted = labels == np.arange(1, label_count + 1)[:, None]
        weights = (wanted.sum(1) ** -P["bal"])[labels - 1]
        weights *= 2000 / weights.sum()
        centres = samples @ weights / 2000
        terms = np.concatenate([samples, np.abs(samples - centres[:, None])])
        means, scales = terms.mean(1), terms.std(1) + 1e-4
        scales[len(planes) :] /= P["hinge"]
        terms = np.vstack([(terms - means[:, None]) / scales[:, None], np.full(len(where), 10.0)])
        bound = np.linalg.inv(0.5 * (terms * weights) @ terms.T + P["l2"] * np.eye(len(terms)))
        fitted = ahead = np.zeros((label_count, len(terms)))
        for turn in range(100):
            step = (((wanted - softmax(ahead @ terms)) * weights) @ terms.T - P["l2"] * ahead) @ bound
            fitted, ahead = ahead + step, ahead + step + turn / (turn + 3) * (ahead + step - fitted)
        slopes = fitted[:, :-1] / scales
        offsets = 10 * fitted[:, -1] - slopes @ means
        return cls(*(part.astype(np.float32) for part in (centres, *np.split(slopes, 2, axis=1), offsets)))

    def predict(self, planes: list[Floats]) -> Floats:
        """Give each label's probability at each pixel."""
        evidence = np.empty((len(self.offsets), *planes[0].shape), np.float32)
        for label, out in enumerate(evidence):
            out[...] = self.offsets[label]
            for plane, centre, slope, bend in zip(
                planes, self.centres, self.slopes[label], self.bends[label], strict=True
            ):
                out += slope * plane + bend * np.abs(plane - centre)
        return softmax(evidence * P["T"])
