"""Changing from one image to another: each keeps its own seeds, other layers, settings and result."""

from contextlib import suppress
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from napari.layers import Image, Labels, Layer

from .._annotation.cutoff import EVEN
from .._runtime.errors import InputError
from .controller import Controller
from .dock_state import DockState, likely_finished, store_state, stored_state
from .notes import drop_notes, notes_of
from .source_file import source_of
from .world_grid import WorldGrid

# The seeds are not among these: they are restored last, so that nothing else changes their notes or their brush.
_LAYERS = ("points", "boxes", "mask", "region", "prior", "annotation")
_SWITCHES = ("window", "grow", "advance", "confidence", "cutoff", "from_model")


class Switching:
    """Keeps the controls' state with the chosen image, and brings back that of the next."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._image: Image | None = None
        self._restoring = False

    def remember(self) -> None:
        """Keep the controls' state with the image."""
        controls = self._controls
        if self._restoring or self._image is None or self._image is not controls.image.value:
            return
        values = {name: getattr(controls, name).value for name in ("seeds", *_LAYERS, *_SWITCHES)}
        layers = WeakValueDictionary({name: value for name, value in values.items() if isinstance(value, Layer)})
        others = {name: value for name, value in values.items() if name not in layers}
        earlier = stored_state(self._image)
        settings = None if earlier is None else earlier.settings
        with suppress(InputError):  # a field that is being typed in
            settings = controls.settings()
        store_state(self._image, DockState(layers, WeakSet(controls.channels.value), others, settings))

    def on_image(self) -> None:
        """Leave the last image's layers alone, and go back to those of the one that is chosen now."""
        image = self._controls.image.value
        if image is self._image:
            return
        last = self._image
        self._image = image
        self._restoring = True
        try:
            self._controller.drop()
            self._controller.display.turn_to(image)
            for choice in self._controls.layer_choices:
                choice.reset_choices()
            self._restore(stored_state(image), last)
            if stored_state(image) is None:
                self._begin()
        finally:
            self._restoring = False
        self.remember()

    def choose_new_image(self) -> None:
        """Go on to the selected layer, if it is an image that has been opened over the seeds and has no other use."""
        controls = self._controls
        layers = self._controller.viewer.layers
        seeds = controls.seeds.value
        layer = layers.selection.active
        if seeds is None or not isinstance(layer, Image) or layers.index(layer) < layers.index(seeds):
            return
        in_use = [*controls.channels.value, controls.mask.value, controls.prior.value]
        if not layer.visible or layer not in controls.image.choices or layer in in_use or stored_state(layer):
            return
        # napari selects a file's last channel, and the dock begins with its first.
        source = source_of(layer)
        same_file = (each for each in controls.image.choices if source is not None and source_of(each) is source)
        controls.image.value = next(same_file, layer)

    def _begin(self) -> None:
        """Give an image that is chosen for the first time the other channels of its file, and its segmentation."""
        controls = self._controls
        for layer in controls.channels.choices:
            self.add_channel(layer)
        if controls.annotation.value is None:
            free = [layer for layer in controls.annotation.choices if layer is not None]
            controls.annotation.value = likely_finished(lambda: self._image, free)

    def add_channel(self, layer: Layer) -> None:
        """Use a layer too, if it is a channel of the same image in the same file."""
        channels = self._controls.channels
        source = None if self._image is None else source_of(self._image)
        if source is not None and source_of(layer) is source and layer in channels.choices:
            channels.value = [*channels.value, layer]

    def forget(self) -> None:
        """Let go of the image. This touches no control."""
        self._image = None

    def open_sample(self, seeds: Labels) -> None:
        """If these are a new sample's seeds, choose them with the sample's image and prior."""
        controls = self._controls
        notes = notes_of(seeds)
        if "image" not in notes:
            return
        drop_notes(seeds, "image", "prior")
        layers = list(self._controller.viewer.layers)
        place = layers.index(seeds)
        nearest_first = layers[:place][::-1] + layers[place:]
        controls.image.value = _named(nearest_first, notes["image"], controls.image) or controls.image.value
        controls.prior.value = _named(nearest_first, notes.get("prior"), controls.prior)
        if seeds.mode == "pan_zoom":
            seeds.brush_size = 4
            seeds.selected_label = 2
            seeds.mode = "paint"
        controls.seeds.value = seeds

    def _restore(self, state: DockState | None, last: Image | None) -> None:
        controls = self._controls
        seeds = controls.seeds.value
        if last is not None and not self._fits_only_this_image(seeds, last):
            seeds = None
        if state is None and last is None:
            return  # what was chosen before there was an image is meant for this one
        layers = {} if state is None else dict(state.layers)
        values = {} if state is None else state.values
        if layers.keys() & {"seeds", "points", "boxes", "prior"}:
            seeds = layers.get("seeds")
        controls.seeds.value = None
        for name in _LAYERS:
            _choose(getattr(controls, name), layers.get(name, values.get(name)))
        channels = () if state is None else state.channels
        controls.channels.value = [layer for layer in controls.channels.choices if layer in channels]
        controls.cutoff.value = round(100 * EVEN)
        for name in values.keys() & _SWITCHES:
            getattr(controls, name).value = values[name]
        if state is not None and state.settings is not None:
            controls.apply(state.settings)
        _choose(controls.seeds, seeds)

    def _fits_only_this_image(self, seeds: Labels | None, last: Image) -> bool:
        if seeds is None or self._image is None:
            return False
        return WorldGrid.of(last).shape != WorldGrid.of(seeds).shape == WorldGrid.of(self._image).shape


def _choose(choice: Any, value: Any) -> None:
    choice.value = value if value in choice.choices else None


def _named(layers: list[Layer], name: str | None, choice: Any) -> Layer | None:
    """Find the first layer on offer that was given this name. napari adds a number to one that is taken."""
    return next((layer for layer in layers if layer.name.partition(" [")[0] == name and layer in choice.choices), None)
