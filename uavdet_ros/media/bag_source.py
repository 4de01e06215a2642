"""Frames from a bag's image topic."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.camera_messages.reader import FrameReader, LazyFrame
from uavdet_ros.media.source import Source, SourceFrame, Warn
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.wire.packets import CAMERA_TYPES

_FRAMES_FOR_RATE = 20


class BagSource(Source):
    def __init__(self, bag: Bag, warn: Warn, topic: str = "") -> None:
        super().__init__(str(bag.path), warn)
        self.bag = bag
        self.topic = bag.choose(CAMERA_TYPES, topic, "one as the image topic")
        self.count = bag.count(self.topic)
        first = [each.log_ns for each in islice(bag.messages({self.topic}), _FRAMES_FOR_RATE)]
        period_ns = float(np.median(np.diff(first))) if len(first) > 1 else 0
        self.rate_hz = 1e9 / period_ns if period_ns > 0 else None

    def _frames(self) -> Iterator[SourceFrame]:
        said = ""
        for index, image in enumerate(self._images()):
            name = f"{self.name}#{index}"
            if isinstance(image, BadFrame):
                if str(image) == said:  # hundreds may wait for one key frame
                    self.bad_frames += 1
                else:
                    self._skip(name, image)
                said = str(image)
                continue
            said = ""
            try:
                frame = image.load(self.input_size)
            except UavdetError as error:
                self._skip(name, error)
            else:
                self.frame_id = image.header.frame_id
                yield SourceFrame(name, frame, image.header.stamp_ns)
        for problem in self.bag.problems:
            self._warn(problem)

    def _images(self) -> Iterator[LazyFrame | BadFrame]:
        reader = FrameReader()
        for message in self.bag.messages({self.topic}):
            yield from reader.read(message.topic.type_name, message.data)
        yield from reader.finish()
