"""A prior of the user's, on the coarse grid and in blocks, read in the same way in both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._grid.boxes import Box
from .._paper.design import Design, Prior
from .._paper.result import Segmentation
from .._priors.user import DEFAULT_WEIGHT, Opinion, SurePrior, full_scale, read_prior
from .._runtime.arrays import Array, Bools, Integers
from .coarse_result import MOST_PLANES, number
from .downsampler import Downsampler
from .sources import Piece, Source
from .workers import Progress


class LocalOpinion(NamedTuple):
    """A prior in one block, with labels numbered as in the whole job."""

    opinion: Opinion
    #: False where a stroke overturned it on the coarse grid; that stroke may lie in another block.
    standing: Bools
    #: Where it favours a label that the coarse grid did not show.
    news: Bools

    def on(self, design: Design, mask: Bools | None, *, weighed: bool) -> Prior:
        """Keep the design's free pixels, at the default weight unless it is to be `weighed` afterwards."""
        weight = DEFAULT_WEIGHT * getattr(design.graph, "stiffness", 1.0)
        return self.opinion.on(design.free(mask), weight if weighed else self.standing * np.float32(weight))


@dataclass(frozen=True)
class Form:
    """How some arrays make up a prior."""

    #: One label image, not scores.
    sure: bool = False
    #: The label of each plane, or None for one plane or stack.
    labels: list[int] | None = None
    #: Whether scores run to 1 or to 255 is decided once, since a block may hold only low ones.
    full: float = 1

    def assemble(self, parts: list[Array]) -> Any:
        """Give the prior as `segment` takes it."""
        if self.sure:
            return SurePrior(parts[0])
        parts = [part / np.float32(self.full) for part in parts]
        return parts[0] if self.labels is None else dict(zip(self.labels, parts, strict=True))


@dataclass(frozen=True)
class Reading:
    """How a job with these `painted` labels and this `background` reads a prior."""

    form: Form
    painted: Array
    background: int | None

    def opinion(self, parts: list[Array], shape: tuple[int, ...], values: Array) -> Opinion:
        """Read any part of the prior, with its labels numbered by their place in the job's `values`."""
        own = read_prior(self.form.assemble(parts), self.painted, self.background, shape)
        return Opinion(values, own.scores, np.insert(number(own.label_values, values), 0, 0).take(own.labels))


@dataclass(frozen=True)
class PriorPieces:
    """One block's part of a `TiledPrior`."""

    parts: list[Piece]
    reading: Reading

    def read(self, values: Array, answer: Integers, favoured: Integers) -> LocalOpinion:
        """Read the prior, given the coarse `answer` and the label that the coarse prior `favoured` at each pixel."""
        opinion = self.reading.opinion([part.read() for part in self.parts], answer.shape, values)
        best = opinion.favourite().reshape(answer.shape)
        finer = best != favoured
        chosen = best == answer
        return LocalOpinion(opinion, standing=finer | chosen, news=(best > 0) & finer & ~chosen)


@dataclass(frozen=True)
class TiledPrior:
    """A surveyed prior."""

    sources: list[Source]
    reading: Reading
    #: Each source on the coarse grid.
    coarse: list[Array]
    #: A label image's values, of which small objects may be missing from the coarse grid.
    values: Array
    digest: str

    def favoured(self, values: Array, shape: tuple[int, ...]) -> Integers:
        """Number the label that it favours at each coarse pixel."""
        return self.reading.opinion(self.coarse, shape, values).favourite().reshape(shape)

    def pieces(self, region: Box) -> PriorPieces:
        """Name one block's part."""
        return PriorPieces([source.piece(region) for source in self.sources], self.reading)


@dataclass(frozen=True)
class PlacedPrior:
    """A prior whose arrays are on the image's grid, and not yet read."""

    sources: list[Source]
    form: Form

    @classmethod
    def of(cls, prior: Any, place: Callable[..., Source]) -> "PlacedPrior":
        """Take a prior in any form that `segment` takes."""
        if isinstance(prior, Segmentation):
            labels = prior.label_values.tolist()
            few = len(labels) <= MOST_PLANES and 0 not in labels
            prior = {label: prior.probability(label) for label in labels} if few else SurePrior(prior.labels)
        if isinstance(prior, SurePrior):
            return cls([place("prior", prior.labels)], Form(sure=True))
        if isinstance(prior, Mapping):
            return cls([place("prior", plane) for plane in prior.values()], Form(labels=list(prior)))
        return cls([place("prior", prior, stack=True)], Form())

    @property
    def planes(self) -> int:
        """How many planes of scores it has."""
        return 0 if self.form.sure else sum(1 if s.stack_axis is None else s.array.shape[0] for s in self.sources)

    def survey(self, survey: Downsampler, painted: Array, background: int | None, progress: Progress) -> TiledPrior:
        """Read through it, for a job with these `painted` labels."""
        form = self.form
        sources = self.sources
        count = len(self.sources)
        if form.sure:
            labels, values, digest = survey.sample("prior", sources[0], progress)
            return TiledPrior(sources, Reading(form, painted, background), [labels], values, digest)
        scans = [survey.scores(each, progress.stage(i / count, (i + 1) / count)) for i, each in enumerate(sources)]
        if rows := [row for scan in scans for row in scan.extremes]:
            form = replace(form, full=full_scale([np.resize(row, max(map(len, rows))) for row in rows]))
        coarse = [
            scan.values[0] if each.stack_axis is None else scan.values
            for scan, each in zip(scans, sources, strict=True)
        ]
        digest = " ".join(scan.digest for scan in scans)
        return TiledPrior(sources, Reading(form, painted, background), coarse, np.zeros(0, np.uint64), digest)
