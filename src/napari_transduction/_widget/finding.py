"""Found cells as clicks: putting them in, the slider that has more or fewer, and removing a false one."""

import numpy as np
from napari.layers import Labels

from .._annotation.points import pixels_under
from .._api.learning import Found
from .._runtime.arrays import Array
from .brush import Brush
from .controller import Controller
from .finds import Find, Finds
from .hints import CLICK_FIRST, count
from .levels import is_lazy
from .notes import note, notes_of
from .world_grid import WorldGrid


class Finding:
    """Each change of the clicks is one undo step of the seeds."""

    def __init__(self, controller: Controller, brush: Brush) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._brush = brush
        self._taught_on: int | None = None
        """The number of images behind the finds, if they were made since these seeds were chosen."""

    @property
    def least_score(self) -> float:
        """The score that a find needs, by the slider."""
        return float(-self._controls.more_finds.value / 100)

    def show_least_score(self, score: float) -> None:
        """Move the slider, and change no click."""
        with self._controls.more_finds.changed.blocked():
            self._controls.more_finds.value = -round(100 * score)

    def on_seeds(self) -> None:
        """Put the slider where it stood for these seeds."""
        self._taught_on = None
        self.describe()
        if (score := notes_of(self._controls.seeds.value).get("least_score")) is not None:
            self.show_least_score(score)

    def describe(self) -> None:
        """Say what to do next."""
        controls = self._controls
        if controls.target.value == "classes":
            controls.found.value = "Paint each texture, then press Save model."
        elif controls.target.value != "objects":
            controls.found.value = CLICK_FIRST
        elif "finds" in notes_of(controls.seeds.value):
            controls.found.value = "Shift-click removes a false find."
        else:
            controls.found.value = "Click about five cells, then press Find the rest."

    def put(self, finds: Finds, frame: int, found: Found) -> None:
        """Replace a frame's earlier finds. Rejected ones stay so."""
        seeds = self._brush.seeds
        old = finds.clicked()
        pairs = zip(found.points.tolist(), found.scores.tolist(), strict=True)
        with self._brush.one_step():
            self._brush.repaint(seeds, finds.index(old), 0)
            rejected = finds.rejected(self._controls.background.number)
            finds.replace([*rejected, *(Find(frame, tuple(pixel), score, 0) for pixel, score in pairs)])
            self._click(finds, below=np.inf, in_use=[0] * len(finds.all))
        self._taught_on = len(found.model.images)
        self._show_count(finds)

    def follow_slider(self) -> None:
        """Click the finds that the slider has let in, and erase those that it has shut out."""
        seeds = self._controls.seeds.value
        if (before := notes_of(seeds).get("least_score")) is None:
            return
        finds = self._in_view(seeds)
        with self._brush.one_step():
            shut_out = [each for each in finds.clicked() if each.score < self.least_score]
            self._brush.repaint(seeds, finds.index(shut_out), 0)
            # A cell that the user has clicked since must not get a second click.
            found = {each.label for each in finds.all}
            in_use = [0 if label in found else label for label in finds.under(self._result())]
            self._click(finds, below=before, in_use=in_use)
        self._show_count(finds)
        self._controller.segment(asked=False)

    def reject_at(self, position: Array) -> None:
        """If the cell at a position of the viewer was found, paint its click as background."""
        seeds = self._brush.seeds
        result = self._result()
        if "finds" not in notes_of(seeds) or result is None or self._controller.viewer.dims.ndisplay == 3:
            return
        grid = WorldGrid.of(result)
        _, pixel = pixels_under(grid.from_viewer(tuple(position), self._controller.viewer)[None], grid.shape)
        finds = self._in_view(seeds)
        false = [each for each in finds.clicked() if each.label in result.data[pixel]]
        self._brush.repaint(seeds, finds.index(false), self._controls.background.number or 0)

    def _click(self, finds: Finds, below: float, in_use: list[int]) -> None:
        """Click each find from the slider's score up to `below`, unless it is painted, accepted or `in_use`."""
        seeds = self._brush.seeds
        taken = np.any([finds.under(seeds), finds.under(self._controls.annotation.value), in_use], axis=0)
        chosen = [at for at, each in enumerate(finds.all) if self.least_score <= each.score < below and not taken[at]]
        labels = dict(zip(chosen, range(first := self._brush.next_label(), first + len(chosen)), strict=True))
        finds.replace(each._replace(label=labels.get(at, each.label)) for at, each in enumerate(finds.all))
        note(seeds, least_score=self.least_score)
        if chosen:
            index = finds.index([finds.all[at] for at in chosen])
            self._brush.repaint(seeds, index, np.resize(list(labels.values()), len(index[0])))
            self._brush.take_next_label()

    def _show_count(self, finds: Finds) -> None:
        number = len(finds.clicked())
        taught = "" if self._taught_on is None else f", as taught on {count(self._taught_on, 'image')}"
        advice = "Shift-click removes a false one." if number else "Ask for more below, or click more cells."
        self._controls.found.value = f"Found {count(number, 'cell')}{taught}. {advice}"

    def _in_view(self, seeds: Labels) -> Finds:
        view = self._controller.builder.view()
        return Finds(seeds, view.axes, view.frame)

    def _result(self) -> Labels | None:
        outputs = self._controller.display.outputs
        return None if outputs is None or outputs.labels is None or is_lazy(outputs.labels) else outputs.labels
