"""Runs a node as a process: one executor thread, a clean exit, and one line for a failure."""

import gc
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import rclpy
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from uavdet_ros.errors import UavdetError
from uavdet_ros.memory import reuse_freed_memory
from uavdet_ros.nodes.common import transport
from uavdet_ros.nodes.common.clock import now_ns
from uavdet_ros.nodes.common.shutdown import stop_request

STOP_GRACE_S = 1.5
_SPIN_S = 0.1
# A live camera never lets the queue run dry, so draining is bounded.
_DRAIN_S = 0.5
_DRAIN_CALLBACKS = 50  # however slow the machine


class Finished(Exception):
    """Raised from a callback when the node's work is done."""


def run_node(make_node: Callable[[], Node], grace_s: float | None = None) -> None:
    """Spin a node until it is stopped, then call its close().

    UavdetError becomes one line and exit status 1. With `grace_s`, the process does not outlive
    a stop request by more than that, so leave it out where close() saves something.
    """
    stop = stop_request(grace_s)
    reuse_freed_memory(one_heap=True)
    transport.tune_receiving(os.environ)
    # rclpy's own handlers would close the context under a worker that is still publishing.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make_node()
        gc.freeze()  # or each full collection, and the exit, walks every imported module
        try:
            _spin(node, stop)
        finally:
            node.close()
            node.destroy_node()
    except UavdetError as error:
        get_logger("uavdet").fatal(str(error))
        sys.exit(1)
    finally:
        rclpy.shutdown()


def _spin(node: Node, stop: threading.Event) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    now_ns(node)  # takes /clock out of the executor
    try:
        with suppress(Finished):
            while not stop.is_set():
                executor.spin_once(_SPIN_S)
        for timer in node.timers:
            timer.cancel()
        _drain(executor)
    finally:
        executor.shutdown()


def _drain(executor: SingleThreadedExecutor) -> None:
    """Handle the messages that have already arrived, such as the last frame's boxes."""
    deadline = time.monotonic() + _DRAIN_S
    for handled in itertools.count():
        if handled >= _DRAIN_CALLBACKS and time.monotonic() > deadline:
            return
        try:
            handler, _, _ = executor.wait_for_ready_callbacks(0.02)
        except TimeoutException:
            return
        handler()
        if handler.exception() and not isinstance(handler.exception(), Finished):
            raise handler.exception()
