"""Each block's weights, seeds and prior, from what was measured and learnt once for all of them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import ndimage

from .._affinity import KernelGraph, sigma_c_of
from .._arrays import Array, Integers
from .._automatic import Automatic, IntensityScale
from .._automatic.classes import PRIOR_WEIGHT, Classifier, responses
from .._boxes import Region
from .._design import Design, Prior
from .._inputs import Image
from .._kernel import Kernel
from .._runs import Runs
from .guide import Guide


@dataclass(frozen=True)
class Shared:
    """One kernel scale and one learnt prior."""

    kernel: Kernel | None
    scale: IntensityScale
    #: What was painted, or None if no prior is learnt.
    target: str | None
    #: The background's number in the job.
    background: int | None
    #: For objects: what their design measures on a whole image.
    statistics: dict[str, Any] = field(default_factory=dict)
    #: For classes: the classifier, and the number in the job of each of its labels.
    classifier: tuple[Classifier, Integers] | None = None

    @classmethod
    def measure(cls, mosaic: Image, kernel: Kernel | None, target: str | None, background: int | None) -> "Shared":
        """Measure the scale on patches of the image at full resolution."""
        if kernel is not None:
            kernel = replace(kernel, sigma_c=sigma_c_of(kernel, mosaic.values, mosaic.mask))
        return cls(kernel, IntensityScale.measure(mosaic.values, mosaic.spacing, mosaic.mask), target, background)

    def describe(self, image: Image, where: Integers) -> Array:
        """Give the classifier's view of some pixels, by flat index, as columns."""
        return np.array([plane.take(where) for plane in responses(self._automatic(image).scene)])

    def design(self, image: Image, seeds: Integers, guide: Guide, region: Region) -> Design:
        """Design the system of the box `region`. Labels are numbered as in the job."""
        automatic = self._automatic(image)
        if self.kernel is None:
            design = Design(automatic.graph(self.target or "regions", self.target is not None), seeds)
        else:
            design = Design(KernelGraph(image.values, self.kernel, image.spacing, image.mask), seeds)
        if self.classifier is not None:
            (classifier, labels), free = self.classifier, design.free(image.mask)
            scores = classifier.predict(responses(automatic.scene)).reshape(len(labels), -1).compress(free.ravel(), 1)
            reached = guide.enlarge(guide.answer, region)[free] > 0
            return design._replace(prior=Prior(scores, labels[:, None], reached * np.float32(PRIOR_WEIGHT)))
        if self.target == "objects":
            grown, prior = self.grow_clicks(image, seeds, guide, region, dict(self.statistics), automatic)
            return Design(design.graph, grown, prior)
        if guide.sketch is not None:
            return Design(design.graph, *guide.sketch.enlarge(guide.places(region), seeds, image.mask))
        return design

    def grow_clicks(
        self,
        image: Image,
        seeds: Integers,
        guide: Guide,
        region: Region,
        statistics: dict[str, Any],
        automatic: Automatic | None = None,
    ) -> tuple[Integers, Prior | None]:
        """Design the cells of a box, adding to `statistics` whatever they lack."""
        runs = Runs(seeds := _with_stand_ins(image, seeds, guide, region, self.background))
        used = np.setdiff1d([*runs.values, self.background or 0], [0]).astype(seeds.dtype)
        if len(used) < 2:
            return seeds, None
        if automatic is None or 1 in image.shape:
            automatic = self._automatic(image := image.squeezed())
        automatic.scene.statistics = statistics
        place = None if self.background is None else used.tolist().index(self.background) + 1
        local = runs.number(used).reshape(image.shape)
        _, grown, prior = automatic.design(local, len(used), target="objects", background=place, learn=True)
        table = np.insert(used, 0, 0)
        return table.take(grown).reshape(seeds.shape), prior and prior._replace(labels=table.take(prior.labels))

    def _automatic(self, image: Image) -> Automatic:
        return Automatic(image.values, image.spacing, image.mask, self.scale)


def _with_stand_ins(image: Image, seeds: Integers, guide: Guide, region: Region, background: int | None) -> Integers:
    """Add a click for each cell that reaches in from outside, and background where the block has no stroke of it."""
    runs = [np.unique(place, return_index=True, return_counts=True) for place in guide.places(region)]
    answer = guide.answer[np.ix_(*(cells for cells, _, _ in runs))]
    grid = np.ix_(*(first + length // 2 for _, first, length in runs))  # the middle of each coarse pixel in the box
    if image.mask is not None:
        answer = answer * image.mask[grid]
    steps = np.multiply(image.spacing, guide.plan.factors)
    inner = ndimage.minimum_filter(answer, 3) == ndimage.maximum_filter(answer, 3)
    depth = np.zeros(answer.shape) if inner.all() else ndimage.distance_transform_edt(inner, steps)
    extra = np.zeros_like(answer)
    missing = np.setdiff1d(answer, [0, background or 0, *np.unique(Runs(seeds).values)])
    boxes = ndimage.find_objects(answer)
    for label in missing:
        members = np.argwhere(answer[box := boxes[label - 1]] == label)
        merit = depth[box][*members.T] - 1e-3 * np.linalg.norm(members - members.mean(0), axis=1)
        extra[box][*members[merit.argmax()]] = label
    if background is not None and not (seeds == background).any() and (ground := answer == background).any():
        extra[ground & (depth >= np.quantile(depth[ground], 0.8))] = background
    seeds = seeds.copy()
    seeds[grid] = np.where(seeds[grid] == 0, extra, seeds[grid])
    return seeds
