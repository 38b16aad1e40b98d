"""From a case's solved labels to its outputs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from .._files import formats
from .._files.stored import Stored
from .._grid.boxes import whole
from .._grid.lazy import Sliceable
from . import measurements
from .case_files import CaseFiles
from .objects import as_objects
from .summary import Outcome


def write_results(files: CaseFiles, labels: Sliceable, others: Mapping[Path, Stored], outcome: Outcome) -> Outcome:
    """Apply the flags for objects, measure, and write the labels together with `others`."""
    command = files.command
    if command.objects.wanted:
        labels = as_objects(files, np.asarray(labels[whole(labels.shape)]), outcome.label_values)
        formats.check_holds(command.paths.output, labels.shape, highest=int(labels.max()))
        outcome = outcome._replace(objects=int(np.count_nonzero(np.unique(labels))))
    # The rows come first, since a case whose outputs stand is finished.
    keep_rows(files, labels)
    output = files.case.output(labels)
    if command.objects.split is not None:  # the seeds' names and colours are those of classes
        output = replace(output, legend={})
    return outcome._replace(
        written=formats.write({**others, command.paths.output: output}, overwrite=command.overwrite)
    )


def keep_rows(files: CaseFiles, labels: Sliceable) -> None:
    """Measure the labels, if that was asked for."""
    if files.command.measurements:
        measurements.keep(files.command.paths.output, measurements.measured(files, labels))
