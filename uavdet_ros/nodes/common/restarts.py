"""Says on /diagnostics that a node is down, or has been restarted."""

import threading
import time

from rclpy.node import Node

from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.diagnostics import Diagnostics
from uavdet_ros.nodes.common.health_report import REPORT_S, HealthReport, Level, Problem
from uavdet_ros.nodes.supervision.link import history

_DOWN_REPORT_S = 0.25  # a listener may discover this process only just before the wait is over
_DOWN_AT_LEAST_S = 2.0  # Python's start may use up a short wait, and discovery can take a second


def back_off(stop: threading.Event) -> None:
    """Wait until the supervisor allows another start, and report the failure meanwhile."""
    past = history()
    if not past.not_before_s:
        return
    # The launch renames it to the node that it stands in for.
    node = Node("stand_in", start_parameter_services=False, enable_rosout=False)
    diagnostics = Diagnostics(node, is_up=False)
    end_s = max(past.not_before_s, time.monotonic() + _DOWN_AT_LEAST_S)
    while (left_s := end_s - time.monotonic()) > 0 and not stop.is_set():
        text = f"the node is down, and starts again in {left_s:.0f} s: {past.last_failure}"
        diagnostics.publish(HealthReport([Problem(Level.ERROR, text)], {}), "")
        time.sleep(min(left_s, _DOWN_REPORT_S))
    node.destroy_node()


def report_restart(node: Node) -> None:
    """Give a restarted node a status, if it has none of its own to say so in."""
    if history().restarts and node not in Diagnostics.nodes:
        diagnostics = Diagnostics(node)
        steady_timer(node, REPORT_S, lambda: diagnostics.publish(HealthReport([], {}), "running"))
