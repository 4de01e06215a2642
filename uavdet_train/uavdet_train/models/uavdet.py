"""Our own family: an ImageNet backbone, a top-down neck and a one-layer head on P2 to P4."""

import math
from dataclasses import dataclass
from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from uavdet_train.blocks.conv import Conv
from uavdet_train.models.box_codes import CentreSize
from uavdet_train.models.network import Head, Maps, Network

CLASS_PRIOR = 0.002


class ImageNetBackbone(nn.Module):
    """The first stages of a timm classifier, giving features from stride 4 down."""

    def __init__(self, name: str, levels: int, halved: bool = False) -> None:
        super().__init__()
        self.name, self._halved = name, halved
        stem, stages = _stem_and_stages(timm.create_model(name), halved)
        self.stem = stem
        self.stages = nn.ModuleList(stages[:levels])
        with torch.no_grad():
            self.widths = [level.shape[1] for level in self.eval()(torch.zeros(1, 3, 32, 32))]
        self.train()

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [self.stem(images)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]

    @torch.no_grad()
    def load_imagenet(self) -> None:
        """Download the classifier's weights, and fold its input normalisation into the stem."""
        classifier = timm.create_model(self.name, pretrained=True)
        stem, stages = _stem_and_stages(classifier, self._halved)
        config = timm.data.resolve_model_data_config(classifier)
        weight, norm = stem.get_parameter("0.weight"), stem.get_buffer("1.running_mean")
        weight.div_(torch.tensor(config["std"]).view(3, 1, 1))
        norm += (weight * torch.tensor(config["mean"]).view(3, 1, 1)).sum((1, 2, 3))
        self.stem.load_state_dict(stem.state_dict())
        for ours, theirs in zip(self.stages, stages, strict=False):
            ours.load_state_dict(theirs.state_dict())


def _halve_widths(resnet: nn.Module) -> None:
    """Keep every second channel (Xu et al. 2023, Initializing Models with Larger Ones)."""
    for layer in resnet.modules():
        if isinstance(layer, nn.Conv2d):
            step = 1 if layer.in_channels == 3 else 2
            layer.weight = nn.Parameter(layer.weight[::2, ::step].contiguous())
            layer.out_channels, layer.in_channels = layer.weight.shape[:2]
        elif isinstance(layer, nn.BatchNorm2d):
            kept = {k: v[::2].clone() if v.ndim else v for k, v in layer.state_dict().items()}
            layer.__init__(layer.num_features // 2)  # type: ignore[misc]
            layer.load_state_dict(kept)


def _stem_and_stages(classifier: nn.Module, halved: bool) -> tuple[nn.Sequential, list[nn.Module]]:
    if halved:
        _halve_widths(classifier)
    part = classifier.get_submodule
    if isinstance(classifier, timm.models.ResNet):
        stem, stages = ["conv1", "bn1", "act1", "maxpool"], [f"layer{i}" for i in range(1, 5)]
    else:
        stem, stages = ["conv_stem", "bn1"], [f"blocks.{i}" for i in range(4)]
    return nn.Sequential(*map(part, stem)), list(map(part, stages))


class InvertedResidual(nn.Sequential):
    """A 5x5 depthwise convolution and a two-layer perceptron, added to the input."""

    def __init__(self, width: int) -> None:
        project = Conv(2 * width, width, activation=nn.Identity)
        nn.init.constant_(project.bn.weight, 0.3)
        super().__init__(
            Conv(width, width, 5, groups=width, activation=nn.Identity),
            Conv(width, 2 * width, activation=nn.ReLU),
            project,
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


@dataclass(frozen=True)
class Level:
    """One level of the neck: `inverted` residual blocks, then `dense` 3x3 convolutions."""

    width: int
    inverted: int = 0
    dense: int = 0

    def build(self) -> nn.Sequential:
        return nn.Sequential(
            *(InvertedResidual(self.width) for _ in range(self.inverted)),
            *(Conv(self.width, self.width, 3, activation=nn.ReLU) for _ in range(self.dense)),
        )


class TopDownNeck(nn.Module):
    """Adds each level to the finer one. Backbone levels past the last only lend context."""

    def __init__(self, inputs: list[int], levels: tuple[Level, ...]) -> None:
        super().__init__()
        widths = [level.width for level in levels] + inputs[len(levels) :]
        self.lateral = nn.ModuleList(
            Conv(width, level.width, activation=nn.Identity)
            for width, level in zip(inputs, levels, strict=False)
        )
        self.narrow = nn.ModuleList(
            Conv(coarse, fine, activation=nn.Identity) for fine, coarse in pairwise(widths)
        )
        self.blocks = nn.ModuleList(level.build() for level in levels)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        pyramid = list(features)
        for i in reversed(range(len(self.blocks))):
            x = self.lateral[i](features[i])
            if i < len(self.narrow):
                x = x + functional.interpolate(self.narrow[i](pyramid[i + 1]), scale_factor=2.0)
            pyramid[i] = self.blocks[i](functional.relu(x))
        return pyramid[: len(self.blocks)]


class PointwiseHead(Head):
    """A 1x1 convolution for the classes and one for the box, on each level."""

    def __init__(self, widths: list[int], classes: int, dropout: float) -> None:
        super().__init__()
        self.strides = tuple(4 << i for i in range(len(widths)))
        self.box_code = CentreSize()
        self.dropout = nn.Dropout(dropout)
        self.classes = nn.ModuleList(
            _output(width, classes, math.log(CLASS_PRIOR)) for width in widths
        )
        self.boxes = nn.ModuleList(_output(width, self.box_code.channels, 0.0) for width in widths)

    def forward(self, pyramid: list[Tensor]) -> list[Maps]:
        logits = [conv(self.dropout(x)) for conv, x in zip(self.classes, pyramid, strict=True)]
        return [Maps(logits, [conv(x) for conv, x in zip(self.boxes, pyramid, strict=True)])]


def _output(inputs: int, outputs: int, bias: float) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 1)
    nn.init.normal_(conv.weight, std=0.01)
    nn.init.constant_(conv.get_parameter("bias"), bias)
    return conv


@dataclass(frozen=True)
class UavdetSpec:
    """A member of the family."""

    backbone: str
    backbone_levels: int
    levels: tuple[Level, ...]
    halved: bool = False  # the widths of the backbone, which must be a ResNet

    def build(self, classes: int, dropout: float = 0.0) -> Network:
        backbone = ImageNetBackbone(self.backbone, self.backbone_levels, self.halved)
        head = PointwiseHead([level.width for level in self.levels], classes, dropout)
        return Network(backbone, TopDownNeck(backbone.widths, self.levels), head)


UAVDET_N = UavdetSpec(
    "mobilenetv4_conv_small.e2400_r224_in1k",
    backbone_levels=4,
    levels=(Level(32, dense=1), Level(64, inverted=2), Level(96, inverted=2)),
)
UAVDET_S = UavdetSpec(
    "resnet18.a1_in1k",
    backbone_levels=3,
    levels=(Level(64, dense=1), Level(128, inverted=2), Level(256, inverted=3)),
)
# A GPU's tensor cores are idle in depthwise convolutions, so this has none.
UAVDET_S_DENSE = UavdetSpec(
    "resnet18.a1_in1k",
    backbone_levels=4,
    levels=(Level(32, dense=1), Level(64, dense=2), Level(128, dense=2)),
    halved=True,
)
