"""Sends Cursor-on-Target from a thread of its own, so that no caller waits for the link."""

import errno
import math
import threading
import time
from collections.abc import Iterable
from contextlib import closing

from uavdet_ros.errors import one_line
from uavdet_ros.objects.radio.budget import Budget
from uavdet_ros.objects.radio.cot import Events
from uavdet_ros.objects.radio.link import Address, Link
from uavdet_ros.objects.radio.outbox import Outbox
from uavdet_ros.objects.record import FoundObject

_POLL_S = 0.05
_REOPEN_S = 1.0
_SLOW_S = 2.0
_REMEMBERED_S = 5.0  # a datagram's failure shows only after the next one is sent
_BACKLOG_BYTES = 2048  # more in the kernel's queue would hold up a new person
_CLOSE_S = 0.1
EARLIEST_UTC_S = 1_735_689_600  # 2025
_REMEDIES = {
    errno.ECONNREFUSED: "start the receiver, or correct the port",
    errno.EHOSTUNREACH: "check that the receiver is on and in range, and its address",
    errno.ENETUNREACH: "bring the radio's network up; multicast needs a route to it too",
}


class CotSender:
    """It reconnects until closed. What could not be sent waits, as each object's latest record."""

    def __init__(self, address: Address, events: Events, budget: Budget) -> None:
        self.sent = 0
        self._address, self._budget, self._outbox = address, budget, Outbox(events)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._failure, self._failure_until_s = "", -math.inf
        self._clear_s = time.monotonic()
        self._is_doubted = False  # a datagram has failed, and only another can show a change
        self._thread = threading.Thread(target=self._run, name="cot", daemon=True)
        self._thread.start()

    def offer(self, objects: Iterable[FoundObject], now_ns: int, restored: bool = False) -> None:
        """`now_ns` is by the clock of the objects' stamps."""
        now_s = time.monotonic()
        with self._lock:
            for found in objects:
                self._outbox.offer(found, (now_ns - found.last_ns) / 1e9, now_s, restored)

    def withdraw(self, ids: Iterable[int]) -> None:
        with self._lock:
            self._outbox.withdraw(ids, time.monotonic())

    @property
    def unsent(self) -> int:
        return self._outbox.unsent

    @property
    def problem(self) -> str | None:
        now_s = time.monotonic()
        if now_s < self._failure_until_s:
            cause = self._failure
        elif (held_s := now_s - self._clear_s) > _SLOW_S:
            cause = f"the link has taken nothing for {held_s:.0f} s; check the radio and the server"
        elif time.time() < EARLIEST_UTC_S:
            cause = "this computer's date is not set, so receivers treat every event as stale"
        else:
            return None
        return f"CoT to {self._address}: {cause}"

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_CLOSE_S)  # a name lookup or a handshake cannot be interrupted

    def _run(self) -> None:
        while not self._closed.is_set():
            link = None
            try:
                with closing(Link(self._address)) as link:
                    if not self._is_doubted:
                        self._recover()
                    self._send_on(link)
            except OSError as error:
                remedy = _REMEDIES.get(error.errno or 0, "check the network and cot_url")
                self._failure = f"{one_line(error.strerror or error)}; {remedy}"
                self._failure_until_s = math.inf
                if link:
                    self._is_doubted = self._address.scheme == "udp"
                    with self._lock:
                        self._outbox.repeat_all()
                self._closed.wait(_REOPEN_S)

    def _recover(self) -> None:
        self._is_doubted = False
        self._failure_until_s = min(self._failure_until_s, time.monotonic() + _REMEMBERED_S)

    def _send_on(self, link: Link) -> None:
        held = 0
        while not self._closed.wait(min(self._budget.wait_s(time.monotonic()) or _POLL_S, _POLL_S)):
            before, held, now_s = held, link.backlog_bytes(), time.monotonic()
            if not held or held < before:
                self._clear_s = now_s
            if held >= _BACKLOG_BYTES or self._budget.wait_s(now_s):
                continue
            with self._lock:
                event = self._outbox.take(now_s, time.time())
            if event:
                try:
                    link.send(event)
                finally:  # afterwards, or a pause just before it would bunch two messages
                    self._budget.spend(len(event) + self._address.header_bytes, time.monotonic())
                self.sent += 1
                held += len(event)
                self._recover()
