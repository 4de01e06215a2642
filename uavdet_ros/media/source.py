"""What every source of frames offers."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.frame import Frame

Warn = Callable[[str], None]
log_warning: Warn = logging.getLogger("uavdet").warning


class SourceFrame(NamedTuple):
    name: str  # an image's path; otherwise the source's name, "#" and the frame's index
    frame: Frame
    stamp_ns: int | None  # a bag's header stamp, the time into a video, or time.monotonic_ns()


class FrameFacts(NamedTuple):
    """What is kept of a frame once its pixels are gone."""

    name: str
    position: int  # among all the source's frames, bad ones included
    stamp_ns: int
    width: int
    height: int


class Source(ABC):
    """Iterate for the frames; again to start over. Bad frames are reported and left out."""

    live = False  # it gives the camera's newest frame, stamped with its capture
    stills = False  # the frames are image files
    frame_id = ""  # the latest frame's, in a bag
    rate_hz: float | None = None
    count: int | None = None
    input_size: int | None = None  # set to the detector's, large JPEGs decode as in the node

    def __init__(self, name: str, warn: Warn) -> None:
        self.name = name  # holds no credentials
        self.bad_frames = 0
        self._warn = warn
        self._last_fault = "it is empty; give another source"

    def __iter__(self) -> Iterator[SourceFrame]:
        empty, self.bad_frames = True, 0
        for frame in self._frames():
            empty = False
            yield frame
        if empty:
            raise UavdetError(f"{self.name} has no frame that can be read: {self._last_fault}")

    def frames_from(self, position: int) -> Iterator[SourceFrame]:
        """The frames from this position on, as iterating gives them. Bad frames have positions too.

        A video decodes only the last few key frames' worth of what comes before.
        """
        for good, frame in enumerate(self):
            if good + self.bad_frames >= position:
                yield frame

    def survey(self) -> list[FrameFacts]:
        """Go through all the frames, and keep only the facts about them."""
        return [
            FrameFacts(name, good + self.bad_frames, stamp_ns or 0, frame.width, frame.height)
            for good, (name, frame, stamp_ns) in enumerate(self)
        ]

    def problem(self) -> str | None:
        """Say what has been wrong with a live source in the last few seconds."""
        return None

    def close(self) -> None:  # noqa: B027
        """Let go of a live source's camera, which ends any iteration. Any thread may call this."""

    @abstractmethod
    def _frames(self) -> Iterator[SourceFrame]: ...

    def _skip(self, name: str, why: object) -> None:
        self.bad_frames += 1
        self._last_fault = str(why)
        self._warn(f"skipped {name}: {why}")
