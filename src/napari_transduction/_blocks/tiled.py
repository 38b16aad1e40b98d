"""The entry point for images that do not fit in memory."""

import functools
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._api.designer import Designer
from .._api.options import LIMITS, OptionKeywords, Options
from .._grid.boxes import Box, whole
from .._grid.checks import checked_channel_axis, checked_number, checked_spacing, taking_part
from .._grid.coarse import CoarseGrid
from .._grid.image import checked_image, finest_step
from .._grid.labels import LabelMap
from .._grid.lazy import LazyArray, level_factors, sliceable
from .._grid.volume import TOO_MANY_AXES
from .._paper.design import HEAVIEST
from .._paper.kernel import Kernel
from .._priors import Teaching, method_for
from .._priors.learnt.adaptation import known_zoom
from .._priors.user import parse_prior
from .._runtime.arrays import Array, Bools
from .._runtime.cancel import cancellable
from .._runtime.errors import InputError
from .downsampler import CoarseLabels, Downsampler
from .factory import BlockFactory
from .finds import with_finds
from .inputs import LazyInputs, channels_first, has_equal_channels, place, read_inside
from .overview import Overview
from .plan import Plan, bytes_per_pixel, make_plan, parse_memory, scored_labels, taught_labels, view_planes
from .sampler import Sampler
from .workers import Progress, Workers


