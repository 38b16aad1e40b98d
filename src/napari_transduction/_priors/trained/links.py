"""Edge weights from the predicted chance that an outline cuts each link."""

from collections.abc import Sequence

import numpy as np

from ..._grid.boxes import Box
from ..._paper.graph import NeighbourGraph
from ..._runtime.arrays import Array, Bools, Floats, Single
from ..._runtime.compile import compiled
from ..._runtime.threads import in_parallel
from .cues import CHANNELS, guide
from .features import Features
from .prediction import Prediction, between, columns, over_rows, row_of_cells

#: The resistance that a link gains if it is surely cut, where an uncut link's is 1.
CUT_RESISTANCE = 30.0
# Log-odds this low add no resistance worth an exponential.
_UNCUT = -12.0
# The planes of a link's coefficients follow those of the prior.
_LINK = 1 + CHANNELS


def link(predictions: Sequence[Prediction], features: Features, region: Box, free: Bools) -> NeighbourGraph:
    """Weigh the links between face neighbours in the box `region`. Only those at a `free` pixel can be cut."""
    ndim = max(1, sum(length > 1 for length in features.shape))
    wanted = free.copy()
    for axis in range(3 - ndim, 3):
        wanted.swapaxes(0, axis)[:-1] |= free.swapaxes(0, axis)[1:]
    planes = np.full((ndim, *features.shape), _UNCUT, np.float32)

    def cut(each: Prediction, box: Array, offsets: Array, steps: Array) -> None:
        _cut(each.coefficients, each.normalisation, box, offsets, steps, features.values, wanted, planes)

    over_rows(predictions, region, cut)
    for axis, plane in enumerate(planes, 3 - ndim):
        conductance = np.float32(features.spacing[axis] ** -2)
        in_parallel(_conduct, plane.size, plane.reshape(-1), np.float32(CUT_RESISTANCE), conductance, work=plane.size)
        plane.swapaxes(0, axis)[-1] = 0
        if features.mask is not None:
            inside = features.mask.swapaxes(0, axis)
            plane.swapaxes(0, axis)[:-1] *= inside[1:] & inside[:-1]
    return NeighbourGraph(planes)


@compiled
def _conduct(first: int, last: int, links: Floats, resistance: float, conductance: float) -> None:
    """Turn log-odds of a cut into weights, in place."""
    own = links[first:last]
    for i in range(len(own)):
        odds = _exp(min(own[i], np.float32(-_UNCUT)))
        weight = conductance / (np.float32(1) + resistance * odds / (np.float32(1) + odds))
        own[i] = weight if own[i] > np.float32(_UNCUT) else conductance


@compiled
def _exp(x: Single) -> Single:
    """The exponential by scaling and squaring, which vectorises as the library's does not. Good to 0.1% up to ±12."""
    y = x * np.float32(1 / 64)
    power = np.float32(1) + y * (
        np.float32(1) + y * (np.float32(1 / 2) + y * (np.float32(1 / 6) + y * np.float32(1 / 24)))
    )
    for _ in range(6):
        power *= power
    return power


@compiled
def _cut(
    coefficients: Floats,
    normalisation: Floats,
    box: Array,
    offsets: Array,
    steps: Array,
    features: Floats,
    wanted: Bools,
    odds: Floats,
) -> None:
    """Raise `odds` to the label's log-odds that a link is cut, for the links that start at the `wanted` pixels.

    `odds` has a plane for each of the last axes, for the link from each pixel to the next along it.
    """
    left = box[2, 0]
    cells, shares = columns(box, offsets, steps, coefficients.shape[3])
    rows = np.empty((2, coefficients.shape[3] + 1), np.float32)
    change = np.empty(len(cells), np.float32)
    gain = normalisation[-1]
    for z in range(box[0, 0], box[0, 1]):
        for y in range(box[1, 0], box[1, 1]):
            chosen = wanted[z, y, left : box[2, 1]]
            first = len(chosen)
            last = 0
            for x in range(len(chosen)):
                first = min(first, x if chosen[x] else len(chosen))
                last = max(last, x + 1 if chosen[x] else 0)
            for axis in range(3 - len(odds), 3 if first < last else 0):
                dz = int(axis == 0)
                dy = int(axis == 1)
                dx = int(axis == 2)
                if z + dz == wanted.shape[0] or y + dy == wanted.shape[1]:
                    continue
                count = min(last, wanted.shape[2] - left - dx) - first
                change[:] = 0
                for channel in range(len(features)):
                    here = features[channel, z, y, left + first :]
                    there = features[channel, z + dz, y + dy, left + first + dx :]
                    centre = normalisation[channel]
                    for x in range(count):
                        change[x] += abs(guide(there[x], centre, gain) - guide(here[x], centre, gain))
                # The coefficients are read at the middle of the link.
                for which in range(2):
                    row_of_cells(coefficients[_LINK + which], z + dz / 2, y + dy / 2, offsets, steps, rows[which])
                ahead = np.float32(dx / 2 / steps[2])
                out = odds[axis - 3, z, y, left + first :]
                offset = rows[0]
                slope = rows[1]
                own_cells = cells[first:]
                own_shares = shares[first:]
                for x in range(count):
                    share = min(own_shares[x] + ahead, np.float32(1))
                    cut = between(offset, own_cells[x], share) + between(slope, own_cells[x], share) * np.sqrt(
                        change[x]
                    )
                    out[x] = max(out[x], cut)
