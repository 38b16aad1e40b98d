"""Accept: from the result to the user's finished labels."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from napari.layers import Image, Labels

from .._annotation.accept import Additions, middle_seeds, spent_strokes
from .._annotation.points import pixels_under
from .._annotation.request import Incomplete
from .._grid.boxes import Box, enclosing, whole
from .._runtime.arrays import Array, Integers
from .._runtime.errors import InputError
from .acceptance import Acceptance
from .boxes import remove_boxes
from .brush import Brush
from .complete import set_aside
from .controller import Controller
from .frames import Frames
from .hints import NO_IMAGE, NO_RESULT, count
from .label_locks import locked_labels
from .layer_request import labels_of
from .legend import carry_names
from .levels import empty_labels, is_lazy
from .notes import note, noted, noted_for, notes_of
from .outputs import Outputs
from .painting import Painting
from .provenance import note_clicks, note_numbers, note_splitting, splitting_labels
from .world_grid import WorldGrid
from .writing import is_writable, write

# Seeds that cover more than this share of the image are no mere strokes.
_MOST_STROKES = 0.1


class _NothingToAccept(Incomplete):
    """There is no result, or it would change nothing."""


class _Held(NamedTuple):
    """A box of the result and of the finished labels after Accept, with the number that each label got."""

    labels: Array
    annotation: Array
    numbers: dict[int, int]
    box: Box


class Accepting:
    """Writes results into the layer under Accept into."""

    def __init__(self, controller: Controller, brush: Brush, painting: Painting) -> None:
        self._controller = controller
        self._brush = brush
        self._painting = painting
        self._controls = controller.controls
        self._display = controller.display

    def accept(self) -> None:
        """Write the result into the finished labels as one undo step, and clear the strokes that made it."""
        controller = self._controller
        self._painting.cancel_merge()
        if self._controls.image.value is None:
            raise Incomplete(NO_IMAGE)
        if controller.postponed(self.accept, update=True):
            if not controller.idle:
                controller.status.say("It will be accepted as soon as the exact result is there.")
            return
        self._accept()

    def accept_then(self, action: Callable[[], None]) -> None:
        """Accept the result if there is one, and then do `action`."""
        self._painting.cancel_merge()
        if not self._controller.postponed(partial(self.accept_then, action), update=True):
            with suppress(_NothingToAccept):
                self._accept()
            action()

    def finish_then(self, action: Callable[[], None]) -> None:
        """Segment whatever waits for that, accept the result, and then do `action`."""
        controller = self._controller
        if controller.postponed(partial(self.finish_then, action), update=True):
            return
        outputs = self._display.outputs
        if (outputs is None or not outputs.frames) and self._is_unsolved():
            controller.segment()
            if controller.idle:  # the status line says why
                return
        self.accept_then(action)

    def _is_unsolved(self) -> bool:
        """Tell whether strokes, boxes, points or a prediction wait for Segment."""
        controls = self._controls
        seeds = controls.seeds.value
        if labels_of(controls.boxes.value):
            return True
        if controls.annotation.value is None and (
            controls.prior.value is not None or controls.points.value is not None
        ):
            return True
        return seeds is not None and (
            is_lazy(seeds) or not np.isin(seeds.data, (0, controls.background.number or 0)).all()
        )

    def _accept(self) -> None:
        controller = self._controller
        display = self._display
        outputs = display.outputs
        if outputs is None or outputs.labels is None:
            raise _NothingToAccept(NO_RESULT)
        frames = outputs.current_frames() if outputs.touched() else outputs.frames
        if not frames:
            raise _NothingToAccept(NO_RESULT)
        # Labels can clash anywhere in these frames, but an array on disk is too large to look through.
        in_memory = isinstance(frames.data, np.ndarray)
        box = reduce(enclosing, (frames.axes.box(at) if in_memory else frame.box for at, frame in frames.items()))
        labels = np.asarray(frames.data[box])
        seeds = self._controls.seeds.value
        with display.own_change():
            annotation = self._annotation(outputs)
            clicks = self._clicks(frames)
            new, text = self._write(annotation, frames, labels, box)
            note_clicks(annotation, clicks)
            for named in (outputs.labels, seeds):
                if named is not None:
                    carry_names(named, annotation, new.numbers)
            if seeds is not None:
                note_numbers(seeds, annotation, new.numbers)
                held = _Held(labels, np.asarray(annotation.data[box]), new.numbers, box)
                text += self._clear_strokes(seeds, outputs.grid, frames, held)
            if (points := self._controls.points.value) is not None:
                note_splitting(points, set(splitting_labels(points)) - set(np.unique(labels).tolist()))
            if (boxes := self._controls.boxes.value) is not None:
                remove_boxes(boxes, np.unique(labels).tolist())
            display.start_over()
            if not isinstance(self._controls.prior.value, Image):  # whose planes fix the labels
                self._brush.take_next_label(above=int(new.values.max()))
                text += " Paint the next."
        controller.settle()
        controller.status.say(text)

    def _clicks(self, frames: Frames) -> list[tuple[int, ...]]:
        """Find a seed pixel of each object on each frame."""
        clicks: list[tuple[int, ...]] = []
        for at, frame in frames.items():
            if frame.solved is not None:
                region = frame.solved.region
                seeds = self._controller.builder.build(frame=at).freeze()[0].read_seeds(at, region)
                labels = frames.axes.squeeze(np.asarray(frames.data[frames.axes.box(at, region)]))
                pixels = middle_seeds(seeds, labels) + [side.start for side in region]
                clicks += [(at, *pixel) for pixel in pixels.tolist()]
        return clicks

    def _write(self, annotation: Labels, frames: Frames, labels: Array, box: Box) -> tuple[Additions, str]:
        """Write `labels`, which lie in `box`. Return what was written, and a line that says so."""
        before = np.asarray(annotation.data[box])
        highest = 0 if is_lazy(annotation) else int(annotation.data.max())
        new = Acceptance.of(self._controls, frames).additions(labels, before, box, highest)
        if not new.values.size and locked_labels(annotation) & set(new.numbers.values()):
            raise _NothingToAccept("Nothing was added. To change a locked label, unlock it in the list.")
        if not new.values.size:
            raise _NothingToAccept(
                f"'{annotation.name}' holds objects wherever the result does, so nothing was added. "
                "Erase them there, or choose a new layer under Accept into."
            )
        added = new.values != 0
        replaced = before[new.index]
        text = f"Added {count(len(np.unique(new.values[added])), 'label')} to '{annotation.name}'."
        if divided := np.count_nonzero(np.unique(replaced[added])):
            text += f" Split {count(int(divided), 'object')}."
        if not added.all():
            text += f" Removed what you painted out of {count(len(np.unique(replaced[~added])), 'object')}."
        if new.renumbered:
            text += f" {count(len(new.renumbered), 'label')} that it held already got a new number."
        write(annotation, _shifted(new.index, box), new.values, self._display.viewer)
        return new, text

    def _annotation(self, outputs: Outputs) -> Labels:
        layer = self._controls.annotation.value
        if layer is None:
            assert outputs.labels is not None
            data = empty_labels(outputs.grid.shape, np.promote_types(outputs.labels.dtype, np.uint16))
            name = f"{outputs.image.name} accepted"
            metadata = noted_for(outputs.image, output=True)
            layer = Labels(data, name=name, opacity=0.6, metadata=metadata, **outputs.grid.placement)
            self._display.add_under_seeds(layer, under_result=True)  # or it would hide a split
            self._controls.annotation.value = layer
        if layer is self._controls.seeds.value:
            raise InputError("The seeds cannot hold the finished labels too. Choose another layer under Accept into.")
        if layer is self._controls.prior.value:
            raise InputError(
                f"Accept never changes earlier objects, so it cannot correct '{layer.name}' in place. "
                "Choose a new layer under Accept into."
            )
        if not WorldGrid.of(layer).same_as(outputs.grid):
            raise InputError(
                f"'{layer.name}' does not lie on the result's pixels. Give it the same shape, scale and position, "
                "or choose another under Accept into."
            )
        if not is_writable(layer):
            raise InputError(f"'{layer.name}' cannot be written to. Choose another layer under Accept into.")
        return layer

    def _clear_strokes(self, seeds: Labels, grid: WorldGrid, frames: Frames, held: _Held) -> str:
        """Erase the strokes that the accepted labels hold, and return anything to say about it.

        The background's stay, since the next object needs them too.
        """
        if not is_writable(seeds):
            return self._leave(seeds)
        labels = held.labels
        own = held.box if WorldGrid.of(seeds).same_as(grid) else whole(seeds.data.shape)
        painted = np.asarray(seeds.data[own])
        strokes = np.nonzero(painted)
        index = _shifted(strokes, own)
        pixels = np.pad(grid.pixels_of(np.column_stack(index), seeds), [(0, 0), (labels.ndim - seeds.ndim, 0)])
        inside, under = pixels_under(pixels - [side.start for side in held.box], labels.shape)
        strokes = tuple(axis[inside] for axis in strokes)
        spent = spent_strokes(painted, strokes, labels[under], held.annotation[under], held.numbers)
        # A stroke under an accepted edit would undo that edit in the next solve: split a merge, or refill a cut.
        values = painted[strokes]
        overruled = frames.edited(held.box)[under] & (values != self._controls.background.number)
        spent |= overruled & ((labels[under] != 0) | np.isin(values, list(held.numbers)))
        used = np.flatnonzero(inside)[spent]
        remark = ""
        if not notes_of(seeds).get("erasable"):
            # A layer that the plugin did not make may be someone's only copy of their scribbles, or of finished masks.
            if seeds.source.path or is_lazy(seeds) or len(used) > _MOST_STROKES * labels.size:
                return self._leave(seeds)
            name = f"{seeds.name} (before Accept)"
            style = {"visible": False, "metadata": noted(output=True)}
            self._display.add_under_seeds(
                Labels(seeds.data.copy(), name=name, **style, **WorldGrid.of(seeds).placement)
            )
            note(seeds, erasable=True)
            remark = f" The erased strokes are kept in '{name}'."
        if len(used):
            set_aside(seeds, frames, tuple(int(axis[used[0]]) for axis in index))
        self._brush.repaint(seeds, tuple(axis[used] for axis in index), 0)
        return remark

    def _leave(self, seeds: Labels) -> str:
        self._controls.seeds.value = None
        return f" '{seeds.name}' is left as it is: press New for more seeds."


def _shifted(index: tuple[Integers, ...], box: Box) -> tuple[Integers, ...]:
    return tuple(at + side.start if side.start else at for at, side in zip(index, box, strict=True))
