"""One region of one frame, read and ready for seeds. The widget and scripts solve every frame through it."""

import time
from collections.abc import Sequence
from functools import cached_property

from .._api.enclosures import Boxes
from .._api.options import SolveKeywords
from .._api.refine import refine
from .._api.segmenter import Segmenter
from .._paper.kernel import Kernel
from .._paper.result import Segmentation
from .._priors.user import UserPrior
from .._runtime.arrays import Array, Bools
from .._runtime.errors import InputError
from .checksum import checksum
from .latest import Latest
from .motion import CentredFrame, anchored
from .preview import Preview

# A preview pays above this many pixels, or above fewer if the last solve took more than so many seconds.
PREVIEW_ABOVE = 1_500_000
_PREVIEW_IF_SLOW_ABOVE = 300_000
_SLOW = 0.2


class FrameSolver:
    """Keeps all that depends on the pixels alone. The arguments are those of `Segmenter`."""

    def __init__(
        self,
        image: Array,
        channel_axis: int | None,
        spacing: Sequence[float] | None,
        mask: Bools | None,
        kernel: Kernel | None,
    ) -> None:
        self.image = image
        self.mask = mask
        self._channel_axis = channel_axis
        self._spacing = spacing
        self._kernel = kernel
        self._preview: Preview | None = None
        self._warped: Latest[Array] = Latest()
        self._seconds = 0.0

    @cached_property
    def _segmenter(self) -> Segmenter:
        """The exact solver. It is made on first use, so that a preview need not wait for it."""
        return Segmenter(
            self.image, channel_axis=self._channel_axis, spacing=self._spacing, mask=self.mask, kernel=self._kernel
        )

    @cached_property
    def centred(self) -> CentredFrame:
        """The frame as optical flow sees it."""
        return CentredFrame.of(self.image, self._channel_axis, self._spacing)

    def carry(self, before: CentredFrame, labels: Array, seeds: Array) -> tuple[Array, UserPrior]:
        """Give the seeds and the prior with which the `labels` of the frame `before` go on in this one."""
        warped = self._warped.get((before, checksum(labels)), lambda: self.centred.warp(before, labels))
        return anchored(seeds, warped), UserPrior(labels=(warped,))

    def preview(self, seeds: Array, options: SolveKeywords) -> Array | None:
        """Return rough labels, if the exact ones will take long enough for that to help."""
        if seeds.size <= PREVIEW_ABOVE and (self._seconds <= _SLOW or seeds.size <= _PREVIEW_IF_SLOW_ABOVE):
            return None
        try:
            if self._preview is None:
                spacing = self._spacing or (1.0,) * seeds.ndim
                self._preview = Preview(self.image, self._channel_axis, spacing, self.mask)
            return self._preview.labels(seeds, options)
        except InputError:
            # A thin mask can vanish on the coarse grid. If the fault is real, the exact solve reports it.
            return None

    def segment(self, seeds: Array, options: SolveKeywords, boxes: Boxes | None = None) -> Segmentation:
        """Solve exactly."""
        segmenter = self._segmenter
        began = time.perf_counter()
        result = segmenter.segment(seeds, boxes=boxes, **options)
        self._seconds = time.perf_counter() - began
        if self._preview is not None:
            self._preview.settle(result.labels)
        return result

    def refine(self, labels: Array, options: SolveKeywords) -> Segmentation:
        """Fit a rough mask to the image. Of the options, only `progress` and `cancel` count."""
        return refine(
            self.image,
            labels,
            channel_axis=self._channel_axis,
            spacing=self._spacing,
            mask=self.mask,
            progress=options.get("progress"),
            cancel=options.get("cancel"),
        )
