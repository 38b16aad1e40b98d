"""Connections to napari's events that come and go together."""

from collections.abc import Callable, Iterable
from typing import Any

Connection = tuple[Any, Callable[..., None]]


class Connections:
    """Pairs of an emitter and a callback."""

    def __init__(self) -> None:
        self._connections: list[Connection] = []

    def replace(self, connections: Iterable[Connection]) -> None:
        """Connect these, and disconnect all that were connected before."""
        for emitter, callback in self._connections:
            emitter.disconnect(callback)
        self._connections = list(connections)
        for emitter, callback in self._connections:
            emitter.connect(callback)
