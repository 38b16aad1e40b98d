"""A request in terms of napari's layers, and its freezing into one of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from napari.layers import Image, Labels, Points, Shapes

from .._annotation.cutoff import EVEN
from .._annotation.lazy_image import LazyImage
from .._annotation.points import pixels_under
from .._annotation.request import Accepted, Clicks, Request
from .._api.settings import Settings
from .._grid.axes import Axes, default_axes
from .._grid.boxes import Box
from .._priors.user import UserPrior
from .._runtime.errors import InputError
from .label_locks import locked_labels
from .levels import PyramidLevel, level_on, levels, stored_levels
from .placing import (
    place_as_is,
    place_channels,
    place_frame,
    place_loops,
    place_nearest,
    place_points,
    place_scores,
    place_seeds,
    place_shapes,
)
from .provenance import clicks_of, numbers_of, splitting_labels
from .world_grid import WorldGrid

POINT_LABELS = "seed_label"
"""The feature of a Points or Shapes layer that holds the label of each point or box."""


@dataclass(frozen=True, eq=False)
class LayerRequest:
    """A job in terms of layers. `segment_layers` documents the fields."""

    images: tuple[Image, ...]
    settings: Settings
    seeds: Labels | None = None
    points: Points | None = None
    prior: Image | Labels | None = None
    mask: Image | Labels | None = None
    windows: tuple[tuple[float, float] | None, ...] | None = None
    axes: str | None = None
    frames: tuple[int, ...] | None = None
    region: Shapes | Box | Literal["seeds"] | None = None
    grow: bool = True
    complete_slices: tuple[tuple[int, ...], ...] = ()
    refine: bool = False
    previous: tuple[Labels, int] | None = None
    done: Labels | None = None
    boxes: Shapes | None = None
    cutoff: float = EVEN
    finest: bool = False
    """Whether to work on the finest level, whichever the seeds lie on."""

    def letters(self) -> str:
        """Return what each of the image's axes is."""
        image = self.images[0]
        letters = self.axes or default_axes(WorldGrid.of(image).possible_axes())
        if letters is None:
            raise InputError(
                f"The names and units of the axes of '{image.name}' do not tell time from depth. "
                "Say what they are under Axes, or in a script with axes='tzyx' or the like."
            )
        return letters

    def level(self) -> PyramidLevel:
        """Return the resolution to work at: that of the seeds, or of a prior that stands in for them."""
        found = levels(self.images[0], self.letters())
        deciding = self.seeds if self.seeds is not None else self.prior
        return (deciding is not None and not self.finest and level_on(WorldGrid.of(deciding), found)) or found[0]

    def freeze_image(self) -> Request:
        """Freeze only the image, the mask and the frames."""
        level = self.level()
        grid = level.grid
        axes = Axes(self.letters(), level.grid.shape)
        frames = (0,) if self.frames is None else self.frames
        count = axes.frame_count
        if self.frames is None and count > 1:
            raise InputError(f"'{self.images[0].name}' is a time-lapse. Say which frames to segment.")
        if not frames or min(frames) < 0 or max(frames) >= count:
            raise InputError(f"frames must be one or more of 0 to {count - 1}, for axes that are {axes.letters!r}.")
        windows = self.windows or (None,) * len(self.images)
        if len(windows) != len(self.images):
            raise InputError("window must give one pair of limits for each image layer.")
        channels = tuple(place_channels(each, level, axes, w) for each, w in zip(self.images, windows, strict=True))
        mask = None if self.mask is None else place_nearest(self.mask, grid)
        return Request(LazyImage(channels, axes, grid.spacing(axes)), self.settings, mask=mask, frames=frames)

    def freeze(self) -> tuple[Request, WorldGrid]:
        """Freeze the request as the layers stand now. Return the grid that its answers will lie on too."""
        level = self.level()
        grid = level.grid
        request = self.freeze_image()
        axes = request.image.axes
        frames = request.frames
        seeds = None if self.seeds is None else place_seeds(self.seeds, level, axes)
        request = replace(
            request,
            seeds=seeds.snapshot(axes.box(frames[0])) if seeds and len(frames) == 1 else seeds,
            points=None if self.points is None else self._points(self.points, grid, axes),
            region=self._region(grid, axes),
            grow=self.grow and self.region is not None,
            complete=tuple((entry[0] if len(entry) == 3 else frames[0], *entry[-2:]) for entry in self.complete_slices),  # type: ignore[misc]
            accepted=self._accepted(grid),
            loops=() if self.boxes is None else place_loops(self.boxes, self._box_labels(self.boxes), grid, axes),
        )
        return self._with_prior(request, grid, axes), grid

    def freeze_finest(self) -> Request:
        """Freeze the image, the mask and the prior on the finest level."""
        return replace(self, seeds=None, points=None, boxes=None, region=None, previous=None, finest=True).freeze()[0]

    def _with_prior(self, request: Request, grid: WorldGrid, axes: Axes) -> Request:
        prior = self.prior
        if self.refine and not isinstance(prior, Labels):
            raise InputError("Choose the rough mask, a Labels layer, as the prior.")
        if self.previous is not None and not self.refine:
            layer, frame = self.previous
            if axes.time is None or layer.data.shape != grid.shape or not 0 <= frame < grid.shape[axes.time]:
                raise InputError(f"previous must be labels of this time-lapse, of shape {grid.shape}, and a frame.")
            return replace(request, prior=UserPrior(labels=(place_frame(layer, axes.time, frame),)), carried_from=frame)
        if prior is None:
            return request
        if isinstance(prior, Labels):
            return replace(request, prior=UserPrior(labels=(place_nearest(prior, grid),)), refine=self.refine)
        return replace(request, prior=UserPrior(place_scores(prior, grid, axes)))

    def _accepted(self, grid: WorldGrid) -> Accepted | None:
        done = self.done
        # Accept refuses these, and says why.
        if done is None or done in (self.seeds, self.prior) or done.multiscale or not WorldGrid.of(done).same_as(grid):
            return None
        labels = place_as_is(done.data, done.ndim)
        return Accepted(labels, numbers_of(self.seeds, done), clicks_of(done), locked_labels(done))

    def _points(self, layer: Points, grid: WorldGrid, axes: Axes) -> Clicks | None:
        if not len(layer.data):
            return None
        positions = place_points(layer, grid, axes)
        if POINT_LABELS in layer.features:
            labels = np.array(layer.features[POINT_LABELS])
        else:
            labels = self._highest_painted() + 1 + np.arange(len(positions))
        keep = np.ones(len(positions), bool)
        if self.done is not None and isinstance(self.done.data, np.ndarray) and WorldGrid.of(self.done).same_as(grid):
            inside, index = pixels_under(positions, grid.shape)
            keep[inside] = self.done.data[index] == 0
            keep |= np.isin(labels, splitting_labels(layer))
        return Clicks(positions[keep], labels[keep])

    def _highest_painted(self) -> int:
        painted = 0 if self.seeds is None else int(np.max(next(stored_levels(self.seeds)).data))
        return max(painted, self.settings.background or 0)

    def _box_labels(self, layer: Shapes) -> Sequence[int]:
        if POINT_LABELS in layer.features or not layer.nshapes:
            return labels_of(layer)
        first = self._highest_painted() + 1
        if self.points is not None:
            first = max([first + len(self.points.data), *(label + 1 for label in labels_of(self.points))])
        return range(first, first + layer.nshapes)

    def _region(self, grid: WorldGrid, axes: Axes) -> Box | None:
        if isinstance(self.region, str):
            if self.region != "seeds":
                raise InputError(f"region must be 'seeds', a Shapes layer or a tuple of slices, not {self.region!r}.")
            return (slice(None),) * len(axes.space)
        return place_shapes(self.region, grid, axes) if isinstance(self.region, Shapes) else self.region


def labels_of(layer: Points | Shapes | None) -> list[int]:
    """List the labels that a layer's points or boxes have been given."""
    if layer is None or POINT_LABELS not in layer.features:
        return []
    return [int(label) for label in layer.features[POINT_LABELS].dropna()]


def contrast_windows(images: Sequence[Image]) -> tuple[tuple[float, float], ...]:
    """Return each layer's contrast limits."""
    return tuple((float(layer.contrast_limits[0]), float(layer.contrast_limits[1])) for layer in images)
