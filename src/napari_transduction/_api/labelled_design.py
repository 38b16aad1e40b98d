"""A design with the caller's label values: solved for a `Segmentation`, or written out as a `Problem`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._grid.image import CheckedImage
from .._grid.labels import LabelMap
from .._grid.runs import Runs
from .._paper.design import Design
from .._paper.graph import weight_matrix
from .._paper.label_groups import Solved
from .._paper.problem import Problem
from .._paper.result import Segmentation
from .._paper.system import System
from .._paper.zones import Zones
from .._runtime.arrays import Array, Integers
from .options import Options


class LabelledDesign(NamedTuple):
    """A design, what it was made from, and the values of its label indices."""

    image: CheckedImage
    options: Options
    design: Design
    #: The caller's own seeds, as indices. The design's may have been grown from them.
    painted: Integers
    label_map: LabelMap
    #: The map's values, and any painted only outside the mask.
    label_values: Array
    #: Scores from the image's last solve, which this one reuses where it can, and replaces.
    known: Solved | None = None

    def solve(self, progress: Callable[[float], None] | None = None) -> Segmentation:
        """Solve. `progress` starts from the share of the work that the design usually is."""
        image, options, design, painted, label_map, label_values, known = self
        reached = 0.0

        def report(share: float) -> None:
            nonlocal reached
            if progress is not None and share > reached:
                reached = share
                progress(share)

        report(0.4)
        system = System(design, image.mask, options.seed_weight)
        zones = Zones(system, len(label_map), options.tolerance, lambda share: report(0.45 + 0.5 * share), known)
        del system  # the largest thing here, and the zones keep it only if they may need it again
        indices = design.seeds.copy()
        indices[zones.unknown] = zones.labels[0]
        indices = indices.reshape(image.shape)
        if options.threshold == "adaptive":
            from .._paper.threshold import adapt  # SciPy's filters are slow to import

            adapt(indices, painted, zones, image.spacing)
        runs = Runs(indices)
        labels = runs.decode(label_map.to_labels(runs.values))
        report(1)
        return Segmentation(labels, label_values, label_map, design.seeds, zones, image.invalid_pixels)

    def problem(self) -> Problem:
        """Write the design out as whole matrices and planes."""
        image, options, design, _, label_map, label_values, _ = self
        weights = weight_matrix(design.graph, design.seeds.shape)
        seeds = label_map.to_values(design.seeds).reshape(image.shape)
        if design.prior is None:
            return Problem(weights, seeds, label_values, None, 0.0, options.seed_weight)
        free = design.free(image.mask).reshape(image.shape)
        prior = np.zeros((len(label_values), *image.shape), np.float32)
        for index, row in enumerate(np.searchsorted(label_values, label_map.values), 1):
            prior[row][free] = design.prior.total(np.arange(len(label_map) + 1) == index)
        prior_weight = np.zeros(image.shape, np.float32)
        prior_weight[free] = design.prior.weight
        return Problem(weights, seeds, label_values, prior, prior_weight, options.seed_weight)
