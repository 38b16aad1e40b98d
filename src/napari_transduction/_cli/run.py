"""One case from files to files: whole if it fits in the memory allowed, else block by block."""

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from .._api.segmenter import Segmenter
from .._blocks.inputs import has_equal_channels
from .._blocks.plan import bytes_per_pixel, pixel_budget, scored_labels, taught_labels, view_planes
from .._files.locks import reserving
from .._files.messages import naming
from .._files.unfinished import draft_of, earlier_budget
from .._grid.checks import checked_labels, numbers
from .._priors import method_for
from .._runtime.extras import needs_extra
from .arguments import Command
from .case_files import CaseFiles, open_case_files
from .guard import Guard
from .limits import require_spare
from .objects import check_fits
from .results import write_results
from .summary import Outcome, summary
from .window import check_window

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"


def run_case(command: Command, guard: Guard) -> None:
    """Segment one case and write its outputs."""
    require_spare(0, command.spare)  # or the libraries that read the files could not be loaded
    files = _with_earlier_budget(open_case_files(command, guard))
    shape = files.case.shape
    cost = bytes_per_pixel(shape, files.channels, command.settings.kernel, files.planes)
    require_spare(cost * math.prod(shape), command.spare)
    check_fits(files)
    if command.model:
        with naming(command.paths.image):
            image = files.on_grid(files.case.image)
            grey = command.model.channels == 1 < files.channels and has_equal_channels(image, files.reading_pixels)
            command.model.check_suits(1 if grey else files.channels, shape)
    paths = files.command.paths
    window = command.settings.window
    hidden = command.quiet or None  # None shows the bar on a terminal only
    with (
        reserving(paths.outputs(), overwrite=command.overwrite),
        tqdm(total=1.0, desc=paths.image.name, bar_format=_BAR, leave=False, disable=hidden) as bar,
    ):
        if window:
            with naming(paths.image):
                check_window(files.on_grid(files.case.image), window, shape, files.reading_pixels)

        def progress(share: float) -> None:
            bar.update(max(0.0, share - bar.n))

        if (outcome := _solve_whole(files, progress)) is None:
            with needs_extra("tiles", "Segmenting block by block, which this size or these flags call for,"):
                from .blockwise import solve_blockwise
            outcome = solve_blockwise(files, progress)
    if not command.quiet:
        print(summary(files, outcome), file=sys.stderr)


def _with_earlier_budget(files: CaseFiles) -> CaseFiles:
    """Go on with the budget of an unfinished run, since the default follows free memory and sets the blocks."""
    command = files.command
    earlier = earlier_budget(draft_of(files.stores[command.paths.output]))
    if earlier is None or command.memory_given:
        return files
    return replace(files, command=replace(command, memory=earlier + files.resident))


def _solve_whole(files: CaseFiles, progress: Callable[[float], None]) -> Outcome | None:
    """Segment in memory, or give None if that is not wanted or would not fit."""
    command = files.command
    case = files.case
    paths = command.paths
    settings = command.settings
    allowed = pixel_budget(command.memory) / math.prod(case.shape)
    planes = files.planes + view_planes(settings.target, settings.options(command.model)["prior"])
    cost = functools.partial(bytes_per_pixel, case.shape, files.channels, settings.kernel, planes)
    if cost() > allowed or command.block is not None or command.scheduler is not None:
        return None
    image, seeds, image_keywords, options = files.arguments(lambda each: files.on_grid(each).read())
    painted = np.trim_zeros(checked_labels("seeds", numbers("seeds", seeds), case.shape)[1])
    count = len(painted) + taught_labels(command.model)
    if cost(scored_labels(count, len(paths.priors), method_for(settings.target, "auto"))) > allowed:
        return None
    result = Segmenter(settings.intensities(image), **image_keywords).segment(seeds, **options, progress=progress)
    values = result.label_values
    files.check_outputs(values)
    outputs = {}
    if paths.probabilities:
        # Half of the solve's memory is free again by now; writers may copy the stack once.
        if 8 * len(values) > allowed - cost() / 2:
            raise MemoryError(
                f"The probabilities of {len(values)} labels need {8 * len(values) * seeds.size / 1e9:.3g} GB. "
                "Raise --memory, or write them to .ome.zarr with --block 128."
            )
        outputs[paths.probabilities] = case.output(result.probabilities)
    # Fiji opens no 64-bit integers, and Slicer no floating-point labels.
    labels = result.labels.astype(np.min_scalar_type(int(values[-1])))
    outcome = Outcome(values, painted, result.invalid_pixels, result.unreached_pixels)
    del result  # before splitting takes its memory
    return write_results(files, labels, outputs, outcome)
