"""A subscription to serialised messages that a thread of its own serves, and not the executor."""

import threading
from collections.abc import Callable
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile

from uavdet_ros.nodes.common.clock import NEVER_WAKES

_WAIT_NS = 100_000_000  # closing takes this long at most


class Receiver:
    """For each message, rclpy's executor gathers all the node's services and timers anew.

    That costs more than taking a 1080p frame. This waits for the one subscription alone.
    """

    def __init__(
        self,
        node: Node,
        kind: Any,
        topic: str,
        on_message: Callable[[bytes], None],
        qos: QoSProfile,
    ) -> None:
        self._node = node
        self._subscription = node.create_subscription(
            kind, topic, on_message, qos, callback_group=NEVER_WAKES, raw=True
        )
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="receiver", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Wait for the callback in hand. None follows."""
        self._closing.set()
        self._thread.join()
        self._node.destroy_subscription(self._subscription)

    def _run(self) -> None:
        subscription, context = self._subscription, self._node.context
        with subscription.handle, context.handle:
            wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, context.handle)
            while not self._closing.is_set():
                wait_set.clear_entities()
                wait_set.add_subscription(subscription.handle)
                wait_set.wait(_WAIT_NS)
                if taken := subscription.handle.take_message(subscription.msg_type, True):
                    subscription.callback(taken[0])
                del taken  # its memory can then take the next message
