"""Strokes on classes as examples for the classifier."""

from collections.abc import Sequence
from typing import NamedTuple

from ..method import Piece
from .examples import Examples, Lesson
from .standard import Standard
from .viewpoint import Viewpoint

# Strokes lie on the larger instances of a class, so they are also described in a view that is so much smaller.
_REDUCTION = 2.0
_REDUCED_WEIGHT = 0.7


class Strokes(NamedTuple):
    """The examples under an image's strokes, in its view and in a reduced one."""

    examples: Examples
    reduced: Examples

    @classmethod
    def under(cls, viewpoint: Viewpoint, piece: Piece) -> "Strokes":
        """Describe the seeds of a piece of an image."""
        return cls(*(Examples.under(each.view(piece), piece.seeds) for each in (viewpoint, reduced_from(viewpoint))))

    @classmethod
    def joined(cls, parts: Sequence["Strokes"]) -> "Strokes":
        """Join the strokes of several boxes of one image."""
        return cls(*map(Examples.joined, zip(*parts, strict=True)))

    def lesson(self, standard: Standard) -> Lesson:
        """Join the two, given the standard of the first."""
        reduced = Standard.of(self.reduced.sample).moved(Standard.of(self.examples.sample), standard)
        lessons = (self.examples.lesson(standard), self.reduced.lesson(reduced, _REDUCED_WEIGHT))
        return Lesson.joined(lessons)


def reduced_from(viewpoint: Viewpoint) -> Viewpoint:
    """Give the viewpoint of the reduced view."""
    return viewpoint._replace(zoom=_REDUCTION * viewpoint.zoom)
