"""Publishes a health report on /diagnostics, and logs each problem once."""

import re
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import header_now
from uavdet_ros.nodes.common.health_report import HealthReport, Level, Problem

_FORGET_S = 60.0


class Diagnostics:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, qos.RESULTS)
        self._last_seen_s: dict[str, float] = {}

    def publish(self, report: HealthReport, when_well: str, hardware_id: str = "") -> None:
        level = max((problem.level for problem in report.problems), default=Level.OK)
        status = DiagnosticStatus(
            level=bytes([level]),
            name=self._node.get_fully_qualified_name(),
            message=" | ".join(problem.text for problem in report.problems) or when_well,
            hardware_id=hardware_id,
            values=[KeyValue(key=key, value=value) for key, value in report.values.items()],
        )
        self._publisher.publish(DiagnosticArray(header=header_now(self._node), status=[status]))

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
