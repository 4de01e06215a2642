"""Every use of rclpy's private parts. Each is tried as a node starts, and has a public fallback."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import Empty

OnMessage = Callable[[bytes], None]
Unsubscribe = Callable[[], object]
Subscribe = Callable[[Node, Any, str, OnMessage, QoSProfile], Unsubscribe]

_CHANGED = (AttributeError, ImportError, TypeError)  # what another rclpy's private parts raise
_WAIT_NS = 100_000_000  # unsubscribing takes this long at most


class _OutsideExecutor(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


def subscribe_on_executor(
    node: Node, kind: Any, topic: str, on_message: OnMessage, qos: QoSProfile
) -> Unsubscribe:
    subscription = node.create_subscription(kind, topic, on_message, qos, raw=True)
    return partial(node.destroy_subscription, subscription)


def _subscribe_on_thread(
    node: Node, kind: Any, topic: str, on_message: OnMessage, qos: QoSProfile
) -> Unsubscribe:
    from rclpy.impl.implementation_singleton import rclpy_implementation

    subscription = node.create_subscription(
        kind, topic, on_message, qos, callback_group=_OutsideExecutor(), raw=True
    )
    handle, closing = subscription.handle, threading.Event()
    wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    def receive(timeout_ns: int) -> None:
        with handle, node.context.handle:
            wait_set.clear_entities()
            wait_set.add_subscription(handle)
            wait_set.wait(timeout_ns)
            if taken := handle.take_message(kind, True):
                on_message(taken[0])

    def serve() -> None:
        while not closing.is_set():
            receive(_WAIT_NS)

    def unsubscribe() -> None:
        closing.set()
        thread.join()
        node.destroy_subscription(subscription)

    receive(0)  # fails here, and not in the thread, if rclpy has changed
    thread = threading.Thread(target=serve, name="receiver", daemon=True)
    thread.start()
    return unsubscribe


def fastest_subscribe(node: Node) -> Subscribe:
    """Return the way to subscribe to large messages: on a thread of their own, if rclpy allows.

    For each message, the executor gathers all the node's services and timers anew, which costs
    more than taking a 1080p frame.
    """
    try:
        _subscribe_on_thread(node, Empty, "~/_check", lambda _: None, QoSProfile(depth=1))()
    except _CHANGED as error:
        _warn(node, error, "frames come through its executor, which is slower")
        return subscribe_on_executor
    return _subscribe_on_thread


def parameter_overrides(node: Node, names: Iterable[str]) -> dict[str, Any]:
    """Return the values given at start-up: those of `names`, and others that rclpy would drop."""
    try:
        return {name: each.value for name, each in node._parameter_overrides.items()}
    except _CHANGED as error:
        _warn(node, error, "only the launch file can notice a misspelt parameter")
    values = {}
    for name in names:
        any_type = ParameterDescriptor(dynamic_typing=True)
        values[name] = node.declare_parameter(name, None, any_type).value
        node.undeclare_parameter(name)
    return values


def refuse_impossible_transitions(node: Node) -> None:
    """rclpy lets a lifecycle request such as activating twice end the process."""

    def guarded(change_state: Callable[..., Any], request: Any, response: Any) -> Any:
        try:
            return change_state(request, response)
        except RuntimeError:
            node.get_logger().warning(f"no transition {request.transition.id} from this state")
            return ChangeState.Response(success=False)

    try:
        for service in node.services:
            if service.srv_type is ChangeState:
                service.callback = partial(guarded, service.callback)
    except _CHANGED as error:
        _warn(node, error, "an impossible lifecycle request may end the node")


def _warn(node: Node, error: Exception, consequence: str) -> None:
    node.get_logger().warning(f"this rclpy differs from those tested ({error}), so {consequence}")
