"""The command line, parsed into a `Command`."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from .._api.model import Model
from .._api.options import Options, agreed_with
from .._api.settings import Settings
from .._blocks.plan import parse_memory, pixel_budget
from .._files.stored import ReadOptions
from .._paper.kernel import Kernel
from .._runtime.errors import InputError
from .flags import parsers
from .limits import fitted_budget, spare_memory


@dataclass(frozen=True)
class Paths:
    """The files of one case, or the folders of many."""

    image: Path
    seeds: Path | None
    output: Path
    probabilities: Path | None = None
    mask: Path | None = None
    prior_labels: Path | None = None
    prior_weight: Path | None = None
    model: Path | None = None
    #: By label; None stands for a plane or stack that names no labels.
    priors: dict[int | None, Path] = field(default_factory=dict)

    def inputs(self) -> list[Path]:
        """Every path that is read."""
        named = [self.image, self.seeds, self.mask, self.prior_labels, self.prior_weight, self.model]
        return [path for path in (*named, *self.priors.values()) if path is not None]

    def outputs(self) -> list[Path]:
        """Every path that is written."""
        return [self.output, *filter(None, [self.probabilities])]


class ObjectFlags(NamedTuple):
    """The class to split into objects, and which objects to keep."""

    split: int | None = None
    keep_touching: bool = False
    min_size: float = 0

    @property
    def wanted(self) -> bool:
        """They change the labels."""
        return self.split is not None or self.min_size > 0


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
    model: Model | None
    measurements: Path | None
    objects: ObjectFlags
    #: The command is `learn`, and not `segment`; and its seeds are finished labels.
    learns: bool
    finished: bool


def parse(arguments: Sequence[str] | None) -> Command:
    """Read the command line, or exit with a message on its usage."""
    parser, segment, learn = parsers()
    # What `learn` has no flag for is as `segment` has it by default.
    given: dict[str, Any] = {"finished": False}
    given |= vars(segment.parse_args(["image", "-o", "out"])) | _parsed(parser, arguments)
    command = learn if given["learns"] else segment
    if given["seeds"] is None and given["model"] is None:
        command.error("give SEEDS, or a --model")
    if given["model"] and (given["prior"] or given["prior_labels"] or given["learn_prior"] is False or given["paper"]):
        command.error("--model is the prior, so it goes with no other, and not with --no-prior or --paper")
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
        model = given["model"] and Model.load(given["model"])
        if model:
            target = None if settings.target == Options.target else settings.target
            settings = replace(
                settings, target=model.target, background=agreed_with(model, target, settings.background)
            )
        elif given["learns"]:
            settings = replace(settings, target=given["target"] or "classes")
        if given["least_score"] is not None:
            if not model or model.target != "objects":
                command.error("--least-score needs a --model of objects")
            model = model.with_least_score(given["least_score"])
        wanted = parse_memory(given["memory"])
        spare = spare_memory()
        memory = fitted_budget(wanted, spare)
        read_options = ReadOptions(**_chosen(given, ReadOptions), budget=pixel_budget(memory))
    except (InputError, OSError, MemoryError) as error:
        command.error(str(error))
    paths = Paths(**_chosen(given | {"prior_weight": weight_file}, Paths) | {"seeds": given["seeds"]}, priors=priors)
    objects = ObjectFlags(*(given[name] for name in ObjectFlags._fields))
    if fault := _fault(objects, settings, given["measurements"]):
        command.error(fault)
    names = ("spacing", "block", "scheduler", "ending", "overwrite", "quiet", "measurements", "learns", "finished")
    rest: dict[str, Any] = {name: given[name] for name in names} | {"model": model, "objects": objects}
    memory_given = given["memory"] is not None and memory == wanted
    return Command(paths, settings, read_options, memory=memory, memory_given=memory_given, spare=spare, **rest)


def _parsed(parser: argparse.ArgumentParser, arguments: Sequence[str] | None) -> dict[str, Any]:
    """Before Python 3.12, argparse leaves SEEDS over if a flag stands between it and IMAGE."""
    given, left = parser.parse_known_args(arguments)
    if left and given.seeds is None and not left[0].startswith("-"):
        given.seeds = Path(left.pop(0))
    if left:
        parser.error(f"unrecognized arguments: {' '.join(left)}")
    return vars(given)


def _fault(objects: ObjectFlags, settings: Settings, measurements: Path | None) -> str | None:
    if objects.split is not None and objects.split in (0, settings.background):
        return f"--split needs the label of a class, and {objects.split} is the background"
    if objects.keep_touching and objects.split is None:
        return "--keep-touching needs --split"
    if objects.min_size and objects.split is None and settings.target == "classes":
        return "with classes, --min-size needs --split, to tell which class holds the objects"
    if measurements and measurements.suffix.lower() != ".csv":
        return f"--measurements must be a .csv file, not {measurements}"
    return None


def _chosen(given: dict[str, Any], kind: type) -> dict[str, Any]:
    return {each.name: given[each.name] for each in fields(kind) if given.get(each.name) is not None}
