"""The choices and default values of the controls, for the image and the seeds that are chosen."""

from contextlib import suppress
from typing import Any

from .._grid.axes import Axes, default_axes
from .._runtime.errors import InputError
from .brush import Brush
from .controls import Controls
from .elements import refill
from .notes import note, notes_of
from .world_grid import WorldGrid

_WORDS = {"t": "time", "c": "channels", "z": "depth"}


class Defaults:
    """Sets controls from the layers, and keeps the user's answers with the layers."""

    def __init__(self, viewer: Any, controls: Controls, brush: Brush) -> None:
        self._viewer = viewer
        self._controls = controls
        self._brush = brush

    def fit_image(self) -> None:
        """Show the controls that the image calls for."""
        controls = self._controls
        image = self._controls.image.value
        # The viewer's names are those of every layer. Only one that was typed on a slider speaks for this image.
        typed = ["" if name in self._viewer.layers.axis_labels else name for name in self._viewer.dims.axis_labels]
        possible: list[str] = []
        if image is not None:
            with suppress(InputError):  # the status line reports it
                possible = WorldGrid.of(image).possible_axes(typed)
        answer = notes_of(image).get("axes")
        guess = default_axes(possible)
        letters = answer if answer in possible else guess
        choices: list[tuple[str, str | None]] = [(_in_words(each), each) for each in possible]
        if guess is None:
            choices.insert(0, ("(please choose)", None))
        if (controls.axes.choices, controls.axes.value) != (tuple(value for _, value in choices), letters):
            refill(controls.axes, choices, letters)
        controls.axes.visible = len(possible) > 1
        axes = None if letters is None else Axes(letters, WorldGrid.of(image).shape)
        frames = 1 if axes is None else axes.frame_count
        controls.folds["time"].native.setVisible(frames > 1)
        if controls.last_frame.max != frames - 1:
            controls.last_frame.max = controls.last_frame.value = frames - 1
        controls.complete.native.setVisible(axes is not None and len(axes.space) == 3)

    def note_axes(self) -> None:
        """Keep the answer with the image, for when it is chosen again or the dock is opened again."""
        if self._controls.image.value is not None:
            note(self._controls.image.value, axes=self._controls.axes.value)

    def note_painting(self) -> None:
        """Likewise keep what is being painted with the seeds."""
        controls = self._controls
        if controls.seeds.value is not None:
            note(controls.seeds.value, target=controls.target.value, background=controls.background.number)

    def on_seeds(self) -> None:
        """Go on where the seeds' notes left off."""
        controls = self._controls
        seeds = self._controls.seeds.value
        notes = notes_of(seeds)
        self._brush.follow(seeds, controls.points.value)
        if "target" in notes:
            controls.background.number = notes.get("background")
            controls.target.value = notes["target"]
        self._brush.begin_cells()
        self.note_painting()

    def on_annotation(self) -> None:
        """Name a background for the strokes to come that no label of an opened segmentation has."""
        controls = self._controls
        opened = notes_of(controls.annotation.value).get("finished")
        if opened and controls.seeds.value is None and controls.target.value != "classes":
            controls.background.number = controls.background.number or 1
            self._brush.fit_background()

    def on_points(self) -> None:
        """Take points for cells."""
        if self._controls.points.value is not None:
            self._controls.target.value = "objects"

    def not_seeds(self, choice: Any) -> None:
        """Let go of seeds that are chosen as something else. The only Labels layer is taken for them until then."""
        if choice.value is not None and choice.value is self._controls.seeds.value:
            self._controls.seeds.value = None

    def not_finished(self, choice: Any) -> None:
        """Likewise let go of an opened segmentation, which is taken for the finished labels until then."""
        if choice.value is self._controls.annotation.value and notes_of(choice.value).get("finished"):
            self._controls.annotation.value = None


def _in_words(letters: str) -> str:
    return ", ".join(_WORDS.get(letter, letter) for letter in letters)
