"""Key bindings that come and go together, on the viewer or on layers."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from napari.utils.key_bindings import KeyCode, KeyMod, coerce_keybinding

UNDO = KeyMod.CtrlCmd | KeyCode.KeyZ
REDO = KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ


class KeyBindings:
    """Binds keys to actions, which get the viewer or layer. The user's own bindings stay."""

    def __init__(self, actions: dict[Any, Callable[[Any], None]]) -> None:
        self._actions = {coerce_keybinding(key): action for key, action in actions.items()}
        self._owners: list[Any] = []

    def follow(self, owners: Iterable[Any], taken: Collection[Any] = ()) -> None:
        """Move to these viewers or layers, leaving out each None, and the keys that are `taken`."""
        for owner in self._owners:
            for key, action in self._actions.items():
                if owner.keymap.get(key) == action:
                    owner.bind_key(key, None)
        self._owners = [owner for owner in owners if owner is not None]
        for owner in self._owners:
            for key, action in self._actions.items():
                if key not in owner.keymap and key not in taken:
                    owner.bind_key(key, action)
