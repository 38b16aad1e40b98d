"""Telling whether a request would still give a result that was solved earlier."""

import hashlib
from typing import NamedTuple

from .._grid.boxes import Box, whole
from .._grid.lazy import LazyArray
from .checksum import checksum
from .region import clip_region
from .request import Request


class Fingerprint(NamedTuple):
    """Equal for two requests with the same inputs in one region of a frame. It refers to no array."""

    pixels: tuple[int | None, ...]
    mask: int | None
    others: tuple[object, ...]
    identities: tuple[int, ...]
    """Which arrays these are, which means nothing in another process."""

    def digest(self) -> str:
        """Sum up all but the identities, for a project."""
        return hashlib.sha256(repr((self.pixels, self.mask, self.others)).encode()).hexdigest()

    def matches(self, earlier: object) -> bool:
        """Compare with a fingerprint, or with the digest of one."""
        return bool(earlier == (self.digest() if isinstance(earlier, str) else self))


def fingerprint(request: Request, frame: int, region: Box, *, carried: bool) -> Fingerprint:
    """Checksum all that decides a frame's result, except for labels that are `carried` into it from another frame."""
    image = request.image
    box = image.axes.box(frame, region)

    def content(source: LazyArray) -> int:
        return checksum(request.read(source, frame, region))

    # Images on disk are slow to read, and nobody paints on them. Their identity stands for their content.
    pixels = tuple(checksum(each.pixels[box]) if each.pixels.in_memory else None for each in image.layers)
    identities = [hash(image.key)]
    prior = []
    if request.prior is not None and not carried:
        identities += [id(plane.source) for plane in request.prior.scores if not plane.in_memory]
        prior += [content(plane) for plane in request.prior.scores if plane.in_memory]
        prior += map(content, request.prior.labels)
    accepted = None
    if request.accepted is not None and (labels := request.read(request.accepted.labels, frame, region)).any():
        accepted = checksum(labels), sorted(request.accepted.numbers.items()), sorted(request.accepted.locked)
    others = (
        image.axes,
        image.spacing,
        [each.window for each in image.layers],
        request.settings,
        request.region,
        request.grow,
        request.complete_in(frame, whole(image.axes.frame_shape)),
        checksum(request.read_seeds(frame, _seeds_region(request, region))),
        prior,
        request.has_scores and not carried,
        accepted,
        *(loop for loop in request.loops if loop.frame == frame),
    )
    return Fingerprint(pixels, None if request.mask is None else content(request.mask), others, tuple(identities))


def _seeds_region(request: Request, solved: Box) -> Box:
    """Return the region in which seeds count. A stroke outside a fitted region would enlarge it."""
    if request.region is None or slice(None) not in request.region:
        return solved
    drawn = clip_region(request.region, request.image.axes.frame_shape)
    sides = zip(request.region, drawn, solved, strict=True)
    return tuple(everything if asked == slice(None) else side for asked, everything, side in sides)
