"""Correct results with dabs, each in the largest error: through `touch_up`, by solving again, and with tuned peers.

The peers take an hour or so.
"""

import dataclasses
import functools

import cases
import numpy as np
import peers
from harness import parser, row, table
from scipy import ndimage as ndi

from napari_transduction import Segmenter, touch_up

DABBED = ("photos", "ultrasound", "cardiac", "tumours")
REGIONS = (*DABBED, "abdomen_mr", "blood", "chest", "lungs", "regions", "scribbles")
MANY_LABELS = ("abdomen_mr", "cardiac", "chest", "regions")
PARTS = ("ten", "others", "dice")
PEERS = ("watershed", "growcut", "random_walker")
MOST_DABS = 20
BRUSH_RADIUS = 5


def solved_again(case):
    """A function from seeds to labels that is told only `Case.options`."""
    live = Segmenter(case.image, **case.facts)
    return lambda seeds: case.with_background(live.segment(seeds, **case.options).labels)


def touched_up(case, alone=False):
    """A function from seeds to labels: one solve, and then `touch_up`, perhaps with the later seeds `alone`."""
    labels = solved_again(case)(case.seeds)

    def label(seeds):
        nonlocal labels
        strokes = seeds * (case.seeds == 0) if alone else seeds
        given = np.where(labels == case.background, 0, labels)
        labels = touch_up(case.image, given, strokes, background=case.background, **case.facts).labels
        labels = np.where(labels == 0, case.background or 0, labels)
        return labels

    return label


def ten_dabs(case, alone):
    """Give the errors before and after ten dabs, and count the changed pixels that their dab is not joined to."""
    label = touched_up(case, alone)
    seeds = case.seeds
    labels = first = label(seeds)
    stray = 0
    for _ in range(10):
        if not np.any((labels != case.truth) & (case.truth != 0) & (seeds == 0)):
            break
        earlier, before = seeds, labels
        seeds, _ = dab(case, seeds, labels)
        labels = label(seeds)
        changed = labels != before
        if changed.any():
            (box,) = ndi.find_objects(changed.view(np.uint8))
            new = (seeds != earlier)[box]
            joined = ndi.binary_propagation(new, mask=changed[box] & (labels[box] == seeds[box][new][0]))
            stray += np.count_nonzero(changed[box] & ~joined)
    return case.error(first), case.error(labels), stray


def score_ten(folder, names, alone):
    table("suite", "first error", "after ten dabs", "ratio", "stray pixels")
    ratios = []
    for name in names:
        before, after, stray = np.sum(
            figures := [ten_dabs(case, alone) for case in cases.load(folder, name)], 0
        ).tolist()
        ratios.append(after / before)
        row(name, before / len(figures), after / len(figures), ratios[-1], int(stray))
    row("geometric mean", "", "", float(np.exp(np.log(ratios).mean())), "")


def score_others(folder, names):
    """Solve again after one dab, and see how much changes between labels that the dab neither gave nor took."""
    table("suite", "median, % of the objects' pixels", "most")
    for name in names:
        shares = []
        for case in cases.load(folder, name):
            label = solved_again(case)
            before = label(case.seeds)
            seeds, _ = dab(case, case.seeds, before)
            after = label(seeds)
            involved = [*seeds[seeds != case.seeds], *before[seeds != case.seeds]]
            others = (after != before) & ~np.isin(before, involved) & ~np.isin(after, involved)
            shares.append(100 * others.sum() / np.count_nonzero(before != case.background))
        row(name, float(np.median(shares)), float(max(shares)))


def dab(case, seeds, labels):
    """Paint a disc in one slice, in the middle of the largest error and within it. Return the seeds and that error."""
    wrong = np.where((labels != case.truth) & (seeds == 0), case.truth, 0)
    errors = []
    for value in np.unique(wrong[wrong > 0]):
        pieces = ndi.label(wrong == value)[0]
        errors.append(pieces == np.bincount(pieces.ravel())[1:].argmax() + 1)
    error = max(errors, key=np.count_nonzero)
    box = ndi.find_objects(error.view(np.uint8))[0]
    inner = (slice(1, -1),) * error.ndim
    depth = ndi.distance_transform_edt(np.pad(error[box], 1), case.spacing)[inner]
    *plane, y, x = np.add(np.unravel_index(depth.argmax(), depth.shape), [side.start for side in box])
    rows, columns = np.ogrid[: seeds.shape[-2], : seeds.shape[-1]]
    disc = np.zeros(seeds.shape, bool)
    disc[*plane] = np.hypot(rows - y, columns - x) <= BRUSH_RADIUS
    return np.where(disc & error, case.truth, seeds).astype(seeds.dtype), error


def dabs_needed(case, label):
    """Count the dabs to Dice 0.9, and for each the share of its error fixed and the pixels broken elsewhere."""
    seeds, labels, effects = case.seeds, label(case.seeds), []
    while case.error(labels) > 10 and len(effects) < MOST_DABS:
        seeds, error = dab(case, seeds, labels)
        before, labels = labels, label(seeds)
        touching = ndi.label((labels != before) | error)[0]
        elsewhere = touching != touching[error][0]
        broken = elsewhere & (before == case.truth) & (labels != case.truth)
        effects.append([np.mean(labels[error] == case.truth[error]), broken.sum() / error.sum()])
    return len(effects), effects


def score_dabs(folder, names, peer_names):
    def rival(peer, setting, case):
        return lambda seeds: peer(dataclasses.replace(case, seeds=seeds), setting)

    print(f"dabs to Dice 0.9 after the case's own strokes, counting {MOST_DABS} for a case that needs more")
    for name in names:
        suite = list(cases.load(folder, name))
        for tool in (*OURS, *peer_names):
            make = OURS.get(tool)
            if make is None:
                peer = getattr(peers, tool)
                best = min(peers.SETTINGS[peer], key=lambda setting: sum(c.error(peer(c, setting)) for c in suite))
                make = functools.partial(rival, peer, best)
            counts, effects = zip(*(dabs_needed(case, make(case)) for case in suite), strict=True)
            fixed, broken = np.median([effect for own in effects for effect in own] or [[1, 0]], axis=0)
            print(
                f"{name:12}{tool:15}{np.mean(counts):6.2f} dabs, {counts.count(MOST_DABS)}/{len(counts)} at the limit;"
                f" the median dab fixes {fixed:.0%} of its error and breaks {broken:.1%} as much elsewhere",
                flush=True,
            )


OURS = {"touch_up": touched_up, "solved again": solved_again}

if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    command.add_argument("--suites", nargs="+")
    command.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    command.add_argument("--alone", action="store_true", help="keep the first strokes from the ten touch-ups")
    arguments = command.parse_args()
    if "ten" in arguments.parts:
        score_ten(arguments.data, arguments.suites or REGIONS, arguments.alone)
    if "others" in arguments.parts:
        score_others(arguments.data, arguments.suites or MANY_LABELS)
    if "dice" in arguments.parts:
        score_dabs(arguments.data, arguments.suites or DABBED, arguments.peers)
