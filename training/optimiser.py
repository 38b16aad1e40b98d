"""Muon (Jordan et al., 2024) for the hidden weight matrices, and AdamW for the rest."""

import torch
from torch import Tensor

from .network import UNet

_WEIGHT_DECAY = 0.05
_LARGEST_GRADIENT = 2


class Optimiser:
    """Updates a network from the gradient that it holds.

    PyTorch's Muon takes only matrices, and no rate that a CUDA graph could change. So the optimisers move copies that
    start from 0, at a rate of 1, and those steps are scaled here.
    """

    def __init__(self, network: UNet) -> None:
        self._weights = list(network.parameters())
        self._steps = [
            each.new_zeros(each.flatten(1).shape if each.ndim > 1 and each is not network.head.weight else each.numel())
            for each in self._weights
        ]
        matrices, others = ([each for each in self._steps if each.ndim == ndim] for ndim in (2, 1))
        self._parts = (
            torch.optim.Muon(matrices, 1, weight_decay=0, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, 1, betas=(0.9, 0.98), weight_decay=0, capturable=others[0].is_cuda),
        )

    @torch.no_grad()
    def step(self, rate: Tensor) -> Tensor:
        """Take one step, clear the gradient, and give the norm that it had."""
        norm = torch.nn.utils.clip_grad_norm_(self._weights, _LARGEST_GRADIENT)
        for step, weight in zip(self._steps, self._weights, strict=True):
            step.grad = weight.grad.reshape(step.shape)
        for part in self._parts:
            part.step()
        kept = 1 - rate * _WEIGHT_DECAY
        for step, weight in zip(self._steps, self._weights, strict=True):
            if step.ndim == 2:
                weight.mul_(kept)
            weight.addcmul_(step.view(weight.shape), rate)
        torch._foreach_zero_([*self._steps, *(each.grad for each in self._weights)])
        return norm
