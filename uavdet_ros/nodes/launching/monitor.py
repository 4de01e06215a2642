"""Watches one process from the launch, and kills it if it is frozen or its heartbeat stops."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from launch import LaunchContext
from launch.actions import ExecuteProcess
from launch.logging import get_logger

from uavdet_ros.nodes.supervision.link import History, Inbox
from uavdet_ros.nodes.supervision.stall import (
    TICK_S,
    UNLIMITED,
    Limit,
    Stall,
    is_frozen,
    read_activity,
)

# Counted in polls: Ctrl-Z stops the launch as well, and `fg` must find its nodes alive.
_FROZEN_POLLS = 5
_QUIET_POLLS = 3


class Monitor:
    def __init__(
        self, action: ExecuteProcess, inbox: Inbox, history: History, stopping: Callable[[], bool]
    ) -> None:
        self.finished = False  # the node said that its work is done
        self.failure = ""
        self._action, self._inbox, self._history, self._stopping = action, inbox, history, stopping
        self._pid: int | None = None  # the node's own word, as a launch-prefix may have forked
        self._started_s: float | None = None
        self._limit, self._stall = UNLIMITED, Stall()
        self._frozen_polls = self._quiet_polls = 0
        self._closed = False

    @property
    def running_s(self) -> float:
        return 0.0 if self._started_s is None else time.monotonic() - self._started_s

    @property
    def coming_back(self) -> bool:
        """Whether this is a restart that has yet to reach the node's own code."""
        return bool(self._history.restarts) and self._pid is None

    def poll(self, context: LaunchContext) -> None:
        if self._closed or self._action.return_code is not None:
            return
        # First, as launch lets Ctrl-C raise KeyboardInterrupt anywhere in its loop.
        context.asyncio_loop.call_later(TICK_S, self.poll, context)
        self._read_news()
        if pid := self._pid or (self._action.process_details or {}).get("pid"):
            with suppress(OSError):  # it has just ended
                self._check(pid, context.is_shutdown or self._stopping())

    def close(self) -> None:
        self._closed = True
        self._read_news()

    def _read_news(self) -> None:
        self._quiet_polls += 1
        for news in self._inbox.read():
            if "pid" in news:
                self._pid, self._limit = news["pid"], Limit(*news["limit"])
                self._quiet_polls, self._stall = 0, Stall()
            if "started" in news:
                self._started_s, self._history.has_run = time.monotonic(), True
            self.finished |= "finished" in news
            self.failure = self.failure or news.get("failure", "")
            self._history.memory.update(news.get("memory", {}))

    def _check(self, pid: int, stopping: bool) -> None:
        self._frozen_polls = self._frozen_polls + 1 if is_frozen(pid) else 0
        if self._frozen_polls and stopping:
            os.kill(pid, signal.SIGCONT)  # so that it hears the request, and closes its files
        elif stopping and self.coming_back:
            os.kill(pid, signal.SIGTERM)  # it may have begun just too late for Ctrl-C
        elif self._frozen_polls >= _FROZEN_POLLS:
            self._kill(pid, "was frozen by a signal")
        elif self._pid and self._quiet_polls > _QUIET_POLLS:
            self._stall.tick(read_activity(pid))
            if self._stall.exceeds(self._limit):
                self._kill(pid, "stopped responding")

    def _kill(self, pid: int, cause: str) -> None:
        os.kill(pid, signal.SIGKILL)
        self.failure, self._closed = self.failure or f"its process {cause}", True
        get_logger("uavdet").error(f"{self._action.process_details['name']} {cause}; killing it")
