"""One short line for each new person, for a ground station's message list."""

import math
from collections.abc import Callable, Iterable

from uavdet_ros.objects.radio.budget import Budget
from uavdet_ros.objects.record import Changes, FoundObject
from uavdet_ros.perception.class_kinds import is_person

MAX_LENGTH = 50
_GAP_S = 2.0
_PACKET_BYTES = 63 + 42  # a whole STATUSTEXT, in a datagram
_SHARE_OF_BUDGET = 0.5


class StatusTexts:
    """`send` returns whether the link took the text. `known` are the ids from before a restart."""

    def __init__(
        self,
        send: Callable[[str], bool],
        budget: Budget,
        known: Iterable[int] = (),
        is_rehearsal: bool = False,
    ) -> None:
        self.told = set(known)
        self._send, self._budget, self._prefix = send, budget, "TEST " * is_rehearsal
        self._waiting: dict[int, FoundObject] = {}
        self._told_unplaced: set[int] = set()  # they are told again once they have a position
        self._due_s = -math.inf

    @property
    def unsent(self) -> int:
        return len(self._waiting)

    def offer(self, changes: Changes) -> None:
        for gone, survivor in changes.removed.items():
            self._waiting.pop(gone, None)
            if gone in self.told and gone not in self._told_unplaced and survivor is not None:
                self.told.add(survivor)
                self._waiting.pop(survivor, None)
        for found in changes.changed:
            if found.id in self._told_unplaced and found.latitude is not None:
                self._told_unplaced.remove(found.id)
                self.told.discard(found.id)
            if is_person(found.class_name) and found.id not in self.told:
                self._waiting[found.id] = found
            else:
                self._waiting.pop(found.id, None)

    def tick(self, now_s: float) -> bool:
        """Return whether a text was sent."""
        if now_s < self._due_s or not self._waiting:
            return False
        found = max(self._waiting.values(), key=lambda each: each.score)
        if is_sent := self._send(self._text(found)):
            self.told.add(found.id)
            if found.latitude is None:
                self._told_unplaced.add(found.id)
            del self._waiting[found.id]
            self._budget.spend(_PACKET_BYTES, now_s)
            share = _SHARE_OF_BUDGET * self._budget.bytes_per_s
            self._due_s = now_s + max(_GAP_S, _PACKET_BYTES / share)
        return is_sent

    def _text(self, found: FoundObject) -> str:
        is_placed = found.latitude is not None
        place = f"{found.latitude:.5f},{found.longitude:.5f}" if is_placed else "no position"
        text = f"{self._prefix}Person {found.id} {found.score:.0%} {place}"
        more = f" +{self.unsent - 1} more" if self.unsent > 1 else ""
        return text + more if len(text + more) <= MAX_LENGTH else text
