"""A residual U-Net with self-attention at its coarsest level, for any number of axes."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_transduction._priors.trained import cues

#: The channels of each level, from half the resolution down, and the blocks of the last, by the number of axes.
WIDTHS = {2: (32, 64, 96, 128), 3: (32, 64, 96)}
DEPTHS = {2: 3, 3: 2}
#: For each cell: the log-odds of the label as an offset and a slope for each channel of the guide, and those of a cut
#: link as an offset and a slope for the square root of the guide's change.
OUTPUTS = 1 + cues.CHANNELS + 2
_HEADS = 4


def _convolution(ndim: int, before: int, after: int, side: int) -> nn.Sequential:
    """Make a convolution with batch normalisation, which ONNX Runtime folds into it. A side of 2 halves the sides."""
    convolution, normalisation = {2: (nn.Conv2d, nn.BatchNorm2d), 3: (nn.Conv3d, nn.BatchNorm3d)}[ndim]
    layer = convolution(before, after, side, 2 if side == 2 else 1, side // 3, bias=False)
    nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layer, normalisation(after, momentum=0.01))


class Residual(nn.Module):
    """Two convolutions and a shortcut."""

    def __init__(self, ndim: int, width: int) -> None:
        super().__init__()
        self.first = _convolution(ndim, width, width, 3)
        self.second = _convolution(ndim, width, width, 3)
        nn.init.constant_(self.second[1].weight, 0.3)

    def forward(self, x: Tensor) -> Tensor:
        """Keep the shape (batch, width, ...)."""
        return torch.relu(self.second(torch.relu(self.first(x))) + x)


class Attention(nn.Module):
    """Self-attention between all cells, which lets each compare itself with the seeds."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.before = nn.Linear(width, 3 * width)
        self.after = nn.Linear(width, width)
        nn.init.normal_(self.after.weight, std=0.01)

    def forward(self, x: Tensor) -> Tensor:
        """Keep the shape (batch, width, ...)."""
        tokens = x.flatten(2).transpose(1, 2)
        heads = self.before(self.norm(tokens)).unflatten(2, (3 * _HEADS, -1)).transpose(1, 2)
        mixed = functional.scaled_dot_product_attention(*heads.split(_HEADS, 1))
        return x + self.after(mixed.transpose(1, 2).flatten(2)).transpose(1, 2).reshape(x.shape)


class UNet(nn.Module):
    """Maps (batch, `cues.PLANES`, ...) to (batch, `OUTPUTS`, ...). Each level halves the sides."""

    def __init__(self, ndim: int) -> None:
        super().__init__()
        self.ndim = ndim
        widths = WIDTHS[ndim]
        steps = list(itertools.pairwise((cues.PLANES, *widths)))
        self.down = nn.ModuleList(_convolution(ndim, before, after, 2) for before, after in steps)
        bottom = [each for _ in range(DEPTHS[ndim]) for each in (Residual(ndim, widths[-1]), Attention(widths[-1]))]
        top = nn.Sequential(_convolution(ndim, widths[0], widths[0], 3), nn.ReLU())
        self.encode = nn.ModuleList([top, *(Residual(ndim, width) for width in widths[1:-1]), nn.Sequential(*bottom)])
        self.up = nn.ModuleList(_convolution(ndim, after, before, 1) for before, after in steps[1:])
        self.decode = nn.ModuleList(Residual(ndim, width) for width in widths[:-1])
        self.head = {2: nn.Conv2d, 3: nn.Conv3d}[ndim](widths[0], OUTPUTS * 2**ndim, 1)
        # Most pixels are not the label's, and few links are cut.
        self.head.bias.data = torch.tensor([-2.0, 0, 0, 0, -4, 0]).repeat_interleave(2**ndim)

    def forward(self, x: Tensor) -> Tensor:
        """Give the coefficients of each cell."""
        skips = []
        for down, encode in zip(self.down, self.encode, strict=True):
            x = encode(torch.relu(down(x)))
            skips.append(x)
        for level in reversed(range(len(self.up))):
            x = self.decode[level](functional.interpolate(self.up[level](x), scale_factor=2.0) + skips[level])
        # Sub-pixel convolution: each output channel holds one of a cell's corners.
        x = self.head(x).unflatten(1, (OUTPUTS, *[2] * self.ndim))
        order = [axis for corner in range(2, 2 + self.ndim) for axis in (corner + self.ndim, corner)]
        x = x.permute(0, 1, *order)
        for axis in range(2, 2 + self.ndim):
            x = x.flatten(axis, axis + 1)
        return x
