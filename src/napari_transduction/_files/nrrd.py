"""NRRD and 3D Slicer's segmentations, through pynrrd. Arrays are in the reverse of the header's order."""

import math
import re
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from numpy.typing import NDArray

from .model import LPS_TO_RAS, MILLIMETERS, SPATIAL, UNITS, UNNAMED, Choices, Geometry, Stored, in_one_unit

TO_RAS = {
    "left-posterior-superior": LPS_TO_RAS,
    "lps": LPS_TO_RAS,
    "left-anterior-superior": np.diag([-1.0, 1, 1, 1]),
    "las": np.diag([-1.0, 1, 1, 1]),
    "right-anterior-superior": np.eye(4),
    "ras": np.eye(4),
}
Segments = dict[int, dict[str, str]]


def read(path: Path, choices: Choices, labels: bool) -> Stored:
    """Read the whole file; the layers of a Slicer segmentation are merged."""
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        narrow = header["type"].endswith(("char", "8", "8_t"))
        choices.check_room(math.prod(header["sizes"].tolist()) * (1 if narrow else 4))
        pixels = nrrd.read_data(header, file, str(path), index_order="C")
    axes = _axes(header)
    geometry = _geometry(header, [letter in SPATIAL + UNNAMED for letter in axes[::-1]])
    notes = {}
    if "Segment0_ID" in header:
        layers = np.moveaxis(pixels, axes.index("c"), 0) if "c" in axes else pixels[None]
        pixels, notes["segments"] = _merge(layers, header, choices.overlap)
        axes = axes.replace("c", "")
    return Stored(pixels, axes, geometry, alpha="RGBA-color" in header.get("kinds", ()), notes=notes)


def write(path: Path, stored: Stored) -> None:
    """Write in patient space. A name that ends in .seg.nrrd gets Slicer's table of segments."""
    pixels, geometry = np.asarray(stored.pixels), stored.geometry
    ndim, stack = len(stored.axes.replace("c", "")), "c" in stored.axes
    slicer = path.name.lower().endswith(".seg.nrrd") and not stack
    if slicer and ndim == 2:
        pixels, ndim = pixels[None], 3
    affine = LPS_TO_RAS @ geometry.to_patient()
    world = 3 if ndim == 3 or geometry.patient is not None else 2
    header: dict[str, Any] = {"space": "left-posterior-superior"} if world == 3 else {"space dimension": 2}
    header["space directions"] = np.vstack([np.full((int(stack), world), np.nan), affine[:world, :ndim].T])
    header["space origin"] = affine[:world, 3]
    header["kinds"] = ["list"] * stack + ["domain"] * ndim
    if geometry.unit:
        header["space units"] = [UNITS["millimeter"][0]] * world
    if slicer:
        header |= _table(pixels, stored.notes.get("segments", {}))
    nrrd.write(str(path), np.moveaxis(pixels, 0, -1) if stack else pixels, header, index_order="C", compression_level=3)


def _axes(header: dict[str, Any]) -> str:
    if "kinds" in header:
        sequence = any(key.endswith("index values") for key in header)  # Slicer's time series are lists.
        named = {"domain": "s", "space": "s", "time": "t", "list": "t" if sequence else "c", "???": "?", "none": "?"}
        kinds = [named.get(kind, "c") for kind in header["kinds"]]
    elif "space directions" in header:
        kinds = ["s" if _is_direction(row) else "c" for row in header["space directions"]]
    else:
        return UNNAMED * int(header["dimension"])
    spatial = iter("xyz")
    return "".join(next(spatial, "t") if kind == "s" else kind for kind in kinds)[::-1]


def _is_direction(row: Any) -> bool:
    return row is not None and bool(np.isfinite(row).all())


def _geometry(header: dict[str, Any], spatial: list[bool]) -> Geometry:
    if "space directions" not in header:
        steps = np.abs(header.get("spacings", np.full(len(spatial), np.nan)))
        known = [axis for axis in np.flatnonzero(spatial)[::-1] if steps[axis] > 0]
        units = header.get("units", [None] * len(spatial))
        return Geometry(*in_one_unit(list(steps[known]), [units[axis] for axis in known])) if known else Geometry()
    directions = np.array([row for row in header["space directions"] if _is_direction(row)])[:3, :3]
    ndim, world = directions.shape
    origin = np.asarray(header.get("space origin", np.zeros(world)))[:world]
    to_ras = TO_RAS.get(header.get("space", "").lower())
    units = header.get("space units", ["mm" if to_ras is not None else None])
    spacing, unit = in_one_unit(list(np.linalg.norm(directions, axis=1)[::-1]), [units[0]] * ndim)
    if to_ras is None:
        return Geometry(spacing, unit, tuple(origin[:ndim][::-1].tolist()))
    affine = np.eye(4)
    affine[:3, :ndim], affine[:3, 3] = directions.T, origin
    if ndim == 2:
        normal = np.cross(*directions)
        affine[:3, 2] = normal / np.linalg.norm(normal)
    affine[:3] *= MILLIMETERS[unit or "millimeter"]
    return Geometry(spacing, unit, patient=to_ras @ affine)


def _merge(layers: NDArray[Any], header: dict[str, Any], overlap: str | None) -> tuple[NDArray[Any], Segments]:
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
            raise ValueError(
                f"its segments {other.get('Name')!r} and {segment.get('Name')!r} overlap, but a voxel takes one label. "
                "Give --overlap first or --overlap last to say which segment wins, or --overlap neither."
            )
        contested |= taken
        merged[inside & ~taken if overlap == "first" else inside] = label
        segments[label] = segment
    if overlap == "neither":
        merged[contested] = 0
    return merged, segments


def _table(labels: NDArray[Any], segments: Segments) -> dict[str, str]:
    from skimage.color.colorlabel import DEFAULT_COLORS, color_dict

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
