"""The command's flags, parsed into a `Command`."""

import argparse
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .._api.options import TARGETS, THRESHOLDS, Options
from .._api.settings import Settings
from .._blocks.plan import parse_memory, pixel_budget
from .._files.stored import ReadOptions
from .._paper.kernel import Kernel
from .._runtime.errors import InputError
from .limits import fitted_budget, spare_memory


@dataclass(frozen=True)
class Paths:
    """The files of one case, or the folders of many."""

    image: Path
    seeds: Path
    output: Path
    probabilities: Path | None = None
    mask: Path | None = None
    prior_labels: Path | None = None
    prior_weight: Path | None = None
    #: By label; None stands for a plane or stack that names no labels.
    priors: dict[int | None, Path] = field(default_factory=dict)

    def inputs(self) -> list[Path]:
        """Every path that is read."""
        named = [self.image, self.seeds, self.mask, self.prior_labels, self.prior_weight, *self.priors.values()]
        return [path for path in named if path is not None]

    def outputs(self) -> list[Path]:
        """Every path that is written."""
        return [self.output, *filter(None, [self.probabilities])]


@dataclass(frozen=True)
class Command:
    """All that the user asked for."""

    paths: Paths
    settings: Settings
    read_options: ReadOptions
    spacing: tuple[float, ...] | None
    memory: int
    #: The user chose `memory`; otherwise it follows what is free.
    memory_given: bool
    #: The bytes that the process's limits leave for pixels.
    spare: float
    block: int | None
    scheduler: str | None
    ending: str | None
    overwrite: bool
    quiet: bool


def parse(arguments: Sequence[str] | None) -> Command:
    """Read the command line, or exit with a message on its usage."""
    parser, command = _parsers()
    given = vars(parser.parse_args(arguments))
    priors = dict(given["prior"])
    if len(priors) < len(given["prior"]) or (None in priors and len(priors) > 1):
        command.error("give --prior FILE once, or --prior LABEL=FILE once for each label")
    weight_file = given.pop("prior_weight") if isinstance(given["prior_weight"], Path) else None
    try:
        base = Settings.load(given["settings"]) if given["settings"] else Settings()
        if given["paper"]:
            paper = Settings.paper()
            base = replace(base, kernel=paper.kernel, learn_prior=paper.learn_prior, rescale=paper.rescale)
        if changes := _chosen(given, Kernel):
            given["kernel"] = replace(base.kernel or Kernel(), **changes)
        settings = replace(base, **_chosen(given, Settings))
        wanted = parse_memory(given["memory"])
        spare = spare_memory()
        memory = fitted_budget(wanted, spare)
        read_options = ReadOptions(**_chosen(given, ReadOptions), budget=pixel_budget(memory))
    except (InputError, OSError, MemoryError) as error:
        command.error(str(error))
    paths = Paths(**_chosen(given | {"prior_weight": weight_file}, Paths), priors=priors)
    rest = {name: given[name] for name in ("spacing", "block", "scheduler", "ending", "overwrite", "quiet")}
    memory_given = given["memory"] is not None and memory == wanted
    return Command(paths, settings, read_options, memory=memory, memory_given=memory_given, spare=spare, **rest)


def _chosen(given: dict[str, Any], kind: type) -> dict[str, Any]:
    return {each.name: given[each.name] for each in fields(kind) if given.get(each.name) is not None}