class _CoarseImage(NamedTuple):
    factors: tuple[int, ...]
    designer: Designer
    #: The finest level may hold NaN or infinite pixels.
    has_invalid: bool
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
        self._remake = functools.partial(
            TiledSegmenter,
            spacing=spacing,
            mask=mask,
            kernel=kernel,
            intensities=intensities,
            memory=memory,
            coarse_pixels=coarse_pixels,
            block=block,
            scheduler=scheduler,
        )
        # Only a default budget gives way to that of an unfinished run.
        self._with_memory = (
            functools.partial(self._remake, image, channel_axis=channel_axis) if memory is None else None
        )
        self._levels = [replace(level, convert=intensities) for level in _checked_levels(image, channel_axis)]
        for name, value in (("block", block), ("coarse_pixels", coarse_pixels)):
            if value is not None:
                checked_number(name, value, 8)
        shapes = [level.shape[1:] for level in self._levels]
        self._spacing = _spacing_of_long_axes(spacing, shapes[0])
        self._pixel_size = finest_step(spacing, shapes[0])
        self._kernel = kernel
        self._memory = parse_memory(memory)
        self._scheduler = scheduler
        self._cost = functools.partial(bytes_per_pixel, shapes[0], self._levels[0].shape[0], kernel)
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
        self._mask = None if mask is None else replace(place(self.plan.grid, "mask", mask), convert=taking_part)
        self._coarse: _CoarseImage | None = None
        self._grey: TiledSegmenter | None = None

    def overview(
        self,
        seeds: Any,
        *,
        progress: Callable[[float], None] | None = None,
        cancel: threading.Event | None = None,
        **options: Unpack[OptionKeywords],
    ) -> Overview:
        """Solve the coarse level, with the `options` of `Segmenter.segment`. Later calls reuse the coarse image."""
        if (grey := self._for_grey_model(options.get("prior"), cancel)) is not None:
            overview = grey.overview(seeds, progress=progress, cancel=cancel, **options)
            self.plan = grey.plan
            return overview
        report = Progress(progress, cancel)
        inputs, checked = self._placed(seeds, options)
        painted = inputs.seeds
        model = checked.prior if isinstance(checked.prior, Teaching) else None
        searches = model is not None and model.target == "objects"
        image, coarse_seeds = self._plan_for(inputs, checked, report.stage(0, 0.1 if searches else 0.6))
        if model is not None and searches and not self.plan.whole:
            inputs = self._with_finds(inputs, model, checked.background, image, coarse_seeds, report.stage(0.1, 0.55))
            image, coarse_seeds = self._plan_for(inputs, checked, report.stage(0.55, 0.6))
        downsampler = self._downsampler
        record = {
            each.name: repr(value) for each in fields(checked) if np.isscalar(value := getattr(checked, each.name))
        }
        record |= image.digests | {"seeds": coarse_seeds.digest}
        if model is not None:
            record |= {"model": model.digest, "size of a pixel": repr(self._pixel_size)}

        # A coarse pixel stands for many, and so does its prior.
        area = self.plan.grid.stretch(self._spacing) ** 2
        coarse_options = checked
        coarse_prior = None
        if inputs.prior is not None:
            coarse_prior = downsampler.prior(inputs.prior, report.stage(0.6, 0.7))
            inputs = inputs._replace(prior=replace(inputs.prior, full_scale=coarse_prior.prior.full_scale))
            record |= {"prior": coarse_prior.digest, "labels of the prior": repr(coarse_prior.prior.keys)}
            coarse_options = replace(checked, prior=coarse_prior.prior)
        if isinstance(inputs.prior_weight, LazyArray):
            weight = downsampler.scores(inputs.prior_weight, report.stage(0.7, 0.7))
            Options(prior_weight=weight.extremes)  # refuses bad values that averaging would hide
            record["prior_weight"] = weight.digest
            coarse_options = replace(coarse_options, prior_weight=weight.values[0] * area)
        elif inputs.prior_weight is not None:
            coarse_options = replace(coarse_options, prior_weight=inputs.prior_weight * area)
        elif inputs.prior is not None:
            coarse_options = replace(coarse_options, trust=min(checked.trust * area, LIMITS["trust"][1]))
        with cancellable(cancel):
            design = image.designer.design(coarse_seeds.labels, coarse_options, find=self.plan.whole)
            coarse = design.solve(report.stage(0.7, 1))
        del design
        lost = np.setdiff1d(coarse_seeds.values, coarse.label_values)
        if (
            len(lost) and inputs.prior is None and model is None and not coarse.label_values[0]
        ):  # one label was taken to be alone
            raise InputError(f"Label {lost[0]} is painted only outside the mask, or too near another. Paint it again.")

        factory = BlockFactory(
            inputs=inputs,
            spacing=self._spacing,
            pixel_size=self._pixel_size,
            kernel=self._kernel,
            options=checked,
            has_invalid=image.has_invalid,
            plan=self.plan,
            workers=downsampler.workers,
            coarse_designer=image.designer,
            coarse_seeds=coarse_seeds,
            coarse_prior=coarse_prior,
            coarse=coarse,
        )
        remake = self._with_memory

        def replanned(memory: int, cancel: threading.Event | None) -> Overview | None:
            return remake(memory=memory).overview(painted, cancel=cancel, **options) if remake else None

        return Overview(factory, record, self._memory, replanned)

    @property
    def _downsampler(self) -> Downsampler:
        return Downsampler(self.plan.grid, self.plan.block, Workers(self.plan.threads, self._scheduler))

    def _for_grey_model(self, prior: object, cancel: threading.Event | None) -> "TiledSegmenter | None":
        """Give the segmenter of the first channel, if the prior is a model of one channel and the others are equal."""
        image = self._levels[0]
        if not isinstance(prior, Teaching) or prior.channels != 1 or image.shape[0] == 1:
            return None
        if self._grey is None and has_equal_channels(image, math.prod(self.plan.block), cancel):
            first = [level.crop((slice(1), *whole(level.shape[1:]))) for level in self._levels]
            self._grey = self._remake(first, channel_axis=0, intensities=None)
        return self._grey

    def _placed(self, seeds: Any, options: OptionKeywords) -> tuple[LazyInputs, Options]:
        """Lay every array on the image's grid, and check the options."""
        placer = functools.partial(place, self.plan.grid)
        seeds = placer("seeds", np.zeros(self.plan.shape, np.uint8) if seeds is None else seeds)
        weight: Any = options.get("prior_weight")
        if len(np.shape(weight)):
            weight = replace(placer("prior_weight", weight), convert=_bounded)
            options = options | {"prior_weight": None}  # which Options would read whole
        checked = Options(**options)
        if isinstance(checked.prior, Teaching):
            checked.prior.check_suits(self._levels[0].shape[0], self.plan.grid.fine_shape)
            known_zoom(checked.prior, self._pixel_size)  # refuses another unit before the image is read
        prior = None if isinstance(checked.prior, str | Teaching | None) else parse_prior(checked.prior, placer)
        return LazyInputs(self._levels[0], seeds, self._mask, prior, weight), checked

    def _plan_for(self, inputs: LazyInputs, options: Options, progress: Progress) -> tuple[_CoarseImage, CoarseLabels]:
        """Make `plan` fit what is painted, and bring the image and the seeds to its grid."""
        earlier = self.plan.factors
        seeds = self._downsampler.seeds(inputs.seeds, progress.stage(0, 0.2))
        method = method_for(options.target, options.prior)
        planes = 0 if inputs.prior is None else inputs.prior.label_planes(len(self.plan.shape))
        labels = scored_labels(len(seeds.values) + taught_labels(options.prior), planes, method)
        cost = self._cost(planes + view_planes(options.target, options.prior), labels)
        # The filter bank of classes needs a wide margin too.
        self.plan = self._planner(cost, objects=method.many_objects or method.scores_every_label)
        downsampler = self._downsampler
        if self.plan.factors != earlier:
            seeds = downsampler.seeds(inputs.seeds, progress.stage(0.2, 0.25))
        if self._coarse is None or self._coarse.factors != self.plan.factors:
            self._coarse = None  # freed first
            self._coarse = self._coarsen(progress.stage(0.25, 0.9))

        # A stroke on pixels that take no part must not seed the others in their coarse pixel.
        has_invalid = self._coarse.has_invalid and not self.plan.level

        def inside(box: Box) -> Callable[[], Bools]:
            mask = self._mask and self._mask.crop(box)
            return mask.read if mask and not has_invalid else functools.partial(_inside, inputs.image.crop(box), mask)

        if (has_invalid or self._mask) and downsampler.is_finer(inputs.seeds):
            seeds = seeds._replace(labels=downsampler.seeds(inputs.seeds, progress.stage(0.9, 1), inside).labels)
        if self._mask and (coarse_mask := self._coarse.designer.image.mask) is not None:
            downsampler.move_off_walls(seeds.labels, coarse_mask, inputs.seeds, self._mask)
        return self._coarse, seeds

    def _with_finds(
        self,
        inputs: LazyInputs,
        model: Teaching,
        background: int | None,
        image: _CoarseImage,
        seeds: CoarseLabels,
        progress: Progress,
    ) -> LazyInputs:
        """Add a click in each object that a model finds at full resolution."""
        label_map = LabelMap(np.union1d(seeds.values, np.array([background or 1], np.uint64)), background)
        mask = image.designer.image.mask
        sampler = Sampler(
            inputs,
            self._spacing,
            label_map,
            image.designer,
            seeds.labels,
            self.plan,
            np.ones(self.plan.shape, bool) if mask is None else mask,
            self._pixel_size,
            self._downsampler.workers,
            progress.stage(0, 0.1),
        )
        highest = max(int(seeds.values.max(initial=0)), background or 0)
        with cancellable(progress.cancel):
            return inputs._replace(seeds=LazyArray.of(with_finds(sampler, model, highest, progress.stage(0.1, 1))))

    def _coarsen(self, progress: Progress) -> _CoarseImage:
        plan = self.plan
        downsampler = self._downsampler
        level = self._levels[plan.level]
        inside = None
        digests = {}
        if self._mask is not None:
            share = downsampler.scores(self._mask, progress.stage(0, 0.1))
            checked_image(share.values, 0, None, share.values[0])  # refuses an empty mask
            inside = (share.values[0] > 0) & ~downsampler.walls(self._mask, progress.stage(0.1, 0.2))
            digests["mask"] = share.digest
        if plan.level:
            factors = np.floor_divide(plan.factors, level_factors(plan.grid.fine_shape, level.shape[1:]) or 1)
            from_level = CoarseGrid.by(level.shape[1:], factors.tolist())
            image = replace(downsampler, grid=from_level).mean(level, progress.stage(0.2, 1))
            has_invalid = level.dtype.kind == "f"
        else:
            image = downsampler.mean(level, progress.stage(0.2, 1), self._mask)
            has_invalid = image.invalid > 0
            digests["image"] = image.digest
        checked = checked_image(image.values, 0, np.multiply(self._spacing, plan.factors), inside)
        # A model sees a coarse level at whatever zoom suits it best, which is only for the overview.
        checked = checked._replace(pixel_size=self._pixel_size if plan.whole else None)
        return _CoarseImage(plan.factors, Designer(checked, self._kernel), has_invalid, digests)


