"""A solved coarse level, and the way from it to full resolution."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._files.drafts import check_apart
from .._files.geometry import Geometry, unit_name
from .._files.locks import reserving
from .._files.stored import Stored
from .._files.unfinished import draft_of, earlier_budget
from .._grid.boxes import Box, extent, split, whole, within
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .._runtime.extras import needs_extra
from .._runtime.memory import require_memory
from .block import BlockResult
from .downsampler import Downsampler
from .factory import BlockFactory
from .plan import pixel_budget
from .workers import Progress


class Exported(NamedTuple):
    """What an export did. The last two are as in `Segmentation`."""

    blocks: int
    resumed: int
    invalid_pixels: int
    unreached_pixels: int


class Overview:
    """The coarse result for one set of seeds, from `TiledSegmenter.overview`.

    The seeds and any prior must stay as they are while it is in use.

    Attributes
    ----------
    coarse : Segmentation
        The result on the coarse grid.
    label_values : ndarray
        The labels, ascending, also any too small for the coarse grid.
    painted_values : ndarray
        Those that the seeds hold.
    dtype : numpy.dtype
        The type of refined and exported labels: the smallest unsigned one that holds them.
    """

    def __init__(
        self,
        factory: BlockFactory,
        fingerprint: dict[str, Any],
        memory: int,
        replanned: Callable[[int, threading.Event | None], "Overview | None"],
    ) -> None:
        self.coarse = factory.coarse
        self.label_values = factory.label_map.values
        self.painted_values = factory.coarse_seeds.values
        self.dtype = self.label_values.dtype
        self._factory = factory
        self._plan = factory.plan
        self._shape = factory.plan.grid.fine_shape
        self._fingerprint = fingerprint
        self._memory = memory
        self._replanned = replanned

    def refine(
        self,
        region: Sequence[slice] = (),
        *,
        progress: Callable[[float], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> Array:
        """Give the labels of a box, by default everything, at full resolution. Only it and a margin are read."""
        if len(region) > len(self._shape) or not all(isinstance(p, slice) and p.step in (None, 1) for p in region):
            raise InputError(f"region must be at most {len(self._shape)} slices without steps, not {region!r}.")
        sides = zip([*region, *[slice(None)] * len(self._shape)], self._shape, strict=False)
        box = tuple(slice(*part.indices(n)[:2]) for part, n in sides)
        if min(extent(box)) <= 0:
            raise InputError(f"The region {region!r} holds no pixel of the image, whose shape is {self._shape}.")
        require_memory(math.prod(extent(box)) * self.dtype.itemsize, "Refine a smaller region, or export the whole.")
        labels = np.empty(extent(box), self.dtype)

        def collect(part: Box, solved: BlockResult) -> None:
            labels[within(part, box)] = solved.labels

        parts = list(split(box, self._plan.block))
        report = Progress(progress, cancel)
        block = self._factory.blocks(report.stage(0, 0.05), probabilities=False)
        self._factory.workers.run(block, parts, collect, report.stage(0.05, 1))
        return labels

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        axes: str | None = None,
        scale: Sequence[float] | None = None,
        translation: Sequence[float] | None = None,
        unit: str | None = None,
        frame: int | None = None,
        zarr_format: int = 3,
        probabilities: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        progress: Callable[[float], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> Exported:
        """Write the labels at full resolution to OME-Zarr, with their pyramid.

        Until all is done the work lies in ``path + ".partial"``, from which the same call resumes.

        Parameters
        ----------
        path : path
            Where to write. Labels at ``IMAGE.zarr/labels/NAME`` are listed in that image, and take its axes and levels.
        axes : str, optional
            The names of the spatial axes, by default "zyx" or "yx", or their order in that image.
        scale, translation, unit : optional
            The size of a pixel (by default the spacing's ratios), the first pixel's centre, and their unit of length.
        frame : int, optional
            The time point of that image at which the labels lie.
        zarr_format : {3, 2}
            3 writes OME-Zarr 0.5, and 2 writes 0.4.
        probabilities : path, optional
            Also write an image with a channel for each of `label_values`.
        overwrite : bool
            Replace an existing Zarr, and an unfinished one whose inputs or settings differ.
        progress, cancel : optional
            As for `segment`.
        """
        with needs_extra("tiles", "Writing OME-Zarr"):
            from .._files.ngff import labels_path, spatial_axes
            from .export import Export
        report = Progress(progress, cancel)
        plan = self._plan
        ndim = len(self._shape)
        path = labels_path(Path(path), None)
        # The default budget follows free memory and sets the blocks, so a resumed run takes the one that it began with.
        earlier = earlier_budget(draft_of(path))
        if earlier is not None and earlier != self._memory and (resumed := self._replanned(earlier, cancel)):
            return resumed.export(
                path,
                axes=axes,
                scale=scale,
                translation=translation,
                unit=unit,
                frame=frame,
                zarr_format=zarr_format,
                probabilities=probabilities,
                overwrite=overwrite,
                progress=progress,
                cancel=cancel,
            )
        axes = axes or spatial_axes(path, ndim)
        steps, origin = (None if v is None else tuple(map(float, v)) for v in (scale, translation))
        if len(set(axes) - set("ct")) != ndim or any(len(each) != ndim for each in (axes, steps, origin) if each):
            raise InputError(f"axes, scale and translation must each have one entry for each of {ndim} spatial axes.")
        geometry = Geometry(steps or self._factory.spacing, unit_name(unit), origin)
        header = {"zarr_format": zarr_format, "frame": frame}
        like = Stored(np.broadcast_to(self.dtype.type(0), self._shape), axes, geometry, header=header)
        outputs = {path: like}
        workers = self._factory.workers
        if probabilities is not None:
            probabilities = labels_path(Path(probabilities), None)
            check_apart(path, probabilities)
            planes = np.broadcast_to(np.float32(0), (len(self.label_values), *self._shape))
            outputs[probabilities] = replace(like, pixels=planes, axes=f"c{axes}")
            workers = replace(workers, threads=self._threads_for_probabilities())
        with reserving(outputs, overwrite=overwrite):
            record = self._record(like, report.stage(0, 0.03))
            export = Export(outputs, plan.block, record, memory=self._memory, overwrite=overwrite)
            boxes = list(split(whole(self._shape), plan.block))
            missing = export.missing(boxes, report.stage(0.03, 0.04))
            block = self._factory.blocks(report.stage(0.04, 0.05), probabilities=probabilities is not None)

            def collect(index: int, solved: BlockResult) -> None:
                arrays = [np.broadcast_to(solved.labels, extent(boxes[index]))]
                if solved.probabilities is not None:
                    arrays.append(solved.probabilities)
                export.write(index, boxes[index], arrays, (solved.invalid, solved.unreached))

            start = 0.95 - 0.9 * len(missing) / len(boxes)
            workers.run(lambda index: block(boxes[index]), missing, collect, report.stage(start, 0.95))
            export.finish(replace(workers, scheduler=None), report.stage(0.95, 1))
        if progress is not None:
            progress(1)
        return Exported(len(boxes), len(boxes) - len(missing), *export.left_out.tolist())

    def _threads_for_probabilities(self) -> int:
        plan = self._plan
        count = len(self.label_values)
        # A block's planes are held once by its task and once on their way to disk.
        needed = plan.block_bytes + 8 * count * math.prod(plan.block)
        if needed > (left := pixel_budget(self._memory) - plan.bytes // 3):
            raise MemoryError(
                f"The probabilities of {count} labels need {needed / 1e9:.3g} GB for one block. "
                "Allow more memory, or use smaller blocks."
            )
        return min(plan.threads, left // needed)

    def _record(self, like: Stored, progress: Progress) -> dict[str, Any]:
        """Name all that must be the same for a run to be resumed."""
        plan = self._plan
        factory = self._factory
        downsampler = Downsampler(plan.grid, plan.block, factory.workers)
        return self._fingerprint | {
            "image": self._fingerprint.get("image") or downsampler.digest(factory.inputs.image, progress),
            "kernel": factory.kernel,
            "spacing": factory.spacing,
            "geometry": (like.geometry, like.axes, like.header),
            "memory or block size": (plan.level, plan.factors, plan.block, plan.halo),
            "release of napari-transduction": version("napari-transduction"),
        }
