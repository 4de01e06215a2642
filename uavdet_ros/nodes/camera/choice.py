"""Which publisher to take frames from, when the camera's topic has several."""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from itertools import cycle
from statistics import median_low
from typing import NamedTuple

POLL_S = 0.25
_TAKE_OVER_S = 1.0  # of silence
_TAKE_OVER_PERIODS = 3  # of a slower camera
_MAX_PATIENCE_S = 60.0
# How long a silent link is listened to. The times differ, or a slow camera might always be missed.
_TRIAL_S = (1.5, 2.0, 2.75)
_RIVAL_S = 3.0  # for which an ignored frame is reported
_DISCOVERY_S = 2.0  # that a new process may need to hear a camera at all


class Link(NamedTuple):
    """What a subscription must match. One node can hold only one type on a topic."""

    type_name: str
    reliable: bool

    def __str__(self) -> str:
        return f"{self.type_name}, {'reliable' if self.reliable else 'best effort'}"


class Publisher(NamedTuple):
    gid: bytes
    node: str
    link: Link


class Kept(NamedTuple):
    """The camera in use, as a later process can recognise it."""

    link: Link
    gid: str  # in hexadecimal, or empty if its messages have none that is listed
    frame_id: str
    patience_s: float


class CameraChoice:
    """Keeps to the first publisher that sends a frame, for as long as it goes on sending.

    Time is counted in polls, so a pause of this process is never taken for the camera's silence.
    """

    def __init__(
        self, list_publishers: Callable[[], list[Publisher]], kept: Kept | None = None
    ) -> None:
        self.link: Link | None = kept.link if kept else None
        self._earlier = kept  # until it is heard or given up
        self._frame_id = ""
        self._list_publishers = list_publishers
        self._lock = threading.Lock()  # frames may come on another thread than polls
        self._now_s = self._heard_s = self._linked_s = 0.0
        self._listed: list[Publisher] = []
        self._tried_s: dict[Link, float] = {}
        self._trials_s = cycle(_TRIAL_S)
        self._trial_s = 0.0
        self._sender: Hashable = None
        self._suspects: set[bytes] = set()  # the gids of those that the sender may be
        self._gaps_s: deque[float] = deque(maxlen=5)
        self._rival_s = -_RIVAL_S

    def poll(self) -> Link | None:
        """Return the link to subscribe with. Call this every POLL_S."""
        listed = self._list_publishers()
        with self._lock:
            self._now_s += POLL_S
            for newcomer in set(listed) - set(self._listed):
                self._tried_s.pop(newcomer.link, None)
            self._listed = listed
            if self._earlier and self._now_s <= _DISCOVERY_S + self._earlier.patience_s:
                return self.link
            self._earlier = None
            offered = {each.link for each in listed}
            others = offered - {self.link}
            # Best effort also hears a reliable camera, but loses many of its large frames.
            sending = {each.link for each in listed if each.gid in self._suspects}
            if len(sending) == 1 and not self._is_silent():
                (self.link,) = sending
                return self.link
            tried_enough = self._now_s - self._linked_s >= self._trial_s
            if others and (self.link not in offered or (tried_enough and self._is_silent())):
                if self.link:
                    self._tried_s[self.link] = self._now_s
                self.link = min(
                    others, key=lambda link: (self._tried_s.get(link, 0), not link.reliable, link)
                )
                self._linked_s, self._trial_s = self._now_s, next(self._trials_s)
            return self.link

    def accepts(self, sender: Hashable, frame_id: str = "") -> bool:
        """Tell whether to use a frame. `sender` is anything that tells publishers apart."""
        with self._lock:
            if sender == self._sender:
                self._gaps_s.append(self._now_s - self._heard_s)
            else:
                listed = self._list_publishers()
                has_left = self._suspects and self._suspects.isdisjoint(p.gid for p in listed)
                if not (has_left or self._is_silent()) or self._awaits_another(sender, frame_id):
                    self._rival_s = self._now_s
                    return False
                self._sender, self._rival_s = sender, -_RIVAL_S
                # Only some DDS vendors give a message the gid that its publisher is listed with.
                heard = {each.gid for each in listed if self._hears(each.link)}
                self._suspects = {gid for gid in heard if gid == sender} or heard
                self._gaps_s.clear()
                if self._earlier:
                    self._gaps_s.append(self._earlier.patience_s / _TAKE_OVER_PERIODS)
                self._frame_id, self._earlier = frame_id, None
            self._heard_s = self._now_s
            return True

    def kept(self) -> Kept | None:
        with self._lock:
            if self._sender is None or self.link is None:
                return None
            gid = next((each.hex() for each in self._suspects if each == self._sender), "")
            return Kept(self.link, gid, self._frame_id, self._patience_s())

    def forget_sender(self) -> None:
        with self._lock:
            self._sender = None

    def crowding(self) -> str | None:
        """Name the topic's publishers, if it has more than one."""
        with self._lock:
            rival = self._now_s - self._rival_s < _RIVAL_S
            # A killed camera stays listed for up to 20 s, beside the one that replaced it.
            names = [_name(each) for each in self._listed]
            names = sorted(names if rival else set(names))
            if len(names) < 2:
                return None
            suspects = {_name(each) for each in self._listed if each.gid in self._suspects}
            used = suspects.pop() if len(suspects) == 1 else "the first that sent a frame"
            outcome = "none is sending" if self._is_silent() else f"this node stays with {used}"
            return f"several publishers: {' and '.join(names)}; {outcome}"

    @property
    def has_several(self) -> bool:
        return len(self._listed) > 1

    def _hears(self, offered: Link) -> bool:
        assert self.link
        return offered.type_name == self.link.type_name and offered.reliable >= self.link.reliable

    def _awaits_another(self, sender: Hashable, frame_id: str) -> bool:
        if not self._earlier:
            return False
        if self._earlier.gid:
            return sender != bytes.fromhex(self._earlier.gid)
        return frame_id != self._earlier.frame_id

    def _patience_s(self) -> float:
        period_s = median_low(self._gaps_s) if self._gaps_s else 0.0
        return min(max(_TAKE_OVER_S, _TAKE_OVER_PERIODS * period_s), _MAX_PATIENCE_S)

    def _is_silent(self) -> bool:
        return self._sender is None or self._now_s - self._heard_s > self._patience_s()


def _name(publisher: Publisher) -> str:
    return f"{publisher.node} ({publisher.link.type_name.rpartition('/')[2]})"
