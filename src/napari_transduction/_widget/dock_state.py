"""What was chosen in the dock for each image. It comes back with the image, in this dock or a later one."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from napari.layers import Image, Labels, Layer

from .._api.settings import Settings
from .notes import notes_of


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
    """Keep an image's state. Its seeds belong to it from now on."""
    _STATES[image] = next(_SERIALS), state
    if "seeds" in state.layers:
        _IMAGE_OF[state.layers["seeds"]] = image.unique_id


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
        if _IMAGE_OF.get(layer, own) == own and not notes_of(layer).get("output") and "image" not in notes_of(layer)
    ]
    named = [layer for layer in free if any(word in layer.name.lower() for word in ("seed", "scribble", "stroke"))]
    return next(reversed(named or free), None)