def _checked_levels(image: Any, channel_axis: int | None) -> list[LazyArray]:
    """Give the levels of an image or pyramid, each with its channels first."""
    pyramid = isinstance(image, Sequence) and not hasattr(image, "dtype") and hasattr(image[0], "shape")
    arrays = [sliceable("image", level, np.nan) for level in (image if pyramid else [image])]
    channel_axis = checked_channel_axis(channel_axis, arrays[0].shape)
    levels = [channels_first(array, channel_axis) for array in arrays]
    shape = levels[0].shape[1:]
    if not 2 <= len(shape) <= 3 or not min(shape):
        raise InputError(f"The image must have two or three spatial axes, but has {shape}. {TOO_MANY_AXES}")
    return levels


def _spacing_of_long_axes(spacing: ArrayLike | None, shape: tuple[int, ...]) -> tuple[float, ...]:
    """Check a spacing, and give an axis of length 1, which has no step, the finest of the others."""
    steps = np.array(checked_spacing(spacing, len(shape)))
    long = np.greater(shape, 1)
    steps[~long] = steps.min(where=long, initial=steps.max())
    return checked_spacing(steps, len(shape))


def _bounded(weight: Array) -> Array:
    """Keep infinite weights from being left out of averages."""
    return np.minimum(weight, np.float32(HEAVIEST)) if weight.dtype.kind == "f" else weight


def _inside(image: LazyArray, mask: LazyArray | None) -> Bools:
    return read_inside(image, mask)[1]
