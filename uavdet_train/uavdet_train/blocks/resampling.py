"""Ways to halve, double and shift a feature map."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavdet_train.blocks.conv import Conv, Fusable


def strided_conv(inputs: int, outputs: int) -> Conv:
    """YOLOv8's downsampling."""
    return Conv(inputs, outputs, 3, stride=2)


class SCDown(nn.Module):
    """SL-YOLO, section 3.3.2: a 1x1 convolution sets the width, a depthwise one the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.pointwise = Conv(inputs, outputs)
        self.depthwise = Conv(outputs, outputs, 3, 2, groups=outputs, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        return self.depthwise(self.pointwise(x))


class ADown(nn.Module):
    """LMSF, equation 5: after averaging, half the channels are convolved and half max-pooled.

    As in the equation, and unlike the block that it cites, no convolution follows the max pooling.
    The average has stride 1, so that the map is halved only once.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.strided = strided_conv(channels // 2, channels // 2)

    def forward(self, x: Tensor) -> Tensor:
        convolved, pooled = functional.avg_pool2d(x, 2, stride=1).chunk(2, 1)
        return torch.cat([self.strided(convolved), functional.max_pool2d(pooled, 3, 2, 1)], 1)


class DySample(nn.Module):
    """Bilinear doubling at points that the map itself moves (Liu et al., ICCV 2023).

    LMSF only cites it, so the groups and the reach are our choice.
    """

    groups = 4
    reach = 0.25  # Input cells moved per unit of predicted offset.

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.offsets = nn.Conv2d(channels, self.groups * 2 * 4, 1)
        nn.init.normal_(self.offsets.weight, std=1e-3)
        nn.init.zeros_(self.offsets.get_parameter("bias"))

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        # Coordinates stay in fp32: bf16 cannot tell a wide map's neighbouring cells apart.
        offsets = functional.pixel_shuffle(self.offsets(x), 2).float()
        offsets = offsets.reshape(-1, 2, 2 * height, 2 * width) * (2 * self.reach)
        columns = torch.arange(2 * width, device=x.device) + 0.5
        rows = torch.arange(2 * height, device=x.device)[:, None] + 0.5
        grid = torch.stack([(offsets[:, 0] + columns) / width, (offsets[:, 1] + rows) / height], -1)
        sampled = functional.grid_sample(
            x.float().reshape(-1, channels // self.groups, height, width),
            grid - 1,
            padding_mode="border",
            align_corners=False,
        )
        return sampled.reshape(batch, channels, 2 * height, 2 * width).to(x.dtype)


class AlignmentMask(Fusable):
    """MBD-YOLO, section 2.2.2: a learnt 3x3 mask per channel that corrects a spatial offset.

    A mask is positive and sums to one, so it moves its channel by up to a cell without scaling it.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        logits = torch.zeros(channels, 9)
        logits[:, 4] = 3  # Mostly in place, yet soft enough for the neighbours to get a gradient.
        self.logits = nn.Parameter(logits)

    def masks(self) -> Tensor:
        return self.logits.softmax(1).reshape(-1, 1, 3, 3)

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.masks(), padding=1, groups=self.logits.shape[0])

    def fused(self) -> nn.Conv2d:
        channels = len(self.logits)
        conv = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
        conv.weight = nn.Parameter(self.masks().detach())
        return conv
