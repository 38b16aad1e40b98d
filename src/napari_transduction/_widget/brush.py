"""Help with the seeds: a layer to paint on, the next label, merging, and complete slices."""

from typing import Any

import numpy as np
from napari.layers import Labels, Points, Shapes
from qtpy.QtCore import QTimer

from .._jobs.axes import Axes
from .._jobs.points import pixels_under
from .._jobs.request import Incomplete
from .controller import Controller
from .controls import KEYS
from .geometry import Grid
from .hints import NO_SEEDS
from .notes import note, noted, notes_of
from .order import POINT_LABELS
from .pyramid import blank, brisk_level, is_lazy, levels

_QUICK_TO_READ = 1 << 25


class Brush:
    """Looks after the seeds layer and the points layer that the controls name."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._controls = controller, controller.controls
        self._seeds: Labels | None = None
        self._points: Points | None = None
        self._numbered = 0
        self._highest = 0
        """The highest label that is in use but cannot be seen in the layers."""
        self._object: int | None = None
        self._merging: int | None = None
        self._writing = False

    def follow(self, seeds: Labels | None, points: Points | None) -> None:
        """Look after these layers."""
        if seeds is not self._seeds:
            if self._seeds is not None:
                self._seeds.events.paint.disconnect(self._on_paint)
            self._seeds, self._highest, self._object = seeds, 0, None
            if seeds is not None:
                if is_lazy(seeds) and not seeds.multiscale and seeds.data.size <= _QUICK_TO_READ:
                    self._highest = int(np.asarray(seeds.data).max())
                seeds.events.paint.connect(self._on_paint)
        if points is not self._points:
            if self._points is not None:
                self._points.events.data.disconnect(self._number_points)
            self._points = points
            if points is not None:
                self._numbered = len(points.data) if POINT_LABELS in points.features else 0
                points.events.data.connect(self._number_points)
                self._number_points()

    def new_seeds(self) -> None:
        """Add a seeds layer that matches the image, with the brush ready."""
        controller, controls = self._controller, self._controls
        letters, image = controller.view()[1].letters, controls.image.value
        found = levels(image, letters)
        number = controls.level.value
        grid = (brisk_level(found, letters) if number is None else found[number]).grid
        prior = controls.prior.value
        wide = isinstance(prior, Labels) and not is_lazy(prior) and prior.data.max() > 60_000
        data = blank(grid.shape, np.uint32 if wide else np.uint16)
        layer = Labels(data, name=f"{image.name} seeds", opacity=1, metadata=noted(erasable=True), **grid.placement)
        layer.brush_size = max(2, round(min(grid.shape[-2:]) / 80))
        controller.viewer.add_layer(layer)
        controls.seeds.value = layer
        if controls.background.number is None and controls.target.value != "classes":
            controls.background.number = 1
        self.fit_background()
        background = controls.background.number
        # Until the background is painted, clicked cells would share out the whole image.
        label = background if background and self._clicking() else 2 if background == 1 else 1
        if isinstance(prior, Labels) and not is_lazy(prior) and (top := int(prior.data.max())):
            label = top if np.isin(prior.data, (0, top)).all() else self.next_label()  # a mask, or many objects
        self._select(label)
        layer.mode = "paint"

    def draw_region(self) -> None:
        """Add a Shapes layer for the region of interest, with the rectangle tool ready."""
        grid = self._controller.view()[0]
        width = max(grid.shape[-2:]) / 300
        look = {"face_color": "transparent", "edge_color": "cyan", "edge_width": width}
        layer = Shapes(name="region", ndim=len(grid.shape), **look, **grid.placement)
        self._controller.viewer.add_layer(layer)
        self._controls.region.value = layer
        layer.mode = "add_rectangle"

        def back_to_the_brush(event: Any) -> None:
            if event.action == "added":
                layer.events.data.disconnect(back_to_the_brush)
                QTimer.singleShot(0, self._take_up)  # once napari has finished with the drag

        layer.events.data.connect(back_to_the_brush)

    def _take_up(self) -> None:
        if self._seeds is not None:
            self._controller.viewer.layers.selection.active = self._seeds

    def fit_background(self) -> None:
        """Give the empty part of a Labels prior a label that none of its objects has, so that it can be painted."""
        prior, background = self._controls.prior.value, self._controls.background.number
        if not isinstance(prior, Labels) or is_lazy(prior) or prior.data.all():
            return
        if background is None or ((prior.data == background).any() and not self._is_painted(background)):
            self._controls.background.number = int(prior.data.max()) + 1

    def begin_cells(self) -> None:
        """Get ready for a click in each cell."""
        if self._clicking() and self._seeds is not None:
            if self._controls.background.number is None and self.next_label() == 1:
                self._controls.background.number = 1
            self.take_next_label()

    def swap(self) -> None:
        """Swap the brush between the background and the object."""
        seeds, background = self._painted_layer(), self._controls.background.number
        if background is None:
            raise Incomplete("Choose a background label first, under Painting.")
        if seeds.selected_label != background:
            self._object = seeds.selected_label
            self._select(background)
        else:
            self._select(self._object if self._object and not self._clicking() else self.next_label())
        self._take_up()
        seeds.mode = "paint"

    def next_label(self) -> int:
        """Return a label above all that are in use."""
        used = [self._highest, self._controls.background.number or 0]
        for layer in (self._seeds, self._controls.prior.value):
            if isinstance(layer, Labels) and not is_lazy(layer):
                used.append(int(layer.data.max()))
        if self._points is not None and POINT_LABELS in self._points.features and self._numbered:
            used.append(int(self._points.features[POINT_LABELS][: self._numbered].max()))
        return max(used) + 1

    def take_next_label(self, above: int = 0) -> None:
        """Put an unused label on the brush. From now on, labels up to `above` count as used."""
        self._highest, self._object = max(self._highest, above), None
        if self._seeds is not None:
            self._select(self.next_label())

    def pick(self) -> None:
        """Put the result's label under the cursor on the brush."""
        label = self._under_cursor() or self._controls.background.number
        if not label:
            raise Incomplete(f"Point at an object of the result and press {KEYS['pick']} to paint with its label.")
        self._select(label)

    def merge(self) -> None:
        """Remember the object under the cursor, and at the next call give its label to the one that is there then."""
        controller, label = self._controller, self._under_cursor()
        kept, self._merging = self._merging, None
        if not label:
            raise Incomplete(f"To merge two objects, point at each in turn and press {KEYS['merge']}.")
        if kept is None or kept == label:
            self._merging = label
            controller.say(f"Now point at the object to merge with {label}, and press {KEYS['merge']} again.")
            return
        if (seeds := self._seeds) is not None:
            self._make_room(kept)
            index = np.nonzero(np.asarray(seeds.data) == label)
            if not index[0].size and self._points is None:
                index = self._cursor_on(Grid.of(seeds))  # the object comes from a prior, which one seed overturns
            self.write(seeds, index, kept)
        if self._points is not None:
            labels = self._points.features[POINT_LABELS].to_numpy()
            self._points.features = self._points.features.assign(
                **{POINT_LABELS: np.where(labels == label, kept, labels)}
            )

    def slice_in_view(self) -> tuple[int, int, int] | None:
        """Return the frame, spatial axis and index of the slice on screen, if it is a slice of a volume."""
        _, axes, pixel = self._controller.view()
        across = _axes_across(axes, self._controller.viewer.dims)
        if len(axes.space) != 3 or len(across) != 1:
            return None
        return self._controller.frame(), axes.space.index(across[0]), int(pixel[across[0]])

    def declare_complete(self, complete: bool) -> None:
        """Say whether the slice on screen is fully labelled."""
        seeds, here = self._painted_layer(), self.slice_in_view()
        if here is None:
            raise Incomplete("Show one slice of a volume, then declare it fully labelled.")
        others = [entry for entry in notes_of(seeds).get("complete", ()) if tuple(entry) != here]
        note(seeds, complete=sorted(others + [here] * complete))
        self._controller.changed()

    def write(self, seeds: Labels, index: tuple[Any, ...], label: int) -> None:
        """Change strokes as one undo step, which does not count as a click."""
        self._writing = True
        try:
            seeds.data_setitem(index, label)
        finally:
            self._writing = False

    def _cursor_on(self, grid: Grid) -> tuple[Any, ...]:
        viewer = self._controller.viewer
        return pixels_under(grid.from_viewer(viewer.cursor.position, viewer)[None], grid.shape)[1]

    def _under_cursor(self) -> int:
        outputs = self._controller.display.outputs
        if outputs is None or outputs.labels is None:
            return 0
        return int(outputs.labels.data[self._cursor_on(outputs.grid)].max(initial=0))

    def _painted_layer(self) -> Labels:
        if self._seeds is None:
            raise Incomplete(NO_SEEDS)
        return self._seeds

    def _is_painted(self, label: int) -> bool:
        return self._seeds is not None and not is_lazy(self._seeds) and bool((self._seeds.data == label).any())

    def _clicking(self) -> bool:
        return bool(self._controls.target.value == "objects" and self._controls.advance.value)

    def _select(self, label: int) -> None:
        self._make_room(label)
        self._painted_layer().selected_label = label

    def _make_room(self, label: int) -> None:
        seeds = self._painted_layer()
        if label > np.iinfo(seeds.dtype).max:
            # napari makes new labels 8 bits wide. Its undo history still holds for the wider copy.
            mode = seeds.mode
            seeds.data = seeds.data.astype(np.promote_types(seeds.dtype, np.min_scalar_type(label)))
            seeds.mode = mode

    def _on_paint(self) -> None:
        seeds = self._painted_layer()
        label = seeds.selected_label
        if self._writing or seeds.mode == "erase" or label in (0, self._controls.background.number):
            return
        if self._clicking():
            self._highest = max(self._highest, label * is_lazy(seeds))
            # A scripted stroke is announced before it is made, so its label may not be in the layer yet.
            self._select(max(label + 1, self.next_label()))

    def _number_points(self) -> None:
        points = self._points
        assert points is not None
        count, features = len(points.data), points.features
        self._numbered = min(self._numbered, count) if POINT_LABELS in features else 0
        if self._numbered == count or len(features) != count:
            return
        labels = np.zeros(count, np.int64)
        labels[: self._numbered] = features.get(POINT_LABELS, labels)[: self._numbered]
        # Label 1 stays free for a background that is painted later.
        labels[self._numbered :] = max(2, self.next_label()) + np.arange(count - self._numbered)
        self._numbered = count
        points.features = features.assign(**{POINT_LABELS: labels})
        if self._seeds is not None and self._seeds.selected_label != self._controls.background.number:
            self.take_next_label()


def _axes_across(axes: Axes, dims: Any) -> list[int]:
    extra = dims.ndim - len(axes.shape)
    return [axis for axis in axes.space if axis + extra not in dims.displayed]
