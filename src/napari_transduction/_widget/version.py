"""The napari that the dock needs."""

import re

import napari

_OLDEST = (0, 9)


def too_old() -> str | None:
    """Say what to do if napari is too old for the dock, or return None."""
    found = tuple(int(part) for part in re.findall(r"\d+", napari.__version__)[:2])
    if len(found) < 2 or found >= _OLDEST:
        return None
    needed = ".".join(map(str, _OLDEST))
    return (
        f"This widget needs napari {needed} or later, and this is napari {napari.__version__}. "
        "Upgrade it with 'pip install --upgrade napari' or 'conda update napari', and start it again."
    )
