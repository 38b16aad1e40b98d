"""Find objects like those that a model was taught, as a click and a score for each."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..._runtime.arrays import Array, Floats, Integers
from ..method import Piece, Sample
from .adaptation import Adaptation, adapted, known_zoom
from .centres import LEAST_SCORE, Centres
from .examples import Lesson, pooled
from .exemplars import SIZE, sizes_of, zoom_for
from .scorer import Scorer
from .standard import Standard
from .teaching import Teaching
from .view import Layout
from .viewpoint import Viewpoint

#: Finds with at least this score are taken for objects.
LIKELY = 0.5
# Objects may be so many times as large as the taught ones. Another size must show this many times more of them clearly.
_FACTORS = (1, 0.5, 2)
_ZOOM_MARGIN = 3
_JUDGED_PIXELS = 448**2
_ZOOM_ROUNDS = 3
# A zoom that is within this factor of the one that the finds call for is kept.
_ZOOM_TOLERANCE = 1.3


class Finds(NamedTuple):
    """A pixel in each object, as (N, 3), and a score from 0 to 1."""

    pixels: Integers
    scores: Floats


class Finder(NamedTuple):
    """A classifier of the parts of objects, fitted for one image. It can be pickled."""

    viewpoint: Viewpoint
    scorer: Scorer

    @classmethod
    def fit(cls, teaching: Teaching, sample: Sample, adaptation: Adaptation | None = None) -> "Finder":
        """Fit a model's lessons to an image, whose `adaptation` may be known."""
        viewpoint, standard, *_ = adaptation or adapted_to_objects(teaching, sample)
        layouts, samples = zip(*sample.survey(functools.partial(_sample, viewpoint)), strict=True)
        return cls(viewpoint, Scorer.fit([teaching.lesson], layouts[0], pooled(samples), standard))

    def find(self, piece: Piece, background_index: int) -> Finds:
        """Find the objects that hold no seed. One of the background in an object's core rules it out."""
        view = self.viewpoint.view(piece)
        found = Centres.of(self.scorer, view)
        pixels = view.image_pixels(found.points)
        kept = piece.seeds[pixels] == 0
        if piece.prepared.mask is not None:
            kept &= piece.prepared.mask[pixels]
        if piece.seeds.any():
            seeded = np.nonzero(piece.seeds)
            labels = piece.seeds[seeded]
            points = view.points_under(seeded)
            depths = found.depth[points]
            # Weak maxima within a clicked object are parts of it, and must not take its click from the strong one.
            for least in (LEAST_SCORE, LIKELY):
                basins = found.basins(least)
                own = basins[points]
                core = depths > 0.5 * np.append(0, found.depth[found.points])[own]
                claims = core & (labels == background_index)
                objects = np.setdiff1d(labels, [background_index])
                claims[np.ravel(ndimage.maximum_position(depths, labels, objects)).astype(int)] = True
                kept &= ~np.isin(basins[found.points], own[claims & (own > 0)])
        return Finds(np.transpose(pixels)[kept], found.scores[kept])

    def sizes(self, piece: Piece) -> Array:
        """Measure the objects that are found in a piece, in the image's finest pixels."""
        view = self.viewpoint.view(piece)
        return self.viewpoint.zoom * sizes_of(Centres.of(self.scorer, view).basins(LIKELY), view.finite_spacing)


def adapted_to_objects(teaching: Teaching, sample: Sample) -> Adaptation:
    """Adapt to an image. Without the size of its pixels, the zoom follows the size of the objects that are found."""
    if (known := known_zoom(teaching, sample.pixel_size)) is not None:
        return adapted(teaching, sample, known)
    taught = float(np.median([each.zoom for each in teaching.images]))
    adaptation = adapted(teaching, sample, taught)
    if not adaptation.as_taught:
        zooms = [zoom_for(SIZE * taught * factor) for factor in _FACTORS]
        clear, possible = np.sum(sample.survey(functools.partial(_counts, teaching.lesson, adaptation, zooms)), 0).T
        ratings = (clear + 1) * np.square(clear / np.maximum(possible, 1))
        ratings[0] *= _ZOOM_MARGIN
        if ratings.argmax():
            adaptation = adapted(teaching, sample, zooms[ratings.argmax()])
    for _ in range(_ZOOM_ROUNDS):
        sizes = np.concatenate(sample.survey(Finder.fit(teaching, sample, adaptation).sizes))
        zoom = adaptation.viewpoint.zoom
        # Weighted by their areas, a few specks do not outvote the objects.
        wanted = zoom_for(np.quantile(sizes, 0.5, weights=sizes**2, method="inverted_cdf")) if len(sizes) else zoom
        if max(wanted / zoom, zoom / wanted) < _ZOOM_TOLERANCE:
            break
        adaptation = adapted(teaching, sample, wanted)
    return adaptation


def _counts(lesson: Lesson, adaptation: Adaptation, zooms: list[float], piece: Piece) -> list[tuple[int, int]]:
    """Count the clear and the possible objects in the middle of a piece, at each zoom."""
    box = piece.middle(_JUDGED_PIXELS * max(zooms[0], 1) ** 2)
    views = (adaptation.viewpoint._replace(zoom=zoom).view_of_box(piece, box) for zoom in zooms)
    return [
        Centres.of(Scorer.fit([lesson], view.layout, view.sample, Standard.of(view.sample)), view).counts()
        for view in views
    ]


def _sample(viewpoint: Viewpoint, piece: Piece) -> tuple[Layout, Floats]:
    view = viewpoint.view(piece)
    return view.layout, view.sample
