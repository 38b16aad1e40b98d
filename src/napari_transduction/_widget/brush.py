"""Which label is on the brush, and which label each point has."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Points

from .._annotation.points import pixels_under
from .._annotation.request import Incomplete
from .._runtime.arrays import Array, Integers
from .connections import Connection, Connections
from .controls import Controls
from .hints import NO_SEEDS
from .layer_request import POINT_LABELS, labels_of
from .legend import names_in
from .levels import is_lazy
from .notes import notes_of
from .provenance import note_splitting, splitting_labels
from .world_grid import WorldGrid
from .writing import widen, write

_QUICK_TO_READ = 1 << 25


class Brush:
    """Hands out labels for the seeds layer and the points layer."""

    def __init__(self, viewer: Any, controls: Controls) -> None:
        self._viewer = viewer
        self._controls = controls
        self._connections = Connections()
        self._seeds: Labels | None = None
        self._points: Points | None = None
        self._numbered = 0
        """How many of the points have their label."""
        self._highest = 0
        """The highest label that is in use but cannot be seen in the layers."""
        self._object: int | None = None
        """What was on the brush before the background."""
        self.finished: Labels | None = None
        """The finished labels, while the brush touches them up instead."""

    @property
    def seeds(self) -> Labels:
        """The layer to paint on."""
        if self._seeds is None:
            raise Incomplete(NO_SEEDS)
        return self._seeds

    @property
    def clicking(self) -> bool:
        """Whether each click takes the next label."""
        return bool(self._controls.target.value == "objects" and self._controls.advance.value)

    def follow(self, seeds: Labels | None, points: Points | None) -> None:
        """Look after these layers."""
        connections: list[Connection] = []
        if seeds is not None:
            connections = [(seeds.events.paint, self._on_paint), (seeds.events.selected_label, self._on_selected)]
        self._connections.replace(
            connections if points is None else [*connections, (points.events.data, self._on_points)]
        )
        if seeds is not self._seeds:
            self._seeds = seeds
            self._highest = 0
            self._object = None
            if seeds is not None and is_lazy(seeds) and not seeds.multiscale and seeds.data.size <= _QUICK_TO_READ:
                self._highest = int(np.asarray(seeds.data).max())
        if points is not self._points:
            self._points = points
            if points is not None:
                self._numbered = len(points.data) if POINT_LABELS in points.features else 0
                self._number_points()

    def take_up(self) -> None:
        """Make the layer that is painted on the active one."""
        if self.finished is not None:
            self._viewer.layers.selection.active = self.finished
            self.finished.mode = "paint"
        elif self._seeds is not None:
            self._viewer.layers.selection.active = self._seeds

    def select(self, label: int) -> None:
        """Put a label on the brush."""
        widen(self.seeds, label)
        self.seeds.selected_label = label

    def select_finished(self, number: int) -> None:
        """Put one of the finished labels on the brush that touches them up, or 0 to take away."""
        assert self.finished is not None
        widen(self.finished, number)
        self.finished.selected_label = number
        self.take_up()

    def swap(self) -> None:
        """Swap the brush between the background and the object."""
        if self.finished is not None:
            self.finished.swap_selected_and_background_labels()
            return
        seeds = self.seeds
        background = self._controls.background.number
        if background is None:
            raise Incomplete("Tick 'The rest is background' first, under Painting.")
        if seeds.selected_label != background:
            self._object = seeds.selected_label
            self.select(background)
        else:
            self.select(self._object if self._object and not self.clicking else self.next_label())
        self.take_up()
        seeds.mode = "paint"

    def next_label(self) -> int:
        """Return a label above all that are in use."""
        used = [self._highest, self._controls.background.number or 0, *labels_of(self._controls.boxes.value)]
        for layer in (self._seeds, self._controls.prior.value, self._controls.annotation.value):
            if isinstance(layer, Labels) and not is_lazy(layer):
                used.append(int(layer.data.max()))
        if self._points is not None and POINT_LABELS in self._points.features and self._numbered:
            used.append(int(self._points.features[POINT_LABELS][: self._numbered].max()))
        return max(used) + 1

    def take_next_label(self, above: int = 0) -> None:
        """Put an unused label on the brush. From now on, labels up to `above` count as used."""
        self._highest = max(self._highest, above)
        self._object = None
        if self._seeds is not None:
            self.select(self.next_label())

    def begin_cells(self) -> None:
        """Get ready for a click in each cell."""
        if self.clicking and self._seeds is not None:
            if self._controls.background.number is None and self.next_label() == 1:
                self._controls.background.number = 1
            self.take_next_label()

    def is_unused(self, label: int) -> bool:
        """Tell whether no stroke, point, box or accepted object has a label."""
        controls = self._controls
        layers = [layer for layer in (self._seeds, controls.annotation.value) if layer is not None]
        if any(map(is_lazy, layers)):
            return label >= self.next_label()
        drawn = labels_of(self._points) + labels_of(controls.boxes.value)
        return label not in drawn and not any((layer.data == label).any() for layer in layers)

    def follow_rest(self) -> None:
        """Name a background, or none, as the switch says. It is label 1, unless that is the only one painted."""
        controls = self._controls
        seeds = self._seeds
        if not controls.rest.value:
            controls.background.number = None
        elif controls.background.number is None:
            alone = seeds is not None and not is_lazy(seeds) and seeds.data.max() == 1
            controls.background.number = self.next_label() if alone else 1
            self.fit_background()

    def named_background(self) -> int:
        """Return the background's label. If there is none, name one that no object has."""
        background = self._controls.background
        free = background.number is None and self.is_unused(1) and self.seeds.selected_label != 1
        label = background.number or (1 if free else max(self.next_label(), self.seeds.selected_label + 1))
        background.number = label
        widen(self.seeds, label)
        return label

    def fit_background(self) -> None:
        """Give the background a label that no object of a Labels prior, or of an opened segmentation, has."""
        controls = self._controls
        prior = controls.prior.value
        annotation = controls.annotation.value
        background = controls.background.number
        seeds = self._seeds
        in_use = []
        if isinstance(prior, Labels) and not is_lazy(prior) and not prior.data.all():
            in_use.append(prior.data)
        if background is not None and notes_of(annotation).get("finished") and not is_lazy(annotation):
            in_use.append(annotation.data)
        if not in_use:
            return
        painted = seeds is not None and not is_lazy(seeds) and (seeds.data == background).any()
        if background is None or (not painted and any((labels == background).any() for labels in in_use)):
            named = [] if seeds is None else names_in(seeds.features)
            controls.background.number = max([*named, *(int(labels.max()) for labels in in_use)]) + 1

    def repaint(self, seeds: Labels, index: tuple[Integers, ...], label: int | Array) -> None:
        """Change strokes as one undo step, which does not count as a click."""
        if seeds is self._seeds:
            widen(seeds, int(np.max(label)))
        with seeds.events.paint.blocker(self._on_paint):
            write(seeds, index, label, self._viewer)

    @contextmanager
    def one_step(self) -> Iterator[None]:
        """Join several calls of `repaint` into one undo step."""
        with self.seeds.events.paint.blocker(self._on_paint), self.seeds.block_history():
            yield

    def _on_paint(self) -> None:
        seeds = self.seeds
        label = self.seeds.selected_label
        if self.clicking and seeds.mode != "erase" and label not in (0, self._controls.background.number):
            if is_lazy(seeds):
                self._highest = max(self._highest, label)
            # A scripted stroke is announced before it is made, so its label may not be in the layer yet.
            self.select(max(label + 1, self.next_label()))

    def _on_selected(self) -> None:
        """Make napari's "new label", which looks only at the strokes, skip accepted objects, points and a prior's."""
        controls = self._controls
        if isinstance(controls.prior.value, Image):  # whose planes fix the labels
            return
        elsewhere = controls.annotation.value, controls.points.value, controls.boxes.value, controls.prior.value
        if any(layer is not None for layer in elsewhere) and _new_label_was_pressed():
            self.take_next_label()

    def _on_points(self) -> None:
        """Number new points, and note those that were put on an accepted object, to split it."""
        points = self._points
        annotation = self._controls.annotation.value
        assert points is not None
        before = self._numbered
        self._number_points()
        if self._numbered <= before or annotation is None or is_lazy(annotation) or annotation.ndim != points.ndim:
            return
        grid = WorldGrid.of(annotation)
        inside, index = pixels_under(grid.pixels_of(points.data[before:], points), grid.shape)
        labels = np.asarray(points.features[POINT_LABELS])[before:][inside]
        note_splitting(points, splitting_labels(points) + labels[annotation.data[index] != 0].tolist())

    def _number_points(self) -> None:
        points = self._points
        assert points is not None
        count = len(points.data)
        features = points.features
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


def _new_label_was_pressed() -> bool:
    # napari's key and button send the same event as a number that is typed on purpose, to add to that object.
    # The button cannot be rebound, so only the caller tells them apart.
    return any(frame.f_code.co_name == "new_label" for frame, _ in traceback.walk_stack(None))
