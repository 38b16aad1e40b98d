"""The files of one case, opened and checked before any pixel is solved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from .._arrays import Array
from .._errors import InputError
from .._files import formats
from .._files.case import Case, naming, open_beside, open_case
from .._files.drafts import check_apart, check_replaceable
from .._files.model import Stored
from .._tiles.sources import Source
from .._user_prior import SurePrior
from .arguments import Paths, Request


class Arguments(NamedTuple):
    """What a segmenter takes."""

    image: Any
    seeds: Any
    #: The keywords that describe the image, and those of the solve.
    facts: dict[str, Any]
    options: dict[str, Any]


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

    def source(self, stored: Stored) -> Source:
        """Lay one of the files on the image's grid."""
        return Source.covering(self.case.shape, stored.pixels, 0 if "c" in stored.axes else None)

    def arguments(self, read: Callable[[Stored], Any]) -> Arguments:
        """Put together what `read` makes of each file."""
        paths, settings, case = self.request.paths, self.request.settings, self.case

        def fetch(path: Path, stored: Stored) -> Any:
            with naming(path):
                return read(stored)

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
        return Arguments(fetch(paths.image, case.image), fetch(paths.seeds, case.seeds), facts, options)

    def check_outputs(self, label_values: Array) -> None:
        """Refuse formats that cannot hold the result."""
        paths, shape = self.request.paths, self.case.shape
        formats.check_holds(paths.output, shape, highest=int(label_values[-1]))
        if paths.probabilities:
            formats.check_holds(paths.probabilities, shape, planes=len(label_values))


def open_inputs(request: Request) -> Inputs:
    """Open a case's files, and refuse outputs that could not be written."""
    paths = request.paths
    if paths.probabilities:
        check_apart(paths.output, paths.probabilities)
    for output in paths.outputs():
        _check_spares_inputs(output, paths)
        formats.check_written(output)
        check_replaceable(output, overwrite=request.overwrite)
    case = open_case(paths.image, paths.seeds, request.choices)
    for output in paths.outputs():
        formats.check_holds(output, case.shape)
    geometry, flag = case.image.geometry, f"--spacing {','.join(case.axes).upper()}"
    if request.spacing is None and geometry.doubt:
        raise InputError(f"{paths.image}: {geometry.doubt}. Give the true spacing with {flag}.")
    if request.spacing is not None:
        if len(request.spacing) != len(case.axes):
            raise InputError(f"{paths.image} has the spatial axes {case.axes}, so give {flag}.")
        if geometry.spacing is None:
            case = replace(case, image=replace(case.image, geometry=replace(geometry, spacing=request.spacing)))
    beside = {path: open_beside(path, case) for path in (paths.mask, paths.prior_labels) if path}
    beside |= {
        path: open_beside(path, case, scores=True) for path in (*paths.priors.values(), paths.prior_weight) if path
    }
    return Inputs(request, case, request.spacing or geometry.spacing, beside)


def _check_spares_inputs(output: Path, paths: Paths) -> None:
    written = output.resolve()
    for path in paths.inputs():
        read = formats.whole_image(path.resolve())
        joins_image = path is paths.image and written.parent.name == "labels" and written.parent != read
        inside = written.is_relative_to(read) and not joins_image
        if inside or read.is_relative_to(written) or (output.exists() and path.exists() and output.samefile(path)):
            raise InputError(f"Writing {output} would change the input {path}. Give another name.")
