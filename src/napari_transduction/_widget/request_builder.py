"""The controls and the viewer's sliders, read as a request."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._annotation.request import Incomplete, Request
from .._grid.axes import Axes
from .._runtime.arrays import Integers
from . import hints
from .complete import complete_slices_of
from .display import Display
from .layer_request import LayerRequest, contrast_windows
from .world_grid import WorldGrid


class SliderPosition(NamedTuple):
    """The grid that is worked on, and the pixel of it that the sliders point at."""

    grid: WorldGrid
    axes: Axes
    pixel: Integers

    @property
    def frame(self) -> int:
        """The frame in view, which is 0 without a time axis."""
        return 0 if self.axes.time is None else int(self.pixel[self.axes.time])


class RequestBuilder:
    """Builds a `LayerRequest` from what the user has chosen."""

    def __init__(self, display: Display) -> None:
        self._viewer = display.viewer
        self._controls = display.controls
        self._display = display

    @property
    def has_seeds_or_prior(self) -> bool:
        """Whether any layer is chosen that could give labels."""
        controls = self._controls
        return any(
            choice.value is not None for choice in (controls.seeds, controls.points, controls.boxes, controls.prior)
        )

    def view(self) -> SliderPosition:
        """Return what is in view."""
        layer_request = self.chosen()
        grid = layer_request.level().grid
        if self._viewer.dims.ndim < len(grid.shape):
            raise Incomplete(hints.NO_IMAGE)  # napari is in the middle of removing it, or of changing its data
        # Halves go to the even slice, as in napari.
        pixel = np.round(grid.from_viewer(self._viewer.dims.point, self._viewer)).clip(0, np.subtract(grid.shape, 1))
        return SliderPosition(grid, Axes(layer_request.letters(), grid.shape), pixel.astype(int))

    def build(
        self,
        *,
        frame: int | None = None,
        last_frame: int | None = None,
        source: int | None = None,
        refine: bool = False,
    ) -> LayerRequest:
        """Return the request for a frame, by default the one in view, or from there to `last_frame`.

        Labels are carried into it from the result's frame `source`, by default the one that they came from before.
        """
        view = self.view()
        layer_request = replace(self.chosen(), refine=refine)
        outputs = self._display.outputs
        if not self.has_seeds_or_prior:
            raise Incomplete(hints.NO_SEEDS)
        if len(view.axes.space) == 3:
            layer_request = replace(layer_request, complete_slices=tuple(complete_slices_of(layer_request.seeds)))
        if view.axes.time is None:
            return layer_request
        first = view.frame if frame is None else frame
        if outputs is not None and outputs.labels is not None and outputs.axes == view.axes:
            source = outputs.frames.sources.get(first) if source is None else source
            if source is not None and source in outputs.frames:
                layer_request = replace(layer_request, previous=(outputs.labels, source))
        last = first if last_frame is None else last_frame
        step = 1 if last >= first else -1
        return replace(layer_request, frames=tuple(range(first, last + step, step)))

    def build_image(self, frame: int) -> Request:
        """Return a request that holds only the image and the mask, on the grid that is worked on."""
        return replace(self.chosen(), frames=(frame,)).freeze_image()

    def chosen(self) -> LayerRequest:
        """Return the layers and settings as they are chosen, for no frame in particular."""
        controls = self._controls
        image = self._controls.image.value
        if image is None:
            raise Incomplete(hints.NO_IMAGE)
        images = image, *(layer for layer in controls.channels.value if layer is not image)
        return LayerRequest(
            images,
            controls.settings(),
            controls.seeds.value,
            controls.points.value,
            controls.prior.value,
            controls.mask.value,
            windows=contrast_windows(images) if controls.window.value else None,
            axes=controls.axes.value,
            region=controls.region.value,
            grow=controls.grow.value,
            done=controls.annotation.value,
            boxes=controls.boxes.value,
        )
