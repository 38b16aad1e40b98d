"""What files say of each label. A legend is a mapping with any of these keys.

- "names" and "colours": each label's text, and its red, green and blue from 0 to 1.
- "palette": the 8-bit red, green and blue of labels 0, 1 and so on, in one list. It makes a PNG an indexed one.
- "segments" and "placement": each label's fields in a Slicer segmentation, and the `Geometry` that Slicer gave it.
"""

import re
from collections.abc import Mapping
from typing import Any

_LONGEST_IN_FILE_NAME = 40


def default_name(label: int) -> str:
    """Give the name of a label that has none, for formats that need one."""
    return f"Label {label}"


def tagged_name(label: int, legend: Mapping[str, Any]) -> str:
    """Give a label's number and name, such as 2_left_kidney, in characters that are safe in any file's name."""
    words = re.findall(r"[\w-]+", legend.get("names", {}).get(label, ""))
    return "_".join([str(label), *words])[:_LONGEST_IN_FILE_NAME]


def to_image_label(legend: Mapping[str, Any]) -> dict[str, Any]:
    """Give the names and colours in the JSON form of OME-Zarr's "image-label"."""
    colours = sorted(legend.get("colours", {}).items())
    names = sorted(legend.get("names", {}).items())
    fields = {
        "colors": [{"label-value": label, "rgba": [*(round(255 * c) for c in rgb), 255]} for label, rgb in colours],
        "properties": [{"label-value": label, "name": name} for label, name in names],
    }
    return {key: entries for key, entries in fields.items() if entries}


def from_image_label(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Give the legend of an "image-label"."""
    colours = [each for each in fields.get("colors") or () if each.get("rgba") and "label-value" in each]
    names = [each for each in fields.get("properties") or () if "name" in each and "label-value" in each]
    return {
        "colours": {int(each["label-value"]): tuple(part / 255 for part in each["rgba"][:3]) for each in colours},
        "names": {int(each["label-value"]): str(each["name"]) for each in names},
    }
