"""The design for ``target="regions"``: weigh the evidence on superpixels, and leave the doubtful ones to the solver."""

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._design import Prior
from .appearance import likelihoods
from .scene import Scene
from .superpixels import Superpixels
from .verdict import Verdict, softmax

P = {
    "n2": 1200,
    "n3": 5000,
    "tex": 0.2,
    "wi": 1.0,
    "h": 1.2,
    "hs": 0.3,
    "al": 6.0,
    "fl": 1e-3,
    "be": 4.0,
    "ds": 0.3,
    "gp": 2.2,
    "ge": 0.3,
    "gu": 0.7,
    "gg": 0.3,
    "cg": 3.5,
    "ce": 0.5,
    "co": 2.5,
    "ca": 1.0,
    "cf": 1.5,
    "nr": 0.4,
    "cx": 1.0,
    "ck": 1.0,
    "od": 2.0,
    "ob": 0.5,
    "cb": 0.2,
    "al2": 1.5,
    "h2": 1.2,
    "T": 0.5,
    "sure": 0.99,
    "pl": 0.08,
    "pd": 0.5,
    "ns": 0.3,
    "cs": 0.5,
    "ln": 0.3,
    "cm": 0.3,
}
B = P | {
    "ce": 9.0,
    "co": 0.0,
    "cg": 3.0,
    "ca": 0.3,
    "cf": 0.0,
    "cx": 0.0,
    "ck": 0.0,
    "od": 0.0,
    "ob": 0.0,
    "cb": 2.4,
    "al2": 2.0,
    "gu": 0.0,
    "cs": 0.0,
    "cm": 0.0,
    "n2": 4000,
    "T": 0.7,
}


def regions(scene: Scene, seeds: Integers, label_count: int, background: int | None) -> Verdict:
    """Design seeds and a prior for structures that hold their seeds."""
    free = seeds == 0 if scene.mask is None else (seeds == 0) & scene.mask
    band = 2 * np.count_nonzero(free) < np.count_nonzero(seeds)
    p = B if band else P
    budget = int(p["n3"] if scene.ndim == 3 else p["n2"]) + seeds.size // 500
    cells = Superpixels(scene, scene.hierarchy, seeds, label_count, budget)
    scores, gap = _weigh(cells, background, p)
    return _settle(cells, seeds, free, scores, gap, p)


