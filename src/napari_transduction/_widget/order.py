"""Layers in, a frozen request out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Shapes

from .._jobs import request as jobs
from .._jobs.axes import Axes, Box, default_axes
from .._jobs.picture import Channels, Picture
from .._jobs.placed import Placed
from .._settings import Settings
from .geometry import Grid
from .pyramid import Level, level_on, levels, stored_levels

POINT_LABELS = "seed_label"
"""The feature of a Points layer that holds each point's label."""


@dataclass(frozen=True, eq=False)
class Order:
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
    finest: bool = False

    def letters(self) -> str:
        """Return what each of the image's axes is."""
        image = self.images[0]
        letters = self.axes or default_axes(Grid.of(image).possible_axes())
        if letters is None:
            raise ValueError(
                f"The names and units of the axes of '{image.name}' do not tell time from depth. "
                "Say what they are under Axes, or in a script with axes='tzyx' or the like."
            )
        return letters

    def level(self) -> Level:
        """Return the resolution to work at: that of the seeds, or of a prior that stands in for them."""
        found = levels(self.images[0], self.letters())
        guide = self.seeds if self.seeds is not None else self.prior
        return (guide is not None and not self.finest and level_on(Grid.of(guide), found)) or found[0]

    def request(self) -> tuple[jobs.Request, Grid]:
        """Freeze the order as the layers stand now. Return the grid that its answers will lie on too."""
        level = self.level()
        grid, axes = level.grid, Axes(self.letters(), level.grid.shape)
        frames = (0,) if self.frames is None else self.frames
        count = 1 if axes.time is None else grid.shape[axes.time]
        if self.frames is None and count > 1:
            raise ValueError(f"'{self.images[0].name}' is a time-lapse. Say which frames to segment.")
        if not frames or min(frames) < 0 or max(frames) >= count:
            raise ValueError(f"frames must be one or more of 0 to {count - 1}, for axes that are {axes.letters!r}.")
        windows = self.windows or (None,) * len(self.images)
        if len(windows) != len(self.images):
            raise ValueError("window must give one pair of limits for each image layer.")
        channels = (_channels(layer, level, axes, window) for layer, window in zip(self.images, windows, strict=True))
        seeds = None if self.seeds is None else _seeds(self.seeds, level, axes)
        request = jobs.Request(
            Picture(tuple(channels), axes, grid.spacing(axes)),
            self.settings,
            seeds.frozen(axes.box(frames[0])) if seeds and len(frames) == 1 else seeds,
            None if self.points is None else self._points(self.points, grid, axes),
            None if self.mask is None else _sampled(self.mask, grid),
            frames=frames,
            region=self._region(grid, axes),
            grow=self.grow and self.region is not None,
            complete=tuple((entry[0] if len(entry) == 3 else frames[0], *entry[-2:]) for entry in self.complete_slices),  # type: ignore[misc]
        )
        return self._with_prior(request, grid, axes), grid

    def full_size_request(self) -> jobs.Request:
        """Freeze the image, the mask and the prior on the finest level."""
        return replace(self, seeds=None, points=None, region=None, previous=None, finest=True).request()[0]

    def _with_prior(self, request: jobs.Request, grid: Grid, axes: Axes) -> jobs.Request:
        prior = self.prior
        if self.refine and not isinstance(prior, Labels):
            raise ValueError("Choose the rough mask, a Labels layer, as the prior.")
        if self.previous is not None and not self.refine:
            layer, frame = self.previous
            steps = tuple((a, 0.0, float(frame)) if a == axes.time else (a, 1.0, 0.0) for a in range(len(axes.shape)))
            return replace(request, prior=(Placed(layer.data, steps),), carried_from=frame)
        if prior is None:
            return request
        placed = _sampled(prior, grid)
        if isinstance(prior, Labels):
            return replace(request, prior=(placed,), prior_kind="rough mask" if self.refine else "labels")
        if prior.rgb or prior.ndim > len(grid.shape) + 1:
            raise ValueError(f"The prior '{prior.name}' must be one plane of scores, or a stack with labels first.")
        if prior.ndim <= len(grid.shape):
            return replace(request, prior=(placed,), prior_kind="plane")
        return replace(request, prior=tuple(map(placed.plane, range(prior.data.shape[0]))), prior_kind="stack")

    def _points(self, layer: Points, grid: Grid, axes: Axes) -> jobs.Points | None:
        if not len(layer.data):
            return None
        positions = _all_axes(layer, grid, axes)
        if POINT_LABELS in layer.features:
            labels = np.array(layer.features[POINT_LABELS])
        else:
            painted = 0 if self.seeds is None else int(self.seeds.data[:].max())
            labels = max(painted, self.settings.background or 0) + 1 + np.arange(len(positions))
        keep = np.ones(len(positions), bool)
        if self.done is not None and isinstance(self.done.data, np.ndarray) and Grid.of(self.done).same_as(grid):
            index = np.clip(np.floor(positions + 0.5), 0, np.array(grid.shape) - 1).astype(np.intp)
            keep = self.done.data[tuple(index.T)] == 0
        return jobs.Points(positions[keep], labels[keep])

    def _region(self, grid: Grid, axes: Axes) -> Box | None:
        if isinstance(self.region, str):
            if self.region != "seeds":
                raise ValueError(f"region must be 'seeds', a Shapes layer or a tuple of slices, not {self.region!r}.")
            return (slice(None),) * len(axes.space)
        if not isinstance(self.region, Shapes):
            return self.region
        if not self.region.data:
            raise jobs.Incomplete(f"Drag a rectangle round the object in '{self.region.name}'.")
        corners = grid.pixels_of(np.concatenate(self.region.data), self.region)
        box = [slice(None)] * len(grid.shape)
        for axis in range(-corners.shape[1], 0):
            # A shape is flat along the axis that it was drawn across. There the region is fitted round the seeds.
            if np.ptp(corners[:, axis]) >= 0.5:
                low, high = np.floor(corners[:, axis].min() + 0.5), np.floor(corners[:, axis].max() + 1.5)
                box[axis] = slice(max(0, int(low)), max(0, int(high)))
        return tuple(box[axis] for axis in axes.space)


