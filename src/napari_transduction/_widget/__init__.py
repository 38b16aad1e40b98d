"""Everything that touches napari or Qt."""

from .._extras import require_napari

require_napari()
