"""Publishes a health report on /diagnostics, and logs each problem once."""

import re
import time
from typing import ClassVar
from weakref import WeakSet

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import header_now
from uavdet_ros.nodes.common.health_report import HealthReport, Level, Problem
from uavdet_ros.nodes.supervision.link import history

_FORGET_S = 60.0
_RESTART_WARNING_S = 10.0


class Diagnostics:
    nodes: ClassVar[WeakSet[Node]] = WeakSet()  # those that have a status

    def __init__(self, node: Node, is_up: bool = True) -> None:
        self._node, self._is_up = node, is_up
        self._publisher = node.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, qos.RESULTS)
        self._last_seen_s: dict[str, float] = {}
        self._first_report_s: float | None = None
        self.nodes.add(node)

    def publish(self, report: HealthReport, when_well: str, hardware_id: str = "") -> None:
        report = self._with_restarts(report)
        level = max((problem.level for problem in report.problems), default=Level.OK)
        status = DiagnosticStatus(
            level=bytes([level]),
            name=self._node.get_fully_qualified_name(),
            message=" | ".join(problem.text for problem in report.problems) or when_well,
            hardware_id=hardware_id,
            values=[KeyValue(key=key, value=value) for key, value in report.values.items()],
        )
        self._publisher.publish(DiagnosticArray(header=header_now(self._node), status=[status]))

    def _with_restarts(self, report: HealthReport) -> HealthReport:
        past = history()
        if not past.restarts:
            return report
        self._first_report_s = self._first_report_s or time.monotonic()
        problems = list(report.problems)
        if self._is_up and time.monotonic() - self._first_report_s < _RESTART_WARNING_S:
            problems.append(Problem(Level.WARN, f"restarted: {past.last_failure}"))
        values = {"restarts": str(past.restarts), "last_failure": past.last_failure}
        return HealthReport(problems, report.values | values)

    def log_new(self, problems: list[Problem]) -> None:
        """Log the problems that have not been seen for a minute, whatever their figures."""
        now = time.monotonic()
        seen = {kind: last for kind, last in self._last_seen_s.items() if now - last < _FORGET_S}
        for problem in problems:
            kind = re.sub(r"\b[\d.]+\b", "", problem.text)
            if kind not in seen:
                self._node.get_logger().warning(problem.text)
            seen[kind] = now
        self._last_seen_s = seen
