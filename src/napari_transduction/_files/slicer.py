"""The segments that 3D Slicer lists in the header of a .seg.nrrd file."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from skimage.color.colorlabel import DEFAULT_COLORS, color_dict

from .._grid.boxes import whole
from .._runtime.arrays import Array
from .legend import default_name
from .segments import Segment, merge


def merge_segments(layers: Array, header: dict[str, Any], overlap: str | None) -> tuple[Array, dict[str, Any]]:
    """Give a stack of label images, as `merge` does, and their legend.

    A segment keeps its value unless one in an earlier layer has it.
    """
    fields: dict[int, dict[str, str]] = {}
    for key, value in header.items():
        if found := re.fullmatch(r"Segment(\d+)_(\w+)", key):
            fields.setdefault(int(found[1]), {})[found[2]] = value
    highest = max(int(segment.get("LabelValue", 1)) for segment in fields.values())
    spare = iter(range(highest + 1, highest + len(fields) + 1))
    numbers: dict[int, int] = {}
    for number, segment in sorted(fields.items()):
        label = int(segment.get("LabelValue", 1))
        numbers[next(spare) if label in numbers else label] = number
    table = {label: fields[number] for label, number in numbers.items()}
    names = {label: _unescaped(segment.get("Name", "")) for label, segment in table.items()}

    def segments() -> Iterator[Segment]:
        for label, segment in table.items():
            # Before Slicer 4.11 each segment had a layer of its own and no value.
            layer = layers[int(segment.get("Layer", numbers[label] if len(layers) > 1 else 0))]
            inside = layer == int(segment["LabelValue"]) if "LabelValue" in segment else layer != 0
            yield Segment(label, names[label], whole(layer.shape), inside)

    colours = {label: tuple(map(float, each["Color"].split())) for label, each in table.items() if "Color" in each}
    legend = {"segments": table, "names": names, "colours": colours}
    return merge(segments(), layers.shape[1:], highest + len(fields), overlap), legend


def segment_table(labels: Array, legend: Mapping[str, Any]) -> dict[str, str]:
    """Give the header fields that make a label image a segmentation, with what `legend` says of each label."""
    table = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    identifiers: set[str] = set()
    for number, label in enumerate(np.unique(labels[labels > 0]).tolist()):
        colour = legend.get("colours", {}).get(label, color_dict[DEFAULT_COLORS[number % len(DEFAULT_COLORS)]])
        fields = {"ID": f"Label_{label}"} | legend.get("segments", {}).get(label, {})
        while fields["ID"] in identifiers:
            fields["ID"] += "_"
        identifiers.add(fields["ID"])
        fields["Name"] = _escaped(legend.get("names", {}).get(label) or default_name(label))
        fields["Color"] = " ".join(f"{part:g}" for part in colour)
        fields |= {"LabelValue": str(label), "Layer": "0", "Extent": " ".join(f"0 {n - 1}" for n in labels.shape[::-1])}
        table |= {f"Segment{number}_{key}": value for key, value in fields.items()}
    return table


def _escaped(text: str) -> str:
    """Write backslashes and line breaks as NRRD does, so that a value stays on its line."""
    return r"\n".join(text.replace("\\", r"\\").replace("\0", " ").splitlines())


def _unescaped(value: str) -> str:
    return re.sub(r"\\([\\n])", lambda found: "\n" if found[1] == "n" else "\\", value)
