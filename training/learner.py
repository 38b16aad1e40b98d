"""One process's share of training: draw images and volumes, and take a step."""

import time
from typing import NamedTuple

import torch
from torch import Tensor

from .capture import captured
from .loss import losses
from .network import UNet
from .optimiser import Optimiser
from .replay import Replay
from .sources import Case, Sources

#: The share of a step's cells, and what one example counts for, by the number of axes.
SHARES = {2: 0.52, 3: 0.48}
WORTH = {2: 1 / 16, 3: 1 / 8}
_WARM_UP_STEPS = 100
# The learning rate falls to nothing over this last share of the time.
_DECAY = 0.8


class Schedule(NamedTuple):
    """How training goes with time."""

    #: The monotonic clock's reading at which an unbroken run would have begun, and its length, in seconds.
    start: float
    length: float
    #: The highest learning rate.
    rate: float
    #: The cells in a step.
    cells: int
    #: For these first seconds, normalisation uses each batch's statistics. Then it uses fixed ones, as ONNX does.
    settling: float

    def seconds(self) -> float:
        """The time trained so far."""
        return time.monotonic() - self.start


class Learner:
    """Trains a network. Several may share its weights without locks (Hogwild; Recht et al., 2011)."""

    def __init__(
        self, network: UNet, cases: list[Case], schedule: Schedule, seed: list[int], buffer: int, workers: int
    ) -> None:
        device = next(network.parameters()).device
        self._network = network
        self._schedule = schedule
        self._rate = torch.zeros((), device=device)
        for weight in network.parameters():  # a CUDA graph adds to gradients that stay in place
            weight.grad = torch.zeros_like(weight)
        self._update = captured(Optimiser(network).step, device)
        self._backward = captured(self._add_gradient, device)
        self.replays = {
            ndim: Replay(Sources(cases, ndim), [*seed, ndim], device, round(share * buffer), round(share * workers))
            for ndim, share in SHARES.items()
        }
        self.steps = 0

    def step(self) -> dict[int, Tensor]:
        """Learn from one batch of images and one of volumes, and give their examples' errors."""
        schedule = self._schedule
        seconds = schedule.seconds()
        self.steps += 1
        self._network.train(seconds < schedule.settling)
        # A graph would go on normalising by each batch's statistics.
        backward = self._add_gradient if self._network.training else self._backward
        errors = {
            ndim: backward(*replay.batch(round(SHARES[ndim] * schedule.cells))) for ndim, replay in self.replays.items()
        }
        share = min(self.steps / _WARM_UP_STEPS, 1, max(1 - seconds / schedule.length, 0) / _DECAY)
        self._update(self._rate.fill_(schedule.rate * share))
        return errors

    def _add_gradient(self, planes: Tensor, samples: Tensor) -> Tensor:
        loss, errors = losses(self._network, planes, samples)
        (WORTH[2 + (planes.shape[2] > 1)] * loss.sum()).backward()
        return errors

    def close(self) -> None:
        """Stop the workers that make examples."""
        for replay in self.replays.values():
            replay.close()
