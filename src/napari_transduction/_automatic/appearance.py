"""What each superpixel looks like, and how much like each label, judged most by the examples that lie near it."""

import math

import numpy as np

from .._arrays import Array, Floats
from .._compile import compiled
from .._intensity import principal_axes
from .._threads import in_parallel
from .superpixels import Superpixels

_EXAMPLES = 200


def describe(cells: Superpixels, share: Array) -> tuple[Array, Array]:
    """Give each superpixel's look (a row for each feature), and the step in look at each contact; steps average 1.

    `share` spreads each label (rows) over its painted superpixels. Directions of colour in which the strokes vary
    count for less.
    """

    def usual(values: Array) -> float:
        return float(values.sum()) / max(values.size, 1)

    def scaled(values: Array) -> Array:
        return values / (math.sqrt(usual(np.square(cells.across(values)))) + 1e-4)

    def steps_of(values: Array) -> Array:
        lengths: Array = np.sqrt(np.square(cells.across(values)).sum(0))
        return lengths

    colour = scaled(cells.look)
    means = colour @ share.T
    variances, directions = principal_axes(((colour * share.sum(0)) @ colour.T - means @ means.T) / len(share))
    colour = (directions / np.sqrt(1 + 2.5 * variances.clip(0))).T @ colour
    texture = np.log(cells.roughness + 0.3 * cells.roughness.mean() + 1e-4)
    looks = np.vstack([scaled(colour), 0.18 * scaled(texture)]).astype(np.float32)
    fine = steps_of(looks)
    # A blurred edge is spread over several contacts, and speckle is not.
    broad = steps_of(cells.blur(cells.blur(looks)))
    unit = usual(fine) + 0.01
    return looks / unit, 0.7 * fine / unit + 0.3 * broad / (usual(broad) + 0.01)


def resemblance(cells: Superpixels, looks: Floats, examples: Array, widths: Array, reach: Array) -> tuple[Array, Array]:
    """Estimate each label's probability from the looks alone, and its density over that at its own examples.

    `examples` weighs each superpixel as an example of each label (rows). A label's kernel has one of `widths`, and
    examples beyond its `reach` from a superpixel count for little there.
    """
    densities = np.zeros(examples.shape, np.float32)

    def estimate(first: int, last: int) -> None:
        for label in range(first, last):
            # Priority sampling: each superpixel keeps its luck, so another stroke changes few of the examples.
            priority = examples[label] / cells.luck
            bar = np.partition(priority, -_EXAMPLES)[-_EXAMPLES] if len(priority) > _EXAMPLES else 0
            chosen = np.flatnonzero(priority > bar * (1 + 1e-4))
            weights = np.maximum(examples[label, chosen], bar).astype(np.float32)
            falloff = (1 / np.square(reach[label])).astype(np.float32)
            _density(looks / np.float32(widths[label]), cells.place, chosen, weights, falloff, densities[label])

    in_parallel(estimate, len(examples), work=20 * examples.size)
    # The floor leaves a look that no label has shown to the other cues.
    odds = densities * ((widths.mean() / widths) ** min(len(looks), 4)).astype(np.float32)[:, None] + 1e-3
    return odds / odds.sum(0), densities / ((examples * densities).sum(1, keepdims=True) + 1e-30)


@compiled
def _density(looks: Floats, places: Floats, examples: Array, weights: Floats, falloff: Floats, alike: Floats) -> None:
    """Average a heavy-tailed kernel of the looks over the examples, weighted by another of the distance."""
    count, one = len(falloff), np.float32(1)
    total, unlike = np.zeros(count, np.float32), np.empty(count, np.float32)
    for index in range(len(examples)):
        example, weight = examples[index], weights[index]
        for i in range(count):
            unlike[i] = one
        for channel in range(len(looks)):
            value = looks[channel, example]
            for i in range(count):
                unlike[i] += (looks[channel, i] - value) * (looks[channel, i] - value)
        z, y, x = places[0, example], places[1, example], places[2, example]
        for i in range(count):
            a, b, c = places[0, i] - z, places[1, i] - y, places[2, i] - x
            far = one + falloff[i] * (a * a + b * b + c * c)
            say = weight / (far * far * far)
            total[i] += say
            alike[i] += say / (unlike[i] * unlike[i] * unlike[i])
    for i in range(count):
        alike[i] /= total[i] + np.float32(1e-30)
