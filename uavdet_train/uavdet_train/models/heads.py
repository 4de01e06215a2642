"""YOLOv8's head, and MBD-YOLO's pair of them."""

import copy
import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from uavdet_train.blocks.conv import Conv, Fusable
from uavdet_train.models.box_codes import SideDistributions
from uavdet_train.models.network import Head, Maps

OBJECTS_PER_PIXEL = 1e-4
"""The class prior: about 40 objects in 640x640 pixels, as in drone pictures."""


def _branch(inputs: int, hidden: int, bias: Tensor, dropout: float = 0.0) -> nn.Sequential:
    predict = nn.Conv2d(hidden, len(bias), 1)
    predict.bias = nn.Parameter(bias)
    return nn.Sequential(
        OrderedDict(
            first=Conv(inputs, hidden, 3),
            second=Conv(hidden, hidden, 3),
            dropout=nn.Dropout(dropout),
            predict=predict,
        )
    )


class DecoupledHead(Head):
    """A box branch and a class branch for each level of `widths`."""

    def __init__(self, widths: Mapping[int, int], classes: int, dropout: float) -> None:
        super().__init__()
        self.strides = tuple(2**level for level in widths)
        self.box_code = code = SideDistributions()
        finest = widths[min(widths)]
        box_width, class_width = max(finest // 4, code.channels), max(finest, min(classes, 100))
        self.boxes = nn.ModuleDict()
        self.classes = nn.ModuleDict()
        for (level, width), stride in zip(widths.items(), self.strides, strict=True):
            # Boxes start three strides wide. Flat distributions would make them fifteen, which
            # barely overlap a small object, and the assignment weighs positives by overlap.
            box_bias = (-0.5 * torch.arange(code.bins)).repeat(4)
            class_bias = torch.full([classes], math.log(OBJECTS_PER_PIXEL * stride**2 / classes))
            self.boxes[f"p{level}"] = _branch(width, box_width, box_bias)
            self.classes[f"p{level}"] = _branch(width, class_width, class_bias, dropout)

    def forward(self, pyramid: Sequence[Tensor]) -> list[Maps]:
        class_logits, box_codes = (
            [branch(x) for branch, x in zip(branches.values(), pyramid, strict=True)]
            for branches in (self.classes, self.boxes)
        )
        return [Maps(class_logits, box_codes)]


class DualStreamHead(Head, Fusable):
    """MBD-YOLO, section 2.2.3: one head supervises the features, and its twin is deployed.

    The paper gives no layers, so both are YOLOv8's. The learnable factor of its equation 8 is left
    out, because a common factor changes no ranking.
    """

    needs_nms = False

    def __init__(self, widths: Mapping[int, int], classes: int, dropout: float) -> None:
        super().__init__()
        self.one_to_many = DecoupledHead(widths, classes, dropout)
        self.one_to_one = copy.deepcopy(self.one_to_many)
        self.one_to_one.needs_nms = False
        self.strides = self.one_to_one.strides
        self.box_code = self.one_to_one.box_code

    def forward(self, pyramid: Sequence[Tensor]) -> list[Maps]:
        # The paper's gradient truncation: the one-to-one loss does not reach the features.
        return self.one_to_many(pyramid) + self.one_to_one([x.detach() for x in pyramid])

    def fused(self) -> DecoupledHead:
        return self.one_to_one
