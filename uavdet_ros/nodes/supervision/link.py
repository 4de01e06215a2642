"""What a node and the launch that supervises it tell each other.

The launch passes the node's history in the environment. The node answers with lines of JSON on a
pipe, which needs no disk and leaves nothing behind.
"""

import json
import os
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

PIPE_VARIABLE = "UAVDET_SUPERVISOR"
HISTORY_VARIABLE = "UAVDET_HISTORY"
_writing = threading.Lock()


@dataclass
class History:
    """What became of a node's earlier processes."""

    restarts: int = 0
    has_run: bool = False  # one of them got through start-up
    last_failure: str = ""
    not_before_s: float = 0.0  # the end of the back-off, by time.monotonic
    memory: dict[str, Any] = field(default_factory=dict)

    def as_environment(self) -> dict[str, str]:
        return {HISTORY_VARIABLE: json.dumps(asdict(self))}


@cache
def history() -> History:
    return History(**json.loads(os.environ.get(HISTORY_VARIABLE, "{}")))


def remember(**memory: Any) -> None:
    """Have these values in `history().memory` if this node is ever restarted."""
    tell(memory=memory)


def tell(**news: Any) -> None:
    """Send news to the supervisor, if there is one. This never waits for it."""
    if (pipe := _pipe()) is not None:
        with _writing, suppress(OSError):
            # The leading newline ends any line that a full pipe cut short.
            os.write(pipe, f"\n{json.dumps(news)}\n".encode())


@cache
def _pipe() -> int | None:
    with suppress(KeyError, OSError):
        return os.open(os.environ[PIPE_VARIABLE], os.O_WRONLY | os.O_NONBLOCK)
    return None


class Inbox:
    """The supervisor's end."""

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._unfinished = b""

    def as_environment(self) -> dict[str, str]:
        # launch cannot pass a descriptor on, but a child may open its parent's.
        return {PIPE_VARIABLE: f"/proc/{os.getpid()}/fd/{self._writer}"}

    def read(self) -> list[dict[str, Any]]:
        with suppress(BlockingIOError):
            self._unfinished += os.read(self._reader, 2**20)
        *lines, self._unfinished = self._unfinished.split(b"\n")
        news = []
        for line in filter(None, lines):
            with suppress(ValueError):
                news.append(json.loads(line))
        return news