def _weigh(cells: Superpixels, background: int | None, p: dict[str, float]) -> tuple[Floats, float]:
    a, b, distance = cells.first, cells.second, cells.distance
    count = len(distance)
    seeded = cells.painted.any(0)
    share = cells.painted / np.maximum(cells.painted.sum(1, keepdims=True), 1)
    ordered = np.sort(distance, axis=0)
    gap = float(np.median(ordered[1, seeded])) + 1
    away = ordered[0] / gap
    outer = softmax(-distance / gap * 10) @ (cells.size * away**2)
    outer = np.clip((outer / (outer.sum() + 1e-30) - 0.5) / 0.35, 0, 1)[:, None]
    if background is not None:
        outer = (np.arange(1, count + 1) == background)[:, None] * 1.0

    def rms(values: Array) -> float:
        return float(np.sqrt(np.mean(np.square(values[a] - values[b])))) + 1e-4

    looks = cells.look / rms(cells.look)
    means = share @ looks
    scatter = ((looks.T * share.sum(0)) @ looks - means.T @ means) / count
    variances, directions = np.linalg.eigh(scatter)
    directions *= np.where(directions.T @ np.sqrt(np.arange(2, len(directions) + 2)) < 0, -1, 1)
    looks = looks @ (directions / np.sqrt(1 + p["wi"] * variances.clip(0)))[:, ::-1]
    rough = np.log(cells.roughness + 0.3 * cells.roughness.mean() + 1e-4)
    looks = np.column_stack([looks / rms(looks), p["tex"] * rough / rms(rough)])
    step = np.linalg.norm(looks[a] - looks[b], axis=1)
    usual = step.mean() + 1e-2
    looks, step = looks / usual, step / usual
    blurred = np.column_stack([cells.mean_of_neighbours(cells.mean_of_neighbours(column)) for column in looks.T])
    wide = np.linalg.norm(blurred[a] - blurred[b], axis=1)
    step = (step + p["ds"] * wide / (wide.mean() + 1e-2)) / (1 + p["ds"])
    busy = cells.mean_of_neighbours(cells.around(step) / np.maximum(cells.around(np.ones(len(a))), 1))
    step = step * (1 + p["ln"]) / (1 + p["ln"] * (busy[a] + busy[b]) / 2)
    spread = np.sqrt(np.maximum(share @ np.square(looks).sum(1) - np.square(share @ looks).sum(1), 0))
    widths = np.hypot(p["h"], p["hs"] * spread)
    near = distance + 0.1 * gap

    def posterior(density: Array, widths: Array) -> Array:
        odds = density * ((widths.mean() / widths) ** min(looks.shape[1], 4))[:, None] + p["fl"]
        return odds / odds.sum(0)

    density = likelihoods(looks, cells.place, share, widths, p["al"] * near)
    alike = posterior(density, widths)
    unlike = -np.log(np.minimum(density / ((share * density).sum(1, keepdims=True) + 1e-30) + 0.02, 1)) * (1 - outer)
    cost = (step + p["be"] * 0.5 * np.abs(alike[:, a] - alike[:, b]).sum(0)) ** p["gp"]
    length = cells.length / gap
    geodesic = np.array(
        [
            cells.geodesic(own > 0, cost + length * (p["ge"] + p["gu"] * (odd[a] + odd[b])))
            for own, odd in zip(share, unlike, strict=True)
        ]
    )
    extent = np.sqrt(np.maximum(share @ np.square(cells.place).sum(1) - np.square(share @ cells.place).sum(1), 0) + 1)
    close = 1 / (1 + np.square(p["nr"] * away))
    evidence = -p["cg"] * np.log(np.minimum(geodesic, 1e30) + p["gg"])
    evidence -= (p["ce"] + p["co"] * outer.max()) * np.log(near) + p["cx"] * np.log(distance + extent[:, None])
    evidence += (p["ca"] * close + p["cf"] * (1 - outer.max())) * np.log(alike)
    evidence += outer * (p["ob"] + p["od"] * np.minimum(away, 3))
    evidence += p["ck"] * np.log(share @ ordered[1] + 1)[:, None]
    evidence += p["cs"] * np.log(spread + 0.2)[:, None] * np.minimum(away, 2)
    scores = softmax(evidence)
    evidence += p["cm"] * np.log(scores @ cells.size + 1)[:, None]
    if p["cb"]:
        examples = scores**3 * cells.diameter
        examples = examples / (examples.sum(1, keepdims=True) + 1e-30) + 0.2 * share
        widths = np.full(count, p["h2"])
        evidence += (
            p["cb"]
            * close
            * np.log(posterior(likelihoods(looks, cells.place, examples, widths, p["al2"] * near), widths))
        )
    evidence = np.maximum(evidence - evidence.max(0), -20)
    evidence += p["ns"] * np.array([cells.mean_of_neighbours(row) for row in evidence])
    scores = softmax(evidence * p["T"] / (1 + p["ns"]))
    scores[:, seeded] = cells.painted[:, seeded] / cells.painted[:, seeded].sum(0)
    scores *= np.isfinite(geodesic)
    return scores / np.maximum(scores.sum(0), 1e-30), gap


def _settle(
    cells: Superpixels, seeds: Integers, free: Bools, scores: Floats, gap: float, p: dict[str, float]
) -> Verdict:
    best, top = scores.argmax(0), scores.max(0)
    doubtful = (top < p["sure"]) | (cells.around(best[cells.first] != best[cells.second]) > 0)
    grown = np.append(np.where(doubtful, 0, best + 1), 0).astype(seeds.dtype)[cells.index]
    np.copyto(grown, seeds, where=~free)
    index = cells.index[free & (grown == 0)]
    weight = (top > 0) / (np.square(p["pl"] * gap) + np.square(p["pd"] * cells.diameter))
    labels = np.arange(1, len(scores) + 1, dtype=seeds.dtype)[:, None]
    return Verdict(grown, Prior(scores.take(index, 1), labels, weight.astype(np.float32)[index]))
