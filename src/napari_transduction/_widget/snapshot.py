"""The viewer and the dock as the record of a project, and back."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer

from .controller import Controller
from .display import Display
from .dock_state import store_state, stored_state
from .layer_records import kind_of, layer_from, layer_record, link_layers, restore_brush
from .outputs import ResultState, suspend_as, suspended
from .pixel_records import ImagePixels, find_pixels, holds_own_labels, labels_from, labels_record, reading_once
from .state_records import choices_from, choices_record, result_from, result_record

# A hidden probability layer with more bytes than this is left out. The next solve makes it again.
_LARGEST_HIDDEN_PLANE = 1 << 25


def results_in(display: Display) -> dict[Labels, ResultState]:
    """Give the layer and the state of each image's result."""
    results = {layer: state for layer in display.viewer.layers if (state := suspended(layer)) is not None}
    if display.outputs is not None and display.outputs.labels in display.viewer.layers:
        results[display.outputs.labels] = display.outputs.state
    return results


class Snapshot:
    """A copy of all that a project holds. It is taken on the main thread, and `record` may run on any."""

    def __init__(self, display: Display, extras: dict[str, Any]) -> None:
        viewer = display.viewer
        results = results_in(display)
        passing = [layer for state in results.values() for role, layer in state.planes.items() if _passes(role, layer)]
        layers = [layer for layer in viewer.layers if kind_of(layer) and layer not in passing]
        records = [layer_record(layer, layers) for layer in layers]
        self._pixels: dict[int, ImagePixels] = {}
        for at, (layer, record) in enumerate(zip(layers, records, strict=True)):
            if holds_own_labels(layer):
                record["labels"] = labels_record(layer.data)
            elif "data" not in record:
                self._pixels[at] = ImagePixels.of(layer)
            if (state := stored_state(layer)) is not None:
                record["choices"] = choices_record(state, layers)
            for labels, result in results.items():
                if result.image_id == layer.unique_id and holds_own_labels(labels):
                    record["result"] = result_record(result, labels, layers)
        image = display.controls.image.value
        self._record: dict[str, Any] = {
            "layers": records,
            "image": layers.index(image) if image in layers else None,
            "live": display.controls.live.value,
            "extras": dict(extras),
        }
        self.view = {
            "dims": {name: getattr(viewer.dims, name) for name in ("ndisplay", "order", "point")},
            "camera": {name: getattr(viewer.scene.camera, name) for name in ("center", "zoom", "angles")},
            "active": layers.index(viewer.layers.selection.active)
            if viewer.layers.selection.active in layers
            else None,
        }
        """Where the user is looking. A change of this alone is not worth saving."""

    @property
    def holds_work(self) -> bool:
        """Whether anything is labelled, clicked or drawn."""
        return any(
            len(record.get("data", ())) or np.any(labels.get("values", False)) or labels.get("blocks")
            for record in self._record["layers"]
            for labels in [record.get("labels", {})]
        )

    def record(self, folder: Path) -> dict[str, Any]:
        """Give the record for a project in `folder`, less the view."""
        read = reading_once()
        layers = [
            record | {"pixels": self._pixels[at].record(folder, read)} if at in self._pixels else record
            for at, record in enumerate(self._record["layers"])
        ]
        return self._record | {"layers": layers}


def _passes(role: int | str, plane: Layer) -> bool:
    """Tell whether a layer that explains a result is left out."""
    return role in ("region", "ring") or (not plane.visible and plane.data.nbytes > _LARGEST_HIDDEN_PLANE)


def layers_of(record: dict[str, Any], folder: Path, open_layers: list[Layer]) -> list[Layer | None]:
    """Make a project's layers, with None for each whose pixels are not found. No viewer is touched."""
    read = reading_once()
    layers: list[Layer | None] = []
    for each in record["layers"]:
        if "pixels" in each:
            found = find_pixels(each["pixels"], folder, read, open_layers)
        else:
            found = labels_from(each["labels"]) if "labels" in each else each["data"], {}
        layers.append(None if found is None else layer_from(each, *found))
    link_layers(record["layers"], layers)
    return layers


def show_project(controller: Controller, record: dict[str, Any], layers: list[Layer | None]) -> None:
    """Add those layers to the viewer, and put the dock and the view back as they were."""
    viewer = controller.viewer
    present = [(each, layer) for each, layer in zip(record["layers"], layers, strict=True) if layer is not None]
    image = None if record["image"] is None else layers[record["image"]]
    # The dock prefers the image whose state was stored last.
    for each, layer in sorted(present, key=lambda pair: pair[1] is image):
        if "choices" in each:
            store_state(layer, choices_from(each["choices"], layers))
        if "result" in each:
            suspend_as(layers[each["result"]["labels"]], result_from(each["result"], layer, layers))
    controller.display.add_inputs([layer for _, layer in present], image if isinstance(image, Image) else None)
    controller.controls.live.value = record["live"]
    for each, layer in present:
        restore_brush(each, layer)
    view = record["view"]
    if len(view["dims"]["order"]) == viewer.dims.ndim:
        viewer.dims.update(view["dims"])
        viewer.scene.camera.update(view["camera"])
    if view["active"] is not None and layers[view["active"]] is not None:
        viewer.layers.selection.active = layers[view["active"]]
    controller.settle()
