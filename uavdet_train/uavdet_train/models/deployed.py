"""A network as a model file holds it: bytes in, the best boxes out.

The ranking is for other programs that run the file. uavdet cuts it off, and decodes the maps in
the same way in NumPy.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavdet_ros.perception.decoding import RUNNER_UP_PENALTY
from uavdet_train.models.cells import cell_table, decode_boxes, flatten
from uavdet_train.models.network import Network

NEVER = -30.0  # the logit of a candidate that is out of the running
TOP_K = 3840


def to_unit_range(pixels: Tensor) -> Tensor:
    """(N, H, W, 3) bytes to the network's input, channels-last in memory."""
    # TensorRT takes no other operation on uint8 before the cast.
    return pixels.float().permute(0, 3, 1, 2) * (1 / 255)


def _peaks(logits: Tensor) -> Tensor:
    """Keep local maxima. An object excites several cells, and a crowd would overflow the top K."""
    return torch.where(logits >= functional.max_pool2d(logits, 3, 1, 1), logits, NEVER)


def _rows(values: Tensor, chosen: Tensor) -> Tensor:
    return values.gather(1, chosen[..., None].expand(-1, -1, values.shape[2]))


class Deployed(nn.Module):
    """Chooses the K best cells, then the K best of their classes; only those boxes are decoded."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        head = self.network.head
        levels, codes = self.network(to_unit_range(images))[-1]
        logits = flatten([_peaks(level) for level in levels] if head.needs_nms else levels)
        count, classes = torch.sym_min(TOP_K, logits.shape[1]), logits.shape[2]

        best, cells = logits.amax(-1).topk(count)
        logits = _rows(logits, cells)
        logits = torch.where(logits < best[..., None], logits - RUNNER_UP_PENALTY, logits)
        logits, pairs = logits.flatten(1).topk(count)
        ranks = pairs.div(classes, rounding_mode="trunc")
        cells = cells.gather(1, ranks)

        places = functional.embedding(cells, cell_table(codes, head.strides))
        boxes = decode_boxes(head.box_code, _rows(flatten(codes), cells), places)
        return boxes, logits.sigmoid(), (pairs - ranks * classes).int()
