"""Frames from a bag's image topic."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.bags.types import IMAGE, IMAGE_TYPES
from uavdet_ros.media.source import Source, SourceFrame, Warn
from uavdet_ros.wire.images import read_compressed_image, read_image

_FRAMES_FOR_RATE = 20


class BagSource(Source):
    def __init__(self, bag: Bag, warn: Warn, topic: str = "") -> None:
        super().__init__(str(bag.path), warn)
        self.bag = bag
        self.topic = bag.choose(IMAGE_TYPES, topic, "one as the image topic")
        self.count = bag.count(self.topic)
        first = [each.log_ns for each in islice(bag.messages({self.topic}), _FRAMES_FOR_RATE)]
        period_ns = float(np.median(np.diff(first))) if len(first) > 1 else 0
        self.rate_hz = 1e9 / period_ns if period_ns > 0 else None

    def _frames(self) -> Iterator[SourceFrame]:
        for index, message in enumerate(self.bag.messages({self.topic})):
            name = f"{self.name}#{index}"
            try:
                if message.topic.type_name == IMAGE:
                    header, frame = read_image(message.data)
                else:
                    header, frame = read_compressed_image(message.data, self.input_size)
            except UavdetError as error:
                self._skip(name, error)
            else:
                self.frame_id = header.frame_id
                yield SourceFrame(name, frame, header.stamp_ns)
        for problem in self.bag.problems:
            self._warn(problem)
