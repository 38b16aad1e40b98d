"""The layers that show answers. A layer that the user has edited is never written to again."""

from collections.abc import Container
from copy import deepcopy
from itertools import count
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Points
from napari.utils import Colormap
from numpy.typing import NDArray

from .._jobs.axes import Axes, Box, box_shape
from .._jobs.request import Answer
from .._jobs.session import checksum
from .geometry import Grid
from .notes import note, noted
from .pyramid import blank

_PROVISIONAL = " (provisional)"
_SERIALS = count(1)
# Where the result is sure, the image shows through.
_DOUBT = Colormap([(1, 1, 0, 1), (1, 0.4, 0, 0.6), (1, 0, 0, 0)], name="doubt")


class Outputs:
    """The result of one image: its labels, the planes that explain them, and the outline of the region.

    It makes and updates layers. Whoever owns it adds `layers` to a viewer.
    """

    def __init__(self, image: Image, grid: Grid, axes: Axes) -> None:
        self.image, self.grid, self.axes = image, grid, axes
        self.labels: Labels | None = None
        self.planes: dict[int | str, Image] = {}
        """The probability of a label or of the "selected" one, and the "confidence"."""
        self.region: Image | None = None
        self.ring: Points | None = None
        self.answer: Answer | None = None
        """The last exact answer."""
        self.serial = 0
        """A number that tells `answer` from every earlier one."""
        self.provisional: int | None = None
        """The frame whose labels are a provisional answer, if there is one."""
        self.carried: dict[int, int] = {}
        """For each frame whose labels were carried into it, the frame they came from."""
        self._written: dict[int, tuple[Box, int | None]] = {}
        self._tables: dict[int, dict[str, NDArray[Any]]] = {}
        self._data: Any = None
        self._painted = False
        self._region_box: Box | None = None

    @property
    def layers(self) -> list[Layer]:
        """All layers, the labels first."""
        return [layer for layer in (self.labels, *self.planes.values(), self.region, self.ring) if layer is not None]

    @property
    def boxes(self) -> dict[int, Box]:
        """The part of the grid that holds a result, for each frame that has one."""
        return {frame: box for frame, (box, _) in self._written.items()}

    def edited(self, frame: int) -> bool:
        """Tell whether the labels are no longer as they were written."""
        if self.labels is None:
            return False
        if self._painted or self.labels.data is not self._data:
            return True
        return self._differs(frame)

    def _differs(self, frame: int) -> bool:
        box, written = self._written.get(frame, (None, None))
        return box is not None and checksum(self._data[box]) != written

    def release(self) -> None:
        """Stop writing to the labels layer, and leave it to the user."""
        if self.labels is not None:
            self.labels.events.paint.disconnect(self._on_paint)
            self._mark(None)
        self.labels, self._data, self._painted = None, None, False
        self._written, self._tables, self.carried = {}, {}, {}

    def take_over(self) -> None:
        """Go on in a copy of an edited labels layer, which keeps every frame and the edits, and release that one."""
        old, boxes, carried = self.labels, self.boxes, self.carried
        assert old is not None
        tables = {at: table for at, table in self._tables.items() if not self._differs(at)}
        self.release()
        if self.axes.time is None or old.data.shape != self.grid.shape:
            return
        self._make_labels(blank(self.grid.shape, old.dtype), old)
        self._tables, self.carried = tables, carried
        if isinstance(old.data, np.ndarray):
            frames = range(self.grid.shape[self.axes.time])
            boxes = {at: self.axes.box(at) for at in frames if at in boxes or old.data[self.axes.box(at)].any()}
        for at, box in boxes.items():
            self._data[box] = old.data[box]
            self._written[at] = box, checksum(self._data[box])

    def _make_labels(self, data: Any, like: Labels | None) -> None:
        look = {"opacity": 0.4} | ({} if like is None else {"colormap": deepcopy(like.colormap)})
        name, self._data = f"{self.image.name} segmentation", data
        self.labels = Labels(data, name=name, metadata=noted(output=True), **look, **self.grid.placement)
        self.labels.events.paint.connect(self._on_paint)

    def show_labels(self, answer: Answer, seeds: Labels | None) -> None:
        """Write an answer into the labels layer, which is made if there is none."""
        if self.labels is None:
            self._make_labels(blank(self.grid.shape, answer.labels.dtype), seeds)
        assert self.labels is not None
        if not np.can_cast(answer.labels.dtype, self._data.dtype):
            self.labels.data = self._data = self._data.astype(np.promote_types(answer.labels.dtype, self._data.dtype))
        if self.provisional is not None and self.provisional != answer.frame:
            self.clear([self.provisional])  # its job was replaced, so no exact answer will come
        box = self.axes.box(answer.frame, answer.region)
        if (old := self._written.get(answer.frame)) and old[0] != box:
            self._data[old[0]] = 0
        block = self.axes.expand(answer.labels).astype(self._data.dtype, copy=False)
        self._data[box] = block
        self._written[answer.frame] = box, checksum(block)
        self._mark(answer.frame if answer.result is None else None)
        self.labels.refresh(extent=False)
        self._show_region(answer)
        if answer.result is not None:
            self.answer, self.serial = answer, next(_SERIALS)
            self.point_out(None)
            self._tables[answer.frame] = answer.table
            if answer.carried_from is not None:
                self.carried[answer.frame] = answer.carried_from
            self._show_table()

    def clear(self, frames: list[int]) -> None:
        """Take the result off some frames."""
        if self.answer is not None and self.answer.frame in frames:
            self.answer, self.region = None, None
            self.point_out(None)
            for layer in self.planes.values():
                layer.data[...] = 0
                layer.refresh(extent=False)
        if self.labels is None:
            return
        for frame in frames:
            if frame in self._written:
                self._data[self._written.pop(frame)[0]] = 0
            self._tables.pop(frame, None)
            self.carried.pop(frame, None)
        if self.provisional in frames:
            self._mark(None)
        self.labels.refresh(extent=False)
        self._show_table()

    def follows(self, label: int) -> bool:
        """Tell whether selecting this label changes the probability on show."""
        result = None if self.answer is None else self.answer.result
        return "selected" in self.planes and result is not None and label in result.label_values

    def show_planes(self, selected: int | None, *, confidence: bool) -> None:
        """Show each label's probability, or only the `selected` one's if there are many, and perhaps the confidence."""
        answer = self.answer
        if answer is None or answer.result is None:
            return
        planes: dict[int | str, tuple[str, NDArray[Any]]] = {
            label: (f"probability {label}", plane) for label, plane in answer.probabilities.items()
        }
        if not planes:
            # Just after a click the brush has moved on to a label that is not painted yet.
            values = answer.result.label_values
            label = int(selected if selected is not None and selected in values else values[-1])
            planes["selected"] = f"probability {label}", answer.result.probability(label)
        if confidence:
            planes["confidence"] = "confidence", answer.result.confidence
        # napari takes far longer to remove and add a layer than we take to solve, so another label's is used again.
        spare = [layer for key, layer in self.planes.items() if key not in (*planes, "confidence")]
        self.planes = {key: layer for key, layer in self.planes.items() if key in planes}
        grid = self._part(answer)
        for key, (name, plane) in planes.items():
            data = self.axes.expand(plane)
            if key not in self.planes and key != "confidence" and spare:
                self.planes[key] = spare.pop()
                self.planes[key].name = name
            if (layer := self.planes.get(key)) is None:
                look = {"colormap": _DOUBT} if key == "confidence" else {"colormap": "magma", "visible": False}
                look |= {"contrast_limits": (0, 1), "opacity": 0.8, "metadata": noted(output=True)}
                self.planes[key] = Image(np.array(data), name=name, rgb=False, **look, **grid.placement)
                continue
            _update(layer, data, grid)
            if key == "selected" and layer.name.startswith("probability "):
                layer.name = name

    def point_out(self, pixel: NDArray[Any] | None) -> None:
        """Draw a ring round a pixel, or take it away."""
        if pixel is not None and self.ring is None:
            look = {"face_color": "transparent", "border_color": "yellow", "border_width": 0.06, "size": 24}
            self.ring = Points([pixel], name="least certain place", **look, **self.grid.placement)
        elif self.ring is not None and (pixel is not None or len(self.ring.data)):
            self.ring.data = np.empty((0, len(self.grid.shape))) if pixel is None else [pixel]

    def keep_only(self, present: Container[Layer]) -> None:
        """Forget the layers that the user has removed, so that they are made again."""
        self.planes = {key: layer for key, layer in self.planes.items() if layer in present}
        self.region, self.ring = (layer if layer in present else None for layer in (self.region, self.ring))

    def _show_region(self, answer: Answer) -> None:
        box, grid = self.axes.box(answer.frame, answer.region), self._part(answer)
        # A tint shows the box on every slice that it holds, in any orientation, and takes no memory.
        tint = np.broadcast_to(np.uint8(1), grid.shape)
        if answer.request.region is None:
            self.region = None
        elif self.region is None:
            look = {"colormap": "cyan", "contrast_limits": (0, 1), "opacity": 0.1, "blending": "additive"}
            self.region = Image(tint, name="region of interest", rgb=False, **look, **grid.placement)
            note(self.region, output=True)
            outline = self.region.bounding_box
            outline.visible, outline.line_color, outline.points = True, "cyan", False
        elif box != self._region_box:
            self.region.translate, self.region.data = grid.translate, tint
        self._region_box = box

    def _show_table(self) -> None:
        assert self.labels is not None
        tables = [
            {"index": table["label"], **({} if self.axes.time is None else {"frame": np.full(len(table["label"]), at)})}
            | table
            for at, table in sorted(self._tables.items())
        ]
        columns = {name: np.concatenate([table[name] for table in tables]) for name in (tables[0] if tables else ())}
        if columns:
            columns["unit"] = np.full(len(columns["index"]), self.grid.size_unit(self.axes))
        self.labels.features = columns

    def _mark(self, provisional: int | None) -> None:
        assert self.labels is not None
        self.provisional = provisional
        self.labels.name = self.labels.name.replace(_PROVISIONAL, "") + _PROVISIONAL * (provisional is not None)

    def _part(self, answer: Answer) -> Grid:
        box = self.axes.box(answer.frame, answer.region)
        return self.grid.part([side.start for side in box], box_shape(box))

    def _on_paint(self) -> None:
        self._painted = True


def _update(layer: Image, data: NDArray[Any], grid: Grid) -> None:
    if layer.data.shape == data.shape and np.array_equal(layer.translate, grid.translate):
        # Assigning to `data` would make the viewer work out its extents again, on every stroke.
        layer.data[...] = data
        layer.refresh(extent=False)
    else:
        layer.data = np.array(data)
        # Last and always, since new data alone leaves a hidden layer its old extent.
        layer.translate = grid.translate
