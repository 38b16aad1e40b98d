"""The result's layers in the viewer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from napari.layers import Image, Labels, Layer

from .._jobs.request import Answer
from .controls import Controls
from .geometry import Grid
from .order import Order
from .outputs import Outputs


class Display:
    """Adds, updates and removes result layers, without taking the brush out of the user's hand."""

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.outputs: Outputs | None = None
        self.shown: Order | None = None
        """The order behind the result on show."""
        self.changing = False
        """Whether the plugin is changing layers at this moment."""
        self._added: list[Layer] = []
        self.controls = Controls(self._inputs)

    def _inputs(self) -> list[Layer]:
        """List the layers that a job may read, which are all but those it writes."""
        own = [] if self.outputs is None else self.outputs.layers
        return [layer for layer in self.viewer.layers if layer not in own]

    @contextmanager
    def own_change(self) -> Iterator[None]:
        """Keep what the plugin does to layers from passing for the user's edits."""
        before, self.changing = self.changing, True
        try:
            yield
        finally:
            self.changing = before

    def show(self, order: Order, grid: Grid, answer: Answer) -> Labels | None:
        """Show an answer's labels. If the user has edited the last ones, set that layer aside and return it."""
        outputs, image, axes, edited = self.outputs, order.images[0], answer.request.picture.axes, None
        with self.own_change():
            if outputs is None or outputs.image is not image or outputs.axes != axes or not outputs.grid.same_as(grid):
                self.leave_outputs()
                outputs = self.outputs = Outputs(image, grid, axes)
            elif outputs.labels is not None and outputs.edited(answer.frame):
                edited = outputs.labels
                self._added.remove(edited)
                outputs.take_over()
                edited.name, edited.visible = f"{edited.name} (edited)", False
            outputs.show_labels(answer, order.seeds)
            self.shown = order
            self.sync_layers()
            if len(answer.request.frames) > 1:
                self.move_to(grid, {axes.time: answer.frame})
        return edited

    def move_to(self, grid: Grid, place: dict[Any, int]) -> Any:
        """Move the sliders to a pixel, of which `place` gives some axes. Return its position in the world."""
        dims = self.viewer.dims
        pixel = grid.from_viewer(dims.point, self.viewer)
        pixel[list(place)] = list(place.values())
        world = grid.to_viewer(pixel, self.viewer)
        dims.point = (*dims.point[: dims.ndim - len(world)], *world)
        return world

    def show_planes(self) -> None:
        """Bring the probability and confidence layers up to date."""
        seeds = self.controls.seeds.value
        if self.outputs is not None:
            with self.own_change():
                selected = None if seeds is None else seeds.selected_label
                self.outputs.show_planes(selected, confidence=self.controls.confidence.value)
                self.sync_layers()

    def sync_layers(self) -> None:
        """Add the outputs that are new, and remove those that are over."""
        wanted = [] if self.outputs is None else self.outputs.layers
        added, self._added = self._added, wanted
        if over := [layer for layer in added if layer not in wanted and layer in self.viewer.layers]:
            with self.keeping_selection(), self.viewer.layers.batched_update():
                for layer in over:
                    self.viewer.layers.remove(layer)
        for layer in wanted:
            if layer not in added:
                self.add_under_seeds(layer)

    def add_under_seeds(self, layer: Layer) -> None:
        """Add a layer above the image but under the strokes, and leave the brush in the user's hand."""
        layers, seeds = self.viewer.layers, self.controls.seeds.value
        place = len(layers)
        if seeds in layers and layers.index(seeds) > layers.index(self.controls.image.value):
            place = layers.index(seeds)
        result = None if self.outputs is None else self.outputs.labels
        if result in layers and isinstance(layer, Image):
            place = min(place, layers.index(result))
        with self.keeping_selection():
            layers.insert(place, layer)

    @contextmanager
    def keeping_selection(self) -> Iterator[None]:
        """Select the same layers afterwards."""
        selection = self.viewer.layers.selection
        before, active = list(selection), selection.active
        yield
        if active in self.viewer.layers:
            selection.active = active
        elif kept := [layer for layer in before if layer in self.viewer.layers]:
            selection.clear()
            selection.update(kept)

    def leave_labels(self) -> None:
        """Leave the labels layer to the user. The next result gets a new one."""
        if self.outputs is not None:
            self._added = [layer for layer in self._added if layer is not self.outputs.labels]
            self.outputs.release()

    def leave_outputs(self) -> None:
        """Leave all result layers to the user."""
        self.leave_labels()
        self.outputs, self.shown, self._added = None, None, []
