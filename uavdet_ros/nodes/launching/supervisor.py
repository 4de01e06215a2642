"""Decides what follows when one of a launch file's processes ends."""

import signal
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from launch import Action, LaunchContext
from launch.actions import EmitEvent, ExecuteProcess, OpaqueFunction, Shutdown, TimerAction
from launch.events.process import ProcessExited, ShutdownProcess
from launch.logging import get_logger
from launch_ros.actions import Node

from uavdet_ros.errors import UavdetError
from uavdet_ros.host.shared_memory import remove_dead_segments
from uavdet_ros.nodes.common.shutdown import SIGNALS
from uavdet_ros.nodes.launching.monitor import Monitor
from uavdet_ros.nodes.supervision.link import History, Inbox

_BACK_OFF_S = (0, 1, 2, 4, 8, 15)  # after one failure, two in a row, and so on
_STEADY_S = 10.0  # a process that has run for this long ends the row


class Role(NamedTuple):
    essential: bool = False  # the others have no purpose once it has gone for good
    attempts: int | None = None  # give up after this many failures in a row
    retries_errors: bool = True  # false where an error that it reports would only recur


class Supervisor:
    """Restarts the nodes of one launch file. Only at `top_level` may it end the whole launch."""

    def __init__(self, top_level: bool, respawn: bool) -> None:
        self.top_level, self.respawn = top_level, respawn
        self.stopping = False
        self._nodes: list[_Supervised] = []
        self._failure = ""

    def start(
        self, label: str, role: Role, environment: Mapping[str, str], **options: Any
    ) -> list[Action]:
        """Return the actions that run a launch_ros Node with these options."""
        node = _Supervised(self, label, role, options.get("namespace"))
        self._nodes.append(node)
        return node.first_process(environment, options)

    def on_gone(self, context: LaunchContext, failure: str, ends_all: bool) -> list[Action]:
        """A node has ended for good, cleanly if `failure` is empty."""
        if failure and not self.top_level:
            get_logger("uavdet").error(failure)
        self._failure = self._failure or failure
        if self.top_level and self._failure and (ends_all or context.is_shutdown):
            # An exception is the only way for a launch file to set a failing exit status.
            failure, self._failure = self._failure, ""
            raise UavdetError(failure)
        if not ends_all or self.stopping or context.is_shutdown:
            return []
        self.stopping = True
        if self.top_level:
            return [Shutdown(reason="uavdet has finished")]
        ours = [node.action for node in self._nodes]
        return [EmitEvent(event=ShutdownProcess(process_matcher=lambda action: action in ours))]


class _Supervised:
    """One node, through all its processes."""

    def __init__(
        self, supervisor: Supervisor, label: str, role: Role, namespace: str | None
    ) -> None:
        self.action: ExecuteProcess | None = None
        self._supervisor, self._label, self._role = supervisor, label, role
        self._full_name = f"{namespace.rstrip('/')}/{label}" if namespace else label
        self._inbox, self._history = Inbox(), History()
        self._failures = 0  # in a row

    def first_process(self, environment: Mapping[str, str], options: Any) -> list[Action]:
        environment = {**environment, **self._inbox.as_environment()}
        return self._run(Node(additional_env=environment, **self._options(), **options))

    def _options(self) -> dict[str, Any]:
        return {"output": "both", "on_exit": self._on_exit}

    def _run(self, action: ExecuteProcess) -> list[Action]:
        self.action = action
        self._monitor = Monitor(
            action, self._inbox, self._history, lambda: self._supervisor.stopping
        )
        return [action, OpaqueFunction(function=self._monitor.poll)]

    def _on_exit(self, event: ProcessExited, context: LaunchContext) -> list[Action]:
        supervisor, monitor, role = self._supervisor, self._monitor, self._role
        monitor.close()
        remove_dead_segments()
        status = event.returncode
        stopping = context.is_shutdown or supervisor.stopping
        # Python exits with status 1 if it is interrupted as it starts.
        clean = status == 0 or -status in SIGNALS or (stopping and monitor.coming_back)
        failure = "" if clean else f"{self._label} {_ending(status)}; see above"
        if stopping or (clean and monitor.finished):
            return supervisor.on_gone(context, failure, role.essential)
        # The kernel may kill any process for its memory, which says nothing about the set-up.
        bad_start = not (clean or self._history.has_run or status == -signal.SIGKILL)
        if bad_start and supervisor.top_level:
            return supervisor.on_gone(context, failure, ends_all=True)
        self._failures = 1 if monitor.running_s > _STEADY_S else self._failures + 1
        hopeless = self._failures == role.attempts or (status > 0 and not role.retries_errors)
        if hopeless or not supervisor.respawn:
            return supervisor.on_gone(context, failure, role.essential)
        return self._restart(event, monitor.failure or f"its process {_ending(status)}")

    def _restart(self, event: ProcessExited, cause: str) -> list[Action]:
        """The new process waits out the back-off itself, so that it can report on /diagnostics."""
        history, now_s = self._history, time.monotonic()
        wait_s = _BACK_OFF_S[min(self._failures, len(_BACK_OFF_S)) - 1]
        # If the last one died before or in its wait, the next may too, so the rest is served here.
        unserved_s = max(history.not_before_s - now_s, 0.0)
        history.restarts += 1
        history.last_failure = cause
        history.not_before_s = now_s + wait_s if wait_s else 0.0
        when = f" in {wait_s} s" if wait_s else ""
        get_logger("uavdet").warning(f"restarting {self._full_name}{when}")

        def start(context: LaunchContext) -> list[Action]:
            if self._supervisor.stopping or context.is_shutdown:
                return []
            # The scope of an include is long gone, so the command is repeated as it was resolved.
            action = ExecuteProcess(
                cmd=event.cmd,
                prefix="",
                name=self._label,
                cwd=event.cwd,
                env={**(event.env or {}), **history.as_environment()},
                **self._options(),
            )
            return self._run(action)

        return [TimerAction(period=unserved_s, actions=[OpaqueFunction(function=start)])]


def _ending(status: int) -> str:
    if status < 0:
        return f"ended on signal {-status} ({signal.strsignal(-status)})"
    return f"stopped with status {status}"
