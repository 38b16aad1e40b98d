"""The layers that show one image's result. A layer that the user has changed is never written to again."""

import re
from collections.abc import Iterable
from copy import deepcopy
from itertools import count
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from napari.layers import Image, Labels, Layer

from .._annotation.request import Answer
from .._grid.axes import Axes
from .._grid.boxes import Box
from .frames import FrameRecord, Frames
from .legend import names_in, set_names
from .levels import is_lazy
from .notes import noted_for
from .planes import Planes
from .table import Table
from .world_grid import WorldGrid

_PROVISIONAL = " (provisional)"
_SERIALS = count(1)


class ResultState(NamedTuple):
    """All that `Outputs` needs to go on in a labels layer. It keeps no layer alive."""

    image_id: object
    grid: WorldGrid
    frames: Frames
    table: Table
    name: str
    provisional: int | None
    planes: WeakValueDictionary[int | str, Layer]


_SUSPENDED: WeakKeyDictionary[Labels, ResultState] = WeakKeyDictionary()


def suspended(layer: Layer) -> ResultState | None:
    """Return the state of a layer that holds the result of an image that is not chosen."""
    return _SUSPENDED.get(layer)


def suspend_as(labels: Labels, state: ResultState) -> None:
    """Let a layer be taken up as a result once its image is chosen."""
    _SUSPENDED[labels] = state


