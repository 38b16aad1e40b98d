"""A layer's placement, look, features and notes in a project, and the layer that they give again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Shapes
from napari.utils.colormaps import Colormap, CyclicLabelColormap, DirectLabelColormap
from pandas import DataFrame

from .notes import note, noted, notes_of
from .source_file import source_of
from .world_grid import WorldGrid

_KINDS = {"image": Image, "labels": Labels, "points": Points, "shapes": Shapes}
_KEYWORDS = {
    "image": ("rgb", "contrast_limits", "gamma", "interpolation2d", "rendering"),
    "labels": (),
    "points": ("ndim", "size", "face_color", "border_color", "border_width", "border_width_is_relative"),
    "shapes": ("ndim", "shape_type", "face_color", "edge_color", "edge_width"),
}
_BRUSH = ("brush_size", "selected_label", "contour", "n_edit_dimensions", "mode")
# These refer to files and to other layers.
_NOTES_APART = ("source", "file", "numbers")


def kind_of(layer: Layer) -> str | None:
    """Name a layer's kind, if a project holds such layers."""
    return next((name for name, kind in _KINDS.items() if isinstance(layer, kind)), None)


def layer_record(layer: Layer, layers: Sequence[Layer]) -> dict[str, Any]:
    """Describe a layer, but for the pixels of an image or of labels. Others are named by their place in `layers`."""
    kind = kind_of(layer)
    assert kind is not None
    keywords = {name: getattr(layer, name) for name in ("name", "visible", "opacity", "blending", *_KEYWORDS[kind])}
    if kind in ("points", "shapes") and not len(layer.data):
        keywords = {name: value for name, value in keywords.items() if name not in _KEYWORDS[kind][1:]}
    keywords |= WorldGrid.of(layer).placement | {"units": [str(unit) for unit in layer.units]}
    notes = notes_of(layer)
    places = {str(each.unique_id): at for at, each in enumerate(layers)}
    images = [at for at, each in enumerate(layers) if isinstance(each, Image) and source_of(each) is source_of(layer)]
    record: dict[str, Any] = {
        "kind": kind,
        "keywords": {name: np.array(v) if isinstance(v, np.ndarray) else v for name, v in keywords.items()},
        "notes": {name: value for name, value in sorted(notes.items()) if name not in _NOTES_APART},
        "numbers": [(places[key], dict(each)) for key, each in notes.get("numbers", {}).items() if key in places],
        "image": images[0] if images and kind == "labels" else None,
    }
    if kind != "image":
        record["features"] = table_record(layer.features)
    if kind in ("image", "labels"):
        record["colormap"] = _colormap_record(layer.colormap)
    if kind == "labels":
        record["brush"] = {name: getattr(layer, name) for name in _BRUSH}
    if kind in ("points", "shapes"):
        record["data"] = layer.data.copy() if kind == "points" else [shape.copy() for shape in layer.data]
    return record


def layer_from(record: dict[str, Any], data: Any, notes: dict[str, Any]) -> Layer:
    """Make a layer with these data, and these notes beside its own."""
    keywords = record["keywords"] | {"metadata": noted(**_with_tuples(record["notes"]), **notes)}
    if record.get("features"):
        keywords["features"] = table_from(record["features"])
    if "colormap" in record:
        keywords["colormap"] = _colormap_from(record["colormap"])
        keywords["multiscale"] = isinstance(data, list)
    return _KINDS[record["kind"]](data, **keywords)


def link_layers(records: Sequence[dict[str, Any]], layers: Sequence[Layer | None]) -> None:
    """Give layers the notes that refer to others."""
    for record, layer in zip(records, layers, strict=True):
        if layer is None:
            continue
        if record["image"] is not None and (source := notes_of(layers[record["image"]]).get("source")):
            note(layer, source=source)
        accepted = [(layers[at], _with_tuples(numbers)) for at, numbers in record["numbers"]]
        if numbers := {str(other.unique_id): numbers for other, numbers in accepted if other is not None}:
            note(layer, numbers=numbers)


def restore_brush(record: dict[str, Any], layer: Layer) -> None:
    """Set a layer's tool. The dock changes it when it takes up seeds, so this comes last."""
    for name, value in record.get("brush", {}).items():
        setattr(layer, name, value)


def table_record(table: Any) -> list[tuple[str, Any]] | None:
    """Give each column of a features table with its name. What is no number or truth value becomes text."""
    if table is None:
        return None
    columns: list[tuple[str, Any]] = []
    for name, column in table.items():
        values = np.array(column)
        if values.dtype.kind in "biuf":
            columns.append((str(name), values))
        else:
            cells = (cell if isinstance(cell, int | float) else str(cell) for cell in values.tolist())
            columns.append((str(name), [c if given else None for c, given in zip(cells, column.notna(), strict=True)]))
    return columns


def table_from(record: list[tuple[str, Any]] | None) -> Any:
    """Decode a `table_record`."""
    return None if record is None else DataFrame(dict(record))


def _colormap_record(colormap: Any) -> dict[str, Any]:
    if isinstance(colormap, DirectLabelColormap):
        return {"labels": list(colormap.color_dict), "colors": np.array(list(colormap.color_dict.values()))}
    record = {"colors": np.array(colormap.colors), "controls": np.array(colormap.controls), "name": colormap.name}
    return record if isinstance(colormap, CyclicLabelColormap) else record | {"interpolation": colormap.interpolation}


def _colormap_from(record: dict[str, Any]) -> Any:
    if "labels" in record:
        return DirectLabelColormap(
            color_dict={None: "transparent", **dict(zip(record["labels"], record["colors"], strict=True))}
        )
    return Colormap(**record) if "interpolation" in record else CyclicLabelColormap(**record)


def _with_tuples(value: Any) -> Any:
    """Undo what JSON does to notes: lists become tuples, and keys that are numbers become integers."""
    if isinstance(value, dict):
        return {int(key) if key.isdecimal() else key: _with_tuples(each) for key, each in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
