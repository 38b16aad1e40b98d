"""What the plugin remembers in a layer's metadata.

Seeds note their `target` and `background`, their `complete` slices and those `set_aside`, the `numbers` that their
labels were accepted as, and that they are `erasable` if they hold nothing but strokes made for this plugin. A sample's
seeds bring the names of their `image` and `prior`. Points note which of them are `splitting` an accepted object. Seeds
note a model's `finds` and the `least_score` of those that are clicked. Images note the model that they have `taught`,
their `label_file` if a folder's queue opened them, and their `axes` once the user has said what they are. Layers that
hold results note `output`, and finished labels the `clicks` that their objects came from and which labels are `locked`.
Layers from the plugin's reader, and those that the dock makes for them, note their `source` file, and a Slicer
segmentation its `segments`. Labels from a file note whether they are `finished` objects rather than strokes. A
project's layers note the `file` that they were read from again, with its plugin. Probabilities note what they were
`named`. Meshes note what they are the `surface_of`.

A project stores every note, so a new one must consist of numbers, text, tuples and dictionaries.
"""

from typing import Any

from napari.layers import Layer

_KEY = "transduction"


def noted(**notes: Any) -> dict[str, Any]:
    """Return the metadata for a new layer."""
    return {_KEY: notes}


def notes_of(layer: Layer | None) -> dict[str, Any]:
    """Return what is noted on a layer."""
    return {} if layer is None else notes_in(layer.metadata)


def notes_in(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return what is noted in a layer's metadata."""
    return dict(metadata.get(_KEY, {}))


def noted_for(image: Layer, **notes: Any) -> dict[str, Any]:
    """Return the metadata for new labels of an image, which are saved with its source's header and its axes."""
    return noted(**{name: value for name, value in notes_of(image).items() if name in ("source", "axes")}, **notes)


def note(layer: Layer, **notes: Any) -> None:
    """Add to a layer's notes, or change them."""
    layer.metadata[_KEY] = notes_of(layer) | notes


def drop_notes(layer: Layer, *names: str) -> None:
    """Remove some of a layer's notes."""
    layer.metadata[_KEY] = {name: value for name, value in notes_of(layer).items() if name not in names}
