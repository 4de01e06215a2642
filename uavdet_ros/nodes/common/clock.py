"""Time for nodes that must stay idle under a fast simulated clock."""

import threading
from collections.abc import Callable
from typing import Any

from builtin_interfaces.msg import Time as TimeMessage
from rclpy.callback_groups import CallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer


class _NeverWakes(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


NEVER_WAKES = _NeverWakes()  # keeps its members out of the executor
_READING_CLOCK = threading.Lock()


def now_ns(node: Node) -> int:
    """Return the node's ROS time.

    rclpy wakes its executor for every /clock message, which takes most of a core at a simulator's
    1 kHz. This keeps that subscription out of the executor and reads its newest message instead.
    """
    clock = node.get_clock()
    if clock.ros_time_is_active:
        for subscription in node.subscriptions:
            if subscription.msg_type.__name__ == "Clock":
                # On Fast DDS, waiting for a subscription's events wakes on its data too.
                for entity in (subscription, *subscription.event_handlers):
                    entity.callback_group = NEVER_WAKES
                with _READING_CLOCK, subscription.handle:
                    taken = subscription.handle.take_message(subscription.msg_type, False)
                    if taken is not None:
                        subscription.callback(taken[0])
    return int(clock.now().nanoseconds)


def steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """Return a timer that keeps running while simulated time stands still."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def nanoseconds(stamp: TimeMessage) -> int:
    return int(stamp.sec * 1_000_000_000 + stamp.nanosec)
