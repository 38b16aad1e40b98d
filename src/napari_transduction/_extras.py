"""Saying what to install when an optional library is missing or too old."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

#: As in the `plugin` extra.
OLDEST_NAPARI = "0.10"


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into a message that names the extra which brings the library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{purpose} needs {error.name}. Install it with: pip install "napari-transduction[{extra}]"',
            name=error.name,
        ) from error


def require_napari() -> None:
    """Refuse a napari older than the `plugin` extra asks for, since a plain install does not bring that extra."""
    if _release(version("napari")) < _release(OLDEST_NAPARI):
        raise ImportError(
            f"napari-transduction needs napari {OLDEST_NAPARI} or later, and this is {version('napari')}. "
            'Upgrade it with: pip install "napari-transduction[plugin]"'
        )


def _release(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:2]]
