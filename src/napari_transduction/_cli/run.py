"""One case from files to files: whole if it fits in the memory allowed, else block by block."""

import functools
import math
import sys
from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from .._boxes import whole
from .._errors import InputError
from .._extras import needs_extra
from .._files import formats
from .._inputs import checked_labels, numbers
from .._segmenter import Segmenter
from .._tiles.plan import bytes_per_pixel, painted_target, room, scored_labels
from .arguments import Request
from .inputs import Inputs, open_inputs
from .summary import Outcome, summary


def run_case(request: Request) -> None:
    """Segment one case and write its outputs."""
    inputs, layout = open_inputs(request), "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, desc=request.paths.image.name, bar_format=layout, leave=False, disable=request.quiet) as bar:

        def progress(share: float) -> None:
            bar.update(max(0.0, share - bar.n))

        if (outcome := _solve_whole(inputs, progress)) is None:
            with needs_extra("tiles", "Segmenting block by block, which this size or these flags call for,"):
                from .blockwise import solve_blockwise
            outcome = solve_blockwise(inputs, progress)
    if not request.quiet:
        print(summary(inputs, outcome), file=sys.stderr)


def _solve_whole(inputs: Inputs, progress: Callable[[float], None]) -> Outcome | None:
    """Segment in memory, or give None if that is not wanted or would not fit."""
    request, case = inputs.request, inputs.case
    paths, settings, allowed = request.paths, request.settings, room(request.memory) / math.prod(case.shape)
    cost = functools.partial(bytes_per_pixel, case.shape, inputs.channels, settings.kernel, inputs.planes)
    if cost() > allowed or request.block is not None or request.scheduler is not None:
        return None
    image, seeds, facts, options = inputs.arguments(lambda each: inputs.source(each).piece(whole(case.shape)).read())
    painted = np.trim_zeros(checked_labels("seeds", numbers("seeds", seeds), case.shape)[1])
    target, _ = painted_target(seeds, painted, settings.target, settings.background)
    if cost(scored_labels(len(painted), target, len(paths.priors))[0]) > allowed:
        return None
    if settings.window and not ((image > settings.window[0]).any() and (image < settings.window[1]).any()):
        raise InputError(f"No pixel of {paths.image} lies within the window {settings.window}. Give one in its units.")
    result = Segmenter(settings.intensities(image), **facts).segment(seeds, **options, progress=progress)
    values = result.label_values
    inputs.check_outputs(values)
    if paths.probabilities:
        # Half of the solve's memory is free again by now; writers may copy the stack once.
        if 8 * len(values) > allowed - cost() / 2:
            raise MemoryError(
                f"The probabilities of {len(values)} labels need {8 * len(values) * seeds.size / 1e9:.3g} GB. "
                "Raise --memory, or write them to .ome.zarr with --block 128."
            )
        formats.write(paths.probabilities, case.output(result.probabilities))
    # Fiji opens no 64-bit integers, and Slicer no floating-point labels.
    formats.write(paths.output, case.output(result.labels.astype(np.min_scalar_type(int(values[-1])))))
    return Outcome(values, result.invalid_pixels, result.unreached_pixels)
