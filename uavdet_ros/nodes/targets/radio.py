"""What leaves the aircraft, which is nothing unless a parameter asks for it."""

import time
from collections.abc import Callable

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.fix import FixError
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.targets.flights import Flight
from uavdet_ros.objects.radio.budget import Budget
from uavdet_ros.objects.radio.cot import Events
from uavdet_ros.objects.radio.link import parse_url
from uavdet_ros.objects.radio.sender import CotSender
from uavdet_ros.objects.radio.status_texts import StatusTexts
from uavdet_ros.objects.record import Changes

_BEHIND_S = 30.0


class Radio:
    def __init__(
        self,
        values: NodeParameters,
        flight: Flight,
        say: Callable[[str], bool],
        is_rehearsal: bool,
        fix_error: Callable[[], FixError] = FixError,
    ) -> None:
        self._flight, self._budget = flight, Budget(values["radio_bytes_per_s"])
        self._cot: CotSender | None = None
        self._texts: StatusTexts | None = None
        self._cot_caught_up_s = self._texts_caught_up_s = time.monotonic()
        if values["status_texts"]:
            if not values["mavlink_url"]:
                raise UavdetError("status_texts needs the autopilot's link; give mavlink_url too")
            told = set(flight.notes.get("told", ())) - flight.age_unknown.keys()
            self._texts = StatusTexts(say, self._budget, told, is_rehearsal)
        if url := values["cot_url"]:
            events = Events(flight.uid_of, is_rehearsal, fix_error)
            self._cot = CotSender(parse_url(url), events, self._budget)

    def offer(self, changes: Changes, now_ns: int, restored: bool = False) -> None:
        """An object that may be from another day is held back until it is seen again."""
        current = [each for each in changes.changed if each.id not in self._flight.age_unknown]
        if self._cot:
            self._cot.offer(current, now_ns, restored)
            self._cot.withdraw(changes.removed)
        if self._texts:
            self._texts.offer(changes._replace(changed=current))

    def tick(self) -> bool:
        """Return whether the flight's notes have changed."""
        now_s = time.monotonic()
        if not (self._cot and self._cot.unsent):
            self._cot_caught_up_s = now_s
        if not (self._texts and self._texts.unsent):
            self._texts_caught_up_s = now_s
        if not (self._texts and self._texts.tick(now_s)):
            return False
        self._flight.notes["told"] = sorted(self._texts.told)
        return True

    def problems(self, has_fix: bool) -> list[str]:
        texts, long_ago_s = [], time.monotonic() - _BEHIND_S
        if self._cot and (problem := self._cot.problem):
            texts.append(problem)
        elif self._cot and not has_fix:
            texts.append("no CoT is sent for objects that have no latitude and longitude")
        elif self._cot and self._cot_caught_up_s < long_ago_s:
            texts.append(
                f"CoT is behind, with {self._cot.unsent} objects not sent yet; "
                "raise radio_bytes_per_s if the link allows"
            )
        if self._texts and self._texts_caught_up_s < long_ago_s:
            texts.append(f"status texts are behind, with {self._texts.unsent} people not sent yet")
        return texts

    def figures(self) -> dict[str, int]:
        figures = {"radio_bytes": self._budget.spent_bytes} if self._cot or self._texts else {}
        if self._cot:
            figures |= {"cot_sent": self._cot.sent, "cot_waiting": self._cot.unsent}
        if self._texts:
            figures["texts_waiting"] = self._texts.unsent
        return figures

    def close(self) -> None:
        if self._cot:
            self._cot.close()
