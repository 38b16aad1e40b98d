"""The names and colours of a Labels layer's labels: a `name` column in its features, and its colormap."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap, label_colormap

# A cyclic colormap holds at most 65,536 colours.
_HIGHEST_COLOURED = 65_000


def names_in(features: Any) -> dict[int, str]:
    """Give each name in a features table by its label: its row's `index`, as napari has it, or else its `label`."""
    if "name" not in features:
        return {}
    labels = next((features[key] for key in ("index", "label") if key in features), range(len(features)))
    rows = zip(labels, features["name"], features["name"].notna(), strict=True)
    return {int(label): str(name) for label, name, given in rows if given and str(name) and str(label).isdecimal()}


def name_features(names: Mapping[int, str]) -> dict[str, Any]:
    """Give the features table of a new layer."""
    return {"index": list(names), "name": list(names.values())} if names else {}


def set_names(layer: Labels, names: Mapping[int, str]) -> None:
    """Name some labels, and keep the other names and columns of the layer's features."""
    features = layer.features.copy()
    names = names_in(features) | dict(names)
    if "index" not in features:
        features.insert(0, "index", features["label"] if "label" in features else range(len(features)))
    listed = set(features["index"])
    rows = features.to_dict("records") + [{"index": label} for label in names if label not in listed]
    layer.features = type(features)([row | {"name": names.get(row["index"], "")} for row in rows])


def colours_in(colormap: Any, labels: Iterable[int]) -> dict[int, tuple[float, ...]]:
    """Give the red, green and blue of each label that a colormap shows, also while it shows only the selected one."""
    values = list(labels)
    if isinstance(colormap, DirectLabelColormap):
        rgba = [colormap.color_dict.get(label, colormap.default_color) for label in values]
    else:
        rgba = [colormap.colors[1 + (label - 1) % (len(colormap.colors) - 1)] for label in values]
    return {label: tuple(colour[:3].tolist()) for label, colour in zip(values, rgba, strict=True) if colour[3]}


def with_colours(colours: Mapping[int, Sequence[float]], colormap: Any = None) -> Any:
    """Give a copy of a colormap, by default napari's, in which only these labels' colours are changed."""
    colormap = colormap or label_colormap()
    if isinstance(colormap, DirectLabelColormap):
        changed: dict[int | None, Any] = {label: np.array([*colour, 1]) for label, colour in colours.items()}
        return DirectLabelColormap(color_dict={None: colormap.default_color, **colormap.color_dict, **changed})
    # A direct colormap would give all other labels one colour, so the cycle is repeated until it holds these.
    colours = {label: colour for label, colour in colours.items() if 0 < label <= _HIGHEST_COLOURED}
    cycle = np.asarray(colormap.colors[1:])
    count = min(len(cycle) * (max(colours, default=0) // len(cycle) + 1), 2**16 - 1)
    table = np.vstack([colormap.colors[:1], np.resize(cycle, (count, 4))])
    for label, colour in colours.items():
        table[label] = [*colour, 1]
    return CyclicLabelColormap(colors=table, controls=np.linspace(0, 1, len(table) + 1))


def carry_names(source: Labels, target: Labels, numbers: Mapping[int, int]) -> None:
    """Give the labels of `target` that have no name those of `source`. `numbers` maps to them.

    Their colours go along with a name, and also where the user has chosen them.
    """
    names = names_in(source.features)
    taken = names_in(target.features)
    numbers = {label: number for label, number in numbers.items() if number not in taken}
    if named := {number: names[label] for label, number in numbers.items() if label in names}:
        set_names(target, named)
    usual = colours_in(label_colormap(), numbers)
    colours = colours_in(source.colormap, numbers).items()
    if chosen := {numbers[label]: colour for label, colour in colours if label in names or colour != usual[label]}:
        target.colormap = with_colours(chosen, target.colormap)
