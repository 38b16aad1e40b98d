"""Bring any image's channels to one scale, whatever their units."""

import itertools
from dataclasses import dataclass

import numpy as np

from .._runtime.arrays import Array, Bools, Floats
from .._runtime.blas import serial_blas
from .._runtime.threads import in_parallel

#: An axis whose step is this many times the finest has thick slices, and says little about noise or detail.
THICK = 2.0

_SAMPLES = 10_000
# Values are whole multiples of this, so that sums of them do not depend on their order.
_QUANTUM = np.float32(2**-11)
# Values further than this many spans from the usual range are all alike.
_REACH = 3.0


@dataclass(frozen=True)
class IntensityScale:
    """A map from an image's channels to features that span about 0 to 1.

    Channels are first stretched by their own usual range, then mixed so that neighbouring pixels differ equally in
    every direction of colour space. That makes a change of hue count for more than shading, and a noisy channel for
    less than a clean one.
    """

    low: Array
    span: Array
    mixing: Floats
    #: The root mean square difference between the features of neighbouring pixels, once denoised.
    difference: float
    #: The median difference between pixels two apart, which edges do not affect.
    noise: float
    #: Orthonormal rows: the three directions among the features in which the image varies most beside its noise.
    directions: Floats

    @classmethod
    def measure(cls, image: Array, spacing: tuple[float, ...], mask: Bools | None) -> "IntensityScale":
        """Measure an image of shape (channels, *shape) on a sample of the pixels in `mask`."""
        shape = image.shape[1:]
        points = lattice(shape, mask)
        values = sample(image, points).astype(np.float64)
        low, high = np.quantile(values, [0.002, 0.998], axis=1)
        for channel in np.flatnonzero(low == high):
            plane = image[channel] if mask is None else image[channel][mask]
            high[channel] += float(plane.max()) - float(plane.min())
        span = np.where(high > low, high - low, np.inf)
        changes = []
        for axis in np.flatnonzero(np.less(spacing, THICK)):
            for step in (-2, 2):
                beside = (*points[:axis], np.clip(points[axis] + step, 0, shape[axis] - 1), *points[axis + 1 :])
                valid = slice(None) if mask is None else mask[beside]
                changes.append(np.clip((sample(image, beside)[:, valid] - values[:, valid]) / span[:, None], -1, 1))
        change = np.concatenate(changes, axis=1)
        scatter = change @ change.T / max(change.shape[1], 1)
        scatter += np.diag(1e-4 * (np.isfinite(span) & (np.diag(scatter) == 0)))
        variances, directions = principal_axes(scatter)
        relative = variances / (variances[0] + 1e-30)
        kept = max(1, np.count_nonzero(relative > 1e-9))
        mixing = (directions / np.sqrt((relative + 0.06) * len(image))).T[:kept]
        steps = np.linalg.norm(mixing @ change, axis=0) if change.size else np.zeros(1)
        # Steps of one pixel in the denoised image are about 0.4 times those of two in the raw one.
        difference = max(0.4 * float(np.sqrt(np.mean(np.square(steps)))), 1e-3)
        noise = float(np.floor(np.median(steps) / _QUANTUM + 0.3183) * _QUANTUM)
        unit = ((values - low[:, None]) / span[:, None]).clip(-_REACH, 1 + _REACH)
        centred = mixing @ (unit - unit.mean(1, keepdims=True))
        leading = principal_axes(centred @ centred.T)[1].T[:3]
        return cls(low, span, mixing.astype(np.float32), difference, noise, leading.astype(np.float32))

    def leading(self, features: Floats) -> Floats:
        """Reduce more than three features to three, by the minimum noise fraction transform."""
        return features if len(features) <= 3 else np.tensordot(self.directions, features, 1)

    @serial_blas()
    def features(self, image: Array, mask: Bools | None) -> Floats:
        """Map an image, or any block of one, to features; they are 0 outside `mask`."""
        features = np.empty((len(self.mixing), *image.shape[1:]), np.float32)
        extreme = np.zeros(image.shape[1:], bool)
        in_parallel(self._fill, image.shape[1], image, features, extreme, work=image.size)
        if mask is not None:
            features *= mask
        if extreme.any():
            _cool(features, np.nonzero(extreme if mask is None else extreme & mask))
        return features

    def _fill(self, first: int, last: int, image: Array, features: Floats, extreme: Bools) -> None:
        rows = max(1, 2**16 * image.shape[1] // image[0].size)
        exact = np.result_type(image.dtype, np.float32)
        for start in range(first, last, rows):
            part = slice(start, min(start + rows, last))
            out = features[:, part]
            units = np.empty(image[:, part].shape, np.float32)
            for channel, low, span, plane in zip(image[:, part], self.low, self.span, units, strict=True):
                with np.errstate(over="ignore"):
                    unit = np.subtract(channel, low, dtype=exact)
                    unit /= exact.type(span)
                extreme[part] |= (unit < -0.5) | (unit > 1.5)
                unit.clip(-_REACH, 1 + _REACH, out=plane)
            out[...] = np.tensordot(self.mixing / _QUANTUM, units, 1)
            out += np.float32(0.3183)  # keeps simple fractions away from the point where rounding turns
            np.floor(out, out=out)
            out *= _QUANTUM


def _cool(features: Floats, points: tuple[Array, ...]) -> None:
    """Bring the pixels at `points` within the range of their neighbours, which changes only the isolated ones."""
    low, high = np.full((2, len(features), len(points[0])), [[[np.inf]], [[-np.inf]]], np.float32)
    for step in itertools.product(*[(-1, 0, 1) if size > 1 else (0,) for size in features.shape[1:]]):
        if any(step):
            # A step off the grid is mirrored back onto it.
            moved = zip(points, step, features.shape[1:], strict=True)
            beside = sample(
                features, tuple(np.where((at + by) % size == at + by, at + by, at - by) for at, by, size in moved)
            )
            low, high = np.minimum(low, beside), np.maximum(high, beside)
    for plane, least, most in zip(features, low, high, strict=True):
        plane[points] = plane[points].clip(least, most)


def principal_axes(scatter: Array) -> tuple[Array, Array]:
    """A symmetric matrix's eigenvalues, descending, and eigenvectors (columns) with signs that rounding leaves."""
    variances, directions = np.linalg.eigh(scatter)
    directions *= np.where(np.sqrt(np.arange(2, len(scatter) + 2)) @ directions < 0, -1, 1)
    return variances[::-1], directions[:, ::-1]


def lattice(shape: tuple[int, ...], mask: Bools | None) -> tuple[Array, ...]:
    """Index an even sample of the pixels in `mask`, the same one however the image is flipped or transposed."""
    count = np.prod(shape) if mask is None else np.count_nonzero(mask)
    stride = max(1, round((count / _SAMPLES) ** (1 / max(1, sum(size > 1 for size in shape)))))
    halves = [np.arange((size - 1) // 2, -1, -stride) for size in shape]
    lines = [np.union1d(half, size - 1 - half) for half, size in zip(halves, shape, strict=True)]
    points = tuple(grid.ravel() for grid in np.meshgrid(*lines, indexing="ij"))
    if mask is None:
        return points
    inside = mask[points]
    return tuple(line[inside] for line in points) if inside.any() else np.nonzero(mask)


def sample(planes: Array, points: tuple[Array, ...]) -> Array:
    """Take each plane's values at `points`."""
    return np.array([plane[points] for plane in planes])
