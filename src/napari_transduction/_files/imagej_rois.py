"""ImageJ's ROI sets, through roifile. In their coordinates, the first pixel reaches from (0, 0) to (1, 1)."""

import itertools
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import roifile
from roifile import ROI_TYPE, ImagejRoi
from skimage import draw, measure

from .._grid.axes import UNNAMED
from .._grid.label_masks import label_masks
from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError
from .geometry import Geometry
from .legend import default_name, tagged_name
from .segments import Segment, merge, stacked_labels
from .stored import ReadOptions, Stored

_LINES = (ROI_TYPE.LINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE, ROI_TYPE.ANGLE)
# The steps of a composite ROI's path, as Java numbers them.
_MOVE, _LINE, _CLOSE = 0, 1, 4


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Fill each ROI with a label of its own, or with that of its "label" property. The array ends with the ROIs."""
    found = roifile.roiread(path)
    rois = found if isinstance(found, list) else [found]
    if not rois:
        raise InputError("it holds no ImageJ ROIs.")
    given = [re.search(r"^label: ([1-9]\d*)$", roi.props, re.MULTILINE) for roi in rois]
    spare = itertools.count(1 + max((int(each[1]) for each in given if each), default=0))
    values = [int(each[1]) if each else next(spare) for each in given]
    # Planes count from 1. In a plain stack, a ROI's position does not tell depth from time.
    places = np.array([(roi.t_position, roi.z_position, roi.position) for roi in rois])
    if places[:, :2].any():
        places[:, 2] = 0
    used = places.min(axis=0) > 0
    if (places[:, ~used] > 1).any():
        raise InputError("some of its ROIs lie on a slice and others on none. Give each its position in ImageJ.")
    segments = []
    for roi, label, place in zip(rois, values, places[:, used].tolist(), strict=True):
        rows, columns = _pixels(roi)
        if len(rows):
            inside = np.zeros((np.ptp(rows) + 1, np.ptp(columns) + 1), bool)
            inside[rows - rows.min(), columns - columns.min()] = True
            corner = [at - 1 for at in place] + [int(rows.min()), int(columns.min())]
            inside = inside[(None,) * len(place)]
            box = tuple(slice(at, at + n) for at, n in zip(corner, inside.shape, strict=True))
            segments.append(Segment(label, roi.name, box, inside))
    if not segments:
        raise InputError("none of its ROIs covers a pixel.")
    shape = tuple(np.max([[side.stop for side in each.box] for each in segments], axis=0).tolist())
    read_options.check_budget(int(np.prod(shape)))
    stack = merge(segments, shape, max(values), read_options.overlap)
    axes = "".join(itertools.compress(f"tz{UNNAMED}", used)) + "yx"
    colours = {label: roi.stroke_color for label, roi in zip(values, rois, strict=True) if any(roi.stroke_color)}
    legend = {
        "names": {each.label: each.name for each in segments if each.name},
        "colours": {label: tuple(part / 255 for part in argb[1:]) for label, argb in colours.items()},
    }
    return replace(stacked_labels(stack, axes, Geometry(), legend), open_ended=True)


def write(path: Path, stored: Stored) -> None:
    """Write a ROI for each label in each plane. It follows the pixels' edges, and leaves out holes."""
    pixels = np.asarray(stored.pixels)
    rois = {}
    for place in np.ndindex(pixels.shape[:-2]):
        at = {letter: index + 1 for letter, index in zip(stored.axes, place, strict=False)}
        for label, corner, mask in label_masks(pixels[place]):
            roi = _outlined(mask, corner)
            roi.name = stored.legend.get("names", {}).get(label) or default_name(label)
            roi.props = f"label: {label}\n"
            if colour := stored.legend.get("colours", {}).get(label):
                roi.stroke_color = bytes([255, *(round(255 * part) for part in colour)])
            roi.z_position = at.get("z", 0)
            roi.t_position = at.get("t", 0)
            roi.position = next(iter(at.values())) if len(at) == 1 else 0
            entry = "-".join([tagged_name(label, stored.legend), *(f"{letter}{n}" for letter, n in at.items())])
            rois[entry] = roi
    if not rois:
        raise InputError("The labels are empty, so there are no ROIs to write.")
    roifile.roiwrite(path, rois.values(), name=list(rois), mode="w")


def _pixels(roi: ImagejRoi) -> Array:
    """Give the (2, n) rows and columns of the pixels that a ROI covers."""
    paths = [np.asarray(path, float)[:, ::-1] for path in roi.coordinates(multi=True)]
    if roi.roitype == ROI_TYPE.POINT:
        pixels = np.rint(paths[0]).astype(int).T
    elif roi.roitype in _LINES:
        corners = np.rint(paths[0]).astype(int).tolist()
        pixels = np.hstack([draw.line(*start, *end) for start, end in itertools.pairwise(corners + corners[-1:])])
    elif roi.roitype == ROI_TYPE.OVAL:
        radii = (roi.bottom - roi.top) / 2, (roi.right - roi.left) / 2
        pixels = np.array(draw.ellipse(roi.top + radii[0] - 0.5, roi.left + radii[1] - 0.5, *radii))
    else:
        # ImageJ takes a pixel whose centre lies on an edge only if that is a right edge.
        filled = np.hstack([draw.polygon(*(path - 0.5 + (1e-9, 1e-6)).T) for path in paths])
        pixels, counts = np.unique(filled, axis=1, return_counts=True) if len(paths) > 1 else (filled, 1)
        pixels = pixels[:, np.broadcast_to(counts % 2 == 1, pixels.shape[1])]  # a second outline makes a hole
    return np.asarray(pixels[:, (pixels >= 0).all(axis=0)])


def _outlined(mask: Bools, corner: Array) -> ImagejRoi:
    """Give a polygon, or a composite ROI if there are holes or several parts. `mask` has a margin, and a `corner`."""
    outlines = []
    for contour in measure.find_contours(mask, 0.5):
        # Its points are the middles of pixel edges, so a diagonal step goes round a pixel's corner.
        middles = contour + corner + 0.5
        starts = middles[:-1]
        ends = middles[1:]
        corners = np.where(starts % 1 == 0, starts, ends)[(starts != ends).all(axis=1)]
        outlines.append(corners[:, ::-1].astype(np.int32))
    roi = ImagejRoi()
    points = np.vstack(outlines)
    roi.left, roi.top = points.min(axis=0).tolist()
    roi.right, roi.bottom = points.max(axis=0).tolist()
    if len(outlines) == 1:
        roi.roitype = ROI_TYPE.TRACED
        roi.integer_coordinates = points - points.min(axis=0)
        roi.n_coordinates = len(points)
        return roi
    steps = []
    for outline in outlines:
        segments = np.insert(outline, 0, _LINE, axis=1)
        segments[0, 0] = _MOVE
        steps += [*segments.ravel().tolist(), _CLOSE]
    roi.roitype = ROI_TYPE.RECT
    roi.multi_coordinates = np.array(steps, np.float32)
    roi.shape_roi_size = len(steps)
    return roi
