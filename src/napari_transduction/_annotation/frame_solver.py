"""One region of one frame, read and ready for seeds."""

import time
from functools import cached_property
from typing import Any

import numpy as np

from .._api.refine import refine
from .._api.segmenter import Segmenter
from .._paper.kernel import Kernel
from .._paper.result import Segmentation
from .._priors.user import SurePrior
from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError
from .preview import PREVIEW_PIXELS, Preview
from .request import PriorKind
from .timelapse import Thumbnail

# A preview pays for more pixels than this, or if the last solve took more seconds than this.
PREVIEW_ABOVE = 1_500_000
_SLOW = 0.2


class FrameSolver:
    """Keeps all that depends on the pixels alone. `facts` are the `channel_axis`, `spacing` and `mask` of `segment`."""

    def __init__(self, image: Array, kernel: Kernel | None, **facts: Any) -> None:
        self.image = image
        self._kernel = kernel
        self._facts = facts
        self.mask: Bools | None = facts["mask"]
        self._preview: Preview | None = None
        self._seconds = 0.0

    @cached_property
    def thumbnail(self) -> Thumbnail:
        """What labels are carried into this frame by, and out of it."""
        return Thumbnail.of(self.image, self._facts["channel_axis"], self._facts["spacing"])

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter(self.image, kernel=self._kernel, **self._facts)

    def preview(self, seeds: Array, kind: PriorKind, planes: list[Array], **options: Any) -> Array | None:
        """Return rough labels, if the exact ones will take long enough for that to help."""
        slow = seeds.size > PREVIEW_ABOVE or (self._seconds > _SLOW and seeds.size > 3 * PREVIEW_PIXELS)
        if not slow or kind == "rough mask":
            return None
        try:
            self._preview = self._preview or Preview(self.image, **self._facts)
            return self._preview.labels(seeds, **options | _prior(kind, list(map(self._preview.sample, planes))))
        except InputError:
            # A thin mask can vanish on the coarse grid. If the fault is real, the exact solve reports it.
            return None

    def segment(self, seeds: Array, kind: PriorKind, planes: list[Array], **options: Any) -> Segmentation:
        """Solve exactly, with `planes` as the prior if there are any."""
        if kind == "rough mask":
            return refine(self.image, planes[0], progress=options["progress"], cancel=options["cancel"], **self._facts)
        segmenter = self._segmenter
        began = time.perf_counter()
        result = segmenter.segment(seeds, **options | _prior(kind, planes))
        self._seconds = time.perf_counter() - began
        if self._preview is not None:
            self._preview.settle(result.labels)
        return result


def _prior(kind: PriorKind, planes: list[Array]) -> dict[str, Any]:
    if not planes:
        return {}
    return {"prior": SurePrior(planes[0]) if kind == "labels" else planes[0] if kind == "plane" else np.stack(planes)}
