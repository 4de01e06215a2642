"""One thread moves the recorder's backlog into bags, and begins another when one fails."""

import threading
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from uavdet_ros.errors import UavdetError
from uavdet_ros.host.mounts import missing_disk
from uavdet_ros.nodes.common.health_report import HealthReport, Level, Problem
from uavdet_ros.nodes.common.unique_paths import unique_path
from uavdet_ros.nodes.recorder.backlog import Backlog, Entry
from uavdet_ros.nodes.recorder.durable_bag import MB, Disk, DurableBag, NoRoom
from uavdet_ros.wire.packets import IMAGE

STOP_S = 4.0  # launch sends SIGTERM 5 s after SIGINT
_LAST_FRAMES_S = 1.0
_LAST_OTHERS_S = 2.0
_POLL_S = 0.05
_STALLED_S = 2.0
_RETRY_S = (1.0, 30.0)
_WARN_FOR_S = 10.0
_LATCHED_KEPT = 1000


class Recording:
    """Only its own thread touches the disk, so no caller waits for one.

    `types` is BagWriter's. `say` is told of each bag that is begun or finished.
    """

    def __init__(
        self, disk: Disk, prefix: str, types: Callable[[str], Any], say: Callable[[str], object]
    ) -> None:
        self._disk, self._prefix, self._types, self._say = disk, prefix, types, say
        self._backlog = Backlog()
        self._latched: dict[tuple[str, Hashable], Entry] = {}
        self._bag: DurableBag | None = None
        self._begun = self._awaits_key_frame = self._is_compressed = False
        self._latched_in_bag: dict[tuple[str, Hashable], Entry] = {}
        self._frames = self._frames_before_bag = self._unsynced_frames = 0
        self._missed_frames = self._missed_others = self._frame_bytes = 0
        self._failure: str | None = None  # why there is no bag
        self._last_failure: str | None = None
        self._missing_disk: Path | None = None
        self._retry_at_s = self._retry_s = 0.0
        self._alive_s = self._reported_s = time.monotonic()
        self._stop_s = float("inf")
        self._reported_drops, self._warn_until_s = 0, 0.0
        self._thread = threading.Thread(target=self._run, name="disk", daemon=True)
        self._thread.start()

    def add(self, entry: Entry) -> None:
        if entry.is_frame:
            self._is_compressed = entry.type_name != IMAGE
        self._backlog.put(entry)

    def add_latched(self, entry: Entry, subject: Hashable = None) -> None:
        """Add a message that every bag gets, until one on the same subject replaces it."""
        # The other thread may be reading the dictionary, so it is replaced and never changed.
        latched = {**self._latched, (entry.topic, subject): entry}
        self._latched = dict(list(latched.items())[-_LATCHED_KEPT:])

    def report(self) -> HealthReport:
        now_s, bag, free = time.monotonic(), self._bag, self._disk.free_bytes
        frames, others = self._backlog.frames.dropped, self._backlog.others.dropped
        if frames + others > self._reported_drops:
            self._reported_drops, self._warn_until_s = frames + others, now_s + _WARN_FOR_S
        problems = []
        # If the thread has moved since the last report, it may be this whole process that paused.
        stalled_s = now_s - self._alive_s if self._alive_s <= self._reported_s else 0
        self._reported_s = now_s
        if stalled_s > _STALLED_S:
            text = f"the recording is held up: its disk has not responded for {stalled_s:.0f} s"
            problems.append(Problem(Level.ERROR, text))
        if failure := self._failure:
            problems.append(Problem(Level.ERROR, failure))
        elif self._missing_disk:  # which is still better than losing the flight
            text = (
                f"record_dir is on the system's disk, as no disk is mounted for it at "
                f"{self._missing_disk}; mount it, and launch again"
            )
            problems.append(Problem(Level.WARN, text))
        if now_s < self._warn_until_s:
            problems.append(Problem(Level.WARN, self.drops))
        values = {
            "bag": str(bag.path) if bag else "",
            "frames": str(self._frames),
            "dropped_frames": str(frames + self._missed_frames),
            "dropped_others": str(others + self._missed_others),
            "backlog_mb": f"{self._backlog.size / MB:.1f}",
            "free_mb": "" if free is None else f"{free / MB:.0f}",
        }
        return HealthReport(problems, values)

    @property
    def drops(self) -> str:
        """What a slow disk has cost, in words. Empty if nothing."""
        frames, others = self._backlog.frames.dropped, self._backlog.others.dropped
        if not frames + others:
            return ""
        less = "lower the camera's bit rate" if self._is_compressed else "record a compressed topic"
        return (
            f"the disk is too slow: the recording has dropped {frames} frames and {others} other "
            f"messages; {less}, or set record_dir to a faster disk"
        )

    def close(self) -> None:
        """Finish the bag within STOP_S. Raise UavdetError if the disk ever failed or filled."""
        self._stop_s = time.monotonic()
        self._thread.join(STOP_S)
        if self._thread.is_alive():
            self._backlog.drop_all()
            raise UavdetError(
                f"the recording in {self._disk.folder} is left open, as its disk does not respond; "
                "uavdet reads it as far as it goes"
            )
        if self._last_failure:
            raise UavdetError(
                f"{self._last_failure}; {self._missed_frames} frames were not recorded"
            )

    def _run(self) -> None:
        while True:
            self._alive_s = time.monotonic()
            stopping_s = self._alive_s - self._stop_s
            if stopping_s > _LAST_FRAMES_S:
                self._backlog.drop_all(frames_only=stopping_s < _LAST_OTHERS_S)
            if stopping_s >= 0 and not self._backlog.size:
                break
            if not self._bag and self._alive_s >= self._retry_at_s:
                self._attempt(self._begin)
            if entry := self._backlog.take(_POLL_S):
                self._record(entry)
            self._attempt(self._sync)
        self._attempt(self._finish)

    def _record(self, entry: Entry) -> None:
        if entry.is_frame:
            self._frame_bytes = len(entry.cdr)
            # rosbag2 and Foxglove allow a topic one type in a bag.
            if self._bag and self._bag.frame_type not in (None, entry.type_name):
                self._say(f"{entry.topic} is now {entry.type_name}, which needs a new bag")
                if self._attempt(self._finish):
                    self._attempt(self._begin)
        useless = self._awaits_key_frame and entry.needs_earlier
        if self._bag and not useless and self._attempt(lambda: self._write(entry)):
            self._awaits_key_frame &= not entry.is_frame
        else:
            self._missed_frames += entry.is_frame
            self._missed_others += not entry.is_frame

    def _begin(self) -> None:
        self._disk.check_room(self._frame_bytes, for_new_bag=True)
        path = unique_path(self._disk.folder.absolute(), self._prefix)
        self._bag, self._failure, self._begun = DurableBag(path, self._types), None, True
        self._frames_before_bag, self._latched_in_bag = self._frames, {}
        self._say(f"recording to {path}")
        self._missing_disk = missing_disk(path)

    def _write(self, entry: Entry) -> None:
        assert self._bag
        self._disk.check_room(len(entry.cdr))
        self._write_latched(entry.stamp_ns)
        self._bag.add(entry)
        self._frames += entry.is_frame
        self._unsynced_frames += entry.is_frame

    def _write_latched(self, stamp_ns: int) -> None:
        """Write those that the bag lacks. They bypass the backlog, which could drop them."""
        latched = self._latched
        if self._bag and latched is not self._latched_in_bag:
            for key, each in latched.items():
                if each is not self._latched_in_bag.get(key):
                    self._bag.latched.add(each.topic)
                    self._bag.add(each._replace(stamp_ns=stamp_ns))
            self._latched_in_bag = latched

    def _sync(self) -> None:
        if self._bag and self._bag.sync_if_due():
            self._unsynced_frames = 0

    def _finish(self) -> None:
        if bag := self._bag:
            bag.close()
            self._bag, self._unsynced_frames = None, 0
            self._say(f"saved {self._frames - self._frames_before_bag} frames in {bag.path}")

    def _attempt(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except (OSError, UavdetError) as error:
            self._give_up_bag(error.__cause__ or error)
            return False
        return True

    def _give_up_bag(self, error: BaseException) -> None:
        bag, now_s = self._bag, time.monotonic()
        self._awaits_key_frame = True
        if isinstance(error, NoRoom):
            self._attempt(self._finish)
        elif bag:
            bag.abandon()
            self._frames -= self._unsynced_frames
            self._missed_frames += self._unsynced_frames
            self._bag, self._unsynced_frames = None, 0
        # A fault that ends each new bag at once must not fill the folder with them.
        if bag and not isinstance(error, NoRoom):
            lasted = now_s - bag.opened_s > _RETRY_S[1]
            self._retry_s = 0 if lasted else min(2 * self._retry_s or _RETRY_S[0], _RETRY_S[1])
            self._retry_at_s = now_s + self._retry_s
        else:
            self._retry_at_s = now_s + _RETRY_S[0]
        what = "is cut short" if self._begun else "cannot start"
        why = getattr(error, "strerror", None) or error
        self._last_failure = f"the recording in {self._disk.folder} {what}: {why}"
        self._failure = f"{self._last_failure}; make room or check the disk, and a new bag begins"
