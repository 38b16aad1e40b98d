"""The files of one case, opened and checked before any pixel is solved."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._files import formats
from .._files.case import Case, open_beside, open_case
from .._files.model import Stored
from .._user_prior import SurePrior
from .arguments import Request


@dataclass(frozen=True)
class Inputs:
    """A case with its other files, all still on disk where their formats allow."""

    request: Request
    case: Case
    spacing: tuple[float, ...] | None
    #: The mask, priors and prior weight, by path.
    beside: dict[Path, Stored]

    @property
    def channels(self) -> int:
        """How many channels the image has."""
        return self.case.image.pixels.shape[0] if "c" in self.case.image.axes else 1

    @property
    def planes(self) -> int:
        """How many planes of the image's size lie beside it."""
        return sum(each.pixels.shape[0] if "c" in each.axes else 1 for each in self.beside.values())

    def arguments(self, fetch: Callable[[Path, Stored], Any]) -> tuple[Any, Any, dict[str, Any], dict[str, Any]]:
        """Give the image, the seeds, the keywords that describe the image, and those of the solve."""
        paths, settings, case = self.request.paths, self.request.settings, self.case
        arrays = {path: fetch(path, stored) for path, stored in self.beside.items()}
        prior: Any = {label: arrays[path] for label, path in paths.priors.items()} or None
        if None in paths.priors:
            prior = prior[None]
        elif paths.prior_labels:
            prior = SurePrior(arrays[paths.prior_labels])
        options = settings.options(prior)
        if paths.prior_weight:
            options["prior_weight"] = arrays[paths.prior_weight]
        facts = {
            "channel_axis": 0 if "c" in case.image.axes else None,
            "spacing": self.spacing,
            "mask": arrays[paths.mask] if paths.mask else None,
            "kernel": settings.kernel,
        }
        return fetch(paths.image, case.image), fetch(paths.seeds, case.seeds), facts, options


def open_inputs(request: Request) -> Inputs:
    """Open a case's files, and refuse outputs that could not be written."""
    paths = request.paths
    _check_apart(paths.inputs(), paths.outputs())
    for output in paths.outputs():
        formats.check_output(output, overwrite=request.overwrite)
    case = open_case(paths.image, paths.seeds, request.choices)
    for output in paths.outputs():
        if formats.ending(output) == ".png" and sum(n > 1 for n in case.shape) > 2:
            raise ValueError(f"{output}: PNG cannot hold a volume. Write .tif, .nii.gz, .nrrd or .ome.zarr instead.")
    geometry, flag = case.image.geometry, f"--spacing {','.join(case.axes).upper()}"
    if request.spacing is None and geometry.doubt:
        raise ValueError(f"{paths.image}: {geometry.doubt}. Give the true spacing with {flag}.")
    if request.spacing is not None:
        if len(request.spacing) != len(case.axes):
            raise ValueError(f"{paths.image} has the spatial axes {case.axes}, so give {flag}.")
        if geometry.spacing is None:
            case = replace(case, image=replace(case.image, geometry=replace(geometry, spacing=request.spacing)))
    beside = {path: open_beside(path, case) for path in (paths.mask, paths.prior_labels) if path}
    beside |= {
        path: open_beside(path, case, scores=True) for path in (*paths.priors.values(), paths.prior_weight) if path
    }
    return Inputs(request, case, request.spacing or geometry.spacing, beside)


def _check_apart(inputs: list[Path], outputs: list[Path]) -> None:
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError(f"{outputs[0]} is named for both the labels and the probabilities. Give two names.")
    for output, path in itertools.product(outputs, inputs):
        written, read = output.resolve(), path.resolve()
        inside = written.is_relative_to(read) and written.parent != read / "labels"
        if inside or read.is_relative_to(written) or (output.exists() and path.exists() and output.samefile(path)):
            raise ValueError(f"Writing {output} would change the input {path}. Give another name.")
