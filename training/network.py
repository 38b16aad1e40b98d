"""A residual U-Net for images and volumes, with self-attention at its coarsest level.

Its convolutions are factorised (Tran et al., 2018). Those within a slice serve images and volumes alike, so what is
learnt from the many labelled images carries over to the few volumes. Those across slices serve only volumes.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_transduction._priors.trained import cues

#: The channels of each level. Each level halves y and x.
WIDTHS = (32, 64, 96, 128)
#: The slices of a volume that each level averages into one.
POOLED = (1, 2, 2, 1)
#: For each cell: the log-odds of the label as an offset and a slope for each channel of the guide, and those of a cut
#: link as an offset and a slope for the square root of the guide's change.
OUTPUTS = 1 + cues.CHANNELS + 2
_COARSEST_BLOCKS = 3
_HEADS = 4


def _stacked(x: Tensor, depth: int) -> Tensor:
    """View (batch * depth, channels, y, x) as (batch, channels, depth, y * x)."""
    return x.reshape(-1, depth, x.shape[1], x.shape[2] * x.shape[3]).transpose(1, 2)


def _sliced(stack: Tensor, like: Tensor) -> Tensor:
    """Undo `_stacked`."""
    return stack.transpose(1, 2).reshape(-1, *like.shape[1:])


class Convolution(nn.Sequential):
    """A convolution and batch normalisation. A kernel of 2 by 2 halves y and x."""

    def __init__(self, before: int, after: int, kernel: tuple[int, int]) -> None:
        stride = 2 if kernel == (2, 2) else 1
        layer = nn.Conv2d(before, after, kernel, stride, tuple(side // 3 for side in kernel), bias=False)
        nn.init.kaiming_normal_(layer.weight)
        super().__init__(layer, nn.BatchNorm2d(after, momentum=0.01))

    def forward(self, x: Tensor) -> Tensor:
        """Map (slices, before, y, x) to (slices, after, ...). Fixed statistics are folded into the weights."""
        if self.training:
            return super().forward(x)
        layer, norm = self
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        bias = norm.bias - gain * norm.running_mean
        return functional.conv2d(x, layer.weight * gain[:, None, None, None], bias, layer.stride, layer.padding)


class Across(nn.Module):
    """A convolution over three slices."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = Convolution(width, width, (3, 1))
        nn.init.constant_(self.convolution[1].weight, 0.3)

    def forward(self, x: Tensor, depth: int) -> Tensor:
        """Keep the shape (batch * depth, width, y, x)."""
        return _sliced(self.convolution(_stacked(x, depth)), x)


class Residual(nn.Module):
    """Two convolutions and a shortcut. In a volume the second also reaches the slices on either side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Convolution(width, width, (3, 3))
        self.second = Convolution(width, width, (3, 3))
        self.across = Across(width)
        nn.init.constant_(self.second[1].weight, 0.3)

    def forward(self, x: Tensor, depth: int | None) -> Tensor:
        """Keep the shape (batch * depth, width, y, x). An image has no `depth`."""
        hidden = self.first(x).relu_()
        total = self.second(hidden).add_(x)
        if depth is not None:
            total = total.add_(self.across(hidden, depth))
        return total.relu_()


class Plain(nn.Module):
    """One convolution, which in a volume also reaches the slices on either side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.within = Convolution(width, width, (3, 3))
        self.across = Across(width)

    def forward(self, x: Tensor, depth: int | None) -> Tensor:
        """Keep the shape (batch * depth, width, y, x). An image has no `depth`."""
        total = self.within(x)
        if depth is not None:
            total = total.add_(self.across(x, depth))
        return total.relu_()


class Attention(nn.Module):
    """Self-attention between all cells, which lets each compare itself with the seeds."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.before = nn.Linear(width, 3 * width)
        self.after = nn.Linear(width, width)
        self.scale = (width // _HEADS) ** -0.5
        nn.init.normal_(self.after.weight, std=0.01)

    def forward(self, x: Tensor, depth: int | None) -> Tensor:
        """Keep the shape (batch * depth, width, y, x). An image has no `depth`."""
        cells = x.permute(0, 2, 3, 1)
        tokens = cells.reshape(-1, (1 if depth is None else depth) * x.shape[2] * x.shape[3], x.shape[1])
        heads = self.before(self.norm(tokens)).reshape(*tokens.shape[:2], 3 * _HEADS, -1).transpose(1, 2)
        queries, keys, values = heads.split(_HEADS, 1)
        # PyTorch's fused attention is several times slower to differentiate on a CPU.
        mixed = (queries @ keys.transpose(2, 3) * self.scale).softmax(3) @ values
        return x + self.after(mixed.transpose(1, 2).flatten(2)).reshape(cells.shape).permute(0, 3, 1, 2)


class UNet(nn.Module):
    """Maps (batch, `cues.PLANES`, z, y, x) to (batch, `OUTPUTS`, z, y, x). An image has one slice."""

    def __init__(self) -> None:
        super().__init__()
        steps = list(itertools.pairwise((cues.PLANES, *WIDTHS)))
        self.down = nn.ModuleList(Convolution(before, after, (2, 2)) for before, after in steps)
        coarsest = [block(WIDTHS[-1]) for _ in range(_COARSEST_BLOCKS) for block in (Residual, Attention)]
        levels = [[Plain(WIDTHS[0])], *([Residual(width)] for width in WIDTHS[1:-1]), coarsest]
        self.encode = nn.ModuleList(nn.ModuleList(blocks) for blocks in levels)
        self.up = nn.ModuleList(Convolution(after, before, (1, 1)) for before, after in steps[1:])
        self.decode = nn.ModuleList(Residual(width) for width in WIDTHS[:-1])
        self.head = nn.Conv2d(WIDTHS[0], OUTPUTS * 4, 1)
        # Most pixels are not the label's, and few links are cut.
        self.head.bias.data = torch.tensor([-2.0, 0, 0, 0, -4, 0]).repeat_interleave(4)

    def forward(self, planes: Tensor) -> Tensor:
        """Give the coefficients of each cell."""
        volume = bool(planes.shape[2] > 1)
        depth = planes.shape[2] if volume else None
        x = planes.transpose(1, 2).flatten(0, 1)
        skips = []
        for down, blocks, pooled in zip(self.down, self.encode, POOLED, strict=True):
            x = down(x).relu_()
            if volume and pooled > 1:
                x = _sliced(functional.avg_pool2d(_stacked(x, depth), (pooled, 1)), x)
                depth = depth // pooled
            for block in blocks:
                x = block(x, depth)
            skips.append((x, depth))
        for level in reversed(range(len(self.up))):
            x = self.up[level](x)
            if volume and POOLED[level + 1] > 1:
                x = _sliced(functional.interpolate(_stacked(x, depth), scale_factor=(POOLED[level + 1], 1)), x)
            skip, depth = skips[level]
            x = self.decode[level](functional.interpolate(x, scale_factor=2.0).add_(skip), depth)
        coefficients = functional.pixel_shuffle(self.head(x), 2)
        return coefficients.reshape(-1, planes.shape[2], OUTPUTS, *planes.shape[3:]).transpose(1, 2)
