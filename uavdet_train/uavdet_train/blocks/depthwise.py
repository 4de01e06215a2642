"""Stages built on re-parameterised depthwise convolution: SL-YOLO's DCB and MBD-YOLO's MBFF."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavdet_train.blocks.conv import Conv, Fusable


class RepDepthwise(Fusable):
    """A large and a 3x3 depthwise kernel side by side, which fuse into one (RepVGGDW)."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.large = Conv(channels, channels, kernel, groups=channels, activation=nn.Identity)
        self.small = Conv(channels, channels, 3, groups=channels, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        return self.large(x) + self.small(x)

    def fused(self) -> nn.Module:
        large, small = (cast(nn.Sequential, branch)[0] for branch in (self.large, self.small))
        kernels, small_kernels = large.get_parameter("weight"), small.get_parameter("weight")
        margin = (kernels.shape[-1] - 3) // 2
        with torch.no_grad():
            kernels.add_(functional.pad(small_kernels, [margin] * 4))
            large.get_parameter("bias").add_(small.get_parameter("bias"))
        return large


class DCB(nn.Module):
    """SL-YOLO, section 3.3.1: a full 3x3, a depthwise, a pointwise and a RepVGGDW convolution.

    The paper gives only their order. One width, the residual and the 7x7 kernel are our choice.
    """

    def __init__(self, channels: int, residual: bool) -> None:
        super().__init__()
        self.first = Conv(channels, channels, 3)
        self.separable = nn.Sequential(
            Conv(channels, channels, 3, groups=channels),
            Conv(channels, channels),
            RepDepthwise(channels, 7),
            nn.SiLU(),
        )
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        y = self.separable(self.first(x))
        return x + y if self.residual else y


class DepthBlock(nn.Module):
    """MBD-YOLO, equation 2: x + ReLU(W2 DWConv(W1 x)).

    The paper only names re-parameterisation, and gives no widths. It calls its kernels dynamic,
    but states fixed sizes: 5 in this equation, and 7 in the backbone.
    """

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.expand = Conv(channels, 2 * channels, activation=nn.Identity)
        self.depthwise = RepDepthwise(2 * channels, kernel)
        self.reduce = Conv(2 * channels, channels, activation=nn.ReLU)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.reduce(self.depthwise(self.expand(x)))


class MBFF(nn.Module):
    """MBD-YOLO, equations 1, 3 and 4: three branches, each fed step by step by the one before.

    It takes a `Stage`'s arguments, but equation 2 makes its blocks residual wherever it stands.
    The paper gives no widths or depth, so those follow the C2f that it replaces. Equation 3 feeds
    branch 1 from steps that branch 0 lacks, so each of them takes branch 0's one map.
    """

    branch_count = 3

    def __init__(
        self, inputs: int, outputs: int, depth: int, _residual: bool = True, kernel: int = 5
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.depth = depth
        self.spread = Conv(inputs, self.branch_count * half, activation=nn.ReLU)
        self.blocks = nn.ModuleList(
            DepthBlock(half, kernel) for _ in range((self.branch_count - 1) * depth)
        )
        self.gather = Conv((1 + len(self.blocks)) * half, outputs, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        untouched, *starts = self.spread(x).chunk(self.branch_count, 1)
        blocks = iter(self.blocks)
        features = [untouched]
        cascade = [untouched] * self.depth
        for x in starts:
            for step in range(self.depth):
                x = cascade[step] = next(blocks)(x + cascade[step])
            features += cascade
        return self.gather(torch.cat(features, 1))
