"""Make a caller's prior give way in the mistakes that strokes point at.

No single weight can both hold a sure prior in place and let one stroke undo it, so those mistakes are found first.
"""

import numpy as np

from .._grid.image import CheckedImage
from .._grid.volume import VolumeAxes
from .._runtime.arrays import Integers
from .corrector import Corrector
from .dense import DensePrior
from .intensity import lattice


def corrected(prior: DensePrior, image: CheckedImage, seeds: Integers) -> DensePrior:
    """Make a prior sure of each stroke's label, in the mistake that the stroke points at."""
    axes = VolumeAxes(image.shape)
    image = image.as_volume(axes.shape, axes.spacing(image.spacing))
    predicted = prior.best_labels().reshape(image.shape)
    indices = np.arange(len(prior.label_map) + 1)
    strokes = seeds.reshape(image.shape)
    # The network has to know which strokes erase. Unless a background is named, it is the commonest label.
    background = prior.label_map.background_index or int(np.bincount(predicted[lattice(image.shape, None)]).argmax())
    # Where the prior knows nothing, the stroke spreads by itself.
    corrector = Corrector(image.cropped, image.spacing, predicted, strokes, indices, background, locked=[0])
    if not (corrections := corrector.correct()):
        return prior
    prior = prior._replace(scores=prior.scores.copy(), labels=prior.labels.copy())
    for pixels, _, label in corrections:
        prior.scores[:, pixels] = 0
        if prior.labels.shape == prior.scores.shape:
            prior.scores[0, pixels] = 1
            prior.labels[0, pixels] = label
        else:
            prior.scores[label - 1, pixels] = 1
    return prior
