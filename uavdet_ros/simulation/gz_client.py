"""Gazebo's transport as pickles on pipes: gz_client.py check | listen | command.

Gazebo's bindings are built for a Python of their own, so this file is run by that one and imports
nothing of the package. Listening and commanding are two processes because a request holds the
interpreter's lock while a subscription's callback, which needs it, holds up the reply.
"""

import itertools
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from typing import Any, BinaryIO

_WORLD = "/world/map"
_REPLY_MS = 120_000
_REGISTRATIONS = 4


def _bindings() -> tuple[Any, str]:
    """The transport module and the message package's name: Harmonic's, Ionic's or later."""
    for transport, messages in (("13", "10"), ("14", "11"), ("", "")):
        with suppress(ImportError):
            import_module(f"gz.msgs{messages}.image_pb2")
            return import_module(f"gz.transport{transport}"), f"gz.msgs{messages}"
    sys.exit("Gazebo's Python bindings are not installed")


def _type(package: str, module: str, name: str) -> Any:
    return getattr(import_module(f"{package}.{module}_pb2"), name)


def _box(each: Any) -> tuple[float, ...]:
    low, high = each.box.min_corner, each.box.max_corner
    return each.label, low.x, low.y, high.x, high.y


def _pose(message: Any) -> list[float]:
    at, turn = message.pose[0].position, message.pose[0].orientation
    return [at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w]


# Each kind's topic, module and type, and what is passed on of it.
TOPICS: dict[str, tuple[str, str, str, Any]] = {
    "image": ("/camera/image_raw", "image", "Image", lambda m: (m.height, m.width, m.data)),
    "info": (
        "/camera/camera_info",
        "camera_info",
        "CameraInfo",
        lambda m: (m.height, m.width, list(m.intrinsics.k), list(m.projection.p)),
    ),
    "boxes": (
        "/sim/boxes",
        "annotated_axis_aligned_2d_box_v",
        "AnnotatedAxisAligned2DBox_V",
        lambda m: [_box(each) for each in m.annotated_box],
    ),
    "pose": ("/model/drone/pose", "pose_v", "Pose_V", _pose),
    "clock": (f"{_WORLD}/clock", "clock", "Clock", lambda m: None),
}


def _register(node: Any, package: str, unheard: set[str], heard: Any) -> None:
    """Tell the publishers of this process again and again, until each has been heard.

    Gazebo publishes only once a subscriber's datagram has reached it, and that is sent once.
    """
    for attempt in itertools.count(1):
        for kind in list(unheard):
            topic, module, name, _ = TOPICS[kind]
            node.subscribe(_type(package, module, name), topic, lambda _: None)
        time.sleep(0.3)
        for topic in node.subscribed_topics():
            node.unsubscribe(topic)
        if attempt == _REGISTRATIONS:
            heard.put(("ready", None))
        if attempt >= _REGISTRATIONS and not unheard:
            return


def listen(output: BinaryIO) -> None:
    """Write (kind, stamp in ns, content) for each message, and "ready" once all are subscribed."""
    transport, package = _bindings()
    node, unheard = transport.Node(), set(TOPICS)
    heard: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
    # The cameras are offered last. Each question draws a burst of datagrams, so ask seldom.
    while not node.topic_info(TOPICS["boxes"][0])[0]:
        time.sleep(1)
    for kind, (topic, module, name, _) in TOPICS.items():
        node.subscribe(_type(package, module, name), topic, lambda m, k=kind: heard.put((k, m)))
    threading.Thread(target=_register, args=(transport.Node(), package, unheard, heard)).start()
    clock_ns = None
    while True:
        kind, message = heard.get()
        if kind == "ready":
            _send(output, (kind, 0, None))
            continue
        unheard.discard(kind)
        stamped = message.pose[0] if kind == "pose" else message
        stamp = message.sim if kind == "clock" else stamped.header.stamp
        stamp_ns = stamp.sec * 10**9 + stamp.nsec
        if kind == "clock":
            if stamp_ns == clock_ns:
                continue
            clock_ns = stamp_ns
        _send(output, (kind, stamp_ns, TOPICS[kind][3](message)))


def command(output: BinaryIO) -> None:
    """Read (service, fields) for each request, and write whether Gazebo accepted it."""
    transport, package = _bindings()
    node, reply = transport.Node(), _type(package, "boolean", "Boolean")
    types = {
        "control": _type(package, "world_control", "WorldControl"),
        "set_pose": _type(package, "pose", "Pose"),
        "light_config": _type(package, "light", "Light"),
    }
    # A new connection may lose its first request or reply. This one is harmless to repeat.
    control = types["control"]
    while not node.request(f"{_WORLD}/control", control(pause=True), control, reply, 3000)[0]:
        pass
    while True:
        service, fields = pickle.load(sys.stdin.buffer)
        kind = types[service]
        done, answer = node.request(f"{_WORLD}/{service}", kind(**fields), kind, reply, _REPLY_MS)
        _send(output, done and answer.data)


def _send(output: BinaryIO, value: object) -> None:
    pickle.dump(value, output, protocol=4)
    output.flush()


def _fail(*exception: Any) -> None:
    """End the process, which the parent notices, whichever thread has failed."""
    traceback.print_exception(*exception)
    sys.stderr.flush()
    os._exit(1)


if __name__ == "__main__":
    sys.excepthook, threading.excepthook = _fail, lambda failure: _fail(*failure[:3])
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Gazebo's libraries print
    with suppress(EOFError, BrokenPipeError):
        {"check": lambda _: _bindings(), "listen": listen, "command": command}[sys.argv[1]](pipe)
    os._exit(0)  # the transport's threads may be waiting for the interpreter