def _parsers() -> tuple[argparse.ArgumentParser, argparse.ArgumentParser]:
    parser = argparse.ArgumentParser(prog="napari-transduction", description="Seeded segmentation by transduction.")
    parser.add_argument("--version", action="version", version=version("napari-transduction"))
    command = parser.add_subparsers(required=True, metavar="segment").add_parser(
        "segment",
        help="segment an image, or a folder of them, from painted seeds",
        usage="%(prog)s IMAGE SEEDS -o OUT [options]",
        description="Segment an image from painted seeds. "
        "PNG, JPEG, TIFF, Zarr, NIfTI, NRRD, DICOM, MetaImage, MRC, HDF5, CZI, ND2, LIF and ImageJ ROIs are read.",
        allow_abbrev=False,
    )
    add = command.add_argument
    add("image", type=Path, metavar="IMAGE", help="the image, a folder of its slices, or a folder of images")
    add("seeds", type=Path, metavar="SEEDS", help="labels where painted and 0 elsewhere, or a folder of like names")

    add = command.add_argument_group("output").add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="the labels; the ending picks the format")
    add("--probabilities", type=Path, metavar="FILE", help="also write one plane for each label, ascending")
    add("--format", dest="ending", metavar="ENDING", help="for folders, the outputs' ending (default: each image's)")
    add("--overwrite", action="store_true", help="replace existing outputs, and unfinished ones of other inputs")
    add("-q", "--quiet", action="store_true", help="print errors only")

    add = command.add_argument_group("method").add_argument
    add("--settings", type=Path, metavar="FILE", help="settings saved by the widget; other flags outrank it")
    add("--target", choices=TARGETS, help="what was painted: whole regions, a click in each object, or textures")
    add("--background", type=int, metavar="LABEL", help="the label that means nothing here; it is written as 0")
    add("--mask", type=Path, metavar="FILE", help="pixels where it is 0 take no part")
    add("--seed-weight", type=float, metavar="C", help="a finite value forgives sloppy strokes")
    add("--threshold", choices=THRESHOLDS, help="adaptive suits seeds that leave only a band round the outline")
    add(
        "--tolerance",
        type=float,
        metavar="T",
        help=f"the error allowed in a probability, as the solver estimates it (default: {Options.tolerance})",
    )
    add("--window", type=float, nargs=2, metavar=("LOW", "HIGH"), help="clip intensities to this range")

    group = command.add_argument_group("prior")
    add = group.add_mutually_exclusive_group().add_argument
    add("--prior", type=_prior, action="append", default=[], metavar="[LABEL=]FILE", help="scores: a plane or a stack")
    add("--prior-labels", type=Path, metavar="FILE", help="a label image to correct")
    add("--no-prior", dest="learn_prior", action="store_false", default=None, help="learn no prior from the seeds")
    group.add_argument("--prior-weight", type=_weight, metavar="C|FILE", help="a number, or one for each pixel")
    group.add_argument("--trust", type=float, metavar="FACTOR", help="multiplies the prior's weight")

    add = command.add_argument_group("the paper's kernel", "Any of these replaces the automatic kernel.").add_argument
    add("--paper", action="store_true", help="its settings, on intensities scaled to 0-255, with no learnt prior")
    add("--s", type=float, metavar="S", help="the normalisation; 2 is the random walker")
    add("--sigma-g", type=float, metavar="PIXELS", help="the scale of distances")
    add("--sigma-c", type=float, metavar="VALUE", help="the scale of differences, in the image's units")
    add("--patch-radius", type=int, metavar="PIXELS", help="0 compares single pixels")
    add("--radius", type=float, metavar="PIXELS", help="pixels further apart are not linked")

    add = command.add_argument_group("what a file leaves open").add_argument
    add("--axes", type=_axes, metavar="LETTERS", help="the image's axes, slowest first, from t, c, z, y and x")
    add("--spacing", type=_spacing, metavar="[Z,]Y,X", help="the size of a pixel; only ratios matter")
    add("--frame", type=int, metavar="N", help="the time point to segment, from 0")
    add("--position", type=int, metavar="N", help="the stage position or series to segment, from 0")
    add("--overlap", choices=("first", "last", "neither"), help="which of two overlapping segments or ROIs is the seed")
    add("--exif", choices=("apply", "ignore"), help="whether to turn a picture as its orientation tag says")
    add("--transform", choices=("sform", "qform"), help="which of a NIfTI image's transforms the seeds were placed by")
    add("--same-extent", action="store_true", help="seeds, mask and prior cover the image, whatever their headers say")

    add = command.add_argument_group("large images").add_argument
    add("--memory", metavar="SIZE", help="such as 2GB; larger jobs go block by block (default: up to half of all)")
    add("--scheduler", metavar="ADDRESS", help="solve the blocks on this Dask cluster, within its own memory limits")
    add("--block", type=_side, metavar="PIXELS", help="go block by block even if the image fits, with this side")
    return parser, command


def _axes(text: str) -> str:
    letters = text.lower()
    if set("yx") <= set(letters) <= set("tczyx") and len(set(letters)) == len(letters):
        return letters
    raise argparse.ArgumentTypeError(f"must be y, x and any of t, c and z, once each, such as czyx, not {text!r}")


def _spacing(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        steps = tuple(map(float, text.split(",")))
        if len(steps) in (2, 3) and all(0 < step < math.inf for step in steps):
            return steps
    raise argparse.ArgumentTypeError(f"must be two or three positive numbers, such as 3,0.5,0.5, not {text!r}")


def _side(text: str) -> int:
    if text.isdecimal() and int(text) >= 8:
        return int(text)
    raise argparse.ArgumentTypeError(f"must be a whole number, 8 or more, not {text!r}")


def _prior(text: str) -> tuple[int | None, Path]:
    named = re.fullmatch(r"(\d+)=(.+)", text)
    return (int(named[1]), Path(named[2])) if named else (None, Path(text))


def _weight(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        return Path(text)
