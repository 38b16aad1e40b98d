"""Score the network's coefficients at sampled pixels."""

import torch
from torch import Tensor
from torch.nn import functional

from . import examples
from .network import UNet


def losses(network: UNet, planes: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
    """Give a batch's loss, and each example's error: 1 minus the Dice of the label, or of the rest if smaller."""
    flat = network.ndim == 2
    layout = torch.channels_last if flat else torch.channels_last_3d
    # On a CPU, PyTorch 2.13 gives wrong bfloat16 gradients for a convolution two cells deep, as the coarsest then is.
    reduced = planes.is_cuda or planes.shape[2] != 16
    planes = (planes[:, :, 0] if flat else planes).to(
        torch.bfloat16 if reduced else torch.float32, memory_format=layout
    )
    with torch.autocast(planes.device.type, torch.bfloat16, enabled=reduced):
        coefficients = network(planes)
    coefficients = coefficients.float()
    prior = _interpolate(coefficients[:, :4], samples[:, examples.PLACE])
    link = _interpolate(coefficients[:, 4:], samples[:, examples.LINK])
    odds = prior[:, 0] + (prior[:, 1:] * samples[:, examples.GUIDE]).sum(1)
    cut_odds = link[:, 0] + link[:, 1] * samples[:, examples.CHANGE].sqrt()
    target, cut, weight = (samples[:, row] for row in (examples.TARGET, examples.CUT, examples.WEIGHT))

    # Dividing by the smaller side's area makes a small object count as much as a large one.
    total = weight.sum(1)
    inside = (weight * target).sum(1)
    area = torch.minimum(inside, total - inside) + 0.03 * total + 1e-3
    entropy = (weight * functional.binary_cross_entropy_with_logits(odds, target, reduction="none")).sum(1) / area
    cut_entropy = (weight * functional.binary_cross_entropy_with_logits(cut_odds, cut, reduction="none")).sum(1) / area
    loss = torch.log1p(entropy) + _dice_error(odds.sigmoid(), target, weight) + 0.5 * torch.log1p(cut_entropy)
    return loss.mean(), _dice_error((odds > 0).float(), target, weight)


def _dice_error(found: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    wrong = (weight * (found - target).abs()).sum(1)
    both = (weight * (found + target)).sum(1)
    return wrong / (torch.minimum(both, 2 * weight.sum(1) - both) + 0.5)


def _interpolate(planes: Tensor, places: Tensor) -> Tensor:
    """Sample (batch, channels, ...) linearly at (batch, 3, points), to give (batch, channels, points)."""
    ndim = planes.ndim - 2
    grid = places[:, :ndim].transpose(1, 2).reshape(len(places), *[1] * (ndim - 1), -1, ndim)
    return functional.grid_sample(planes, grid, padding_mode="border", align_corners=False).flatten(2)
