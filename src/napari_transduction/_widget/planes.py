"""The layers that explain a result: probabilities, confidence, the region of interest and the least certain place."""

import re
from collections.abc import Callable, Container

import numpy as np
from napari.layers import Image, Layer, Points
from napari.utils import Colormap

from .._annotation.request import Answer
from .._runtime.arrays import Array
from .notes import note, noted, notes_of
from .world_grid import WorldGrid

# Where the result is sure, the image shows through.
_DOUBT = Colormap([(1, 1, 0, 1), (1, 0.4, 0, 0.6), (1, 0, 0, 0)], name="doubt")
# napari adds a number to a name that is taken.
_TAKEN = r"( \[\d+\])*"
# For layers that do not note their name, as in the projects of earlier releases.
_OUR_NAMES = r"(probability \d+|confidence|region of interest|least certain place)"


class Planes:
    """Makes and updates these layers."""

    def __init__(self) -> None:
        self.by_role: dict[int | str, Layer] = {}
        """The probability of a label or of the "selected" one, the "confidence", the "region" and the "ring"."""

    def _scores(self) -> dict[int | str, Image]:
        return {role: layer for role, layer in self.by_role.items() if role not in ("region", "ring")}

    def show(
        self, answer: Answer, grid: WorldGrid, selected: int | None, title: Callable[[int], str], *, confidence: bool
    ) -> None:
        """Show each label's probability, or only the `selected` one's if there are many, and perhaps the confidence."""
        assert answer.result is not None
        axes = answer.request.image.axes
        planes: dict[int | str, tuple[str, Array]] = {
            label: (title(label), plane) for label, plane in answer.probabilities.items()
        }
        if not planes:
            # Just after a click the brush has moved on to a label that is not painted yet.
            values = answer.result.label_values
            label = int(selected if selected is not None and selected in values else values[-1])
            planes["selected"] = title(label), answer.result.probability(label)
        if confidence:
            planes["confidence"] = "confidence", answer.result.confidence
        # napari takes far longer to remove and add a layer than we take to solve, so another label's is used again.
        unused = {role: self.by_role.pop(role) for role in self._scores() if role not in planes}
        spare = [layer for role, layer in unused.items() if role != "confidence"]
        grid = grid.crop(axes.box(answer.frame, answer.region))
        for role, (name, plane) in planes.items():
            data = axes.expand(plane)
            if role not in self.by_role and role != "confidence" and spare:
                self.by_role[role] = spare.pop()
            if (layer := self.by_role.get(role)) is None:
                style = {"colormap": _DOUBT} if role == "confidence" else {"colormap": "magma", "visible": False}
                style |= {"contrast_limits": (0, 1), "opacity": 0.8, "metadata": noted(output=True, named=name)}
                self.by_role[role] = Image(np.array(data), name=name, rgb=False, **style, **grid.placement)
                continue
            if WorldGrid.of(layer).identical_to(grid):
                # Assigning to `data` would make the viewer work out its extents again, on every stroke.
                layer.data[...] = data
                layer.refresh(extent=False)
            else:
                _replace_data(layer, np.array(data), grid)
            if notes_of(layer).get("named") != name:
                note(layer, named=name)
                layer.name = name

    def show_region(self, grid: WorldGrid | None) -> None:
        """Outline a box, or none."""
        if grid is None:
            self.by_role.pop("region", None)
            return
        # A tint shows the box on every slice that it holds, in any orientation, and takes no memory.
        tint = np.broadcast_to(np.uint8(1), grid.shape)
        if (layer := self.by_role.get("region")) is None:
            style = {"colormap": "cyan", "contrast_limits": (0, 1), "opacity": 0.1, "blending": "additive"}
            style |= {"name": "region of interest", "metadata": noted(output=True)}
            self.by_role["region"] = layer = Image(tint, rgb=False, **style, **grid.placement)
            layer.bounding_box.visible = True
            layer.bounding_box.line_color = "cyan"
            layer.bounding_box.points = False
        elif not WorldGrid.of(layer).identical_to(grid):
            _replace_data(layer, tint, grid)

    def show_ring(self, pixel: Array, grid: WorldGrid) -> None:
        """Draw a ring round a pixel."""
        if (layer := self.by_role.get("ring")) is None:
            style = {"face_color": "transparent", "border_color": "yellow", "border_width": 0.06, "size": 24}
            self.by_role["ring"] = Points([pixel], name="least certain place", **style, **grid.placement)
        else:
            layer.data = [pixel]

    def remove_ring(self) -> None:
        """Drop the ring's layer. napari would save an empty one as a file that it cannot open."""
        self.by_role.pop("ring", None)

    def clear(self) -> None:
        """Show nothing, but keep the probability layers for the next result."""
        self.by_role = self._scores()
        for layer in self.by_role.values():
            layer.data[...] = 0
            layer.refresh(extent=False)

    def keep_only(self, present: Container[Layer]) -> None:
        """Forget the layers that the user has removed, so that they are made again."""
        self.by_role = {role: layer for role, layer in self.by_role.items() if layer in present}

    def release_renamed(self) -> list[Layer]:
        """Stop writing to the layers that the user has renamed, and return them."""
        renamed = [role for role, layer in self.by_role.items() if _is_renamed(layer)]
        return [self.by_role.pop(role) for role in renamed]


def _is_renamed(layer: Layer) -> bool:
    given = notes_of(layer).get("named")
    return not re.fullmatch((_OUR_NAMES if given is None else re.escape(given)) + _TAKEN, layer.name)


def _replace_data(layer: Image, data: Array, grid: WorldGrid) -> None:
    grid.put(layer)
    layer.data = data
    layer.translate = grid.translate  # since new data alone leaves a hidden layer its old extent
