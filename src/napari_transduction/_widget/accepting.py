"""Accept: from the result to the user's finished labels."""

from functools import reduce

import numpy as np
from napari.layers import Image, Labels

from .._arrays import Array, Integers
from .._boxes import Region, whole
from .._errors import InputError
from .._jobs.accept import additions
from .._jobs.points import pixels_under
from .._jobs.region import enclosing
from .._jobs.request import Incomplete
from .brush import Brush
from .complete import set_aside
from .controller import Controller
from .geometry import Grid
from .hints import NO_RESULT, count
from .notes import note, noted, notes_of
from .outputs import Outputs
from .pyramid import blank, is_lazy
from .writing import is_writable, write

# Seeds that cover more than this share of the image are no mere strokes.
_MOST_STROKES = 0.1


class Accepting:
    """Writes results into the layer under Accept into."""

    def __init__(self, controller: Controller, brush: Brush) -> None:
        self._controller, self._brush = controller, brush
        self._controls, self._display = controller.controls, controller.display

    def accept(self) -> None:
        """Write the result into the finished labels as one undo step, and clear the strokes that made it."""
        controller, display = self._controller, self._display
        if controller.postponed(self.accept, update=True):
            if not controller.idle:
                controller.status.say("It will be accepted as soon as the exact result is there.")
            return
        outputs = display.outputs
        if outputs is None or outputs.labels is None or not outputs.frames or outputs.provisional is not None:
            raise Incomplete(NO_RESULT)
        result, frames, edited = outputs.labels, list(outputs.frames), outputs.edited(*outputs.frames)
        # Labels can clash anywhere in these frames, but an array on disk is too large to look through.
        if is_lazy(result):
            box = reduce(enclosing, (frame.box for frame in outputs.frames.values()))
        else:
            box = whole(result.data.shape) if edited else reduce(enclosing, map(outputs.axes.box, frames))
        labels = np.asarray(result.data[box])
        with display.own_change():
            annotation = self._annotation(outputs)
            highest = 0 if is_lazy(annotation) else int(annotation.data.max())
            renumber = self._controls.target.value != "classes"
            new = additions(labels, np.asarray(annotation.data[box]), renumber=renumber, highest=highest)
            if not new.values.size:
                raise Incomplete(
                    f"'{annotation.name}' holds objects wherever the result does, so nothing was added. "
                    "Erase them there, or choose a new layer under Accept into."
                )
            write(annotation, _shifted(new.index, box), new.values, display.viewer)
            text = f"Added {count(len(np.unique(new.values)), 'label')} to '{annotation.name}'."
            if new.renumbered:
                text += f" {count(len(new.renumbered), 'label')} that it held already got a new number."
            if display.shown is not None and (seeds := display.shown.seeds) is not None:
                text += self._clear_strokes(seeds, outputs, labels, box)
                note(seeds, annotation=annotation.name)
            if edited:
                display.leave_labels()
                result.visible = False
            outputs.clear(frames)
            display.shown = None
            display.sync_layers()
            if not isinstance(self._controls.prior.value, Image):  # whose planes fix the labels
                self._brush.take_next_label(above=int(new.values.max()))
                text += " Paint the next."
        controller.settle()
        controller.status.say(text)

    def _annotation(self, outputs: Outputs) -> Labels:
        layer = self._controls.annotation.value
        if layer is None:
            assert outputs.labels is not None
            data = blank(outputs.grid.shape, np.promote_types(outputs.labels.dtype, np.uint16))
            name = f"{outputs.image.name} accepted"
            layer = Labels(data, name=name, opacity=0.6, metadata=noted(output=True), **outputs.grid.placement)
            self._display.add_under_seeds(layer)
            self._controls.annotation.value = layer
        if layer is self._controls.seeds.value or (self._display.shown and layer is self._display.shown.seeds):
            raise InputError("The seeds cannot hold the finished labels too. Choose another layer under Accept into.")
        if layer is self._controls.prior.value:
            raise InputError(
                f"Accept never changes earlier objects, so it cannot correct '{layer.name}' in place. "
                "Choose a new layer under Accept into."
            )
        if not Grid.of(layer).same_as(outputs.grid):
            raise InputError(
                f"'{layer.name}' does not lie on the result's pixels. Give it the same shape, scale and position, "
                "or choose another under Accept into."
            )
        if not is_writable(layer):
            raise InputError(f"'{layer.name}' cannot be written to. Choose another layer under Accept into.")
        return layer

    def _clear_strokes(self, seeds: Labels, outputs: Outputs, labels: Array, box: Region) -> str:
        """Erase the strokes that the accepted labels hold, and return anything to say about it.

        The background's stay, since the next object needs them too.
        """
        grid = outputs.grid
        if not is_writable(seeds):
            return self._leave(seeds)
        own = box if Grid.of(seeds).same_as(grid) else whole(seeds.data.shape)
        painted = np.asarray(seeds.data[own])
        strokes = np.nonzero(painted)
        values, index = painted[strokes], _shifted(strokes, own)
        pixels = np.pad(grid.pixels_of(np.column_stack(index), seeds), [(0, 0), (labels.ndim - seeds.ndim, 0)])
        inside, under = pixels_under(pixels - [side.start for side in box], labels.shape)
        used = np.flatnonzero(inside)[labels[under] == values[inside]]
        remark = ""
        if not notes_of(seeds).get("erasable"):
            # A layer that the plugin did not make may be someone's only copy of their scribbles, or of finished masks.
            if seeds.source.path or is_lazy(seeds) or len(used) > _MOST_STROKES * labels.size:
                return self._leave(seeds)
            name, look = f"{seeds.name} (before Accept)", {"visible": False, "metadata": noted(output=True)}
            self._display.add_under_seeds(Labels(seeds.data.copy(), name=name, **look, **Grid.of(seeds).placement))
            note(seeds, erasable=True)
            remark = f" The erased strokes are kept in '{name}'."
        if len(used):
            set_aside(seeds, outputs.frames, tuple(int(axis[used[0]]) for axis in index))
        self._brush.repaint(seeds, tuple(axis[used] for axis in index), 0)
        return remark

    def _leave(self, seeds: Labels) -> str:
        self._controls.seeds.value = None
        return f" '{seeds.name}' is left as it is: press New for more seeds."


def _shifted(index: tuple[Integers, ...], box: Region) -> tuple[Integers, ...]:
    return tuple(at + side.start if side.start else at for at, side in zip(index, box, strict=True))
