"""Taking over the keys for undo and redo on some layers."""

from collections.abc import Callable, Iterable
from typing import Any

from napari.utils.key_bindings import KeyCode, KeyMod, coerce_keybinding

UNDO = KeyMod.CtrlCmd | KeyCode.KeyZ
REDO = KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ


class UndoKeys:
    """Binds `UNDO` or `REDO` to actions, which get the layer. The user's own bindings stay."""

    def __init__(self, actions: dict[Any, Callable[[Any], None]]) -> None:
        self._actions = {coerce_keybinding(key): action for key, action in actions.items()}
        self._layers: list[Any] = []

    def follow(self, layers: Iterable[Any]) -> None:
        """Move to these layers, leaving out each None."""
        for layer in self._layers:
            for key, action in self._actions.items():
                if layer.keymap.get(key) == action:
                    layer.bind_key(key, None)
        self._layers = [layer for layer in layers if layer is not None]
        for layer in self._layers:
            for key, action in self._actions.items():
                if key not in layer.keymap:
                    layer.bind_key(key, action)
