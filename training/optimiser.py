"""Muon (Jordan et al., 2024) for the hidden weight matrices, and AdamW for the rest."""

import torch

from .network import UNet

_WEIGHT_DECAY = 0.05
_LARGEST_GRADIENT = 2


class Optimiser:
    """Updates a network whose convolutions are stored channels last."""

    def __init__(self, network: UNet) -> None:
        self._network = network
        self._hidden = [each for each in network.parameters() if each.ndim > 1 and each is not network.head.weight]
        # PyTorch's Muon takes matrices only, so it is given views.
        self._matrices = [each.detach().movedim(1, -1).view(len(each), -1) for each in self._hidden]
        others = [each for each in network.parameters() if each.ndim == 1 or each is network.head.weight]
        self._parts = (
            torch.optim.Muon(self._matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0),
        )

    def step(self, rate: float) -> None:
        """Take one step down the gradient that the network holds."""
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), _LARGEST_GRADIENT)
        for matrix, weight in zip(self._matrices, self._hidden, strict=True):
            matrix.grad = weight.grad.movedim(1, -1).reshape(matrix.shape)
        for part in self._parts:
            part.param_groups[0]["lr"] = rate
            part.step()
