"""The actions before a result and between two: layers to paint on, picking, merging, and complete slices."""

from typing import Any

import numpy as np
from napari.layers import Image, Labels, Shapes
from qtpy.QtCore import QTimer

from .._annotation.points import pixels_under
from .._annotation.request import Incomplete
from .._runtime.arrays import Integers
from .brush import Brush
from .complete import Slice, declare
from .controller import Controller
from .controls import KEYS
from .layer_request import POINT_LABELS
from .levels import empty_labels, interactive_level, is_lazy, levels
from .notes import noted_for
from .provenance import note_numbers
from .world_grid import WorldGrid


class Painting:
    """Helps to make seeds."""

    def __init__(self, controller: Controller, brush: Brush) -> None:
        self._controller = controller
        self._brush = brush
        self._viewer = controller.viewer
        self._controls = controller.controls
        self._builder = controller.builder
        self._merging: tuple[tuple[int, ...], int, tuple[Integers, ...]] | None = None
        """For a half-made merge: the result's shape, the first object, and the pixel that was pointed at."""

    def new_seeds(self) -> None:
        """Add a seeds layer that matches the image, with the brush ready."""
        controls = self._controls
        brush = self._brush
        letters = self._builder.view().axes.letters
        image = controls.image.value
        prior = controls.prior.value
        found = levels(image, letters)
        number = controls.level.value
        grid = (interactive_level(found, letters) if number is None else found[number]).grid
        top = int(prior.data.max()) if isinstance(prior, Labels) and not is_lazy(prior) else 0
        data = empty_labels(grid.shape, np.uint32 if top > 60_000 else np.uint16)
        metadata = noted_for(image, erasable=True)
        layer = Labels(data, name=f"{image.name} seeds", opacity=1, metadata=metadata, **grid.placement)
        layer.brush_size = max(2, round(min(grid.shape[-2:]) / 80))
        controls.seeds.value = self._viewer.add_layer(layer)
        if controls.background.number is None and controls.target.value != "classes":
            controls.background.number = 1
        brush.fit_background()
        background = controls.background.number
        accepted = self._add_to_accepted(layer)
        if top:  # a mask, or many objects
            brush.select(top if np.isin(prior.data, (0, top)).all() else brush.next_label())
        elif background and brush.clicking and not controls.finds_background:
            # Until it is painted, clicked cells would share out the whole image.
            brush.select(background)
        elif accepted and not isinstance(prior, Image):
            brush.take_next_label()
        else:
            brush.select(2 if background == 1 else 1)
        layer.mode = "paint"

    def _add_to_accepted(self, seeds: Labels) -> bool:
        """Let each accepted object's number add to it, in new seeds. Return whether there are such objects."""
        annotation = self._controls.annotation.value
        prior = self._controls.prior.value
        if annotation is None or is_lazy(annotation) or (isinstance(prior, Labels) and is_lazy(prior)):
            return False
        numbers = np.unique(annotation.data[annotation.data != 0])
        # Another tool's object is an accepted one only if the two overlap.
        free = np.setdiff1d(numbers, prior.data) if isinstance(prior, Labels) else numbers
        note_numbers(seeds, annotation, {number: number for number in free.tolist()})
        return len(numbers) > 0

    def new_shapes(self, name: str, colour: str) -> Shapes:
        """Add an empty Shapes layer that lies on the image."""
        grid = self._builder.view().grid
        style = {"face_color": "transparent", "edge_color": colour, "edge_width": max(grid.shape[-2:]) / 300}
        return self._viewer.add_layer(Shapes(name=name, ndim=len(grid.shape), **style, **grid.placement))

    def draw_region(self) -> None:
        """Add a Shapes layer for the region of interest, with the rectangle tool ready."""
        layer = self.new_shapes("region", "cyan")
        self._controls.region.value = layer
        layer.mode = "add_rectangle"

        def back_to_the_brush(event: Any) -> None:
            if event.action == "added":
                layer.events.data.disconnect(back_to_the_brush)
                QTimer.singleShot(0, self._brush.take_up)  # once napari has finished with the drag

        layer.events.data.connect(back_to_the_brush)

    def pick(self) -> None:
        """Put the label under the cursor on the brush: the result's, or else an accepted object's."""
        if (finished := self._brush.finished) is not None:
            self._brush.select_finished(_label_at(finished, self._cursor_on(WorldGrid.of(finished))))
            return
        label = self._under_cursor()
        annotation = self._controls.annotation.value
        if not label and annotation is not None and not annotation.multiscale:
            label = _label_at(annotation, self._cursor_on(WorldGrid.of(annotation)))
            if label:
                note_numbers(self._brush.seeds, annotation, {label: label})
        label = label or self._controls.background.number or 0
        if not label:
            raise Incomplete(f"Point at an object of the result and press {KEYS['pick']} to paint with its label.")
        self._brush.select(label)

    def merge(self) -> None:
        """Remember the object under the cursor, and at the next call give its label to the one that is there then."""
        first = self._merging
        self._merging = None
        label = self._under_cursor()
        outputs = self._controller.display.outputs
        if not label or outputs is None:
            raise Incomplete(f"To merge two objects, point at each in turn and press {KEYS['merge']}.")
        kept = None
        if first is not None and first[0] == outputs.grid.shape and _label_at(outputs.labels, first[2]) == first[1]:
            kept = first[1]
        if kept is None or kept == label:
            self._merging = outputs.grid.shape, label, self._cursor_on(outputs.grid)
            raise Incomplete(f"Now point at the object to merge with {label}, and press {KEYS['merge']} again.")
        seeds = self._controls.seeds.value
        points = self._controls.points.value
        request = self._builder.build().freeze()[0]
        if label not in request.read_seeds(request.frames[0]):
            # The object comes from a prior or from another frame, which one seed overturns.
            self._brush.repaint(self._brush.seeds, self._cursor_on(WorldGrid.of(self._brush.seeds)), kept)
            return
        if seeds is not None:
            self._brush.repaint(seeds, np.nonzero(np.asarray(seeds.data) == label), kept)
        if points is not None:
            points.features = points.features.replace({POINT_LABELS: {label: kept}})

    def cancel_merge(self) -> None:
        """Forget the first object of a merge."""
        self._merging = None

    def slice_in_view(self) -> Slice | None:
        """Return the frame, spatial axis and index of the slice on screen, if it is a slice of a volume."""
        view = self._builder.view()
        dims = self._viewer.dims
        lacking = dims.ndim - len(view.axes.shape)
        across = [axis for axis in view.axes.space if axis + lacking not in dims.displayed]
        if len(view.axes.space) != 3 or len(across) != 1:
            return None
        return view.frame, view.axes.space.index(across[0]), int(view.pixel[across[0]])

    def declare_complete(self, complete: bool) -> None:
        """Say whether the slice on screen is fully labelled."""
        seeds = self._brush.seeds
        here = self.slice_in_view()
        if here is None:
            raise Incomplete("Show one slice of a volume, then declare it fully labelled.")
        declare(seeds, here, complete)
        self._controller.changed()

    def _cursor_on(self, grid: WorldGrid) -> tuple[Integers, ...]:
        if self._viewer.dims.ndisplay == 3:
            raise Incomplete("Show one slice to point at an object.")
        return pixels_under(grid.from_viewer(self._viewer.cursor.position, self._viewer)[None], grid.shape)[1]

    def _under_cursor(self) -> int:
        outputs = self._controller.display.outputs
        if outputs is None or outputs.labels is None:
            return 0
        return _label_at(outputs.labels, self._cursor_on(outputs.grid))


def _label_at(layer: Labels, pixel: tuple[Integers, ...]) -> int:
    """Return the label at an index of one pixel, or 0 for an index of none."""
    return int(layer.data[tuple(int(axis[0]) for axis in pixel)]) if len(pixel[0]) else 0
