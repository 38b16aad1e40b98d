"""The files of one case, opened and checked before any pixel is solved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from .._api.options import ImageKeywords, OptionKeywords
from .._blocks.plan import pixel_budget
from .._files import formats
from .._files.case import Case, open_auxiliary, open_case
from .._files.drafts import check_apart, check_replaceable
from .._files.geometry import Geometry
from .._files.messages import naming
from .._files.stored import Stored
from .._grid.lazy import LazyArray
from .._priors.user import SurePrior
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .arguments import Command
from .guard import Guard
from .markers import numbered
from .unseeded import open_unseeded


class SegmentArguments(NamedTuple):
    """What a segmenter takes."""

    image: Any
    seeds: Any
    image_keywords: ImageKeywords
    options: OptionKeywords


@dataclass(frozen=True)
class CaseFiles:
    """A case with its other files, all still on disk where their formats allow."""

    command: Command
    case: Case
    spacing: tuple[float, ...] | None
    #: The mask, priors and prior weight, by path.
    auxiliary: dict[Path, Stored]
    #: The seeds were markers of one value, and each has been given its own label.
    renumbered: bool

    @property
    def resident(self) -> int:
        """The bytes of all files that are in memory already."""
        return sum(each.resident for each in (self.case.image, self.case.seeds, *self.auxiliary.values()))

    @property
    def reading_pixels(self) -> int:
        """How many of the image's pixels may be read at once in a pass over it."""
        return pixel_budget(self.command.memory) // (32 * self.channels)

    @property
    def stores(self) -> dict[Path, Path]:
        """The Zarr that takes each output's blocks: the output itself if all are Zarr, or else a hidden one."""
        outputs = self.command.paths.outputs()
        direct = all(map(formats.writes_zarr, outputs)) and not self.command.objects.wanted
        return {path: path if direct else path.with_name(f".{path.name}.zarr") for path in outputs}

    @property
    def channels(self) -> int:
        """How many channels the image has."""
        return self.case.image.pixels.shape[0] if "c" in self.case.image.axes else 1

    @property
    def planes(self) -> int:
        """How many planes of the image's size the other files hold."""
        return sum(each.pixels.shape[0] if "c" in each.axes else 1 for each in self.auxiliary.values())

    def on_grid(self, stored: Stored) -> LazyArray:
        """Lay one of the files on the image's grid."""
        return LazyArray.of(stored.pixels).enlarged(self.case.shape)

    def arguments(self, read: Callable[[Stored], Any]) -> SegmentArguments:
        """Put together what `read` makes of each file."""
        paths = self.command.paths
        settings = self.command.settings
        case = self.case
        arrays = {path: read(stored) for path, stored in self.auxiliary.items()}
        prior: Any = {label: arrays[path] for label, path in paths.priors.items()} or None
        if None in paths.priors:
            prior = prior[None]
        elif paths.prior_labels:
            prior = SurePrior(arrays[paths.prior_labels])
        options = settings.options(self.command.model or prior)
        if paths.prior_weight:
            options["prior_weight"] = arrays[paths.prior_weight]
        image_keywords: ImageKeywords = {
            "channel_axis": 0 if "c" in case.image.axes else None,
            "spacing": self.spacing,
            "mask": arrays[paths.mask] if paths.mask else None,
            "kernel": settings.kernel,
        }
        return SegmentArguments(read(case.image), read(case.seeds), image_keywords, options)

    def check_outputs(self, label_values: Array) -> None:
        """Refuse formats that cannot hold the result."""
        paths = self.command.paths
        shape = self.case.shape
        formats.check_holds(paths.output, shape, highest=int(label_values[-1]))
        if paths.probabilities:
            formats.check_holds(paths.probabilities, shape, planes=len(label_values))


def open_case_files(command: Command, guard: Guard) -> CaseFiles:
    """Open a case's files, and refuse outputs that could not be written."""
    files = open_inputs(_with_checked_outputs(command, guard))
    for output in files.command.paths.outputs():
        formats.check_holds(output, files.case.shape)
    return files


def open_inputs(command: Command) -> CaseFiles:
    """Open the files that a case reads."""
    paths = command.paths
    settings = command.settings
    if paths.seeds is None:
        assert command.model is not None
        case = open_unseeded(paths.image, command.model, command.read_options)
    else:
        case = open_case(paths.image, paths.seeds, command.read_options)
    with naming(paths.image):
        geometry = _with_spacing(case.image.geometry, command.spacing, case.axes)
    case = replace(case, image=replace(case.image, geometry=geometry))
    markers = None
    if paths.seeds and settings.target == "objects" and not (paths.priors or paths.prior_labels):
        with naming(paths.seeds):
            markers = numbered(case.seeds, settings.background, command.read_options.budget)
        case = replace(case, seeds=markers or case.seeds)
    auxiliary = {path: open_auxiliary(path, case) for path in (paths.mask, paths.prior_labels) if path}
    auxiliary |= {
        path: open_auxiliary(path, case, scores=True) for path in (*paths.priors.values(), paths.prior_weight) if path
    }
    return CaseFiles(command, case, command.spacing or geometry.spacing, auxiliary, renumbered=markers is not None)


def _with_checked_outputs(command: Command, guard: Guard) -> Command:
    """Settle where the outputs go, and refuse them if they would replace what they may not."""
    paths = command.paths
    position = command.read_options.position
    formats.check_written(paths.output)
    paths = replace(paths, output=formats.destination(paths.output, position))
    if paths.probabilities:
        formats.check_written(paths.probabilities, "cyx")
        probabilities = formats.destination(paths.probabilities, position)
        check_apart(paths.output, probabilities)
        paths = replace(paths, probabilities=probabilities)
    for output in paths.outputs():
        guard.check(output, paths.image)
        check_replaceable(output, overwrite=command.overwrite)
    return replace(command, paths=paths)


def _with_spacing(geometry: Geometry, given: tuple[float, ...] | None, axes: str) -> Geometry:
    """Fill in what the file leaves open with the spacing `given`, or ask for that."""
    flag = f"--spacing {','.join(axes).upper()}"
    if given is None:
        depth = "it gives the size of its pixels, but not the distance between slices"
        if doubt := geometry.doubt or (geometry.unknown_depth and depth):
            raise InputError(f"{doubt}. Give the true spacing with {flag}.")
        return geometry
    if len(given) != len(axes):
        raise InputError(f"it has the spatial axes {axes}, so give {flag}.")
    if geometry.spacing is None:
        return replace(geometry, spacing=given, itk=None)
    if geometry.unknown_depth:
        # Only the ratios of `given` count, so the depth is put in the file's unit.
        return replace(geometry, spacing=(given[0] / given[-1] * geometry.spacing[-1], *geometry.spacing[1:]))
    return geometry
