"""What was chosen in the dock for each image. It comes back with the image, in this dock or a later one."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import numpy as np
from napari.layers import Image, Labels, Layer

from .._api.settings import Settings
from .notes import notes_of
from .world_grid import WorldGrid

_STROKE_WORDS = ("seed", "scribble", "stroke")
_OBJECT_WORDS = ("mask", "accepted", "pred")


class DockState(NamedTuple):
    """The state of the controls, each by its name. It keeps no layer alive."""

    layers: WeakValueDictionary[str, Layer]
    channels: WeakSet[Layer]
    values: dict[str, Any]
    settings: Settings | None


_STATES: WeakKeyDictionary[Image, tuple[int, DockState]] = WeakKeyDictionary()
_IMAGE_OF: WeakKeyDictionary[Labels, object] = WeakKeyDictionary()
_SERIALS = count()


def store_state(image: Image, state: DockState) -> None:
    """Keep an image's state. Its seeds, and a segmentation that was opened for it, belong to it from now on."""
    _STATES[image] = next(_SERIALS), state
    for name, layer in state.layers.items():
        if name == "seeds" or notes_of(layer).get("finished"):
            _IMAGE_OF[layer] = image.unique_id


def stored_state(image: Image | None) -> DockState | None:
    """Return an image's state, if it has been chosen before."""
    return _STATES[image][1] if image is not None and image in _STATES else None


def likely_image(layers: list[Layer]) -> Layer | None:
    """Pick the image that was worked on last, or else the first."""
    if known := [layer for layer in layers if layer in _STATES]:
        return max(known, key=lambda layer: _STATES[layer][0])
    return next((layer for layer in layers if not notes_of(layer).get("output")), None)


def likely_seeds(image: Callable[[], Image | None], layers: list[Layer]) -> Layer | None:
    """Pick the last layer that is named like seeds, or else the last. Those of other images are passed over."""
    chosen = image()
    own = None if chosen is None else chosen.unique_id
    free = [
        layer
        for layer in layers
        if _IMAGE_OF.get(layer, own) == own and not any(map(notes_of(layer).get, ("output", "finished", "image")))
    ]
    named = [layer for layer in free if _has_word(layer.name, _STROKE_WORDS)]
    return next(reversed(named or free), None)


def likely_finished(image: Callable[[], Image | None], layers: list[Layer]) -> Layer | None:
    """Pick the first segmentation that was opened from a file and lies on the image, unless another image has it."""
    chosen = image()
    if chosen is None:
        return None
    opened = (layer for layer in layers if notes_of(layer).get("finished") and not layer.multiscale)
    free = (layer for layer in opened if _IMAGE_OF.get(layer, chosen.unique_id) == chosen.unique_id)
    return next((layer for layer in free if WorldGrid.of(layer).same_as(WorldGrid.of(chosen))), None)


def holds_objects(name: str, labels: Any, spatial_axes: int) -> bool:
    """Tell whether labels from a file are whole objects rather than strokes, by their name or else their thickness."""
    if _has_word(name, _STROKE_WORDS) or not isinstance(labels, np.ndarray):
        return False
    if _has_word(name, _OBJECT_WORDS):
        return True
    # Most of an object overlaps itself when it is shifted. A stroke is a few pixels wide, or one slice thick.
    lengths = {axis: labels.shape[axis] for axis in range(-spatial_axes, 0) if labels.shape[axis] > 1}
    shift = 1 if len(lengths) == 3 else 4
    views = (np.moveaxis(labels, axis, 0) for axis in lengths)
    overlaps = [np.count_nonzero((view[shift:] == view[:-shift]) & (view[shift:] != 0)) for view in views]
    return bool(2 * min(overlaps, default=0) > np.count_nonzero(labels))


def _has_word(name: str, words: tuple[str, ...]) -> bool:
    return any(word in name.lower() for word in words)
