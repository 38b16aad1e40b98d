"""Images that are read from disk: the level in use, and the way from it to full resolution."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels

from .._annotation.checksum import checksum
from .._annotation.request import Incomplete
from .._grid.boxes import Box
from .._runtime.errors import InputError
from .controller import Controller
from .elements import refill
from .levels import INTERACTIVE_PIXELS, PyramidLevel, interactive_level, is_lazy, levels
from .notes import noted
from .outputs import Outputs
from .runner import Job
from .world_grid import WorldGrid

if TYPE_CHECKING:
    from .._blocks.overview import Overview


class MultiscaleActions:
    """The controls for a Dask, Zarr or multiscale image."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._controls = controller.controls
        self._listed: list[tuple[str, int]] = []
        self._overview: tuple[int, Overview] | None = None
        self._detail: tuple[Labels, str, int] | None = None

    def describe(self) -> None:
        """List the image's levels, and say which one is in use."""
        controls = self._controls
        image = self._controls.image.value
        lazy = image is not None and is_lazy(image)
        controls.folds["large"].native.setVisible(lazy)
        controls.level_in_use.native.setVisible(lazy)
        with suppress(InputError):  # the status line reports it
            grid, axes, _ = self._controller.builder.view()
            found = levels(image, axes.letters)
            listed = [(_in_words(level, axes.letters), level.number) for level in found]
            if listed != self._listed:
                self._listed = listed
                refill(controls.level, listed, interactive_level(found, axes.letters).number)
            in_use = next(level for level in found if level.grid.shape == grid.shape)
            if controls.seeds.value is None:
                in_use = found[controls.level.value]
            less = "" if controls.region.value is None else ", or less in a region"
            controls.level_in_use.value = f"Works on {_in_words(in_use, axes.letters)}{less}."

    def refine_view(self) -> None:
        """Solve what is on screen at full resolution, and show its outlines in a layer of their own."""
        outputs = self._outputs(self.refine_view)
        if outputs is None:
            return
        grid = WorldGrid.of(outputs.image)
        region = self._in_view(outputs)
        axes = replace(outputs.axes, shape=grid.shape)
        box = axes.box(self._controller.builder.view().frame, region)
        self._start(
            outputs,
            lambda overview, progress, cancel: overview.refine(region, progress=progress, cancel=cancel),
            lambda labels: self._show_detail(outputs, np.array(axes.expand(labels)), grid.crop(box)),
            "Cancelled.",
        )

    def export(self, path: str | Path) -> None:
        """Solve the frame in view at full resolution, block by block, into an OME-Zarr."""
        outputs = self._outputs(lambda: self.export(path))
        if outputs is None:
            return
        grid = WorldGrid.of(outputs.image)
        axes = outputs.axes
        unit = grid.units[axes.space[-1]]
        translation = grid.to_world([unit] * len(grid.shape))[list(axes.space), -1].tolist()
        length_unit = str(unit) if str(unit.dimensionality) == "[length]" else None
        self._start(
            outputs,
            lambda overview, progress, cancel: overview.export(
                path,
                scale=grid.spacing(axes),
                translation=translation,
                unit=length_unit,
                progress=progress,
                cancel=cancel,
            ),
            lambda _: self._controller.status.say(f"Exported the labels to {Path(path).name}."),
            "Cancelled. Export to the same name to go on from here.",
        )

    def _outputs(self, again: Callable[[], None]) -> Outputs | None:
        """Return the result to go on from. If it has to be solved first, do it `again` then."""
        controller = self._controller
        outputs = self._controller.display.outputs
        if controller.postponed(again, update=True):
            return None
        if outputs is None or outputs.answer is None or outputs.answer.frame != controller.builder.view().frame:
            raise Incomplete("Segment this view first.")
        if outputs.has_edits(outputs.answer.frame):
            raise InputError("Edits of the result cannot be taken to full resolution. Paint them as seeds instead.")
        return outputs

    def _start(
        self,
        outputs: Outputs,
        work: Callable[["Overview", Callable[[float], None], threading.Event], Any],
        show: Callable[[Any], None],
        cancelled: str,
    ) -> None:
        from .._annotation.full_size import overview_of

        controller = self._controller
        answer = outputs.answer
        serial = outputs.serial
        assert answer is not None
        assert controller.display.shown is not None
        full = controller.display.shown.freeze_finest()

        def run(job: Job) -> Iterator[Any]:
            if self._overview is None or self._overview[0] != serial:
                self._overview = None
                overview = overview_of(
                    answer, full, INTERACTIVE_PIXELS, lambda share: job.progress(0.1 * share), job.cancel
                )
                self._overview = serial, overview
            yield work(self._overview[1], lambda share: job.progress(0.1 + 0.9 * share), job.cancel)

        controller.status.say("Solving at full resolution.")
        controller.start(Job(run, show, lambda error: controller.status.report(error, cancelled), long=True))

    def _in_view(self, outputs: Outputs) -> Box:
        viewer = self._controller.viewer
        grid = WorldGrid.of(outputs.image)
        if viewer.dims.ndisplay == 3:
            raise Incomplete("Show one slice to refine it, or export the whole volume.")
        camera = viewer.scene.camera
        corners = np.tile(viewer.dims.point, (4, 1))
        reach = np.array(viewer.canvas.viewbox_size(viewer.layers)) / 2 / camera.zoom
        corners[:, list(viewer.dims.displayed)] = camera.center[-2:] + reach * [(-1, -1), (-1, 1), (1, -1), (1, 1)]
        pixels = np.round([grid.from_viewer(corner, viewer) for corner in corners]).astype(int)
        low, high = pixels.min(axis=0).clip(0, grid.shape), (pixels.max(axis=0) + 1).clip(0, grid.shape)
        return tuple(slice(int(low[axis]), int(high[axis])) for axis in outputs.axes.space)

    def _show_detail(self, outputs: Outputs, labels: Any, grid: WorldGrid) -> None:
        controller = self._controller
        with controller.display.own_change():
            if self._detail is not None:
                layer, name, written = self._detail
                untouched = layer.name == name and checksum(layer.data) == written and layer.features.empty
                if layer in controller.viewer.layers and untouched:
                    controller.display.remove([layer])
            name = f"{outputs.image.name} at full resolution"
            layer = Labels(labels, name=name, opacity=1, metadata=noted(output=True), **grid.placement)
            layer.contour = 2
            controller.display.add_under_seeds(layer)
            self._detail = layer, layer.name, checksum(labels)
        controller.status.say("The outlines show this view at full resolution.")


def _in_words(level: PyramidLevel, letters: str) -> str:
    return f"level {level.number}: {'×'.join(map(str, level.grid.shape))}, {level.bytes_needed(letters) / 1e9:.2g} GB"
