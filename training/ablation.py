"""Hide groups of input planes from the network."""

from torch import Tensor

from napari_transduction._priors.trained import cues

CUES = {
    "intensity": slice(cues.RELATIVE, cues.INSIDE),
    "density": cues.DENSITY,
    "distance": cues.DISTANCE,
    "walls": cues.WALLS,
    "regional": slice(cues.REGIONAL, cues.REGIONAL + 1),
}


def hide(planes: Tensor, cue: str) -> Tensor:
    """Copy (batch, planes, z, y, x) with one of `CUES` set to 0."""
    planes = planes.clone()
    planes[:, CUES[cue]] = 0
    return planes
