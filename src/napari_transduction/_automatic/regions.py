"""The design for ``target="regions"``: weigh the evidence on superpixels, and leave the doubtful ones to the solver."""

import numpy as np

from .._arrays import Array, Bools, Floats, Integers
from .._design import Prior
from .._outlines import outline
from .evidence import Evidence
from .filters import dilate
from .scene import Scene
from .superpixels import Superpixels
from .verdict import Verdict, softmax

# A superpixel with this probability becomes a seed, but for a margin of pixels where it meets another label.
_SURE, _MARGIN = 0.97, 2
# The solver smooths the prior over so many pixels: enough for an edge to outvote it, and no more than is quick.
_REACH = (1.5, 6)
_MOST_ROWS = 4
# Basins are coarse, so they overrule only an error of more than this share of the smallest region.
_GROSS = 0.02


def regions(scene: Scene, seeds: Integers, label_count: int, background: int | None) -> Verdict:
    """Design seeds and a prior for structures that hold their seeds."""
    budget = 5000 + seeds.size // 150 if scene.ndim == 3 else 1500 + seeds.size // 500
    # Seeds that fill regions use up superpixels, and ask for a finer answer.
    budget *= 3 if np.count_nonzero(seeds) > 0.1 * seeds.size else 1
    cells = Superpixels(scene, seeds, label_count, budget)
    evidence = Evidence(cells, background)
    scores = _probabilities(cells, evidence)
    best, top = scores.argmax(0), scores.max(0)
    # Labels are doubled, so that the last bit can say which are sure. The last entry is for masked pixels.
    coded = np.append(np.where(top > 0, 2 * best + 2 + (top >= _SURE), 0), 0).astype(np.uint8).take(cells.index)
    labels: Integers = coded >> 1
    sure = (coded & 1).view(bool) & ~dilate(outline(labels), _MARGIN, scene.spacing)
    labels, doubted = _corrected(scene, cells, scores, seeds, labels, sure)
    grown = np.where(seeds != 0, seeds, labels)
    index = cells.index[free := scene.free(grown)]
    weight = (top > 0) / np.square(np.hypot(0.08 * evidence.gap, 0.7 * cells.diameter).clip(*_REACH))
    rows = np.arange(1, label_count + 1, dtype=seeds.dtype)[:, None]
    if label_count > _MOST_ROWS:
        scores, order = _best_few(scores)
        rows = (order + 1).astype(seeds.dtype).take(index, 1)
    weight = weight.astype(np.float32).take(index)
    if doubted is not None:
        weight[doubted[free]] = 0
    return Verdict(grown, Prior(scores.take(index, 1), rows, weight))


def _corrected(
    scene: Scene, cells: Superpixels, scores: Floats, seeds: Integers, labels: Integers, sure: Bools
) -> tuple[Integers, Bools | None]:
    """Keep the `sure` labels, unless plain edges overrule them. Also mark where the evidence has lost its say."""
    basins = scene.basins.fill(seeds)
    if basins is not None:
        if scene.mask is not None:  # a label scores 0 where the mask keeps it out
            basins *= np.pad(scores > 0, [(1, 0), (0, 1)])[basins, cells.index]
        smallest = np.bincount(scores.argmax(0), cells.pixels, len(scores)).min()
        wrong = (basins != labels) & (basins != 0) & (seeds == 0)
        if np.count_nonzero(wrong) > _GROSS * smallest:
            doubted = scene.basins.near(wrong)
            return np.where(basins != 0, basins, labels * (sure & ~doubted)), doubted
    return labels * sure, None


def _probabilities(cells: Superpixels, evidence: Evidence) -> Floats:
    """Turn the evidence into probabilities, with outlines drawn tight and onto edges. They are 0 out of all reach."""
    total = evidence.total()
    reachable, seeded = np.isfinite(total), cells.painted.sum(0) > 0
    painted = cells.painted[:, seeded] / cells.painted[:, seeded].sum(0)
    total = np.maximum(total, -1e6)
    second, first = np.sort(total, axis=0)[-2:]
    lead = (total - np.where(total == first, second, first)).clip(-12, 12)
    lead[:, seeded] = 12 * (2 * painted - 1)
    # Each outline is as stiff as the smaller of its two labels is wide, so a thin structure is not pinched off.
    room = np.where(total >= second, evidence.room, np.inf).min(0)
    stiffness = np.minimum(room[cells.first], room[cells.second]) * cells.area / (1 + 2 * np.square(evidence.steps))
    scores = softmax(0.25 * cells.flatten(lead, stiffness * (0.8 / max(cells.ndim - 1, 1)), seeded))
    scores[:, seeded] = painted
    scores *= reachable
    scores /= np.maximum(scores.sum(0), 1e-30)
    return scores


def _best_few(scores: Floats) -> tuple[Floats, Array]:
    """Keep each column's highest scores and their rows, less the next highest so that ties do not show."""
    order = np.argsort(-scores, axis=0)
    ranked = np.take_along_axis(scores, order, 0)
    kept = ranked[:_MOST_ROWS] - np.float32(0.999) * ranked[_MOST_ROWS]
    return kept / np.maximum(kept.sum(0), 1e-30), order[:_MOST_ROWS]
