"""How much each superpixel looks like a label, judged most by the examples that lie near it."""

import numpy as np

from .._arrays import Array, Floats
from .._compile import compiled

_EXAMPLES = 96


def likelihoods(looks: Array, places: Array, examples: Array, widths: Array, reach: Array) -> Floats:
    """Estimate each label's density at each of `looks` (rows), as a fraction of the highest possible.

    `examples` weighs each superpixel as an example of each label (rows). A label's kernel has one of `widths`, and
    examples beyond its `reach` from a superpixel count for little there.
    """
    # Sampling in the order of the looks is stratified, and the same however the image is turned.
    order = np.argsort(looks[:, 0])
    points = places.T.astype(np.float32, order="C")
    densities = np.empty(examples.shape, np.float32)
    for label, weights in enumerate(examples):
        total = np.cumsum(weights[order])
        drawn = np.searchsorted(total, (np.arange(_EXAMPLES) + 0.4871) / _EXAMPLES * total[-1])
        chosen, repeats = np.unique(order[drawn], return_counts=True)
        scaled = (looks.T / widths[label]).astype(np.float32, order="C")
        densities[label] = _density(scaled, points, chosen, repeats, (reach[label] ** -2).astype(np.float32))
    return densities


@compiled
def _density(looks: Floats, places: Floats, examples: Array, repeats: Array, falloff: Floats) -> Floats:
    count, one = len(falloff), np.float32(1)
    alike, total, unlike = np.zeros(count, np.float32), np.zeros(count, np.float32), np.empty(count, np.float32)
    for index in range(len(examples)):
        example, weight = examples[index], np.float32(repeats[index])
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
    return alike
