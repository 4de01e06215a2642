"""The node's time, and timers that ignore it."""

import time
from collections.abc import Callable

from builtin_interfaces.msg import Time as TimeMessage
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer
from std_msgs.msg import Header


def now_ns(node: Node) -> int:
    if not node.get_parameter("use_sim_time").value:
        return time.time_ns()  # the same clock, in a tenth of rclpy's time
    return int(node.get_clock().now().nanoseconds)


def header_now(node: Node) -> Header:
    return Header(stamp=node.get_clock().now().to_msg())


def steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """Return a timer that keeps running while simulated time stands still."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def nanoseconds(stamp: TimeMessage) -> int:
    return int(stamp.sec * 1_000_000_000 + stamp.nanosec)