def _channels(layer: Image, level: Level, axes: Axes, window: tuple[float, float] | None) -> Channels:
    own = level_on(level.grid, levels(layer, axes.letters)) if layer.ndim == len(axes.shape) else None
    if own is not None:
        return Channels(Placed.as_is(own.data, layer.ndim), (_Same(own.stored), own.grid.shape), window)
    pixels = _sampled(layer, level.grid)
    return Channels(pixels, _Same(pixels.data), window)


def _seeds(layer: Labels, level: Level, axes: Axes) -> Placed:
    data = layer.data[0] if layer.multiscale else layer.data
    source, grid = Grid.of(layer), level.grid
    if level_on(source, [level]):
        return Placed.as_is(data, layer.ndim)
    placed = grid.place(data, source, exact=True) if _lacks_only_channels(layer, axes) else None
    if placed is None or not _overlaps(placed, grid):
        raise ValueError(
            f"The pixels of '{layer.name}' do not line up with the image's. Give both layers the same shape, scale "
            "and position, or press New for seeds that match."
        )
    return placed


def _sampled(layer: Image | Labels, grid: Grid) -> Placed:
    """Place a prior, a mask or a further channel. One on another grid gives its nearest pixel."""
    shared = min(layer.ndim, len(grid.shape))
    fine_enough = [
        level
        for level in stored_levels(layer)
        if not level.number or np.all(np.greater_equal(level.grid.shape[-shared:], grid.shape[-shared:]))
    ]
    level = fine_enough[-1]
    placed = grid.place(level.data, level.grid, exact=False)
    stack = layer.ndim - shared
    if placed is not None and stack and not isinstance(layer, Image):
        placed = None
    if placed is None or not _covers(placed.plane(0) if stack else placed, grid):
        raise ValueError(
            f"'{layer.name}' does not lie on the image. Give both layers the same shape, scale and position."
        )
    return placed


def _ends(placed: Placed, grid: Grid) -> Iterable[tuple[float, float, int]]:
    sizes = placed.data.shape[len(placed.lead) :]
    for (source, slope, offset), size in zip(placed.steps, grid.shape, strict=True):
        if source is not None:
            low, high = sorted((offset, offset + slope * (size - 1)))
            yield low, high, sizes[source]


def _overlaps(placed: Placed, grid: Grid) -> bool:
    return all(high > -0.5 and low < size - 0.5 for low, high, size in _ends(placed, grid))


def _covers(placed: Placed, grid: Grid) -> bool:
    return all(low > -0.52 and high < size - 0.48 for low, high, size in _ends(placed, grid))


def _lacks_only_channels(layer: Layer, axes: Axes) -> bool:
    lacking = len(axes.shape) - layer.ndim
    return lacking >= 0 and all(a == axes.channel or axes.shape[a] == 1 for a in range(lacking))


def _all_axes(layer: Points, grid: Grid, axes: Axes) -> Any:
    if not _lacks_only_channels(layer, axes):
        raise ValueError(
            f"'{layer.name}' has {layer.ndim} axes and the image {len(axes.shape)}. Use points that match."
        )
    return np.pad(grid.pixels_of(layer.data, layer), [(0, 0), (len(axes.shape) - layer.ndim, 0)])


class _Same:
    """Equal for one and the same array, which it keeps alive so that no other can take its id."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._array is self._array

    def __hash__(self) -> int:
        return id(self._array)


def contrast_windows(images: Sequence[Image]) -> tuple[tuple[float, float], ...]:
    """Return each layer's contrast limits."""
    return tuple((float(layer.contrast_limits[0]), float(layer.contrast_limits[1])) for layer in images)
