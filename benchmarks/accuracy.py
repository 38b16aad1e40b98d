"""Score the defaults: beside tuned classical tools, under one more seed that agrees, and for their confidence."""

from pathlib import Path

import cases
import numpy as np
from harness import parser, row, table
from PIL import Image
from skimage import segmentation

from napari_transduction import Segmenter

#: Suites with a source of the same kind among the training images.
FAMILIAR = {"abdomen_mr", "cardiac", "chest", "neurites", "nuclei", "nuclei3d", "particles", "phase_cells", "photos"}
FAMILIAR |= {"regions", "tumours", "ultrasound"}
CONFIDENCE_BINS = [0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99, 1.001]
TILE = 320


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def solved(suite):
    for case in cases.load(arguments.data, suite):
        live = Segmenter(case.image, **case.facts)
        yield case, live, live.segment(case.seeds, **case.options)


def errors():
    """The error of each suite, and how many of its wrong pixels were reported as certain."""
    classical = cases.classical_errors(arguments.data)
    table("suite", "cases", "error", "classical", "ratio", "wrong and certain, %")
    ratios = {}
    certain = []
    reliability = []
    for suite in arguments.suites:
        scores = []
        tiles = []
        counts = np.zeros((3, len(CONFIDENCE_BINS) - 1))
        for case, _, result in solved(suite):
            labels = case.with_background(result.labels)
            scores.append(case.error(labels))
            scored = (case.truth != 0) & (case.seeds == 0)
            confidence = result.confidence[scored]
            wrong = (labels != case.truth)[scored]
            for total, weights in zip(counts, (None, wrong * 1.0, confidence), strict=True):
                total += np.histogram(confidence, CONFIDENCE_BINS, weights=weights)[0]
            if arguments.sheets:
                tiles.append(tile(case, labels))
        if arguments.sheets:
            save_sheet(tiles, arguments.sheets / f"{suite}.png")
        error = np.mean(scores)
        share = 100 * counts[1, -1] / counts[1].sum()
        row(suite, len(scores), f"{error:.1f}", classical[suite], f"{error / classical[suite]:.2f}", f"{share:.1f}")
        if suite != "lasso":
            ratios[suite] = error / classical[suite]
            certain.append(share)
            reliability.append(counts / counts[1].sum())
    if not ratios:
        return
    table("suites", "count", "geometric mean of the ratios", "worst")
    groups = {"all": set(ratios), "familiar": FAMILIAR & set(ratios), "unfamiliar": set(ratios) - FAMILIAR}
    for name, group in groups.items():
        if values := [ratios[suite] for suite in group]:
            row(name, len(values), geometric_mean(values), max(values))
    print(f"\nWrong and certain, mean over the suites: {np.mean(certain):.1f}%")
    # Each suite has the same number of wrong pixels in this sum.
    pixels, wrong, confidence = np.sum(reliability, 0)
    table("confidence from", "claimed right, %", "right, %", "share of the wrong pixels, %")
    for index, low in enumerate(CONFIDENCE_BINS[:-1]):
        claimed = 50 + 50 * confidence[index] / pixels[index]
        right = 100 - 100 * wrong[index] / pixels[index]
        row(f"{low:g}", f"{claimed:.2f}", f"{right:.2f}", f"{100 * wrong[index] / wrong.sum():.1f}")


def steadiness():
    """Paint one more pixel, or a dab, with the label that it already has, on an object and off it in turn."""
    table("suite", "trials", "pixel: over 2%", "most, %", "dab: over 2%", "most, %")
    everything = []
    for suite in arguments.suites:
        moved = []
        rng = np.random.default_rng(0)
        count = len(list(arguments.data.glob(f"{suite}/*/case.json")))
        for case, live, result in solved(suite):
            labels = case.with_background(result.labels)
            objects = labels != case.background
            for _ in range(-(-arguments.trials // count)):
                side = objects if len(moved) % 2 or objects.all() else ~objects
                place = np.unravel_index(rng.choice(np.flatnonzero(side & (case.seeds == 0))), labels.shape)
                moved.append([])
                for reach in (0, 2):
                    seeds = case.seeds.copy()
                    box = (*place[:-2], *(slice(max(at - reach, 0), at + reach + 1) for at in place[-2:]))
                    seeds[box][labels[box] == labels[place]] = labels[place]
                    after = case.with_background(live.segment(seeds, **case.options).labels)
                    moved[-1].append(100 * np.count_nonzero(after != labels) / np.count_nonzero(objects))
        everything += moved
        steadiness_row(suite, moved)
    steadiness_row("all", everything)


def steadiness_row(name, moved):
    row(name, len(moved), *(cell for each in np.transpose(moved) for cell in (int(np.sum(each > 2)), each.max())))


def tile(case, labels):
    """Draw the slice with the most errors: missed pixels blue, other wrong ones red, outlines yellow, seeds green."""
    wrong = (labels != case.truth) & (case.truth != 0)
    plane = (wrong.sum((1, 2)).argmax(),) if labels.ndim == 3 else ()
    image = case.image[plane].astype(float)
    labels = labels[plane]
    wrong = wrong[plane]
    low, high = np.quantile(image, [0.005, 0.998])
    picture = ((image - low) / (high - low)).clip(0, 1).reshape(*labels.shape, -1)
    picture = picture[..., [0, 1, 2] if picture.shape[-1] == 3 else [0, 0, 0]]
    missed = (labels[wrong] == case.background)[:, None]
    picture[wrong] = picture[wrong] / 2 + np.where(missed, [0, 0.25, 0.5], [0.5, 0, 0])
    picture[segmentation.find_boundaries(labels, mode="inner")] = 1, 1, 0
    picture[case.seeds[plane] != 0] = 0, 1, 0
    return Image.fromarray((255 * picture).astype(np.uint8)).resize((TILE - 2, TILE - 2))


def save_sheet(tiles, path):
    columns = int(np.ceil(len(tiles) ** 0.5))
    sheet = Image.new("RGB", (columns * TILE, -(-len(tiles) // columns) * TILE))
    for index, each in enumerate(tiles):
        sheet.paste(each, (index % columns * TILE, index // columns * TILE))
    path.parent.mkdir(exist_ok=True)
    sheet.save(path)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, steadiness)}
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=parts, default=parts)
    command.add_argument("--suites", nargs="+", help="by default, all but those of classes and movies")
    command.add_argument("--trials", type=int, default=20, help="the least trials of steadiness in each suite")
    command.add_argument("--sheets", type=Path, help="a folder for a contact sheet of each suite")
    arguments = command.parse_args()
    arguments.suites = arguments.suites or [
        suite for suite in cases.suites(arguments.data) if cases.TARGETS.get(suite) != "classes"
    ]
    for name in arguments.parts:
        parts[name]()
