"""The paper's graph: the kernel of equation 9, truncated, and normalised by equation 3."""

import math

import numpy as np

from .._runtime.arrays import Array, Bools, Floats, Integers
from .._runtime.cancel import check_cancelled
from .._runtime.compile import compiled
from .._runtime.errors import InputError
from .._runtime.memory import require_memory
from .._runtime.threads import in_parallel
from .._solver import Chunks
from .._solver.chunks import Links
from .._solver.lanes import LANES, load, repeat, store
from .graph import BYTES_PER_LINK, FLOOR
from .kernel import Kernel

# Links weighed at a time: few enough to stay in the processor's cache between passes.
_BATCH = 1 << 17
# Below this a geometric factor times FLOOR has no float32 value, and the link is left out.
_FAINTEST = 1e-30
_LARGEST_PATCH = 10_000


class KernelGraph:
    """The graph of a `Kernel` on an image of shape (channels, ...), weighed only where the solver asks."""

    def __init__(self, image: Array, kernel: Kernel, spacing: tuple[float, ...], mask: Bools | None) -> None:
        shape = image.shape[1:]
        patch = int(kernel.patch_radius or 0)
        radius = kernel.radius or 1
        reach = [min(int(radius), length - 1) for length in shape]
        padding = [each + patch for each in reach]
        padded = [length + 2 * each for length, each in zip(shape, padding, strict=True)]
        require_memory(
            4 * (len(image) + 1) * math.prod(padded)
            + 32 * (len(image) * (2 * patch + 1) ** len(shape) + math.prod(2 * each + 1 for each in reach)),
            "Use a smaller radius or patch_radius.",
        )
        if (2 * patch + 1) ** len(shape) > _LARGEST_PATCH:
            raise InputError(
                f"patch_radius={patch} makes patches of over {_LARGEST_PATCH:,} pixels. Use a smaller one."
            )
        box = _box(reach)
        offsets = box[len(box) // 2 + 1 :]
        offsets = offsets[np.linalg.norm(offsets, axis=1) <= radius]
        geometric = np.exp(-0.5 * (np.linalg.norm(offsets * spacing, axis=1) / (kernel.sigma_g or 10)) ** 2)
        if len(offsets) and geometric.max() <= _FAINTEST:
            raise InputError(f"sigma_g={kernel.sigma_g} links no pixel to another. It counts pixels: use 0.5 or more.")
        # However few pixels are free, the solver stores all that they reach.
        require_memory(BYTES_PER_LINK * len(offsets) * min(len(offsets), math.prod(shape)), "Use a smaller radius.")
        self.offsets: Integers = offsets[geometric > _FAINTEST]
        self._geometric = geometric[geometric > _FAINTEST].astype(np.float32)[:, None]
        self._exponent = (1.5 if kernel.s is None else kernel.s) / 2 - 1
        degree = 1 + 2 * self._geometric.sum()
        #: How strongly a flat area holds together, where links of 1 between nearest neighbours give 1.
        self.stiffness = float(
            np.square(self.offsets).sum(1) @ self._geometric[:, 0] * degree ** (2 * self._exponent) / len(shape)
        )

        # The first plane adds NaN to the distance of any pixel that has no links; the channels follow.
        self._values = np.empty((len(image) + 1) * math.prod(padded) + LANES, np.float32)
        self._values[-LANES:] = 0
        planes = self._values[:-LANES].reshape(-1, *padded)
        inner = tuple(slice(each, each + length) for length, each in zip(shape, padding, strict=True))
        planes[0] = np.nan
        planes[0][inner] = 0 if mask is None else np.where(mask, np.float32(0), np.float32(np.nan))
        for channel, plane in zip(image, planes[1:], strict=True):
            plane[...] = np.pad(_centred(channel), [(each, each) for each in padding], "edge")
        strides = np.array(planes.strides) // planes.itemsize
        self._grid = np.array([shape, strides[1:], padding])
        self._steps = self.offsets @ strides[1:]
        self._patch = np.add.outer(
            strides[0] * np.arange(1, len(planes)), _box([patch] * len(shape)) @ strides[1:]
        ).ravel()
        self._gain = min(1 / (math.sqrt(2) * sigma_c_of(kernel, image, mask)), 1e38)
        self._cached: tuple[Integers, Floats] | None = None

    def weights(self, chunks: Chunks) -> Floats:
        """See `Graph.weights`."""
        if self._cached is not None and np.array_equal(self._cached[0], chunks.starts):
            return self._cached[1]
        self._cached = None
        if self._exponent:
            # The degree of a stored pixel counts links from pixels beyond the stored ones.
            wider = Chunks(chunks.covered(), self.offsets)
            weights = self._normalised(self._similarities(wider), wider, chunks)
        else:
            weights = self._similarities(chunks)
        self._cached = chunks.starts, weights
        return weights

    def _similarities(self, chunks: Chunks) -> Floats:
        """Equation 9."""
        weights = np.empty((len(self.offsets), chunks.size), np.float32)
        batch = max(64, _BATCH // LANES // max(1, len(weights)))

        def share(first: int, last: int) -> None:
            for low in range(first, last, batch):
                check_cancelled()
                high = min(low + batch, last)
                _exponents(
                    low, high, chunks.starts, self._grid, self._values, self._steps, self._patch, self._gain, weights
                )
                part = weights[:, low * LANES : high * LANES]
                np.exp(part, out=part)
                part += FLOOR
                part *= self._geometric
                np.fmax(part, 0, out=part)

        in_parallel(share, len(chunks.starts), work=2 * weights.size)
        return weights

    def _normalised(self, similarities: Floats, wider: Chunks, chunks: Chunks) -> Floats:
        """Equation 3, for the pixels of `chunks`."""
        links = wider.links(similarities)
        scale = np.empty(wider.size, np.float32)

        def share(first: int, last: int) -> None:
            _degrees(first, last, links, scale)
            part = scale[first * LANES : last * LANES]
            np.power(part, np.float32(self._exponent), out=part)

        in_parallel(share, len(wider.starts), work=similarities.size)
        weights = np.empty((len(similarities), chunks.size), np.float32)
        rows = np.searchsorted(wider.starts, chunks.starts).clip(max=len(wider.starts) - 1)
        in_parallel(_scale, len(rows), rows, links, scale, weights, work=weights.size // 2)
        return weights


def _box(reach: list[int]) -> Integers:
    """All offsets of at most `reach` along each axis, in raster order."""
    offsets: Integers = np.argwhere(np.ones([2 * each + 1 for each in reach], bool)) - reach
    return offsets


def _centred(channel: Array) -> Array:
    """Take away any large offset that float32 would round the differences against."""
    if np.can_cast(channel.dtype, np.float32):
        return channel
    sample = channel.flat[:: max(1, channel.size // 1001)]
    centred: Array = np.subtract(channel, np.median(sample), dtype=np.float64).clip(-1e38, 1e38)
    return centred


def sigma_c_of(kernel: Kernel, image: Array, mask: Bools | None) -> float:
    """The kernel's own `sigma_c`, or else the typical distance between neighbouring patches of the image."""
    values = len(image) * (2 * (kernel.patch_radius or 0) + 1) ** (image.ndim - 1)
    return kernel.sigma_c or _typical_difference(image, mask) * math.sqrt(values)


def _typical_difference(image: Array, mask: Bools | None) -> float:
    """The root mean square difference between neighbours, without the largest, which edges and hot pixels make."""
    squares = []
    for axis in range(1, image.ndim):
        differences = np.square(np.diff(image.astype(np.float64), axis=axis)).mean(0)
        if mask is not None:
            differences = differences[np.delete(mask, 0, axis - 1) & np.delete(mask, -1, axis - 1)]
        squares.append(differences[differences > 0])
    if not len(every := np.concatenate(squares)):
        return 1.0
    # Without noise the only differences are edges, and the scale has to lie well below them.
    return math.sqrt(np.minimum(every, np.quantile(every, 0.95)).sum() / (image[0].size * len(squares)))


@compiled
def _exponents(
    first: int,
    last: int,
    starts: Integers,
    grid: Integers,
    values: Floats,
    steps: Integers,
    patch: Integers,
    gain: float,
    out: Floats,
) -> None:
    """Write minus the scaled squared distance between patches for some chunks, or NaN where there is no link."""
    shape = grid[0]
    strides = grid[1]
    padding = grid[2]
    spill = np.empty(2 * LANES, np.float32)
    for chunk in range(first, last):
        lane = 0
        while lane < LANES:  # a chunk may run over the end of a row
            rest = starts[chunk] + lane
            at = 0
            length = min(LANES - lane, shape[-1] - rest % shape[-1])
            for axis in range(len(shape) - 1, -1, -1):
                at += (rest % shape[axis] + padding[axis]) * strides[axis]
                rest //= shape[axis]
            for link in range(len(steps)):
                other = at + steps[link]
                total = repeat(np.nan) if rest else load(values, at) + load(values, other)
                for shift in patch:
                    difference = (load(values, at + shift) - load(values, other + shift)) * repeat(gain)
                    total = total - difference * difference
                if length == LANES:
                    store(out, link * out.shape[1] + chunk * LANES, total)
                else:
                    store(spill, 0, total)
                    for each in range(length):
                        out[link, chunk * LANES + lane + each] = spill[each]
            lane += length


@compiled
def _degrees(first: int, last: int, links: Links, out: Floats) -> None:
    indptr, _, places, weights, _ = links
    for chunk in range(first, last):
        total = repeat(1.0)  # a pixel's similarity to itself
        for entry in range(indptr[chunk], indptr[chunk + 1]):
            total = total + load(weights, places[entry])
        store(out, chunk * LANES, total)


@compiled
def _scale(first: int, last: int, rows: Integers, links: Links, scale: Floats, out: Floats) -> None:
    indptr, columns, places, weights, _ = links
    for chunk in range(first, last):
        row = rows[chunk]
        for link in range(len(out)):
            weight = repeat(0.0)
            entry = indptr[row] + link
            if entry < indptr[row + 1]:
                weight = load(weights, places[entry]) * load(scale, row * LANES) * load(scale, columns[entry])
            store(out, link * out.shape[1] + chunk * LANES, weight)
