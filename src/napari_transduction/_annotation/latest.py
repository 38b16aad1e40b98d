"""A cache of one value."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Latest(Generic[T]):
    """Keeps the value of the last key, and lets go of it before it makes the next."""

    def __init__(self) -> None:
        self._key: object = None
        self.value: T | None = None

    def get(self, key: object, make: Callable[[], T]) -> T:
        """Return the kept value if the key is the same, and else a new one."""
        if self.value is None or key != self._key:
            self.value = None
            self.value = make()
            self._key = key
        return self.value
