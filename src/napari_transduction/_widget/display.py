"""The result's layers in the viewer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer

from .._annotation.cutoff import EVEN, cut, has_cutoff
from .._annotation.request import Answer
from .._grid.axes import Axes
from .._grid.boxes import Box
from .._runtime.arrays import Array
from .controls import Controls
from .layer_request import LayerRequest
from .notes import notes_of
from .outputs import Outputs
from .world_grid import WorldGrid


class Display:
    """Adds, updates and removes result layers, without taking the brush out of the user's hand."""

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.outputs: Outputs | None = None
        self.shown: LayerRequest | None = None
        """The request behind the result on show."""
        self.changing = False
        """Whether the plugin is changing layers at this moment."""
        self.kept: str | None = None
        """The name of the last layer that was left to the user, until someone has told them."""
        self._added: list[Layer] = []
        self._arriving: list[Layer] = []
        self.controls = Controls(self._inputs)

    def _inputs(self) -> list[Layer]:
        """List the layers that a job may read, which are all but those it writes."""
        own = [] if self.outputs is None else self.outputs.layers
        return [layer for layer in self.viewer.layers if layer not in own and layer not in self._arriving]

    def add_inputs(self, layers: list[Layer], image: Image | None) -> None:
        """Add layers that belong together, and choose the image. The dock sees none of them until all are there."""
        self._arriving = layers
        try:
            for layer in layers:
                self.viewer.add_layer(layer)
        finally:
            self._arriving = []
        self.controls.image.reset_choices()
        self.controls.image.value = image
        for choice in self.controls.layer_choices:
            choice.reset_choices()

    @contextmanager
    def own_change(self) -> Iterator[None]:
        """Keep what the plugin does to layers from passing for the user's edits."""
        before = self.changing
        self.changing = True
        try:
            yield
        finally:
            self.changing = before

    def show(self, layer_request: LayerRequest, grid: WorldGrid, answer: Answer) -> None:
        """Show an answer's labels, with the user's edits on top."""
        with self.own_change():
            axes = answer.request.image.axes
            outputs = self._outputs_for(layer_request.images[0], grid, axes)
            self._protect(answer.frame, axes.box(answer.frame, answer.region))
            cutoff = self.controls.cutoff.value / 100 if has_cutoff(answer) else EVEN
            outputs.show_labels(cut(answer, cutoff), layer_request.seeds)
            self.shown = replace(layer_request, cutoff=cutoff)
            self.sync_layers()
            if len(answer.request.frames) > 1:
                self.go_to(answer.frame)

    def follow_cutoff(self) -> None:
        """Move the outline of the last answer to the threshold."""
        outputs = self.outputs
        if self._has_cutoff() and outputs and outputs.answer and self.shown and outputs.provisional is None:
            self.show(self.shown, outputs.grid, outputs.answer)

    def offer_cutoff(self) -> None:
        """Show the threshold if the result has one."""
        self.controls.offer_cutoff(self._has_cutoff())

    def _has_cutoff(self) -> bool:
        return self.outputs is not None and self.outputs.labels is not None and has_cutoff(self.outputs.answer)

    def follow_image(self, grid: WorldGrid) -> None:
        """If the image has been calibrated or moved, move its result along, and finished labels that we made."""
        outputs = self.outputs
        if outputs is None or outputs.grid.shape != grid.shape or outputs.grid.identical_to(grid):
            return
        with self.own_change():
            accepted = self.controls.annotation.value
            if notes_of(accepted).get("output") and WorldGrid.of(accepted).same_as(outputs.grid):
                grid.put(accepted)
            outputs.move_to(grid)

    def clear(self, frame: int) -> None:
        """Take the result off a frame. The user's edits stay."""
        assert self.outputs is not None
        with self.own_change():
            self._protect(frame)
            self.outputs.clear([frame])
            self.sync_layers()

    def can_be_solved_again(self) -> bool:
        """Tell whether the layers that gave the result its labels are all still in the viewer."""
        if self.shown is None:
            return False
        sources = self.shown.seeds, self.shown.points, self.shown.boxes, self.shown.prior
        return all(layer is None or layer in self.viewer.layers for layer in sources)

    def start_over(self) -> None:
        """Empty the result once it is accepted. A layer that holds anything of the user's is left to them instead."""
        outputs = self.outputs
        assert outputs is not None
        assert outputs.labels is not None
        self._release_renamed_planes()
        if outputs.touched() or any(map(outputs.has_edits, outputs.frames)):
            if not outputs.renamed:
                _set_aside(outputs.labels)
            self.leave_labels()
        outputs.start_over(outputs.axes)
        self.shown = None
        self.kept = None
        self.controls.cutoff.value = round(100 * EVEN)
        self.sync_layers()

    def _protect(self, frame: int, box: Box | None = None) -> None:
        """Before a frame is written to, leave to the user every layer that they have changed, and go on in a copy."""
        outputs = self.outputs
        assert outputs is not None
        self._release_renamed_planes()
        replaced = outputs.provisional is not None and outputs.touched(outputs.provisional)
        if outputs.labels is None or not (replaced or outputs.touched(frame, box)):
            return
        layer = outputs.labels
        renamed = outputs.renamed
        self._added.remove(layer)
        outputs.take_over()
        if not renamed:
            _set_aside(layer)
        self.kept = layer.name

    def _release_renamed_planes(self) -> None:
        assert self.outputs is not None
        released = self.outputs.planes.release_renamed()
        self._added = [layer for layer in self._added if layer not in released]

    def _outputs_for(self, image: Image, grid: WorldGrid, axes: Axes) -> Outputs:
        """Go on with the same layers wherever that loses nothing."""
        outputs = self.outputs
        if outputs is not None and outputs.image is image and outputs.grid.shape == grid.shape:
            if outputs.axes == axes:
                return outputs
            if len(outputs.frames) <= 1 and not outputs.touched() and not any(map(outputs.has_edits, outputs.frames)):
                self._release_renamed_planes()
                outputs.start_over(axes)
                return outputs
        self.leave_labels()
        self._added = []
        self.outputs = Outputs(image, grid, axes)
        return self.outputs

    def frame_in_view(self) -> int:
        """Return the result's frame that the sliders point at."""
        assert self.outputs is not None
        grid = self.outputs.grid
        time = self.outputs.axes.time
        if time is None or self.viewer.dims.ndim < len(grid.shape):
            return 0
        return int(
            np.clip(np.round(grid.from_viewer(self.viewer.dims.point, self.viewer)[time]), 0, grid.shape[time] - 1)
        )

    def go_to(self, frame: int, place: Sequence[int] = ()) -> Array:
        """Move the sliders to a frame of the result, and perhaps to a place in it. Return that pixel."""
        assert self.outputs is not None
        dims = self.viewer.dims
        grid = self.outputs.grid
        axes = self.outputs.axes
        pixel = grid.from_viewer(dims.point, self.viewer)
        pixel[list(axes.space[: len(place)])] = place
        if axes.time is not None:
            pixel[axes.time] = frame
        self._slide_to(grid, pixel)
        return pixel

    def centre_on(self, grid: WorldGrid, pixel: Array) -> None:
        """Move the sliders and the camera to a pixel."""
        dims = self.viewer.dims
        self._slide_to(grid, pixel)
        self.viewer.scene.camera.center = tuple(dims.point[axis] for axis in dims.displayed)

    def _slide_to(self, grid: WorldGrid, pixel: Array) -> None:
        dims = self.viewer.dims
        dims.point = (*dims.point[: -len(pixel)], *grid.to_viewer(pixel, self.viewer))

    def show_planes(self) -> None:
        """Bring the probability and confidence layers up to date."""
        seeds = self.controls.seeds.value
        if self.outputs is not None:
            with self.own_change():
                self._release_renamed_planes()
                selected = None if seeds is None else seeds.selected_label
                self.outputs.show_planes(selected, confidence=self.controls.confidence.value)
                self.sync_layers()

    def show_ring(self, pixel: Array) -> None:
        """Draw a ring round a pixel of the result."""
        assert self.outputs is not None
        with self.own_change():
            self._release_renamed_planes()
            self.outputs.planes.keep_only(self.viewer.layers)
            self.outputs.planes.show_ring(pixel, self.outputs.grid)
            self.sync_layers()

    def follow_brush(self, event: Any) -> None:
        """Show the probability of the label that is now on the brush, if only one is shown."""
        if self.outputs is not None and self.outputs.follows(event.source.selected_label):
            self.show_planes()

    def sync_layers(self) -> None:
        """Add the outputs that are new, and remove those that are over."""
        self.offer_cutoff()
        wanted = [] if self.outputs is None else self.outputs.layers
        added = self._added
        self._added = wanted
        if over := [layer for layer in added if layer not in wanted and layer in self.viewer.layers]:
            self.remove(over)
        for layer in wanted:
            if layer not in added:
                self.add_under_seeds(layer)

    def add_under_seeds(self, layer: Layer, *, under_result: bool = False) -> None:
        """Add a layer above the image but under the strokes. An Image layer always goes under the result too."""
        assert self.outputs is not None
        layers = self.viewer.layers
        seeds = self.controls.seeds.value
        result = self.outputs.labels
        place = len(layers)
        if seeds in layers and layers.index(seeds) > layers.index(self.outputs.image):
            place = layers.index(seeds)
        if result in layers and (under_result or isinstance(layer, Image)):
            place = min(place, layers.index(result))
        # napari activates a new layer, and in 3D may then fail to look up what is under the cursor.
        unannounced = layers.selection.events.active.blocker() if layers.selection.active else nullcontext()
        with unannounced, self._keeping_selection():
            layers.insert(place, layer)

    def remove(self, layers: list[Layer]) -> None:
        """Take layers out of the viewer."""
        with self._keeping_selection(), self.viewer.layers.batched_update():
            for layer in layers:
                self.viewer.layers.remove(layer)

    @contextmanager
    def _keeping_selection(self) -> Iterator[None]:
        selection = self.viewer.layers.selection
        before = list(selection)
        active = selection.active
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

    def turn_to(self, image: Image | None) -> None:
        """Leave the result's layers as they are, and take up those of this image if it has any."""
        if self.outputs is not None:
            self.outputs.suspend()
        self.outputs = None if image is None else Outputs.resume(image, list(self.viewer.layers))
        self.shown = None
        self._added = [] if self.outputs is None else self.outputs.layers


def _set_aside(layer: Labels) -> None:
    layer.name = f"{layer.name} (edited)"
    layer.visible = False
