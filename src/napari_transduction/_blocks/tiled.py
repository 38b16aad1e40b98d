"""The entry point for images that do not fit in memory."""

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._api.designer import Designer
from .._api.options import LIMITS, Options
from .._api.solve import solve
from .._grid import checks
from .._grid.boxes import Box
from .._grid.coarse import stretch
from .._paper.kernel import Kernel
from .._paper.system import HEAVIEST
from .._priors import method_for
from .._runtime.arrays import Array, Bools
from .._runtime.cancel import cancellable
from .._runtime.errors import InputError
from .downsampler import CoarseLabels, Downsampler
from .factory import BlockFactory
from .overview import Overview
from .plan import Plan, bytes_per_pixel, make_plan, parse_memory, scored_labels
from .priors import PlacedPrior
from .sources import Piece, Source, level_factors, read_inside
from .workers import Progress, Workers


class _CoarseImage(NamedTuple):
    factors: tuple[int, ...]
    designer: Designer
    #: The finest level may hold NaN or infinite pixels.
    holes: bool
    digests: dict[str, str]


class TiledSegmenter:
    """Segment an image of any size: a coarse level whole, then block by block. Creating one reads no pixels.

    Parameters
    ----------
    image : array or list of arrays
        A NumPy, Dask or Zarr array, or the levels of a pyramid, finest first. It must not change while in use.
    channel_axis, spacing, mask, kernel
        As for `segment`. The mask, like seeds and priors, may be lazy, or on a coarser grid of the same extent.
    intensities : callable, optional
        Applied to every piece of the image that is read, such as `Settings.intensities` with a fixed window.
    memory : int or str, optional
        The most that this process may take, in bytes or as in ``"2GB"``. By default, up to half of the machine's.
    coarse_pixels : int, optional
        Keep the coarse level this small even where memory allows more, to get the overview sooner.
    block : int, optional
        The side of a block in pixels.
    scheduler : str or distributed.Client, optional
        The cluster that reads and solves the blocks. By default, threads of this process do.

    Attributes
    ----------
    plan : Plan
        The coarse grid (``level``, ``factors``, ``shape``), the ``bytes`` that it needs, and the ``block`` shape.
        It is made for two labels; `overview` makes it coarser if more would not fit.
    """

    def __init__(
        self,
        image: Any,
        *,
        channel_axis: int | None = None,
        spacing: ArrayLike | None = None,
        mask: Any = None,
        kernel: Kernel | None = None,
        intensities: Callable[[Array], Array] | None = None,
        memory: int | str | None = None,
        coarse_pixels: int | None = None,
        block: int | None = None,
        scheduler: Any = None,
    ) -> None:
        remake = functools.partial(
            TiledSegmenter,
            image,
            channel_axis=channel_axis,
            spacing=spacing,
            mask=mask,
            kernel=kernel,
            intensities=intensities,
            coarse_pixels=coarse_pixels,
            block=block,
            scheduler=scheduler,
        )
        # Only a default budget gives way to that of an unfinished run.
        self._with_memory = remake if memory is None else None
        pyramid = isinstance(image, Sequence) and not hasattr(image, "dtype") and hasattr(image[0], "shape")
        levels = [_array("image", level, np.nan) for level in (image if pyramid else [image])]
        ndim = len(levels[0].shape)
        if channel_axis is not None and not -ndim <= channel_axis < ndim:
            raise InputError(f"channel_axis={channel_axis!r} is not an axis of an image of shape {levels[0].shape}.")
        axis = None if channel_axis is None else channel_axis % ndim
        shapes = [Source(level, (), axis).own_shape for level in levels]
        if not 2 <= len(shapes[0]) <= 3 or not min(shapes[0]):
            raise InputError(
                f"The image must have two or three spatial axes, but has {shapes[0]}. "
                "Name its channel_axis, or segment one time point at a time."
            )
        for name, value in (("block", block), ("coarse_pixels", coarse_pixels)):
            if value is not None:
                checks.checked_number(name, value, 8)
        self._levels = [
            Source(each, shape, axis, convert=intensities) for each, shape in zip(levels, shapes, strict=True)
        ]
        steps = np.array(checks.checked_spacing(spacing, len(shapes[0])))
        long = np.greater(shapes[0], 1)
        steps[~long] = steps.min(where=long, initial=steps.max())  # an axis of length 1 has no step
        self._spacing = checks.checked_spacing(steps, len(steps))
        self._kernel = kernel
        self._memory = parse_memory(memory)
        self._scheduler = scheduler
        self._cost = functools.partial(bytes_per_pixel, shapes[0], 1 if axis is None else levels[0].shape[axis], kernel)
        self._planner = functools.partial(
            make_plan,
            shapes,
            self._spacing,
            memory=self._memory,
            kernel=kernel,
            coarse_pixels=coarse_pixels,
            block=block,
        )
        self.plan: Plan = self._planner(self._cost())
        self._mask = None if mask is None else replace(self._place("mask", mask), convert=checks.taking_part)
        self._coarse: _CoarseImage | None = None

    @property
    def _survey(self) -> Downsampler:
        return Downsampler(self.plan, Workers(self.plan.threads, self._scheduler))

    def overview(
        self,
        seeds: Any,
        *,
        progress: Callable[[float], None] | None = None,
        cancel: threading.Event | None = None,
        **options: Any,
    ) -> Overview:
        """Solve the coarse level, with the `options` of `Segmenter.segment`. Later calls reuse the coarse image."""
        report = Progress(progress, cancel)
        marks = self._place("seeds", seeds)
        remake = self._with_memory
        given = dict(options)

        def replanned(memory: int, cancel: threading.Event | None) -> Overview | None:
            return remake(memory=memory).overview(marks, cancel=cancel, **given) if remake else None

        weight: Any = options.get("prior_weight")
        if len(np.shape(weight)):
            weight = replace(self._place("prior_weight", weight), convert=_bounded)
            del options["prior_weight"]  # which Options would read whole
        chosen = Options(**options)
        placed = None if isinstance(chosen.prior, str | None) else PlacedPrior.of(chosen.prior, self._place)
        image, painted = self._plan_for(marks, chosen, placed.planes if placed else 0, report.stage(0, 0.6))
        fingerprint: dict[str, Any] = {name: repr(v) for name, v in options.items() if np.isscalar(v) or v is None}
        fingerprint |= image.digests | {"seeds": painted.digest}

        # A coarse pixel stands for many, and so does its prior.
        area = stretch(self.plan.stretches, self._spacing) ** 2
        coarse_options = chosen
        prior = None
        if placed is not None:
            prior = placed.survey(self._survey, painted.values, chosen.background, report.stage(0.6, 0.7))
            fingerprint |= {"prior": prior.digest, "labels of the prior": placed.form.labels}
            coarse_options = replace(chosen, prior=prior.reading.form.assemble(prior.coarse))
        if isinstance(weight, Source):
            found = self._survey.scores(weight, report.stage(0.7, 0.7))
            Options(prior_weight=found.extremes)  # refuses bad values that averaging would hide
            fingerprint["prior_weight"] = found.digest
            coarse_options = replace(coarse_options, prior_weight=found.values[0] * area)
        elif weight is not None:
            coarse_options = replace(coarse_options, prior_weight=weight * area)
        elif prior is not None:
            coarse_options = replace(coarse_options, trust=min(chosen.trust * area, LIMITS["trust"][1]))
        with cancellable(cancel):
            coarse = solve(image.designer.request(painted.labels, coarse_options), report.stage(0.7, 1))
        refinement = BlockFactory(
            image=self._levels[0],
            seeds=marks,
            mask=self._mask,
            prior=prior,
            prior_weight=weight,
            spacing=self._spacing,
            kernel=self._kernel,
            options=chosen,
            holes=image.holes,
            survey=self._survey,
            designer=image.designer,
            painted=painted,
            coarse=coarse,
        )
        return Overview(refinement, fingerprint, self._memory, replanned)

    def _plan_for(
        self, seeds: Source, options: Options, planes: int, progress: Progress
    ) -> tuple[_CoarseImage, CoarseLabels]:
        """Make `plan` fit what is painted, and bring the image and the seeds to its grid."""
        before = self.plan.factors
        painted = self._survey.strokes(seeds, progress.stage(0, 0.2))
        method = method_for(options.target, options.prior)
        cost = self._cost(planes, scored_labels(len(painted.values), planes, method))
        self.plan = self._planner(cost, objects=method.many_objects)
        if self.plan.factors != before:
            painted = self._survey.strokes(seeds, progress.stage(0.2, 0.25))
        if self._coarse is None or self._coarse.factors != self.plan.factors:
            self._coarse = None  # freed first
            self._coarse = self._coarsen(progress.stage(0.25, 0.9))
        # A stroke on pixels that take no part must not seed the others in their coarse pixel.
        holes = self._coarse.holes and not self.plan.level

        def inside(region: Box) -> Callable[[], Bools]:
            mask = self._mask.piece(region) if self._mask else None
            return mask.read if mask and not holes else functools.partial(_inside, self._levels[0].piece(region), mask)

        if (holes or self._mask) and self._survey.is_finer(seeds):
            painted = painted._replace(labels=self._survey.strokes(seeds, progress.stage(0.9, 1), inside).labels)
        if self._mask and (kept := self._coarse.designer.image.mask) is not None:
            self._survey.move_off_walls(painted.labels, kept, seeds, self._mask)
        return self._coarse, painted

    def _coarsen(self, progress: Progress) -> _CoarseImage:
        plan = self.plan
        level = self._levels[self.plan.level]
        inside = None
        digests = {}
        if self._mask is not None:
            share = self._survey.scores(self._mask, progress.stage(0, 0.1))
            checks.checked_image(share.values, 0, None, share.values[0])  # refuses an empty mask
            walls = self._survey.walls(self._mask, progress.stage(0.1, 0.2))
            inside = (share.values[0] > 0) & ~walls
            digests["mask"] = share.digest
        if plan.level:
            factors = np.floor_divide(plan.factors, level_factors(self._levels[0].shape, level.shape) or 1)
            image = self._survey.average(level, progress.stage(0.2, 1), factors=tuple(factors.tolist()))
            holes = np.dtype(level.array.dtype).kind == "f"
        else:
            image = self._survey.average(level, progress.stage(0.2, 1), mask=self._mask)
            holes = image.invalid > 0
            digests["image"] = image.digest
        checked = checks.checked_image(image.values, 0, np.multiply(self._spacing, plan.factors), inside)
        return _CoarseImage(plan.factors, Designer(checked, self._kernel), holes, digests)

    def _place(self, name: str, value: Any, *, stack: bool = False) -> Source:
        """Lay an array on the image's grid, unless its owner has done so."""
        if isinstance(value, Source):
            return value
        array = _array(name, value)
        full = self._levels[0].shape
        source = Source(array, full, 0 if stack and len(array.shape) == len(full) + 1 else None)
        if (own := source.own_shape) == self.plan.shape:
            return replace(source, factors=self.plan.factors)
        if len(own) == len(full) and all(0 < n <= m for n, m in zip(own, full, strict=True)):
            source = Source.covering(full, array, source.stack_axis)
            # Shapes that are nearly alike are a mistake, not a level.
            if source.factors or np.divide(full, own).max() >= 1.5:
                return source
        raise InputError(
            f"The shape of {name} is {tuple(array.shape)}, but the image's is {full}. "
            f"It must be that, or a coarser grid of the same extent, such as {self.plan.shape}."
        )


def _array(name: str, value: Any, hidden: float = 0) -> Any:
    """Leave a lazy array as it is, and check any other."""
    lazy = hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, np.ndarray)
    return value if lazy else checks.numbers(name, value, hidden)


def _bounded(weight: Array) -> Array:
    """Keep infinite weights from being left out of averages."""
    return np.minimum(weight, np.float32(HEAVIEST)) if weight.dtype.kind == "f" else weight


def _inside(image: Piece, mask: Piece | None) -> Bools:
    return read_inside(image, mask)[1]
