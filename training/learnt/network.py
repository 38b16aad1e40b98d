"""A small U-Net that works in cells of two pixels, and answers for each pixel."""

import itertools

import torch
from torch import nn
from torch.nn import functional


class Refiner(nn.Module):
    """Maps a guide (n, 1, y, x) and log-odds (n, planes, y / 2, x / 2) to log-odds (n, outputs, y, x)."""

    def __init__(self, planes: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(widths))
        self.from_guide = nn.Conv2d(1, widths[0], 4, 2, 1)
        self.from_odds = nn.Conv2d(planes, widths[0], 3, padding=1)
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairs)
        self.ups = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairs)
        self.encoders = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths)
        self.decoders = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths)
        self.head = nn.Conv2d(widths[0], 4 * outputs, 1)

    def forward(self, guide: torch.Tensor, odds: torch.Tensor) -> torch.Tensor:
        """Refine."""
        values = (self.from_guide(3 * torch.tanh(guide / 3)) + self.from_odds(3 * torch.tanh(odds / 6))).relu()
        skips = []
        for level, encoder in enumerate(self.encoders):
            values = self.downs[level - 1](values).relu() if level else values
            values = (values + encoder(values)).relu()
            skips.append(values)
        for level in reversed(range(len(skips))):
            if level < len(self.ups):
                values = skips[level] + functional.interpolate(self.ups[level](values), scale_factor=2.0)
            values = (values + self.decoders[level](values)).relu()
        return functional.pixel_shuffle(4 * self.head(values), 2)


def refiner(name: str) -> Refiner:
    """Make the untrained network for "classes" or "objects"."""
    return Refiner(2, 1, (16, 32, 32, 48)) if name == "classes" else Refiner(4, 2, (16, 48, 64, 64))
