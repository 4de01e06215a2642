"""Every use of rclpy's private parts. Each is tried as a node starts, and has a public fallback."""

import ctypes
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription
from std_msgs.msg import Empty

from uavdet_ros.nodes.supervision.watchdog import FRAME, watched
from uavdet_ros.wire.cdr import Bytes

OnMessage = Callable[[Bytes, bytes | None], None]  # a message, and its publisher's gid if known
Unsubscribe = Callable[[], object]
Subscribe = Callable[[Node, Any, str, OnMessage, QoSProfile], Unsubscribe]

# What another rclpy's private parts raise.
_CHANGED = (AttributeError, ImportError, OSError, TypeError)
_NOTHING_TO_TAKE = 401  # RCL_RET_SUBSCRIPTION_TAKE_FAILED
_WAIT_NS = 100_000_000  # unsubscribing takes this long at most


class _OutsideExecutor(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class _Allocator(ctypes.Structure):
    """rcutils_allocator_t."""

    _fields_ = (("functions", ctypes.c_void_p * 4), ("state", ctypes.c_void_p))


class _Buffer(ctypes.Structure):
    """rcl_serialized_message_t."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("length", ctypes.c_size_t),
        ("capacity", ctypes.c_size_t),
        ("allocator", _Allocator),
    )


class _MessageInfo(ctypes.Structure):
    """rmw_message_info_t, whose end differs between distributions."""

    _fields_ = (
        ("times_and_numbers", ctypes.c_int64 * 4),
        ("implementation", ctypes.c_void_p),
        ("gid", ctypes.c_ubyte * 16),
        ("rest", ctypes.c_ubyte * 256),
    )


class _Message:
    """Memory that rcl has filled. It is freed with the last view of it."""

    def __init__(self, buffer: _Buffer, free: Callable[[Any], object]) -> None:
        self._buffer, self._free = buffer, free
        layout = {"version": 3, "typestr": "|u1", "shape": (buffer.length,)}
        self.__array_interface__ = {**layout, "data": (buffer.data, True)}

    def __del__(self) -> None:
        self._free(self._buffer)


class _Taker:
    """Takes messages as rclpy does, but with a copy less, and keeps the publisher's gid."""

    def __init__(self, subscription_address: int) -> None:
        rcl = ctypes.CDLL("librcl.so")  # other threads run while it copies
        rcl.rcutils_get_default_allocator.restype = _Allocator
        self._allocator = rcl.rcutils_get_default_allocator()
        self._take = rcl.rcl_take_serialized_message
        self._free = rcl.rcutils_uint8_array_fini
        self._free.argtypes = (ctypes.POINTER(_Buffer),)
        self._subscription, self._info = ctypes.c_void_p(subscription_address), _MessageInfo()

    def take(self) -> tuple[memoryview, bytes] | None:
        buffer = _Buffer(allocator=self._allocator)
        status = self._take(
            self._subscription, ctypes.byref(buffer), ctypes.byref(self._info), None
        )
        if status == _NOTHING_TO_TAKE:
            return None
        if status:
            raise RuntimeError(f"rcl could not take a message: error {status}")
        return np.asarray(_Message(buffer, self._free)).data, bytes(self._info.gid)


def subscribe_on_executor(
    node: Node, kind: Any, topic: str, on_message: OnMessage, qos: QoSProfile
) -> Unsubscribe:
    subscription = node.create_subscription(
        kind, topic, lambda cdr: on_message(cdr, None), qos, raw=True
    )
    return partial(node.destroy_subscription, subscription)


def _subscribe_on_thread(
    node: Node, kind: Any, topic: str, on_message: OnMessage, qos: QoSProfile
) -> Unsubscribe:
    from rclpy.impl.implementation_singleton import rclpy_implementation

    subscription = node.create_subscription(
        kind, topic, lambda _: None, qos, callback_group=_OutsideExecutor(), raw=True
    )
    handle, context, closing = subscription.handle, node.context.handle, threading.Event()
    wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, context)
    taker = _Taker(handle.pointer)

    def receive(timeout_ns: int) -> None:
        wait_set.clear_entities()
        wait_set.add_subscription(handle)
        wait_set.wait(timeout_ns)
        if taken := taker.take():
            on_message(*taken)

    def serve() -> None:
        with handle, context:
            while not closing.is_set():
                with watched("receiving", FRAME):
                    receive(_WAIT_NS)

    def unsubscribe() -> None:
        closing.set()
        thread.join()
        node.destroy_subscription(subscription)

    with handle, context:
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
        _subscribe_on_thread(node, Empty, "~/_check", lambda *_: None, QoSProfile(depth=1))()
    except _CHANGED as error:
        _warn(node, error, "frames come through its executor, which is slower")
        return subscribe_on_executor
    return _subscribe_on_thread


def fastest_publish(node: Node, publisher: Publisher) -> Callable[[bytes], None]:
    """Return the way to publish large messages. rclpy copies each, and stops the other threads."""
    try:
        handle, send = publisher.handle, ctypes.CDLL("librcl.so").rcl_publish_serialized_message
        address = ctypes.c_void_p(handle.pointer)
    except _CHANGED as error:
        _warn(node, error, "each frame is copied once more")
        return lambda cdr: publisher.publish(cdr)

    def publish(cdr: bytes) -> None:
        buffer = _Buffer(ctypes.cast(ctypes.c_char_p(cdr), ctypes.c_void_p), len(cdr), len(cdr))
        with handle:
            if status := send(address, ctypes.byref(buffer), None):
                raise RuntimeError(f"rcl could not publish a message: error {status}")

    return publish


def catch_up_on(
    node: Node, subscription: Subscription, read: Callable[[Any], object]
) -> Callable[[], None]:
    """Return a function that passes `read` all that waits. Call it from the executor's thread.

    The executor takes one message a topic in turn, so in a busy node a fast topic falls behind.
    """

    def catch_up() -> None:
        handle = subscription.handle
        with handle:
            for _ in range(subscription.qos_profile.depth):
                if not (taken := handle.take_message(subscription.msg_type, subscription.raw)):
                    return
                read(taken[0])

    try:
        catch_up()
    except _CHANGED as error:
        _warn(node, error, f"{subscription.topic_name} may fall behind on a busy computer")
        return lambda: None
    return catch_up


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
