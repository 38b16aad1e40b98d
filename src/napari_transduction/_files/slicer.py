"""The segments that 3D Slicer lists in the header of a .seg.nrrd file."""

import re
from typing import Any, TypeAlias

import numpy as np
from skimage.color.colorlabel import DEFAULT_COLORS, color_dict

from .._runtime.arrays import Array
from .._runtime.errors import InputError

#: Each label's fields, such as Name and Color.
Segments: TypeAlias = dict[int, dict[str, str]]


def merge_segments(layers: Array, header: dict[str, Any], overlap: str | None) -> tuple[Array, Segments]:
    """Give one label image. A segment keeps its value unless one in an earlier layer has it."""
    fields: Segments = {}
    for key, value in header.items():
        if found := re.fullmatch(r"Segment(\d+)_(\w+)", key):
            fields.setdefault(int(found[1]), {})[found[2]] = value
    spare = max(int(segment.get("LabelValue", 1)) for segment in fields.values())
    merged = np.zeros(layers.shape[1:], np.min_scalar_type(spare + len(fields)))
    contested = np.zeros(merged.shape, bool)
    segments: Segments = {}
    for number, segment in sorted(fields.items()):
        # Before Slicer 4.11 each segment had a layer of its own and no value.
        layer = layers[int(segment.get("Layer", number if len(layers) > 1 else 0))]
        label = int(segment.get("LabelValue", 1))
        inside = layer == label if "LabelValue" in segment else layer != 0
        if label in segments:
            label = spare = spare + 1
        taken = inside & (merged != 0)
        if overlap is None and taken.any():
            other = segments[int(merged[taken][0])]
            raise InputError(
                f"its segments {other.get('Name')!r} and {segment.get('Name')!r} overlap, but a voxel takes one label. "
                "Give `overlap=first` or `overlap=last` to say which segment wins, or `overlap=neither`."
            )
        contested |= taken
        merged[inside & ~taken if overlap == "first" else inside] = label
        segments[label] = segment
    if overlap == "neither":
        merged[contested] = 0
    return merged, segments


def segment_table(labels: Array, segments: Segments) -> dict[str, str]:
    """Give the header fields that make a label image a segmentation, keeping what `segments` says of each label."""
    table = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for number, label in enumerate(np.unique(labels[labels > 0]).tolist()):
        colour = " ".join(map(str, color_dict[DEFAULT_COLORS[number % len(DEFAULT_COLORS)]]))
        fields = {"ID": f"Label_{label}", "Name": f"Label {label}", "Color": colour} | segments.get(label, {})
        fields |= {"LabelValue": str(label), "Layer": "0", "Extent": " ".join(f"0 {n - 1}" for n in labels.shape[::-1])}
        table |= {f"Segment{number}_{key}": value for key, value in fields.items()}
    return table
