"""Sharing out a memory budget: how coarse the whole solve is, how large the blocks, and how many run at once."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
import psutil

from .._grid.coarse import WORKING_PIXELS, CoarseGrid, coarse_factors
from .._grid.image import MOST_PIXELS
from .._grid.lazy import level_factors
from .._paper.kernel import Kernel
from .._priors import Method, Teaching
from .._priors.learnt.viewpoint import BYTES_PER_PIXEL
from .._runtime.errors import InputError
from .._runtime.memory import available_memory

# The bytes that Python takes with the libraries and compiled code loaded.
_BASELINE = 400_000_000
# The least budget that leaves room to work.
_LEAST = 450_000_000
# How far an outline may move from the coarse result, in coarse pixels.
_BAND = 3
# The side of a block and its margin, by dimension. A cell that a block cuts must lie whole in the margin.
_BLOCKS = {2: (1024, 128), 3: (128, 16)}
_BLOCKS_OF_OBJECTS = {2: (1024, 128), 3: (96, 32)}
_SMALLEST_BLOCK = 16


@dataclass(frozen=True)
class Plan:
    """How an image will be solved. Tuples follow its spatial axes.

    Attributes
    ----------
    level : int
        The level of the image's pyramid from which the coarse image is averaged.
    grid : CoarseGrid
        The coarse grid, on the pixels of the finest level.
    bytes : int
        The memory that the coarse solve needs.
    block, halo : tuple of int
        The shape of a block, and the margin that is solved with it.
    block_bytes : int
        The memory that one block needs.
    threads : int
        How many blocks are solved at once without a cluster.
    """

    level: int
    grid: CoarseGrid
    bytes: int
    block: tuple[int, ...]
    halo: tuple[int, ...]
    block_bytes: int
    threads: int

    @property
    def band(self) -> int:
        """How many coarse pixels are freed on each side of an outline. A band wider than the halo would show seams."""
        return min(max(round(max(self.halo) / max(self.factors)), 1), _BAND)

    @property
    def factors(self) -> tuple[int, ...]:
        """The size of a coarse pixel, in pixels of the finest level."""
        return self.grid.factors

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the coarse grid."""
        return self.grid.shape

    @property
    def whole(self) -> bool:
        """The image fits in memory as it is."""
        return max(self.factors) == 1


