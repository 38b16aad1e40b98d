"""What a job is asked, and what it answers. Both are frozen, so they can cross threads."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from .._api.settings import Settings
from .._grid.boxes import Box, extent, whole
from .._grid.lazy import LazyArray
from .._grid.runs import Runs
from .._paper.result import Segmentation
from .._priors.user import UserPrior, integer_full_scale
from .._runtime.arrays import Array, Floats
from .._runtime.errors import InputError
from .lazy_image import LazyImage
from .loops import Loop
from .points import seeds_from_points


class Incomplete(InputError):
    """The user has not painted or chosen enough yet, which is no fault."""


@dataclass(frozen=True, eq=False)
class Clicks:
    """Clicks on the image's grid, with all its axes."""

    positions: Array
    labels: Array


@dataclass(frozen=True, eq=False)
class Accepted:
    """The finished labels."""

    labels: LazyArray
    numbers: Mapping[int, int]
    """The accepted object that each of these painted labels adds to."""
    clicks: tuple[tuple[int, ...], ...] = ()
    """A seed pixel of each object that was accepted from seeds, as its frame followed by its place in space."""
    locked: frozenset[int] = frozenset()
    """The objects that keep exactly their pixels."""


@dataclass(frozen=True, eq=False)
class Request:
    """Everything that decides a result."""

    image: LazyImage
    settings: Settings
    seeds: LazyArray | None = None
    points: Clicks | None = None
    mask: LazyArray | None = None
    prior: UserPrior | None = None
    """Of lazy arrays: planes of scores, or one label image."""
    refine: bool = False
    """Whether the prior's label image is a rough mask, to be given to `refine`."""
    carried_from: int | None = None
    """The frame that the prior's labels belong to, if that is not the first of `frames`."""
    frames: tuple[int, ...] = (0,)
    """The first is segmented, and its labels are carried through the others."""
    region: Box | None = None
    """In a frame's space. A side without ends is fitted round the seeds."""
    grow: bool = True
    complete: tuple[tuple[int, int, int], ...] = ()
    """The frame, spatial axis and index of each fully labelled slice."""
    accepted: Accepted | None = None
    loops: tuple[Loop, ...] = ()

    @property
    def has_scores(self) -> bool:
        """Whether there is a prior of scores, whose planes fix the labels."""
        return self.prior is not None and bool(self.prior.scores)

    @property
    def labels_are_classes(self) -> bool:
        """Whether a label names a kind of pixel rather than one object."""
        return self.settings.target == "classes" or self.has_scores

    def read(self, source: LazyArray, frame: int, region: Box) -> Array:
        """Read a region of one frame of the seeds, the mask or a prior."""
        axes = self.image.axes
        block = source[axes.box(frame, region)]
        if block.ndim > len(axes.shape):  # a mask that was saved in colour
            block = block.max(axis=-1)
        return axes.squeeze(block)

    def read_prior(self, frame: int, region: Box) -> UserPrior | None:
        """Read a region of one frame of the prior."""
        if self.prior is None:
            return None
        prior = self.prior.map(lambda each: self.read(each, frame, region))
        if self.has_scores and (scores := self.prior.scores[0]).in_memory and scores.dtype in (np.uint8, np.uint16):
            # A faint region alone would not show that the scores fill the range of their type.
            highest = int(scores.source.max())
            return replace(prior, full_scale=integer_full_scale(highest, highest))
        return prior

    def complete_in(self, frame: int, region: Box) -> list[tuple[int, int]]:
        """Return the axis and the index within a region of each fully labelled slice."""
        return [
            (axis, index - region[axis].start)
            for at, axis, index in self.complete
            if at == frame and region[axis].start <= index < region[axis].stop
        ]

    def read_seeds(self, frame: int, region: Box | None = None) -> Array:
        """Return the strokes and the clicks in a region of one frame."""
        axes = self.image.axes
        region = region or whole(axes.frame_shape)
        seeds = np.zeros(extent(region), np.uint16) if self.seeds is None else self.read(self.seeds, frame, region)
        if self.points is None:
            return seeds
        positions = self.points.positions
        labels = self.points.labels
        if axes.time is not None:
            now = np.floor(positions[:, axes.time] + 0.5) == frame
            positions = positions[now]
            labels = labels[now]
        return seeds_from_points(positions[:, axes.space] - [side.start for side in region], seeds, labels=labels)


@dataclass(frozen=True, eq=False)
class Answer:
    """The labels of a region of one frame. A provisional answer has nothing else."""

    request: Request
    frame: int
    region: Box
    labels: Array
    result: Segmentation | None = None
    table: dict[str, Array] = field(default_factory=dict)
    probabilities: dict[int, Floats] = field(default_factory=dict)
    """Each label's plane, if there are few labels."""
    carried_from: int | None = None
    """The frame whose labels were the prior."""
    image: Array | None = None
    """The pixels that were segmented."""
    fingerprint: object = None
    """Of the inputs that it was solved from."""
    numbers: Mapping[int, int] | None = None
    """The accepted object that each of these labels adds to, or None if the region holds no accepted object."""
    split: tuple[int, ...] = ()
    """The accepted objects that the labels take pixels from."""
    erased: Runs | None = None
    """True at the accepted pixels that are painted out, if any are."""
