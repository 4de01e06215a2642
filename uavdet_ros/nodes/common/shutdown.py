"""Decides when a node's process stops, whatever its main thread is busy with."""

import os
import select
import signal
import threading
import time
from importlib import import_module
from pathlib import Path

LAUNCH_PID_VARIABLE = "UAVDET_LAUNCH_PID"
_POLL_S = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def start_node(module: str) -> None:
    """Run a node's module as this process. During its imports, a signal ends it in silence."""
    for number in _SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))
    import_module(f"uavdet_ros.nodes.{module}").main()


def stop_request(grace_s: float | None) -> threading.Event:
    """Return an event that SIGINT, SIGTERM or the death of the launch process sets.

    The process is ended `grace_s` later if it is still there: an engine build takes minutes and
    cannot be interrupted. Call this once, from the main thread.
    """
    stop = threading.Event()
    # Python's handlers wait for the main thread to come back from C; the wake-up pipe does not.
    signalled, wake_up = os.pipe()
    os.set_blocking(wake_up, False)
    signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    parent, launch = os.getppid(), os.environ.get(LAUNCH_PID_VARIABLE)

    def orphaned() -> bool:
        # On SIGTERM, `ros2 launch` dies without telling its children.
        return bool(launch) and (os.getppid() != parent or not Path(f"/proc/{launch}").exists())

    def watch() -> None:
        while not (select.select([signalled], [], [], _POLL_S)[0] or orphaned()):
            pass
        stop.set()
        if grace_s is not None:
            time.sleep(grace_s)
            os._exit(0)

    threading.Thread(target=watch, name="shutdown", daemon=True).start()
    return stop
