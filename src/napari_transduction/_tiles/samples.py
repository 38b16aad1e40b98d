"""Samples of the image at full resolution, small enough to measure and learn on."""

import functools
import itertools
from dataclasses import replace

import numpy as np

from .._arrays import Array, Integers
from .._automatic.classes import Classifier
from .._coarse import Region, whole
from .._inputs import Image, checked_image
from .._runs import Runs
from .grids import Box, Source, split, widen, within
from .guide import Guide
from .shared import Shared
from .survey import Survey
from .tasks import Progress

_PATCHES = 64
_PATCH_SIDES = {2: 48, 3: 16}
# The classifier learns from at most this many blocks, and this many pixels of each label in each.
_LESSONS, _EXAMPLES = 64, 5000


def read_mosaic(
    image: Source, mask: Source | None, guide: Guide, spacing: tuple[float, ...], survey: Survey, progress: Progress
) -> Image:
    """Stack patches from all over the part of the image that has an answer, with masked rows between them."""
    answered = np.flatnonzero(guide.answer)
    # Steps of the golden ratio never fall into step with the rows.
    chosen = answered[(np.arange(_PATCHES) * 0.6180339887 % 1 * len(answered)).astype(int)]
    centres = (np.transpose(np.unravel_index(chosen, guide.answer.shape)) + 0.5) * guide.factors
    side = np.minimum(_PATCH_SIDES[max(2, sum(n > 1 for n in image.shape))], image.shape)
    corners = np.unique((centres - side / 2).astype(int).clip(0, image.shape - side), axis=0)
    regions = [tuple(map(slice, corner.tolist(), (corner + side).tolist())) for corner in corners]
    read: dict[int, tuple[Array, Array]] = {}
    survey.workers.run(
        lambda i: functools.partial(_patch, image.box(regions[i]), mask.box(regions[i]) if mask else None),
        range(len(regions)),
        read.__setitem__,
        progress,
    )
    patches, insides = zip(*(read[index] for index in sorted(read)), strict=True)
    axis = int(side.argmax())
    gap = [(0, 3 * (each == axis)) for each in range(len(side))]
    values = np.concatenate([np.pad(patch, [(0, 0), *gap], "edge") for patch in patches], axis + 1)
    return checked_image(values, 0, spacing, np.concatenate([np.pad(inside, gap) for inside in insides], axis))


def learn_classes(
    shared: Shared,
    image: Source,
    seeds: Source,
    mask: Source | None,
    painted: Array,
    values: Array,
    spacing: tuple[float, ...],
    survey: Survey,
    progress: Progress,
) -> Shared:
    """Learn one classifier on the blocks that hold seeds, which are `painted` on the coarse grid."""
    plan = survey.plan
    holding: dict[int, list[int]] = {}
    blocks = list(split(whole(image.shape), plan.block))
    for index, region in enumerate(blocks):
        sides = zip(region, plan.factors, plan.shape, strict=True)
        here = painted[tuple(slice(min(p.start // f, n - 1), -(-p.stop // f)) for p, f, n in sides)]
        for label in np.unique(here[here > 0]).tolist():
            holding.setdefault(label, []).append(index)
    share = max(_LESSONS // len(holding), 4)
    chosen = sorted(set(itertools.chain(*(some[:: -(-len(some) // share)] for some in holding.values()))))

    def prepare(index: int) -> functools.partial[tuple[Array, Integers] | None]:
        outer = widen(blocks[index], plan.halo, image.shape)
        boxes = image.box(outer), seeds.box(outer), mask.box(outer) if mask else None
        return functools.partial(_examples, shared, *boxes, within(blocks[index], outer), values, spacing)

    found: dict[int, tuple[Array, Integers] | None] = {}
    survey.workers.run(prepare, chosen, found.__setitem__, progress)
    columns, labels = (np.concatenate(each, -1) for each in zip(*filter(None, map(found.get, chosen)), strict=True))
    used, places = np.unique(labels, return_inverse=True)
    return replace(shared, classifier=(Classifier.learn(list(columns), places + 1, len(used)), used))


def _patch(image: Box, mask: Box | None) -> tuple[Array, Array]:
    values = image.read()
    values = values[None] if image.stack_axis is None else values
    return values, np.ones(values.shape[1:], bool) if mask is None else mask.read()


def _examples(
    shared: Shared, pixels: Box, seeds: Box, mask: Box | None, inner: Region, values: Array, spacing: tuple[float, ...]
) -> tuple[Array, Integers] | None:
    painted = seeds.read()
    inside, array = (
        np.ones(painted.shape, bool) if mask is None else mask.read(),
        pixels.read().reshape(-1, *painted.shape),
    )
    inside = inside & np.isfinite(array).all(0)
    labels = np.zeros_like(painted)
    labels[inner] = (painted * inside)[inner]
    if not len(where := np.flatnonzero(labels)):
        return None
    numbers = Runs(labels).number(values).ravel()
    where = np.sort(
        np.concatenate(
            [
                own[:: -(-len(own) // _EXAMPLES)]
                for n in np.unique(numbers[where])
                for own in [where[numbers[where] == n]]
            ]
        )
    )
    return shared.describe(checked_image(array, 0, spacing, inside), where), numbers[where]
