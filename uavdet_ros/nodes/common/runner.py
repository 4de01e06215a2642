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
from rosgraph_msgs.msg import Clock

from uavdet_ros.memory import release_freed_memory, reuse_freed_memory
from uavdet_ros.nodes.common import transport
from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.restarts import back_off, report_restart
from uavdet_ros.nodes.common.shutdown import Shutdown
from uavdet_ros.nodes.supervision import link
from uavdet_ros.nodes.supervision.stall import UNLIMITED, Limit
from uavdet_ros.nodes.supervision.watchdog import FIRST_USE, start_watchdog, watched

STOP_GRACE_S = 1.5
_SPIN_S = 0.1
_CLOCK_PAUSE_S = 0.01
# A live camera never lets the queue run dry, so draining is bounded.
_DRAIN_S = 0.5
_DRAIN_CALLBACKS = 50  # however slow the machine
_CALLBACK = Limit(blocked_s=5, total_s=60)
_TRIM_S = 5.0


class Finished(Exception):
    """Raised from a callback when the node's work is done."""


def run_node(
    make_node: Callable[[], Node], grace_s: float | None = None, keeps_memory: bool = False
) -> None:
    """Spin a node until it is stopped, then call its close().

    A failure or a hang in any thread gives exit status 1. With `grace_s`, the process does not
    outlive a shutdown request by more than that, so leave it out where close() saves something.
    What a backlog of frames leaves free goes back to the system, unless the node `keeps_memory`.
    """
    shutdown = Shutdown(grace_s, lambda text: get_logger("uavdet").fatal(text))
    reuse_freed_memory(one_heap=True)
    transport.tune_receiving(os.environ)
    transport.tune_for_weak_links(os.environ)
    # rclpy's own handlers would close the context under a worker that is still publishing.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        with watched("start-up", FIRST_USE if link.history().has_run else UNLIMITED):
            start_watchdog(shutdown.fail)
            back_off(shutdown.requested)
            if shutdown.requested.is_set():
                sys.exit(shutdown.status)
            node = make_node()
        report_restart(node)
        if not keeps_memory:
            steady_timer(node, _TRIM_S, release_freed_memory)
        link.tell(started=True)
        gc.freeze()  # or each full collection, and the exit, walks every imported module
        try:
            _spin(node, shutdown.requested)
        finally:
            with watched("closing", UNLIMITED):  # the grace or the launch limits it
                node.close()
                node.destroy_node()
    except Exception as error:
        shutdown.fail(error)
    finally:
        with watched("closing", UNLIMITED):
            rclpy.shutdown()
    sys.exit(shutdown.status)


def _spin(node: Node, stop: threading.Event) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    ticks = 0  # messages in a row from /clock
    try:
        try:
            while not stop.is_set():
                entity = _spin_once(executor, _SPIN_S)
                ticks = ticks + 1 if getattr(entity, "msg_type", None) is Clock else 0
                # A simulator's 1 kHz /clock would take most of a core. Other messages take turns
                # with it, so two ticks in a row mean that none is waiting.
                if ticks > 1:
                    time.sleep(_CLOCK_PAUSE_S)
        except Finished:
            link.tell(finished=True)
        for timer in node.timers:
            timer.cancel()
        _drain(executor)
    finally:
        executor.shutdown()


def _drain(executor: SingleThreadedExecutor) -> None:
    """Handle the messages that have already arrived, such as the last frame's boxes."""
    deadline = time.monotonic() + _DRAIN_S
    for handled in itertools.count():
        with suppress(Finished):
            late = handled >= _DRAIN_CALLBACKS and time.monotonic() > deadline
            if late or _spin_once(executor, 0.02) is None:
                return


def _spin_once(executor: SingleThreadedExecutor, timeout_s: float) -> object:
    """Like the executor's own, but return the subscription, timer or service that was served."""
    try:
        handler, entity, _ = executor.wait_for_ready_callbacks(timeout_s)
    except TimeoutException:
        return None
    with watched("a callback", _CALLBACK):
        handler()
    if error := handler.exception():
        raise error
    return entity
