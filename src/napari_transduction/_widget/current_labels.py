"""The labels on show: the finished ones, with the result as Accept would add it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from napari.layers import Labels

from .._annotation.lazy_image import Channels, LazyImage
from .._grid.axes import Axes
from .._grid.boxes import whole
from .._runtime.arrays import Array
from .acceptance import Acceptance
from .controller import Controller
from .legend import names_in
from .placing import place_channels
from .sizes import pixel_size_to_show
from .world_grid import WorldGrid


@dataclass(frozen=True, eq=False)
class CurrentLabels:
    """The arrays behind those labels, and the image's. It refers to no layer, so any thread may read it."""

    grid: WorldGrid
    axes: Axes
    pixel_size: float
    unit: str
    images: dict[str, Channels]
    finished: Any
    result: Any
    acceptance: Acceptance | None
    finished_names: dict[int, str]
    painted_names: dict[int, str]

    @classmethod
    def of(cls, controller: Controller) -> Self:
        """Take the layers that the dock has chosen, as far as they lie on the grid that is worked on."""
        controls = controller.controls
        layer_request = controller.builder.chosen()
        level = layer_request.level()
        axes = Axes(layer_request.letters(), level.grid.shape)
        outputs = controller.display.outputs

        def on_grid(layer: Labels | None) -> Labels | None:
            fits = layer is not None and not layer.multiscale and WorldGrid.of(layer).same_as(level.grid)
            return layer if fits else None

        finished = on_grid(controls.annotation.value)
        result = None if outputs is None or outputs.axes != axes else on_grid(outputs.labels)
        painted_names: dict[int, str] = {}
        for layer in (controls.prior.value, controls.seeds.value, result):
            if isinstance(layer, Labels):
                painted_names |= names_in(layer.features)
        return cls(
            level.grid,
            axes,
            *pixel_size_to_show(level.grid, axes, WorldGrid.of(layer_request.images[0])),
            {layer.name: place_channels(layer, level, axes, None) for layer in layer_request.images},
            None if finished is None else finished.data,
            None if result is None else result.data,
            None if outputs is None or result is None else Acceptance.of(controls, outputs.frames),
            {} if finished is None else names_in(finished.features),
            painted_names,
        )

    def read(self, frame: int) -> tuple[Array, dict[int, int]]:
        """Return a frame's (z)yx labels, and the label that paints each one which has another number among them."""
        box = self.axes.box(frame)
        if self.finished is None or self.acceptance is None:
            only = self.result if self.finished is None else self.finished
            empty = np.zeros(self.axes.frame_shape, np.uint8)
            return empty if only is None else self.axes.squeeze(np.asarray(only[box])), {}
        labels = np.array(self.finished[box], np.promote_types(self.finished.dtype, self.result.dtype))
        highest = int(self.finished.max()) if isinstance(self.finished, np.ndarray) else 0
        new = self.acceptance.additions(np.array(self.result[box]), labels, box, highest)
        labels[new.index] = new.values
        return self.axes.squeeze(labels), {number: label for label, number in new.numbers.items() if number != label}

    def name_of(self, number: int, painted_as: dict[int, int]) -> str:
        """Give a label's name, or "". `painted_as` is from `read`."""
        label = painted_as.get(number, None if number in painted_as.values() else number)
        return self.finished_names.get(number) or ("" if label is None else self.painted_names.get(label, ""))

    def channels(self, frame: int) -> dict[str, Array]:
        """Read a frame of each channel by its name, with the intensities that the layers hold."""
        channels = {}
        for name, layer in self.images.items():
            image = LazyImage((layer,), self.axes, self.grid.spacing(self.axes))
            pixels, channel_axis = image.read(frame, whole(self.axes.frame_shape))
            if channel_axis is None:
                channels[name] = pixels
            else:
                channels |= {f"{name} {at}": plane for at, plane in enumerate(np.moveaxis(pixels, channel_axis, 0))}
        return channels
