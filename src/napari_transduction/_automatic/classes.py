"""The design for ``target="classes"``: a classifier of local colour and texture gives every pixel its prior."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Floats, Integers
from .._compile import compiled
from .._design import Prior
from .._threads import in_parallel
from .evidence import softmax
from .filters import squared_slope
from .scale import lattice, sample
from .scene import Scene
from .verdict import Verdict

PRIOR_WEIGHT = 0.08
_EXAMPLES = 1000
P = dict(s1=0.8, s2=1.8, s3=3.6, l2=0.005, bal=0.3, hinge=0.3, T=1.0, tw=1.0, fl=0.8, w=0.08, s4=0)


def classes(scene: Scene, seeds: Integers, label_count: int, background: int | None) -> Verdict:
    """Design seeds and a prior for examples of textures that may occur anywhere."""
    planes = responses(scene)
    free = scene.free(seeds)
    scores = Classifier.learn(planes, seeds, label_count).predict(planes)
    scores = scores.reshape(label_count, -1).compress(free.ravel(), 1)
    weight = P["w"] if scene.mask is None else np.float32(PRIOR_WEIGHT) * (scene.spread(seeds)[0][free] > 0)
    return Verdict(seeds, Prior(scores, np.arange(1, label_count + 1, dtype=seeds.dtype)[:, None], weight))


def responses(scene: Scene) -> list[Floats]:
    """Describe each pixel by its surroundings at three scales."""
    planes, finer = [], scene.features
    for sigma in (P["s1"], P["s2"], P["s3"], P["s4"]):
      if sigma:
        blurred = scene.smooth(scene.features, sigma)
        detail = np.square(finer - blurred).sum(0)
        planes += [*blurred, sigma * np.sqrt(squared_slope(blurred, scene.spacing)), np.sqrt(scene.smooth(detail, 1.5 * sigma))]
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
        # Thinning in the order of the values is stratified, and the same however the image is turned.
        where = where[np.lexsort((planes[-1].ravel()[where], planes[0].ravel()[where]))]
        own = [where[seeds.ravel()[where] == label] for label in range(1, label_count + 1)]
        painted = np.array([len(pixels) for pixels in own])
        own = [pixels[:: len(pixels) // _EXAMPLES + 1] for pixels in own]
        counts = np.array([len(pixels) for pixels in own])
        labels = np.repeat(np.arange(label_count), counts)
        samples = np.array([plane.ravel()[np.concatenate(own)] for plane in planes], np.float64)
        weights = (painted ** (1 - P["bal"]) / np.maximum(counts, 1))[labels]
        weights /= weights.sum()
        centres = samples @ weights
        terms = np.concatenate([samples, np.abs(samples - centres[:, None])])
        means = terms @ weights
        spreads = np.sqrt(np.square(terms - means[:, None]) @ weights)
        # A response that hardly varies under the strokes may vary much elsewhere, as slopes do at edges.
        scales = np.maximum(spreads, P["fl"] * spreads.max()) + 1e-6
        scales[len(planes) :] /= P["hinge"]
        terms = np.vstack([(terms - means[:, None]) / scales[:, None], np.full(len(labels), 10.0)])
        fitted = _fit(terms, labels == np.arange(label_count)[:, None], weights)
        slopes = fitted[:, :-1] / scales
        offsets = 10 * fitted[:, -1] - slopes @ means
        return cls(*(part.astype(np.float32) for part in (centres, *np.split(slopes, 2, axis=1), offsets)))

    def predict(self, planes: list[Floats]) -> Floats:
        """Give each label's probability at each pixel."""
        evidence = np.zeros((len(self.offsets), planes[0].size), np.float32)
        for plane, centre, slopes, bends in zip(planes, self.centres, self.slopes.T, self.bends.T, strict=True):
            in_parallel(_add_response, plane.size, plane.ravel(), centre, slopes.copy(), bends.copy(), evidence, work=plane.size)
        evidence += self.offsets[:, None]
        return softmax(evidence * P["T"]).reshape(-1, *planes[0].shape)


def _fit(terms: Array, wanted: Array, weights: Array) -> Array:
    """Minimise the penalised cross-entropy by accelerated steps under Böhning's fixed bound on its curvature."""
    bound = np.linalg.inv(0.5 * (terms * weights) @ terms.T + P["l2"] * np.eye(len(terms)))
    fitted = ahead = np.zeros((len(wanted), len(terms)))
    for turn in range(60):
        step = (((wanted - softmax(ahead @ terms)) * weights) @ terms.T - P["l2"] * ahead) @ bound
        fitted, ahead = ahead + step, ahead + step + turn / (turn + 3) * (ahead + step - fitted)
    return fitted


@compiled
def _add_response(first: int, last: int, plane: Floats, centre: float, slopes: Floats, bends: Floats, evidence: Floats) -> None:
    values = plane[first:last]
    for label in range(len(slopes)):
        out, slope, bend = evidence[label, first:last], slopes[label], bends[label]
        for i in range(len(values)):
            out[i] += slope * values[i] + bend * abs(values[i] - centre)
