"""Bringing every response to one scale."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import Floats
from ..._runtime.compile import compiled

# This restores the standard deviation of a normal distribution that was clipped at its deciles.
_CLIPPED_SPREAD = np.float32(1.22)


class Standard(NamedTuple):
    """The centre and spread of each response in one image."""

    centres: Floats
    spreads: Floats

    @classmethod
    def of(cls, sample: Floats) -> "Standard":
        """Measure rows. Small parts of the image with extreme values have little say."""
        low, high = np.quantile(sample, [0.1, 0.9], axis=0).astype(np.float32)
        clipped = sample.clip(low, high)
        return cls(clipped.mean(0), _CLIPPED_SPREAD * clipped.std(0) + np.float32(2e-3))

    def moved(self, start: "Standard", stop: "Standard") -> "Standard":
        """Shift and stretch this standard as `stop` is from `start`, in units of their spreads."""
        gains = self.spreads / start.spreads
        return Standard(self.centres + gains * (stop.centres - start.centres), gains * stop.spreads)

    def __call__(self, rows: Floats) -> Floats:
        """Standardise rows."""
        return self.columns(np.ascontiguousarray(rows.T)).T

    def columns(self, planes: Iterable[Floats]) -> Floats:
        """Standardise a flat plane of each response, and compress their tails."""
        planes = list(planes)
        columns = np.empty((len(planes), len(planes[0])), np.float32)
        for plane, centre, gain, out in zip(planes, self.centres, 1 / self.spreads, columns, strict=True):
            _standardise(plane, centre, gain, out)
        return columns


@compiled
def _standardise(values: Floats, centre: float, gain: float, out: Floats) -> None:
    for i in range(len(values)):
        score = (values[i] - centre) * gain
        out[i] = score / np.sqrt(np.float32(1) + np.float32(0.5) * abs(score))
