"""Ways to join maps of neighbouring pyramid levels into one."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from uavdet_train.blocks.conv import Conv
from uavdet_train.blocks.resampling import ADown, AlignmentMask, DySample


class Source(NamedTuple):
    """A map that enters a join, and its level relative to the join's."""

    channels: int
    level: Literal["finer", "same", "coarser"] = "same"


class Join(nn.Module):
    """Brings each source to one size and concatenates them. This plain form is PAN's.

    `width` is the level's own width; `outputs` is the width that the join gives.
    """

    def __init__(self, sources: Sequence[Source], width: int) -> None:
        super().__init__()
        self.resample = nn.ModuleList(self.resampler(source, width) for source in sources)
        self.outputs = sum(source.channels for source in sources)

    def resampler(self, source: Source, width: int) -> nn.Module:
        if source.level == "coarser":
            return nn.Upsample(scale_factor=2)
        return nn.AvgPool2d(2) if source.level == "finer" else nn.Identity()

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        return torch.cat([step(x) for step, x in zip(self.resample, maps, strict=True)], 1)


class WeightedJoin(Join):
    """BiFPN's fast normalised fusion: each source has a learnt share.

    SL-YOLO only cites it. Sources are concatenated, not summed, as its 0.1 M parameters imply.
    """

    def __init__(self, sources: Sequence[Source], width: int) -> None:
        super().__init__(sources, width)
        self.shares = nn.Parameter(torch.ones(len(sources)))

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        shares = self.shares.relu()
        shares = shares / (shares.mean() + 1e-4)  # A mean of one suits warm-started layers.
        return super().forward([x * shares[index] for index, x in enumerate(maps)])


class MSFA(Join):
    """MBD-YOLO, equations 5 to 7: pool, align, concatenate and compress.

    The paper does not list its inputs. Its adaptive pooling halves the map, which a 2x2 average
    does alike for inputs that are multiples of 32.
    """

    def __init__(self, sources: Sequence[Source], width: int) -> None:
        super().__init__(sources, width)
        self.compress = Conv(self.outputs, width)
        self.outputs = width

    def resampler(self, source: Source, width: int) -> nn.Module:
        resize = super().resampler(source, width)
        if source.level == "same":
            return resize
        return nn.Sequential(resize, AlignmentMask(source.channels))

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        return self.compress(super().forward(maps))


class MSFB(Join):
    """LMSF, equations 5 to 7: three levels joined, then read by three depthwise kernels.

    Equation 7 omits the 1x1 and 3x3 convolutions of the prose; this follows the prose. The paper
    gives no kernel sizes, and places the block only "in the neck".
    """

    def __init__(self, sources: Sequence[Source], width: int) -> None:
        super().__init__(sources, width)
        joined = sum(width if level == "coarser" else channels for channels, level in sources)
        self.compress = nn.Sequential(Conv(joined, width), Conv(width, width, 3))
        self.depthwise = nn.ModuleList(
            Conv(width, width, kernel, groups=width) for kernel in (3, 5, 7)
        )
        self.pointwise = Conv(width, width)
        self.outputs = width

    def resampler(self, source: Source, width: int) -> nn.Module:
        if source.level == "coarser":
            return nn.Sequential(DySample(source.channels), Conv(source.channels, width))
        return ADown(source.channels) if source.level == "finer" else nn.Identity()

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        x = self.compress(super().forward(maps))
        near, middle, far = (conv(x) for conv in self.depthwise)
        return self.pointwise(near + middle + far)


def msfb_between_levels(sources: Sequence[Source], width: int) -> Join:
    """MSFB needs a level on either side, so the finest level keeps the plain join."""
    has_finer = any(source.level == "finer" for source in sources)
    return MSFB(sources, width) if has_finer else Join(sources, width)
