"""The design for ``target="regions"``: weigh the evidence on superpixels, and leave the doubtful ones to the solver."""

import numpy as np

from .._arrays import Integers
from .._design import Prior
from .evidence import Evidence, softmax
from .filters import dilate, outline
from .scene import Scene
from .superpixels import Superpixels
from .verdict import Verdict

P = dict(n2=1500, n3=5000, T=0.7, sure=0.97, pm=6, wd=2, pl=0.08, pd=0.7, cl=12, tv=0.8, ts=0.7, td=1, nf=3.0)


def superpixels(scene: Scene, seeds: Integers, label_count: int) -> Superpixels:
    budget = int(P["n3"] if scene.ndim == 3 else P["n2"]) + seeds.size // (150 if scene.ndim == 3 else 500)
    if np.count_nonzero(seeds) > 0.1 * seeds.size:
        budget = int(budget * P["nf"])
    return Superpixels(scene, scene.hierarchy, seeds, label_count, budget)


def regions(scene: Scene, seeds: Integers, label_count: int, background: int | None) -> Verdict:
    """Design seeds and a prior for structures that hold their seeds."""
    cells = superpixels(scene, seeds, label_count)
    evidence = Evidence(cells, background)
    total = evidence.total()
    reachable = np.isfinite(total)
    seeded = cells.painted.any(0)
    total = np.maximum(total, -1e6)
    second, first = np.sort(total, axis=0)[-2:]
    lead = (total - np.where(total == first, second, first)).clip(-P["cl"], P["cl"])
    lead[:, seeded] = P["cl"] * (2 * cells.painted[:, seeded] / cells.painted[:, seeded].sum(0) - 1)
    room = np.where(total >= second, evidence.room, np.inf).min(0)
    stiffness = P["tv"] * np.minimum(room[cells.first], room[cells.second]) * cells.area / (1 + np.square(evidence.steps / P["ts"])) / (cells.ndim - 1 or 1) ** P["td"]
    scores = softmax(P["T"] / 2 * cells.flatten(lead, stiffness, seeded))
    scores[:, seeded] = cells.painted[:, seeded] / cells.painted[:, seeded].sum(0)
    scores *= reachable
    scores /= np.maximum(scores.sum(0), 1e-30)
    best, top = scores.argmax(0), scores.max(0)
    # A superpixel's label is doubled, so that the last bit can say whether it is sure.
    coded = np.append(np.where(top > 0, 2 * best + 2 + (top >= P["sure"]), 0), 0).astype(np.uint8).take(cells.index)
    grown = (coded >> 1).astype(seeds.dtype)
    grown *= (coded & 1).view(bool) & ~dilate(outline(coded >> 1), int(P["wd"]), scene.spacing)
    np.copyto(grown, seeds, where=seeds != 0)
    index = cells.index[scene.free(grown)]
    weight = (top > 0) / (np.square(P["pl"] * evidence.gap) + np.square(P["pd"] * cells.diameter)).clip(max=P["pm"] ** 2)
    labels = np.arange(1, len(scores) + 1, dtype=seeds.dtype)[:, None]
    return Verdict(grown, Prior(scores.take(index, 1), labels, weight.astype(np.float32).take(index)))
