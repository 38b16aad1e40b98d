"""The choice of channels and zoom under which an image is described."""

from typing import NamedTuple

import numpy as np

from ..._grid.boxes import Box
from ..._grid.image import TOO_LARGE
from ..._runtime.arrays import Array, Floats
from ..._runtime.blas import serial_blas
from ..._runtime.memory import require_memory
from ..intensity import IntensityScale
from ..method import Piece
from .view import View

#: What a view takes for each of its pixels, with its classifier's scores.
BYTES_PER_PIXEL = 100
_KEPT_VIEWS = 3
# Values further than this from the taught range are all alike.
_REACH = 8


class Conversion(NamedTuple):
    """An affine map from the features of one intensity scale to those of another, and the latter's directions."""

    matrix: Floats
    offset: Floats
    directions: Floats

    @classmethod
    def between(cls, own: IntensityScale, low: Array, span: Array, mixing: Floats, directions: Floats) -> "Conversion":
        """Convert to channels that are stretched by `low` and `span`, and then mixed."""
        # A constant channel has an infinite span.
        gains = np.where(np.isfinite(own.span), own.span, 0) / span
        matrix = (mixing * gains.clip(max=1e6)) @ np.linalg.pinv(own.mixing.astype(np.float64))
        offset = mixing @ ((own.low - low) / span).clip(-1e6, 1e6)
        return cls(matrix.astype(np.float32), offset.astype(np.float32), directions)


class Viewpoint(NamedTuple):
    """A view's zoom, and its channels if those are not the image's own features."""

    zoom: float = 1.0
    conversion: Conversion | None = None

    def view(self, piece: Piece) -> View:
        """Describe a piece of an image. It remembers its latest views."""
        views = piece.prepared.views
        key = (self.zoom, piece.starts, *(each.tobytes() for each in self.conversion or ()))
        view = views.pop(key, None) or self.view_of_box(piece, tuple(slice(0, n) for n in piece.prepared.shape))
        views[key] = view
        for old in list(views)[:-_KEPT_VIEWS]:
            del views[old]
        return view

    @serial_blas()
    def view_of_box(self, piece: Piece, box: Box) -> View:
        """Describe a box of a piece."""
        prepared = piece.prepared
        channels = prepared.features[:, *box]
        enlargement = min(self.zoom, 1) ** -2
        require_memory(int((BYTES_PER_PIXEL + 6 * len(channels)) * channels[0].size * enlargement), TOO_LARGE)
        directions = prepared.scale.directions
        if self.conversion is not None:
            matrix, offset, directions = self.conversion
            channels = np.tensordot(matrix, channels, 1)
            channels += offset[:, None, None, None]
            channels.clip(-_REACH, _REACH, out=channels)
        leading = channels if len(channels) <= 3 else np.tensordot(directions, channels, 1)
        mask = None if prepared.mask is None else prepared.mask[box]
        starts = tuple(start + part.start for start, part in zip(piece.starts, box, strict=True))
        return View(channels, leading, prepared.spacing, mask, self.zoom, starts)
