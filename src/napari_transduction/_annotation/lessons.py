"""One frame and its labels as a lesson for a model, and a model's answer for it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._api.learning import Found, find_the_rest, learn
from .._api.model import Model
from .._api.segmenter import segment
from .._grid.boxes import whole
from .._runtime.arrays import Array
from .._runtime.memory import require_memory
from .request import Request
from .session import BYTES_PER_PIXEL

Progress = Callable[[float], None]


@dataclass(frozen=True, eq=False)
class Lesson:
    """The first frame of a request's image, with what the user has said of it. Arrays lie in the frame's space."""

    request: Request
    spacing: tuple[float, ...] | None
    """None if the image is not calibrated, so that a model estimates its scale."""
    seeds: Array
    accepted: Array | None
    rejected: Array
    """An (N, ndim) array with a pixel in each false find."""

    @property
    def is_empty(self) -> bool:
        """Whether the user has said nothing."""
        return not (self.seeds.any() or len(self.rejected) or (self.accepted is not None and self.accepted.any()))

    def find(self, model: Model | None, progress: Progress, cancel: threading.Event) -> Found:
        """Teach a model of objects this image too, and find the objects that are not labelled yet."""
        background = (model and model.background) or 1
        # The numbers of objects mean nothing to a model, so they make way for its background's.
        examples = np.where(self.seeds != 0, self.seeds.astype(np.int64) + background, 0)
        if self.request.settings.background:
            examples[self.seeds == self.request.settings.background] = background
        if self.accepted is not None:
            taken = (self.accepted != 0) & (examples == 0)
            examples[taken] = self.accepted[taken].astype(np.int64) + max(int(examples.max()), background)
        return find_the_rest(
            seeds=examples,
            background=background,
            rejected=self.rejected,
            model=model,
            progress=progress,
            cancel=cancel,
            **self._read(),
        )

    def teach_classes(self, model: Model | None, progress: Progress, cancel: threading.Event) -> Model:
        """Teach a model of classes this image too. An image with no labels teaches nothing."""
        examples = self.seeds if self.accepted is None else np.where(self.seeds != 0, self.seeds, self.accepted)
        if model is not None and not examples.any():
            return model
        facts = self._read()
        return learn(
            [facts.pop("image")],
            [examples],
            masks=[facts.pop("mask")],
            target="classes",
            background=self.request.settings.background,
            model=model,
            progress=progress,
            cancel=cancel,
            **facts,
        )

    def classify(self, model: Model, progress: Progress, cancel: threading.Event) -> Array:
        """Give the labels that a model of classes predicts, with no seeds."""
        return segment(seeds=None, prior=model, progress=progress, cancel=cancel, **self._read()).labels

    def _read(self) -> dict[str, Any]:
        request = self.request
        frame = request.frames[0]
        everything = whole(self.seeds.shape)
        require_memory(BYTES_PER_PIXEL / 3 * self.seeds.size, "Make the seeds on a coarser level.")
        image, channel_axis = request.image.read(frame, everything)
        mask = None if request.mask is None else request.read(request.mask, frame, everything)
        return {"image": image, "channel_axis": channel_axis, "spacing": self.spacing, "mask": mask}
