"""Saving the labels and their measurements from the dock."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .._annotation.measure import measure_labels
from .._annotation.request import Incomplete
from .._files.table_csv import write_csv
from .._runtime.errors import Cancelled
from .accepting import Accepting
from .controller import Controller
from .current_labels import CurrentLabels
from .hints import NO_LABELS, count
from .runner import Job
from .writers import write_labels


class Exporting:
    """Writes what the list of labels shows."""

    def __init__(self, controller: Controller, accepting: Accepting) -> None:
        self._controller = controller
        self._accepting = accepting

    def save_labels(self, path: str | Path) -> None:
        """Segment and accept anything that waits, and write the finished labels in the format that the name gives."""
        self._accepting.finish_then(partial(self._save_labels, path))

    def _save_labels(self, path: str | Path) -> None:
        layer = self._controller.controls.annotation.value
        if layer is None:
            raise Incomplete(NO_LABELS)
        written = write_labels(path, layer)
        self._controller.status.say(f"Saved '{layer.name}' as {', '.join(Path(file).name for file in written[:3])}.")

    def save_measurements(self, path: str | Path) -> None:
        """Write a row for each label of each frame, accepted or not, as CSV."""
        controller = self._controller
        if controller.postponed(partial(self.save_measurements, path), update=True):
            return
        current = CurrentLabels.of(controller)
        if current.finished is None and current.result is None:
            raise Incomplete(NO_LABELS)
        image = controller.controls.image.value.name

        def done(rows: int) -> None:
            controller.status.say(f"Saved {count(rows, 'row')} as {Path(path).name}.")

        job = Job(partial(_write_table, current, image, Path(path)), done, controller.status.report, long=True)
        controller.start(job, if_slow="Measuring…")


def _write_table(current: CurrentLabels, image: str, path: Path, job: Job) -> Iterator[int]:
    """Measure and write. Yield the number of rows."""
    axes = current.axes
    columns: dict[str, list[object]] = {}
    for frame in range(axes.frame_count):
        if job.cancel.is_set():
            raise Cancelled
        labels, painted_as = current.read(frame)
        if columns and not labels.any():
            continue
        table = measure_labels(
            labels, current.channels(frame), spacing=np.ones(labels.ndim).tolist(), pixel_size=current.pixel_size
        )
        numbers = table.pop("label").tolist()
        first: dict[str, list[object]] = {"image": [image] * len(numbers)}
        if axes.time is not None:
            first["frame"] = [frame] * len(numbers)
        first |= {"label": numbers, "name": [current.name_of(number, painted_as) for number in numbers]}
        first |= {name: table.pop(name).tolist() for name in ("pixels", "size")}
        first["unit"] = [current.unit] * len(numbers)
        # The command's `centroid_` columns are in physical units, and tables get pooled.
        table = {name.replace("centroid_", "pixel_"): column for name, column in table.items()}
        for name, column in (first | {name: column.tolist() for name, column in table.items()}).items():
            columns.setdefault(name, []).extend(column)
        job.progress((frame + 1) / axes.frame_count)
    write_csv(path, columns, overwrite=True)  # the dialog has asked
    yield len(columns["label"])
