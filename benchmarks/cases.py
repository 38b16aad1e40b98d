"""Read and score a folder of cases, laid out as SUITE/CASE/{image.*, seeds.*, truth.*, case.json}.

The arrays are TIFF, PNG or JPEG. case.json has "spacing", "channel_axis" and "background", each of which may be null.
peers.json, beside the suites, maps each suite to the error of the best classical tool.
"""

import dataclasses
import json

import numpy as np
import tifffile
from PIL import Image

#: What the seeds of a suite are, where they are not strokes in regions.
TARGETS = dict.fromkeys(
    ["bacteria", "mitochondria3d", "neurites", "nuclei", "nuclei3d", "particles", "phase_cells"], "objects"
) | dict.fromkeys(["histology", "myelin", "superalloy", "vessels"], "classes")
MOVIES = {"cell_movie", "video"}


@dataclasses.dataclass(frozen=True)
class Case:
    """Seeds are 0 where unpainted. The truth has the same labels, and is 0 where it is not scored."""

    image: np.ndarray
    seeds: np.ndarray
    truth: np.ndarray
    spacing: list | None = None
    channel_axis: int | None = None
    background: int | None = None
    suite: str = ""
    name: str = ""

    @property
    def facts(self):
        """The arguments of `Segmenter`."""
        return {"spacing": self.spacing, "channel_axis": self.channel_axis}

    @property
    def options(self):
        """The arguments of `Segmenter.segment`. Only those who click cells name their background."""
        target = TARGETS.get(self.suite, "regions")
        return {
            "target": target,
            "background": self.background if target == "objects" else None,
            "threshold": "adaptive" if self.suite == "lasso" else "fixed",
        }

    def with_background(self, labels):
        """Give a named background, which a result shows as 0, its label back."""
        return np.where(labels == 0, self.options["background"] or 0, labels)

    def error(self, labels):
        """100 minus the objects' mean Dice in percent, or for lasso the percentage of the band that is wrong."""
        known = self.truth != 0
        if self.suite == "lasso":
            band = known & (self.seeds == 0)
            return 100 * np.count_nonzero(labels[band] != self.truth[band]) / np.count_nonzero(band)
        truth = self.truth[known].astype(int)
        labels = labels[known].astype(int)
        true_sizes = np.bincount(truth, minlength=labels.max() + 1)
        sizes = np.bincount(labels, minlength=len(true_sizes))
        overlaps = np.bincount(truth, truth == labels, len(true_sizes))
        objects = (true_sizes > 0) & (np.arange(len(true_sizes)) != self.background)
        return float(100 - 200 * np.mean(overlaps[objects] / (true_sizes + sizes)[objects]))


def suites(folder):
    """Name the suites of still images."""
    return sorted({path.parts[-3] for path in folder.glob("*/*/case.json")} - MOVIES)


def load(folder, suite, prefix=""):
    """Yield a suite's cases whose names start with `prefix`, in name order."""
    for description in sorted(folder.glob(f"{suite}/{prefix}*/case.json")):
        arrays = {}
        for role in ("image", "seeds", "truth"):
            (path,) = description.parent.glob(f"{role}.*")
            arrays[role] = tifffile.imread(path) if path.suffix == ".tif" else np.asarray(Image.open(path)).copy()
        yield Case(**arrays, **json.loads(description.read_text()), suite=suite, name=description.parent.name)


def classical_errors(folder):
    return json.loads((folder / "peers.json").read_text())
