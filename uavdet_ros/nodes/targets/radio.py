"""What leaves the aircraft, which is nothing unless a parameter asks for it."""

import time
from collections.abc import Callable

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.targets.flights import Flight
from uavdet_ros.objects.radio.budget import Budget
from uavdet_ros.objects.radio.cot import Events
from uavdet_ros.objects.radio.link import parse_url
from uavdet_ros.objects.radio.sender import CotSender
from uavdet_ros.objects.radio.status_texts import StatusTexts
from uavdet_ros.objects.record import Changes


class Radio:
    def __init__(
        self, values: NodeParameters, flight: Flight, say: Callable[[str], bool], is_rehearsal: bool
    ) -> None:
        self._flight, self._budget = flight, Budget(values["radio_bytes_per_s"])
        self._cot: CotSender | None = None
        self._texts: StatusTexts | None = None
        if values["status_texts"]:
            if not values["mavlink_url"]:
                raise UavdetError("status_texts needs the autopilot's link; give mavlink_url too")
            told = set(flight.notes.get("told", ())) - flight.age_unknown.keys()
            self._texts = StatusTexts(say, self._budget, told, is_rehearsal)
        if url := values["cot_url"]:
            self._cot = CotSender(parse_url(url), Events(flight.uid_of, is_rehearsal), self._budget)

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
        if not (self._texts and self._texts.tick(time.monotonic())):
            return False
        self._flight.notes["told"] = sorted(self._texts.told)
        return True

    def problem(self, has_fix: bool) -> str | None:
        if self._cot and not (self._cot.problem or has_fix):
            return "no CoT is sent for what is seen without a latitude and longitude"
        return self._cot.problem if self._cot else None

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
