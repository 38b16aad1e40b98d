"""From a design to a result: solve for the zones, choose between them, and name the answer."""

from collections.abc import Callable

import numpy as np

from .._grid.runs import Runs
from .._paper.result import Segmentation
from .._paper.system import System
from .._paper.zones import Zones
from .designer import LabelledDesign


def solve(request: LabelledDesign, progress: Callable[[float], None] | None = None) -> Segmentation:
    """Solve a request. `progress` starts from the share of the work that the design usually is."""
    image, options, design, painted, used, label_values = request
    reached = 0.0

    def report(share: float) -> None:
        nonlocal reached
        if progress is not None and share > reached:
            progress(reached := share)

    report(0.4)
    system = System(design, image.mask, options.seed_weight)
    zones = Zones(system, len(used), options.tolerance, lambda share: report(0.45 + 0.5 * share))
    del system  # the largest thing here, and the zones keep it only if they may need it again
    numbers = design.seeds.copy()
    numbers[zones.unknown] = zones.labels[0]
    numbers = numbers.reshape(image.shape)
    if options.threshold == "adaptive":
        from .._paper.threshold import adapt  # SciPy's filters are slow to import

        adapt(numbers, painted, zones, image.spacing)
    runs = Runs(numbers)
    labels = runs.paint(np.insert(used * (used != options.background), 0, 0)[runs.values])
    report(1)
    return Segmentation(labels, label_values, used, design.seeds, zones, image.invalid_pixels)
