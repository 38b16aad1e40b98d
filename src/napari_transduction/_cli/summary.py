"""The line that says how a case was read and solved."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .._runtime.arrays import Array
from .case_files import CaseFiles


class Outcome(NamedTuple):
    """The labels, how many pixels got none (see `Segmentation`), and anything else of note."""

    label_values: Array
    #: Those that the seeds hold.
    painted_values: Array
    invalid_pixels: int
    unreached_pixels: int
    remarks: Sequence[str] = ()
    #: The files that were written, and how many objects they hold if that was counted.
    written: Sequence[Path] = ()
    objects: int | None = None


def summary(files: CaseFiles, outcome: Outcome) -> str:
    """Name the output, with the axes, spacing and labels that went into it."""
    facts = [f"{files.case.axes} {' x '.join(map(str, files.case.shape))}"]
    if files.channels > 1:
        facts.append(f"{files.channels} channels")
    steps = " x ".join(f"{step:.4g}" for step in files.spacing or ())
    facts += [f"spacing {steps}" if steps else "no spacing given", _counted(files, outcome), *outcome.remarks]
    if files.renumbered:
        facts.append("markers of one value numbered one by one")
    if (background := files.command.settings.background) and not files.command.model:
        if background not in outcome.label_values.tolist():
            facts.append(f"no background, since label {background} is not painted")
        elif background not in outcome.painted_values.tolist():
            facts.append(f"background from the prior alone, since label {background} is not painted")
    if outcome.invalid_pixels:
        facts.append(f"{outcome.invalid_pixels:,} NaN or infinite pixels left 0")
    if outcome.unreached_pixels:
        facts.append(f"{outcome.unreached_pixels:,} pixels that no seed reaches left 0")
    paths = files.command.paths
    # A mesh of several labels goes to a file for each.
    written = [path for path in outcome.written if path != paths.probabilities] or [paths.output]
    names = ", ".join(map(str, written)) if len(written) < 4 else f"{written[0]} and {len(written) - 1} more"
    return f"{names}: {', '.join(facts)}"


def _counted(files: CaseFiles, outcome: Outcome) -> str:
    """Count the labels or objects, without the background."""
    model = files.command.model
    background = files.command.settings.background or (model and model.background)
    labels = len(set(outcome.label_values.tolist()) - {0, background})
    number = labels if outcome.objects is None else outcome.objects
    noun = "object" if outcome.objects is not None or (model and model.target == "objects") else "label"
    return f"{number} {noun}{'' if number == 1 else 's'}"
