"""Decides when a node's process ends, and with which status, whatever its main thread is doing."""

import os
import select
import signal
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from uavdet_ros.errors import GpuLost, UavdetError, one_line
from uavdet_ros.nodes.supervision import link
from uavdet_ros.nodes.supervision.watchdog import Hung

LAUNCH_PID_VARIABLE = "UAVDET_LAUNCH_PID"
SIGNALS = [signal.SIGINT, signal.SIGTERM]
if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
    SIGNALS.append(signal.SIGHUP)
_POLL_S = 0.1


class Shutdown:
    """Requested by one of SIGNALS, the death of the launch process, or an exception in any thread.

    The process is ended `grace_s` later if it is still there: an engine build takes minutes and
    cannot be interrupted. Make one, in the main thread.
    """

    def __init__(self, grace_s: float | None, log: Callable[[str], object]) -> None:
        self.requested = threading.Event()
        self.status = 0
        self._log = log
        threading.excepthook = lambda failure: self.fail(failure.exc_value)
        # Python's handlers wait for the main thread to come back from C; the wake-up pipe does not.
        signalled, wake_up = os.pipe()
        os.set_blocking(wake_up, False)
        signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
        for number in SIGNALS:
            signal.signal(number, lambda *_: None)
        arguments = signalled, os.getppid(), grace_s
        threading.Thread(target=self._watch, args=arguments, name="shutdown", daemon=True).start()

    def fail(self, error: BaseException | None) -> None:
        """Log a UavdetError as one line, or any other with its traceback, and end with status 1."""
        self.status = 1
        trace = "".join(traceback.format_exception(error))
        ours = isinstance(error, UavdetError)
        link.tell(failure=one_line(error if ours else repr(error)))
        self._log(str(error) if ours else trace)
        if isinstance(error, (GpuLost, Hung)):
            os._exit(self.status)  # any clean-up would wait for the driver, or for that thread
        self.requested.set()

    def _watch(self, signalled: int, parent: int, grace_s: float | None) -> None:
        launch = os.environ.get(LAUNCH_PID_VARIABLE)
        while not (self.requested.is_set() or select.select([signalled], [], [], _POLL_S)[0]):
            # On SIGTERM, `ros2 launch` dies without telling its children.
            if launch and (os.getppid() != parent or not Path(f"/proc/{launch}").exists()):
                break
        self.requested.set()
        if grace_s is not None:
            time.sleep(grace_s)
            os._exit(self.status)
