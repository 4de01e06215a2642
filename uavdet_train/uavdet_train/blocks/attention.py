"""Attention on the coarsest map: LMSF-YOLOv8s's MSCA and MBD-YOLO's PSA."""

import torch
from torch import Tensor, nn

from uavdet_train.blocks.conv import Conv


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """LMSF, equations 16 and 17, on (..., positions, channels).

    Spelled out, so that it exports as two MatMuls and a Softmax, and is counted in the GFLOPs.
    """
    scores = (queries * queries.shape[-1] ** -0.5) @ keys.transpose(-1, -2)
    return scores.softmax(-1) @ values


def attend_along_rows(queries: Tensor, context: Tensor, heads: int) -> Tensor:
    """Let each cell of an (N, C, H, W) map attend to its own row of `context`."""
    queries, context = (
        x.unflatten(1, (heads, -1)).permute(0, 1, 3, 4, 2) for x in (queries, context)
    )
    return attend(queries, context, context).permute(0, 1, 4, 2, 3).flatten(1, 2)


class Strips(nn.Module):
    """The sum of three depthwise convolutions of different lengths along one axis."""

    def __init__(self, channels: int, horizontal: bool) -> None:
        super().__init__()
        kernels = [(1, length) if horizontal else (length, 1) for length in (7, 11, 21)]
        self.convs = nn.ModuleList(
            nn.Conv2d(channels, channels, (h, w), padding=(h // 2, w // 2), groups=channels)
            for h, w in kernels
        )

    def forward(self, x: Tensor) -> Tensor:
        short, medium, long = (conv(x) for conv in self.convs)
        return short + medium + long


class MSCA(nn.Module):
    """LMSF, equations 12 to 18: multi-scale cross-axis attention.

    One 1x1 convolution serves all four projections, which is what the paper's size implies.
    It gives no kernels, head count or output layer, so those are ours. Equations 14 and 15 disagree
    with the sentence after them about the axes; this follows the equations.
    """

    heads = 8

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.along_x = Strips(channels, horizontal=True)
        self.along_y = Strips(channels, horizontal=False)
        self.project = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        f_x, f_y = self.project(self.along_x(normed)), self.project(self.along_y(normed))
        columns = attend_along_rows(f_y.mT, f_x.mT, self.heads).mT
        rows = attend_along_rows(f_x, f_y, self.heads)
        return x + self.project(columns) + self.project(rows)


class SelfAttention(nn.Module):
    """Attention between all cells, with a depthwise convolution in place of a position table."""

    key_width = 32
    value_width = 64

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = channels // self.value_width
        key_channels = self.heads * self.key_width
        self.queries = Conv(channels, key_channels, activation=nn.Identity)
        self.keys = Conv(channels, key_channels, activation=nn.Identity)
        self.values = Conv(channels, channels, activation=nn.Identity)
        self.position = Conv(channels, channels, 3, groups=channels, activation=nn.Identity)
        self.output = Conv(channels, channels, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        values = self.values(x)
        by_head = (
            part.flatten(2).unflatten(1, (self.heads, -1)).mT
            for part in (self.queries(x), self.keys(x), values)
        )
        attended = attend(*by_head).mT.reshape(values.shape)
        return self.output(self.position(values) + attended)


class PSA(nn.Module):
    """MBD-YOLO, section 2.2.3: partial self-attention, a transformer layer on half the channels.

    The paper only names it, so its layers and widths are ours.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.project = Conv(channels, channels)
        self.attention = SelfAttention(half)
        self.feed_forward = nn.Sequential(
            Conv(half, channels), Conv(channels, half, activation=nn.Identity)
        )
        self.merge = Conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        bypass, x = self.project(x).chunk(2, 1)
        x = x + self.attention(x)
        return self.merge(torch.cat([bypass, x + self.feed_forward(x)], 1))
