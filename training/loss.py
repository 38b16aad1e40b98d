"""Score the network's coefficients at sampled pixels."""

import torch
from torch import Tensor
from torch.nn import functional

from . import examples
from .network import UNet

_SMALLEST_ERROR = 0.003


def losses(network: UNet, planes: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
    """Give each example's loss, and its error: 1 minus the Dice of the label, or of the rest if smaller."""
    # A processor without bfloat16 instructions emulates them many times more slowly.
    halved = planes.is_cuda or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    dtype = torch.bfloat16 if halved else torch.float32
    with torch.autocast(planes.device.type, torch.bfloat16, halved):
        coefficients = network(planes.to(dtype, memory_format=torch.channels_last_3d))
    coefficients = coefficients.squeeze(2).float()
    prior = _interpolate(coefficients[:, :4], samples[:, examples.PLACE])
    link = _interpolate(coefficients[:, 4:], samples[:, examples.LINK])
    odds = prior[:, 0] + (prior[:, 1:] * samples[:, examples.GUIDE]).sum(1)
    cut_odds = link[:, 0] + link[:, 1] * samples[:, examples.CHANGE].sqrt()
    target, cut, weight = (samples[:, row] for row in (examples.TARGET, examples.CUT, examples.WEIGHT))

    # Dividing by the smaller side's area makes a small object count as much as a large one.
    total = weight.sum(1)
    inside = (weight * target).sum(1)
    area = torch.minimum(inside, total - inside) + 0.015 * total + 1e-3
    entropy = (weight * functional.binary_cross_entropy_with_logits(odds, target, reduction="none")).sum(1) / area
    cut_entropy = (weight * functional.binary_cross_entropy_with_logits(cut_odds, cut, reduction="none")).sum(1) / area
    # The root makes halving a small error nearly as worthwhile as halving a large one.
    dice = (_dice_error(odds.sigmoid(), target, weight) + _SMALLEST_ERROR).sqrt()
    loss = torch.log1p(entropy) + dice + 0.5 * torch.log1p(cut_entropy)
    return loss, _dice_error((odds > 0).float(), target, weight)


@torch.no_grad()
def mean_error(network: UNet, some: list[examples.Example]) -> float:
    """The mean of `losses`' error, in percent."""
    network.eval()
    device = next(network.parameters()).device
    errors = [losses(network, *(torch.from_numpy(part)[None].to(device) for part in each))[1] for each in some]
    return 100 * float(torch.cat(errors).mean())


def _dice_error(found: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    wrong = (weight * (found - target).abs()).sum(1)
    both = (weight * (found + target)).sum(1)
    return wrong / (torch.minimum(both, 2 * weight.sum(1) - both) + 0.5)


def _interpolate(planes: Tensor, places: Tensor) -> Tensor:
    """Sample (batch, channels, ...) linearly at (batch, 3, points), to give (batch, channels, points)."""
    ndim = planes.ndim - 2
    grid = places[:, :ndim].transpose(1, 2).reshape(len(places), *[1] * (ndim - 1), -1, ndim)
    return functional.grid_sample(planes, grid, padding_mode="border", align_corners=False).flatten(2)
