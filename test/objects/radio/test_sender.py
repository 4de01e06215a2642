"""Real sockets on loopback."""

import socket
import time
from contextlib import closing

import pytest
from made_up_autopilot import free_port
from radio_bench import Receiver, found

from uavdet_ros.errors import UavdetError
from uavdet_ros.objects.radio import outbox as outbox_module
from uavdet_ros.objects.radio import sender as sender_module
from uavdet_ros.objects.radio.budget import Budget
from uavdet_ros.objects.radio.cot import Events
from uavdet_ros.objects.radio.link import Link, parse_url
from uavdet_ros.objects.radio.sender import CotSender


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    for name in ("_REOPEN_S", "_SLOW_S", "_REMEMBERED_S"):
        monkeypatch.setattr(sender_module, name, 0.2)


def sending(url, budget=None):
    return closing(CotSender(parse_url(url), Events("uid-{}".format), budget or Budget(8000)))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(("scheme", "header"), [("udp", 42), ("tcp", 66)])
def test_events_arrive_and_their_headers_are_counted(scheme, header):
    budget = Budget(8000)
    with Receiver(scheme) as receiver:
        with sending(receiver.url, budget) as sender:
            sender.offer([found(1), found(2, "person")], 0)
            until(lambda: len(receiver.heard) >= 2)
        until(lambda: sum(size + header for _, size, _ in receiver.heard) == budget.spent_bytes)
    assert list(receiver.uids.items()) == [("person 2", "uid-2"), ("car 1", "uid-1")]


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_receiver_that_is_absent_or_goes_is_reported_and_then_caught_up(scheme):
    port = free_port(socket.SOCK_STREAM if scheme == "tcp" else socket.SOCK_DGRAM)
    with sending(f"{scheme}://127.0.0.1:{port}") as sender:
        for number in (1, 2):
            sender.offer([found(number)], 0)
            until(lambda: "start the receiver" in (sender.problem or ""))
            with Receiver(scheme, port) as receiver:
                until(lambda: f"car {number}" in receiver.uids and not sender.problem)  # noqa: B023


def test_a_refused_datagram_is_a_problem_until_one_is_taken(monkeypatch):
    monkeypatch.setattr(outbox_module, "_REPEATS_S", (600, 600))
    with sending(f"udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}") as sender:
        sender.offer([found(1)], 0)
        until(lambda: "start the receiver" in (sender.problem or ""))
        time.sleep(0.7)
        assert "start the receiver" in sender.problem


def test_one_event_that_does_not_leave_is_reported(monkeypatch):
    monkeypatch.setattr(Link, "backlog_bytes", lambda _: 400)  # loopback never loses its radio
    with Receiver("tcp") as receiver, sending(receiver.url) as sender:
        until(lambda: "has taken nothing" in (sender.problem or ""))


def test_a_server_that_stops_reading_is_reported_and_the_rest_waits_as_records(monkeypatch):
    monkeypatch.setattr(sender_module, "_POLL_S", 0.005)
    with socket.socket() as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        server.bind(("127.0.0.1", 0))
        server.listen()
        with sending(f"tcp://127.0.0.1:{server.getsockname()[1]}", Budget(1e6)) as sender:
            sender.offer(map(found, range(1, 201)), 0)
            until(lambda: sender.sent and "has taken nothing" in (sender.problem or ""))
            assert sender.unsent > 150


@pytest.mark.parametrize(
    "url",
    [
        *(
            "127.0.0.1:6969",
            "udp://127.0.0.1",
            "udp://:6969",
            "udp://127.0.0.1:65536",
            "udp://a..b:1",
        ),
        *("tls://127.0.0.1:8089?key=hunter2", "tcp://me:hunter2@127.0.0.1:1", "udp://[::1]:6969"),
        *("udp://127.0.0.010:1", "udp://127.0.1:1", "udp://0x7f.1:1", "udp://0.0.0.0:1"),
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(UavdetError, match=r"cot_url.*tcp://HOST:PORT") as refusal:
        parse_url(url)
    assert "hunter2" not in str(refusal.value)
