"""Clean-up of the finished labels, as one undo step each."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np
from napari.layers import Labels

from .._annotation import cleanup
from .._annotation.request import Incomplete
from .._grid.axes import Axes
from .._runtime.arrays import Array, Integers
from .._runtime.errors import Cancelled, InputError
from .accepting import Accepting
from .brush import Brush
from .controller import Controller
from .hints import NO_LABELS, count
from .label_locks import locked_labels
from .legend import names_in, set_names
from .levels import is_lazy
from .notes import notes_of
from .runner import Job
from .world_grid import WorldGrid
from .writers import axes_of
from .writing import widen, write

#: From a frame's labels, its spacing and the locked labels to new labels.
_Operation = Callable[[Array, tuple[float, ...], Collection[int]], Array]
_Changes = tuple[tuple[Integers, ...], Array]


class Cleaning:
    """Accepts any result, and then changes every frame of the layer under Accept into."""

    def __init__(self, controller: Controller, brush: Brush, accepting: Accepting) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._brush = brush
        self._accepting = accepting

    def split(self) -> None:
        """Give each connected part its own label."""
        self._accepting.accept_then(self._split)

    def _split(self) -> None:
        first_free = self._brush.next_label()

        def operation(labels: Array, spacing: tuple[float, ...], locked: Collection[int]) -> Array:
            nonlocal first_free
            parts = cleanup.split_objects(labels, first_free, locked)
            first_free = max(first_free, int(parts.max()) + 1)
            return parts

        self._start(operation, "Split", new_labels=True)

    def drop_small(self) -> None:
        """Remove the parts that are smaller than the controls say."""
        fewest = int(self._controls.fewest_pixels.value)
        self._clean(lambda labels, _, locked: cleanup.drop_small(labels, fewest, locked), "Dropped small parts of")

    def fill_holes(self) -> None:
        """Fill the holes of each label."""
        self._clean(lambda labels, _, locked: cleanup.fill_holes(labels, locked), "Filled holes in")

    def smooth(self) -> None:
        """Smooth the outlines by as much as the controls say."""
        sigma = self._controls.smoothing.value
        self._clean(lambda labels, spacing, locked: cleanup.smooth(labels, sigma, spacing, locked), "Smoothed")

    def _clean(self, operation: _Operation, done: str) -> None:
        self._accepting.accept_then(partial(self._start, operation, done))

    def _start(self, operation: _Operation, done: str, *, new_labels: bool = False) -> None:
        layer = self._controls.annotation.value
        if layer is None:
            raise Incomplete(NO_LABELS)
        if is_lazy(layer):
            raise InputError(f"'{layer.name}' is too large to clean up, or lies on disk. Work on a coarser level.")
        grid = WorldGrid.of(layer)
        axes = axes_of(grid, notes_of(layer) | {"axes": self._controls.axes.value})
        spacing = grid.spacing(axes)
        locked = locked_labels(layer)
        work = partial(_changes, layer.data, axes, lambda labels: operation(labels, spacing, locked))
        job = Job(work, partial(self._write, layer, done, new_labels), self._controller.status.report, long=True)
        self._controller.start(job, if_slow="Cleaning up…")

    def _write(self, layer: Labels, done: str, new_labels: bool, changes: _Changes) -> None:
        controller = self._controller
        index, values = changes
        if not values.size:
            controller.status.say("There was nothing to change.")
            return
        before = layer.data[index]
        with controller.display.own_change():
            widen(layer, int(values.max()))
            write(layer, index, values.astype(layer.dtype), controller.viewer)
            if new_labels:
                self._name_parts(layer, before, values)
            controller.viewer.layers.selection.active = layer  # so that Ctrl-Z reaches it
        controller.settle()
        changed = np.setdiff1d(before if new_labels else np.union1d(before, values), [0])
        controller.status.say(f"{done} {count(len(changed), 'label')} of '{layer.name}'. Ctrl-Z takes it back.")

    def _name_parts(self, layer: Labels, before: Array, after: Array) -> None:
        """Give each new part the name of the label that it came from, and keep the brush off the new numbers."""
        names = names_in(layer.features)
        parts, first = np.unique(after, return_index=True)
        pairs = zip(parts.tolist(), before[first].tolist(), strict=True)
        if inherited := {part: names[label] for part, label in pairs if label in names}:
            set_names(layer, inherited)
        self._brush.take_next_label()


def _changes(data: Array, axes: Axes, operation: Callable[[Array], Array], job: Job) -> Iterator[_Changes]:
    """Yield the pixels that an operation changes on all frames, with their new values."""
    pixels = []
    values = []
    for frame in range(axes.frame_count):
        if job.cancel.is_set():
            raise Cancelled
        box = axes.box(frame)
        before = axes.squeeze(data[box]).copy()
        after = operation(before)
        changed = axes.expand(after != before)
        pixels.append(np.argwhere(changed) + [side.start for side in box])
        values.append(axes.expand(after)[changed])
        job.progress((frame + 1) / axes.frame_count)
    yield tuple(np.concatenate(pixels).T), np.concatenate(values)
