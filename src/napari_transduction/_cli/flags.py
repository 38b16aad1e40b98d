"""The flags of `segment` and `learn`, with their help."""

import argparse
import math
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from .._api.options import TARGETS, THRESHOLDS, Options
from .._priors.learnt.teaching import TARGETS as TAUGHT


def parsers() -> tuple[argparse.ArgumentParser, ...]:
    """Give the parser of the whole command line, and those of `segment` and `learn`."""
    parser = argparse.ArgumentParser(prog="napari-transduction", description="Seeded segmentation by transduction.")
    parser.add_argument("--version", action="version", version=version("napari-transduction"))
    commands = parser.add_subparsers(required=True, metavar="{segment,learn}")
    segment = commands.add_parser(
        "segment",
        help="segment an image, or a folder of them, from painted seeds or a model",
        usage="%(prog)s IMAGE [SEEDS] -o OUT [options]",
        description="Segment an image from painted seeds, a model, or both. "
        "PNG, JPEG, TIFF, Zarr, NIfTI, NRRD, DICOM, MetaImage, MRC, HDF5, CZI, ND2, LIF and ImageJ ROIs are read.",
        allow_abbrev=False,
    )
    learn = commands.add_parser(
        "learn",
        help="learn a model from painted images, to segment others without seeds",
        usage="%(prog)s IMAGES SEEDS -o MODEL [options]",
        description="Learn a model from painted images. It reads the formats that segment does.",
        allow_abbrev=False,
    )
    _add_segment(segment)
    _add_learn(learn)
    return parser, segment, learn


def _add_segment(command: argparse.ArgumentParser) -> None:
    command.set_defaults(learns=False)
    add = command.add_argument
    add("image", type=Path, metavar="IMAGE", help="the image, a folder of its slices, or a folder of images")
    add("seeds", type=Path, nargs="?", metavar="SEEDS", help="painted labels, 0 elsewhere; or a folder of like names")

    add = command.add_argument_group("output").add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="the labels; the ending picks the format")
    add("--probabilities", type=Path, metavar="FILE", help="also write one plane for each label, ascending")
    add("--measurements", type=Path, metavar="FILE.csv", help="also write one table, with a row for each object")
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

    add = command.add_argument_group("models and objects").add_argument
    add("--model", type=Path, metavar="FILE", help="a model from learn; SEEDS, if given, correct it")
    add("--least-score", type=float, metavar="S", help="0.1 to 1: higher has fewer false objects and misses more")
    add("--split", type=int, metavar="LABEL", help="write this class as separate objects, cut at their necks")
    add("--keep-touching", action="store_true", help="with --split, leave each connected part whole")
    add(
        "--min-size",
        type=_size,
        default=0,
        metavar="SIZE",
        help="drop smaller objects; in the spacing's unit, or pixels",
    )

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

    _add_reading(command)

    add = command.add_argument_group("large images").add_argument
    add("--memory", metavar="SIZE", help="such as 2GB; larger jobs go block by block (default: up to half of all)")
    add("--scheduler", metavar="ADDRESS", help="solve the blocks on this Dask cluster, within its own memory limits")
    add("--block", type=_side, metavar="PIXELS", help="go block by block even if the image fits, with this side")


def _add_learn(command: argparse.ArgumentParser) -> None:
    command.set_defaults(learns=True)
    add = command.add_argument
    add("image", type=Path, metavar="IMAGES", help="an image, or a folder of images")
    add("seeds", type=Path, metavar="SEEDS", help="its seeds, or a folder with seeds of like names for some of them")
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="the model's file")
    add("--target", choices=TAUGHT, help="what was painted: classes (the default), or a click in a few objects")
    add("--background", type=int, metavar="LABEL", help="the label that means nothing here")
    add("--finished", action="store_true", help="SEEDS are whole label images, in which 0 is the background")
    add("--model", type=Path, metavar="FILE", help="add to what this model was taught")
    add("--mask", type=Path, metavar="FILE", help="pixels where it is 0 take no part")
    add("--memory", metavar="SIZE", help="such as 2GB (default: up to half of all)")
    add("--overwrite", action="store_true", help="replace an existing file")
    add("-q", "--quiet", action="store_true", help="print errors only")
    _add_reading(command)


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("what a file leaves open").add_argument
    add("--axes", type=_axes, metavar="LETTERS", help="the image's axes, slowest first, from t, c, z, y and x")
    add("--spacing", type=_spacing, metavar="[Z,]Y,X", help="the size of a pixel; without a model, only ratios matter")
    add("--frame", type=int, metavar="N", help="the time point to segment, from 0")
    add("--position", type=int, metavar="N", help="the stage position or series to segment, from 0")
    add("--overlap", choices=("first", "last", "neither"), help="which of two overlapping segments or ROIs is the seed")
    add("--exif", choices=("apply", "ignore"), help="whether to turn a picture as its orientation tag says")
    add("--transform", choices=("sform", "qform"), help="which of a NIfTI image's transforms the seeds were placed by")
    add("--same-extent", action="store_true", help="seeds, mask and prior cover the image, whatever their headers say")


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


def _size(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number, 0 or more, not {text!r}")


def _prior(text: str) -> tuple[int | None, Path]:
    named = re.fullmatch(r"(\d+)=(.+)", text)
    return (int(named[1]), Path(named[2])) if named else (None, Path(text))


def _weight(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        return Path(text)
