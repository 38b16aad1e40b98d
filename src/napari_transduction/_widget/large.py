"""Images that are read from disk: the level in use."""

from contextlib import suppress
from pathlib import Path

from .controller import Controller
from .pyramid import Level, brisk_level, is_lazy, levels


class Large:
    """The controls for a Dask, Zarr or multiscale image."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._controls = controller, controller.controls

    def describe(self) -> None:
        """List the image's levels, and say which one is in use."""
        controls, image = self._controls, self._controls.image.value
        controls.large_fold.native.setVisible(image is not None and is_lazy(image))
        with suppress(ValueError):  # the status line reports it
            grid, axes, _ = self._controller.view()
            found = levels(image, axes.letters)
            choices = [(_in_words(level, axes.letters), level.number) for level in found]
            if [controls.level.native.itemText(i) for i in range(len(controls.level))] != [c[0] for c in choices]:
                controls.level.native.clear()
                controls.level.choices = lambda _: choices
                controls.level.value = brisk_level(found, axes.letters).number
            in_use = next(level for level in found if level.grid.shape == grid.shape)
            if controls.seeds.value is None:
                in_use = found[controls.level.value]
            controls.level_in_use.value = f"Solving {_in_words(in_use, axes.letters)}."

    def refine_view(self) -> None:
        """Solve what is on screen at full resolution."""

    def export(self, path: str | Path) -> None:
        """Solve everything at full resolution."""


def _in_words(level: Level, letters: str) -> str:
    return f"level {level.number}: {'×'.join(map(str, level.grid.shape))}, {level.bytes_needed(letters) / 1e9:.2g} GB"
