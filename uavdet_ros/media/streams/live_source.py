"""A camera that is read all the time, gives its newest frame, and is reconnected when it drops."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.source import Source, SourceFrame, Warn
from uavdet_ros.media.streams.capture_clock import MAX_DELAY_S
from uavdet_ros.media.streams.link import SILENCE_S, Link, LinkDown, Refused
from uavdet_ros.media.streams.newest import NewestImage
from uavdet_ros.media.video.images import lone_frame

_RETRY_S = 0.25
_POLL_S = 0.2
_JOIN_S = 0.5
_UNDECODED_S, _MAX_UNDECODED_S = 3.0, 24.0
_RECENT_S = 5.0
_REPEAT_S = 60.0
_NO_KEYFRAME = "no whole keyframe arrives; the camera should send one every second"
_LOSSES = "loses data, so frames are left out until the next keyframe; check the link"
_TOO_FAST = (
    "cannot be decoded in time on this machine, so frames are left out; "
    "lower its size or frame rate"
)


def refusal(name: str, why: object) -> UavdetError:
    return UavdetError(f"cannot open {name} ({why}); check the source")


class LiveSource(Source):
    """Stamps are capture times by time.monotonic_ns(), so setting the date does not move them.

    Iterating raises UavdetError after `wait_s` with no frame, and ends only on close().
    """

    live = True

    def __init__(self, name: str, connect: Callable[[], Link], warn: Warn, wait_s: float) -> None:
        super().__init__(name, warn)
        self._connect, self._wait_s = connect, wait_s
        self._indices = itertools.count()
        self._has_worked = False
        self._undecoded_s = _UNDECODED_S  # how long a link may give frames, but no image
        self._down = ""  # why the link is down
        self._reasons: set[str] = set()  # all that have been reported in this outage
        self._failure: Exception | None = None
        self._seen_s: dict[str, float] = {}  # when each kind of trouble last occurred
        self._start()

    def problem(self) -> str | None:
        now_s = time.monotonic()
        if self._failure:
            return str(self._failure)
        if self._down or now_s - self._images.decoded_s > _RECENT_S:
            return f"no video from {self.name} ({self._why_no_video()})"
        for trouble in (_LOSSES, _TOO_FAST):
            if now_s - self._seen_s.get(trouble, -_RECENT_S) < _RECENT_S:
                return f"{self.name} {trouble}"
        return None

    def close(self) -> None:
        self._images.close()
        for thread in self._threads:
            thread.join(_JOIN_S)  # a silent link holds its thread until that times out

    def _why_no_video(self) -> str:
        return self._down or (_NO_KEYFRAME if self._has_worked else "nothing has arrived yet")

    def _start(self) -> None:
        self._images = NewestImage()
        self._threads = [
            threading.Thread(target=self._run, args=(work, self._images), name=name, daemon=True)
            for name, work in (("link", self._read), ("decoder", NewestImage.decode_until_closed))
        ]
        self._used_up = False
        for thread in self._threads:
            thread.start()

    def __iter__(self) -> Iterator[SourceFrame]:
        if self._used_up:
            self._start()
        try:
            yield from self._frames()
        finally:
            self.close()
            self._used_up = True

    def _frames(self) -> Iterator[SourceFrame]:
        stamp_ns, asked_s = 0, time.monotonic()
        while not self._images.closed:
            if newest := self._images.take(_POLL_S):
                coded, image = newest
                frame = lone_frame(image, image.rotation)
                stamp_ns = max(round(coded.captured_s * 1e9), stamp_ns + 1)
                self.bad_frames = self._images.decoder.losses
                yield SourceFrame(f"{self.name}#{coded.index}", frame, stamp_ns)
                asked_s = time.monotonic()
            elif time.monotonic() - asked_s > self._wait_s:
                raise UavdetError(
                    f"{'lost' if stamp_ns else 'cannot open'} {self.name} "
                    f"({self._why_no_video()}); check the camera and its link"
                )
        if self._failure:
            raise self._failure

    def _run(self, work: Callable[[NewestImage], None], images: NewestImage) -> None:
        try:
            work(images)
        except Exception as error:  # raised again in the thread that iterates
            self._failure = error
            images.close()

    def _read(self, images: NewestImage) -> None:
        while not images.closed:
            began_s = time.monotonic()
            try:
                with closing(self._connect()) as link:
                    self._follow(link, images)
            except LinkDown as error:
                if isinstance(error, Refused) and not self._has_worked:
                    raise refusal(self.name, error) from None
                self._down = str(error)
                if self._down not in self._reasons and not images.closed:
                    self._reasons.add(self._down)
                    self._warn(f"no video from {self.name} ({error}); trying again")
                if time.monotonic() - began_s < SILENCE_S:
                    time.sleep(_RETRY_S)

    def _follow(self, link: Link, images: NewestImage) -> None:
        counts = {_LOSSES: images.decoder.losses, _TOO_FAST: images.jumps}
        began_s = 0.0
        for frame in link:
            if images.closed:
                return
            if frame.clock.behind:
                raise LinkDown(f"it fell over {MAX_DELAY_S:.0f} s behind; lower its bit rate")
            began_s = began_s or time.monotonic()
            self._has_worked, frame.index = True, next(self._indices)
            images.put(frame)
            if self._down and images.decoded_s > began_s:
                self._down, self._reasons = "", set()
                self._warn(f"receiving {self.name}")
            if time.monotonic() - max(began_s, images.decoded_s) > self._undecoded_s:
                # The camera may have changed its codec, or it refreshes the image very slowly.
                self._undecoded_s = min(2 * self._undecoded_s, _MAX_UNDECODED_S)
                raise LinkDown(_NO_KEYFRAME)
            before, counts = counts, {_LOSSES: images.decoder.losses, _TOO_FAST: images.jumps}
            for trouble in counts:
                if counts[trouble] > before[trouble]:
                    self._note(trouble)

    def _note(self, trouble: str) -> None:
        now_s = time.monotonic()
        if now_s - self._seen_s.get(trouble, -_REPEAT_S) >= _REPEAT_S:
            self._warn(f"{self.name} {trouble}")
        self._seen_s[trouble] = now_s
