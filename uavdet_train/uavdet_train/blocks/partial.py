"""LMSF-YOLOv8s's SEPConv: partial convolution with squeeze-and-excitation."""

import torch
from torch import Tensor, nn

from uavdet_train.blocks.conv import Conv


class PartialConv(nn.Module):
    """LMSF, equation 1: a 3x3 convolution of a quarter of the channels; the rest pass through."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.share = channels // 4
        self.part = Conv(self.share, self.share, 3)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.part(x[:, : self.share]), x[:, self.share :]], 1)


class SqueezeExcite(nn.Module):
    """LMSF, equations 2 to 4: scales each channel by a gate computed from all channels' means."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // 16, 8)  # Fewer ReLUs than this can all start dead.
        self.squeeze = nn.Conv2d(channels, hidden, 1, bias=False)
        self.excite = nn.Conv2d(hidden, channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        means = x.mean((2, 3), keepdim=True)
        return x * self.excite(self.squeeze(means).relu()).sigmoid()


class SEPConv(nn.Module):
    """LMSF, section 3.2: a bottleneck that starts with a partial convolution and ends in a gate.

    The paper names no layer that mixes channels. The second convolution stays, since without it
    the backbone would save 5.5 GFLOPs, and the paper saves 2.9.
    """

    def __init__(self, channels: int, residual: bool) -> None:
        super().__init__()
        self.partial = PartialConv(channels)
        self.second = Conv(channels, channels, 3)
        self.gate = SqueezeExcite(channels)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        y = self.gate(self.second(self.partial(x)))
        return x + y if self.residual else y
