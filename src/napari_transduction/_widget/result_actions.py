"""Checking a result, and keeping how it was made."""

from dataclasses import replace
from pathlib import Path

from qtpy.QtWidgets import QApplication

from .._annotation.measure import least_certain_place
from .._annotation.request import Answer, Incomplete
from .._api.settings import Settings
from .controller import Controller
from .hints import NO_RESULT
from .layer_request import contrast_windows
from .runner import Job
from .script import as_python


class ResultActions:
    """The actions that follow a result."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._visited: list[tuple[int, ...]] = []
        self._visited_in = 0
        """The serial number of the answer that those places are in."""

    def go_to_least_certain(self) -> None:
        """Move the view to where the result is least sure. On the same result, go on to the next such place."""
        controller = self._controller
        outputs = self._controller.display.outputs
        if controller.postponed(self.go_to_least_certain):
            return
        if outputs is None or outputs.answer is None or outputs.answer.result is None:
            raise Incomplete(NO_RESULT)
        answer = outputs.answer
        result = outputs.answer.result
        if self._visited_in != outputs.serial:
            self._visited = []
            self._visited_in = outputs.serial
        spacing = answer.request.image.spacing
        skip = tuple(self._visited)
        controller.start(
            Job(
                lambda job: [least_certain_place(result, spacing=spacing, skip=skip)],
                lambda place: self._go_to(answer, place),
                controller.status.report,
            )
        )

    def _go_to(self, answer: Answer, place: tuple[int, ...]) -> None:
        assert answer.result is not None
        self._visited.append(place)
        display = self._controller.display
        assert display.outputs is not None
        pixel = display.go_to(answer.frame, [at + side.start for at, side in zip(place, answer.region, strict=True)])
        display.centre_on(display.outputs.grid, pixel)
        display.show_ring(pixel)
        self._controller.status.say(
            f"The confidence in the ring is {answer.result.confidence[place]:.2f}. "
            "Paint there, or press again for the next place."
        )

    def copy_as_python(self) -> None:
        """Put a script for the result, or for the controls if they have moved on, on the clipboard."""
        controller = self._controller
        clipboard = QApplication.clipboard()
        assert clipboard is not None
        layer_request = None if controller.stale else controller.display.shown
        outputs = controller.display.outputs
        answer = None if outputs is None else outputs.answer
        if (
            layer_request is not None
            and layer_request.region is not None
            and answer is not None
            and len(answer.request.frames) == 1
        ):
            layer_request = replace(
                layer_request, region=answer.region, grow=False
            )  # it may have grown over several strokes
        clipboard.setText(as_python(layer_request or controller.builder.build()))
        what = "this result again" if layer_request else "what Segment would give now"
        controller.status.say(f"Copied. Paste it into napari's console to get {what}.")

    def save_settings(self, path: str | Path) -> None:
        """Write the settings to a file that the command line reads too."""
        controls = self._controls
        settings = controls.settings()
        if controls.window.value and controls.image.value is not None:
            settings = replace(settings, window=contrast_windows([controls.image.value])[0])
        settings.save(path)
        self._controller.status.say(f"Saved the settings as {Path(path).name}.")

    def load_settings(self, path: str | Path) -> None:
        """Set the controls from a file. Its intensity window becomes the image's contrast limits."""
        controls = self._controls
        settings = Settings.load(path)
        if settings.window is not None:
            if controls.image.value is None:
                raise Incomplete("Choose the image first: these settings set its contrast limits.")
            controls.image.value.contrast_limits = settings.window
        controls.window.value = settings.window is not None
        controls.apply(settings)
        self._controller.changed()
