"""Scoring a PyTorch network through the same detector that flies."""

import numpy as np
import torch
from numpy.typing import NDArray

from uavdet_ros.datasets.labelled import LabelledSet
from uavdet_ros.evaluation.metrics import Scores, score
from uavdet_ros.perception.backend import Level, to_levels
from uavdet_ros.perception.decoding import Head
from uavdet_ros.perception.detector import Detector, Settings
from uavdet_ros.perception.frame import Frame
from uavdet_ros.perception.model_info import ModelInfo
from uavdet_train.clock import UNHURRIED, Phase
from uavdet_train.data.crops import PAD_VALUE
from uavdet_train.data.store import load_rgb
from uavdet_train.models.deployed import to_unit_range
from uavdet_train.models.network import Network
from uavdet_train.weights import Description

NMS_IOU = 0.55
SCORING = Settings(score_threshold=0.001)


def model_info(network: Network, description: Description) -> ModelInfo:
    return ModelInfo(
        variant=description.variant,
        class_names=description.class_names,
        input_size=description.input_size,
        score_threshold=description.score_threshold,
        stride_multiple=network.stride_multiple,
        pad_value=PAD_VALUE,
        nms_iou=NMS_IOU if network.head.needs_nms else None,
        training_data=description.training_data,
        head=Head.of_uavdet(network.head.box_code.channels, network.head.needs_nms),
    )


class TorchBackend:
    """A `Backend` over an eval-mode network."""

    name = "pytorch"
    precision = "fp32"

    def __init__(self, network: Network) -> None:
        self._network = network
        self._device = next(network.parameters()).device
        self._buffer = np.empty((1, 0, 0, 3), np.uint8)

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        if self._buffer.shape[1:3] != (height, width):
            self._buffer = np.empty((1, height, width, 3), np.uint8)
        return self._buffer

    def run(self) -> list[Level]:
        return self.maps(self._buffer[0])

    @torch.no_grad()
    def maps(self, rgb: NDArray[np.uint8]) -> list[Level]:
        pixels = torch.from_numpy(rgb[None]).to(self._device)
        outputs = []
        for logits, codes in zip(*self._network(to_unit_range(pixels))[-1], strict=True):
            outputs += [logits.amax(1), logits.permute(0, 2, 3, 1), codes.permute(0, 2, 3, 1)]
        return to_levels([each.contiguous().cpu().numpy() for each in outputs])

    def close(self) -> None:
        """Nothing to free: the network is the caller's."""


def detector_of(network: Network, description: Description, zoom: float = 1) -> Detector:
    info, size = model_info(network, description), round(description.input_size * zoom)
    return Detector(TorchBackend(network), info, size, overview_backend=TorchBackend(network))


def validate(
    network: Network, description: Description, data: LabelledSet, phase: Phase = UNHURRIED
) -> Scores:
    detector = detector_of(network, description)
    frames = (Frame(load_rgb(image), "rgb") for image in phase.over(data.images))
    found = [detector.detect(frame, SCORING).detections for frame in frames]
    return score(data.images, found, data.class_names)