class Outputs:
    """The result of one image: its labels, and the planes that explain them.

    It makes and updates layers. Whoever owns it adds `layers` to a viewer.
    """

    def __init__(self, image: Image, grid: WorldGrid, axes: Axes) -> None:
        self.image = image
        self.grid = grid
        self.labels: Labels | None = None
        self.frames = Frames(axes, np.uint8)
        self.planes = Planes()
        self.answer: Answer | None = None
        """The last exact answer."""
        self.serial = 0
        """A number that tells `answer` from every earlier one."""
        self.provisional: int | None = None
        """The frame whose labels are a provisional answer, if there is one."""
        self._table = Table()
        self._name = ""
        self._perhaps_edited = False
        """Whether any frame may hold an edit that has not been looked for."""

    @classmethod
    def resume(cls, image: Image, layers: list[Layer]) -> Self | None:
        """Go on with the result that was suspended for an image, if its labels are among `layers`."""
        found = (layer for layer in layers if layer in _SUSPENDED and _SUSPENDED[layer].image_id == image.unique_id)
        if (labels := next(found, None)) is None:
            return None
        state = _SUSPENDED.pop(labels)
        outputs = cls(image, state.grid, state.frames.axes)
        outputs.frames = state.frames
        outputs.provisional = state.provisional
        outputs.planes.by_role = {role: layer for role, layer in state.planes.items() if layer in layers}
        outputs._table = state.table
        outputs._name = state.name
        outputs._follow(labels)
        outputs._perhaps_edited = not is_lazy(labels)
        return outputs

    def suspend(self) -> None:
        """Stop writing to the layers, until `resume` takes them up again in this dock or a later one."""
        if self.labels is not None:
            suspend_as(self.labels, self.state)
        self.release()

    @property
    def state(self) -> ResultState:
        """All that is needed to go on in the labels layer."""
        planes = WeakValueDictionary(self.planes.by_role)
        return ResultState(
            self.image.unique_id, self.grid, self.frames, self._table, self._name, self.provisional, planes
        )

    def release(self) -> None:
        """Stop writing to the labels layer for good, and leave it to the user."""
        if self.labels is not None:
            self.labels.events.paint.disconnect(self._on_paint)
        self.labels = None
        self.frames = Frames(self.axes, np.uint8)
        self.provisional = None
        self._table = Table()
        self._perhaps_edited = False

    @property
    def axes(self) -> Axes:
        """What the labels' axes are."""
        return self.frames.axes

    @property
    def layers(self) -> list[Layer]:
        """All layers, the labels first."""
        planes = self.planes.by_role
        marks = [planes[role] for role in ("region", "ring") if role in planes]
        scores = [layer for layer in planes.values() if layer not in marks]
        return [layer for layer in (self.labels, *scores, *marks) if layer is not None]

    def solved(self, frame: int) -> FrameRecord | None:
        """Return what a frame was solved from, if it holds a result."""
        return self.frames[frame].solved if frame in self.frames else None

    @property
    def renamed(self) -> bool:
        """Whether the user has given the labels layer a name of their own."""
        return self.labels is not None and _plain(self.labels.name) != _plain(self._name)

    def touched(self, frame: int | None = None, box: Box | None = None) -> bool:
        """Tell whether the user has changed the labels layer's pixels, name or table.

        With a `frame`, edits that napari has not announced are looked for only in its result and in `box`.
        """
        if self.labels is None:
            return False
        if self.renamed or self.labels.data is not self.frames.data or self._table.edited(self.labels):
            return True
        if self._perhaps_edited and is_lazy(self.labels):
            return True
        if frame is not None and not self._perhaps_edited:
            return self.frames.differs(frame, box)
        self._perhaps_edited = self.frames.differs_anywhere()
        return self._perhaps_edited

    def has_edits(self, frame: int) -> bool:
        """Tell whether a frame's result holds the user's edits, new or old."""
        if self.labels is None or frame not in self.frames:
            return False
        replaced = self.labels.data is not self.frames.data
        return replaced or self.frames[frame].edits is not None or self.frames.differs(frame, self._searched(frame))

    def _searched(self, frame: int) -> Box | None:
        return None if self.labels is None or is_lazy(self.labels) else self.axes.box(frame)

    def current_frames(self) -> Frames:
        """Return a copy of the frames as the layer holds them now, with every edit."""
        assert self.labels is not None
        if self.labels.multiscale or self.labels.data.shape != self.grid.shape:
            return Frames(self.axes, np.uint8)
        return self.frames.copied_from(self.labels.data)

    def take_over(self) -> None:
        """Go on in a copy of the labels layer, with its frames, edits and added columns, and release that one."""
        old = self.labels
        assert old is not None
        frames = self.current_frames()
        provisional = self.provisional
        table = self._table
        table.keep_added_columns(old)
        self.release()
        self.frames = frames
        self._table = table
        self._make_labels(old)
        self._mark(provisional)
        self._show_table()

    def move_to(self, grid: WorldGrid) -> None:
        """Follow the image to another place or scale. The planes do so with the next answer."""
        self.grid = grid
        if self.labels is not None:
            grid.put(self.labels)

    def start_over(self, axes: Axes) -> None:
        """Empty every frame, edits included. From now on the axes are these."""
        self._forget_answer()
        old = self.frames
        self.frames = Frames(axes, old.data.dtype)
        self._table = Table()
        if self.labels is not None:
            for frame in old.values():
                old.data[frame.box] = 0
            self.frames.data = old.data
            self._mark(None)
            self.labels.refresh(extent=False)
            self._show_table()

    def show_labels(self, answer: Answer, seeds: Labels | None) -> None:
        """Write an answer into the labels layer, which is made if there is none."""
        if self.labels is None:
            self.frames = Frames(self.axes, answer.labels.dtype.newbyteorder("="))
            self._make_labels(seeds)
        assert self.labels is not None
        self._table.names = {} if seeds is None else names_in(seeds.features)
        data = self.frames.data
        if not np.can_cast(answer.labels.dtype, data.dtype):
            self.labels.data = self.frames.data = data.astype(np.promote_types(answer.labels.dtype, data.dtype))
        if self.provisional is not None and self.provisional != answer.frame:
            self.frames.clear(self.provisional)  # its job was replaced, so no exact answer will come
        self.frames.write(answer)
        self._mark(answer.frame if answer.result is None else None)
        self.labels.refresh(extent=False)
        box = self.axes.box(answer.frame, answer.region)
        self.planes.show_region(None if answer.request.region is None else self.grid.crop(box))
        if answer.result is not None:
            self.answer = answer
            self.serial = next(_SERIALS)
            self.planes.remove_ring()
            self._show_table()

    def clear(self, frames: Iterable[int]) -> None:
        """Take the result off some frames. Their edits stay."""
        for at in frames:
            self.frames.clear(at)
            if self.answer is None or self.answer.frame == at:
                self._forget_answer()
            if self.provisional == at:
                self._mark(None)
        if self.labels is not None:
            self.labels.refresh(extent=False)
            self._show_table()

    def set_name(self, label: int, name: str) -> None:
        """Name a label of the result. That is no edit of the layer."""
        assert self.labels is not None
        edited = self._table.edited(self.labels)
        self._table.set_name(label, name)
        if not edited:
            self._show_table()
        elif label in self.labels.features.get("index", np.empty(0)).tolist():
            set_names(self.labels, {label: name})

    def follows(self, label: int) -> bool:
        """Tell whether selecting this label changes the probability on show."""
        result = None if self.answer is None else self.answer.result
        return "selected" in self.planes.by_role and result is not None and label in result.label_values

    def show_planes(self, selected: int | None, *, confidence: bool) -> None:
        """Bring the probabilities, and perhaps the confidence, up to date with the last exact answer."""
        if self.answer is not None:
            self.planes.show(self.answer, self.grid, selected, self._plane_name, confidence=confidence)

    def _plane_name(self, label: int) -> str:
        return f"{self.image.name} probability {self._table.names.get(label) or label}"

    def _forget_answer(self) -> None:
        self.answer = None
        self.planes.clear()

    def _make_labels(self, like: Labels | None) -> None:
        style = {"opacity": 0.4} | ({} if like is None else {"colormap": deepcopy(like.colormap)})
        self._name = f"{self.image.name} segmentation"
        metadata = noted_for(self.image, output=True)
        labels = Labels(self.frames.data, name=self._name, metadata=metadata, **style, **self.grid.placement)
        self._follow(labels)

    def _follow(self, labels: Labels) -> None:
        self.labels = labels
        labels.events.paint.connect(self._on_paint)

    def _show_table(self) -> None:
        assert self.labels is not None
        self._table.show(self.labels, self.frames, self.grid)

    def _mark(self, provisional: int | None) -> None:
        assert self.labels is not None
        self.provisional = provisional
        name = self.labels.name.replace(_PROVISIONAL, "")
        self.labels.name = name if provisional is None else name + _PROVISIONAL

    def _on_paint(self) -> None:
        self._perhaps_edited = True


def _plain(name: str) -> str:
    """Return a name without our mark, and without the number that napari adds to a name that is taken."""
    return re.sub(r" \[\d+\]", "", name.replace(_PROVISIONAL, ""))
