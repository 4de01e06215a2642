"""What every source of frames offers."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.frame import Frame

Warn = Callable[[str], None]
log_warning: Warn = logging.getLogger("uavdet").warning
IsWanted = Callable[[int], bool]  # is asked once about each frame in turn, by its stamp


def every(_stamp_ns: int) -> bool:
    return True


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
        self.bad_frames = 0
        yield from self._at_least_one(self._frames())

    def frames_from(self, position: int, is_wanted: IsWanted = every) -> Iterator[SourceFrame]:
        """The frames from this position on, as iterating gives them. Bad frames have positions too.

        A video decodes only the last few key frames' worth of what comes before, and converts
        only the frames that are wanted.
        """
        for good, frame in enumerate(self):
            if good + self.bad_frames >= position and is_wanted(frame.stamp_ns or 0):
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

    def _at_least_one(self, frames: Iterator[SourceFrame]) -> Iterator[SourceFrame]:
        empty = True
        for frame in frames:
            empty = False
            yield frame
        if empty:
            raise UavdetError(f"{self.name} has no frame that can be read: {self._last_fault}")

    def _skip(self, name: str, why: object) -> None:
        self.bad_frames += 1
        self._last_fault = str(why)
        self._warn(f"skipped {name}: {why}")