def parse_memory(memory: str | float | None) -> int:
    """Turn a size such as "2GB" or "512 MiB" into bytes. None is half of the machine's, or what is free if less."""
    if memory is None:
        # In powers of two, so that a resumed run is likely to get the same plan.
        share = min(psutil.virtual_memory().total / 2, 0.9 * available_memory() + _BASELINE)
        return max(int(2 ** math.floor(math.log2(share))), _LEAST)
    found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *(?:([kmgt])(i?))?b?", str(memory).strip().lower())
    if found is None:
        raise InputError(f"memory must be a size such as 2GB or 512MiB, not {memory!r}.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


def pixel_budget(memory: int) -> int:
    """Give the bytes of a budget that are left for pixels."""
    if memory < _LEAST:
        raise MemoryError(
            f"{memory / 1e6:.4g} MB of memory is too little: Python and the libraries take up to "
            f"{_BASELINE // 10**6} MB. Allow at least {_LEAST // 10**6}MB."
        )
    return memory - _BASELINE


def bytes_per_pixel(
    shape: Sequence[int], channels: int, kernel: Kernel | None, planes: int = 0, labels: int = 2
) -> int:
    """Bound what one pixel of a solve takes, with `planes` of input beside the image and scores for `labels`."""
    radius = min((kernel and kernel.radius) or 1, math.hypot(*shape))
    ndim = len(shape)
    ball = (math.pi if ndim == 2 else 4.19) * radius**ndim
    links = min(ball, math.prod(2 * min(int(radius), n - 1) + 1 for n in shape)) / 2
    return 140 + 12 * (channels + labels) + 16 * planes + int(8 * max(0, links - ndim))


def scored_labels(count: int, planes: int, method: Method) -> int:
    """Tell for how many labels every pixel has a score, with `count` painted and `planes` of the caller's prior."""
    return max(count, planes, 2) if planes or method.scores_every_label else 2


def taught_labels(prior: object) -> int:
    """Count the classes of a prior that is a model."""
    return len(prior.label_values) if isinstance(prior, Teaching) else 0


def view_planes(target: str, prior: object) -> int:
    """Bound, in planes of input, what the filter bank takes. For a model it may see the image enlarged."""
    enlargement = 6 if isinstance(prior, Teaching) else int(target == "classes" and isinstance(prior, str))
    return enlargement * BYTES_PER_PIXEL // 16


def make_plan(
    shapes: Sequence[tuple[int, ...]],
    spacing: Sequence[float],
    cost: int,
    memory: int,
    *,
    kernel: Kernel | None = None,
    coarse_pixels: int | None = None,
    block: int | None = None,
    objects: bool = False,
) -> Plan:
    """Plan for a pyramid of spatial `shapes`, finest first, at a cost in bytes for each pixel."""
    shape = shapes[0]
    most = max(1, min(pixel_budget(memory) // cost, coarse_pixels or MOST_PIXELS, MOST_PIXELS))
    if kernel is None and (block or math.prod(shape) > most):
        most = min(most, WORKING_PIXELS)
    level, grid = _coarse_grid(shapes, spacing, most)
    side, widest = (_BLOCKS_OF_OBJECTS if objects else _BLOCKS)[max(2, sum(n > 1 for n in shape))]
    reach = 1 if kernel is None else int(kernel.radius or 1) + int(kernel.patch_radius or 0)

    def with_margin(side: int) -> tuple[int, tuple[int, ...]]:
        halo = min(widest, max(8, side if objects else side // 2)) + reach - 1
        return halo, tuple(min(side + 2 * halo, n) for n in shape)

    # The coarse result stays while the blocks are solved.
    left = pixel_budget(memory) - math.prod(grid.shape) * cost // 3
    while cost * math.prod(with_margin(side)[1]) > left and side > _SMALLEST_BLOCK:
        side //= 2
    side = block or side
    halo, outer = with_margin(side)
    if (needed := cost * math.prod(outer)) > left:
        remedy = "Allow more"
        if block:
            remedy += ", or use a smaller block"
        if reach > 1:
            remedy += ", or use a smaller radius or patch_radius"
        raise MemoryError(
            f"One block with its margin needs {needed / 1e9:.3g} GB, and the program and the coarse level leave "
            f"less of the {memory / 1e9:.3g} GB allowed. {remedy}."
        )
    return Plan(
        level,
        grid,
        bytes=cost * math.prod(grid.shape),
        block=tuple(min(side, n) for n in shape),
        halo=(halo,) * len(shape),
        block_bytes=needed,
        threads=min(numba.config.NUMBA_NUM_THREADS, left // needed),
    )


def _coarse_grid(shapes: Sequence[tuple[int, ...]], spacing: Sequence[float], most: int) -> tuple[int, CoarseGrid]:
    """Choose the level to read, and a grid of at `most` so many pixels."""
    wanted = np.array(coarse_factors(shapes[0], spacing, most))
    level = 0
    base = np.ones_like(wanted)
    for index, smaller in enumerate(shapes):
        steps = level_factors(shapes[0], smaller)
        # A stored level saves reading the finest, and is worth a somewhat coarser grid.
        if steps is not None and (np.where(wanted > 1, 1.5 * wanted, 1) >= steps).all():
            level = index
            base = np.array(steps)
    from_level = CoarseGrid.at_most(most, shapes[level], (spacing * base).tolist())
    return level, CoarseGrid(shapes[0], tuple((base * from_level.factors).tolist()), from_level.shape)
