"""Starts the real launch file, and talks to it over DDS as a user's own node would."""

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress

import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from uavdet_ros.nodes.common import qos
from uavdet_ros.perception.frame import Frame
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.images import write_compressed_image, write_image

PATIENCE_S = 90
OK, WARN, ERROR = b"\0", b"\1", b"\2"


def wait_until(condition, pause=lambda: time.sleep(0.02), explain=lambda: ""):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain\n{explain()}"
        pause()
    return result


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Program:
    """A command in a process group of its own, as a terminal would start it."""

    def __init__(self, command, env, cwd):
        self.lines = []
        self.process = subprocess.Popen(
            list(map(str, command)),
            env={**env, "PYTHONUNBUFFERED": "1"},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self.lines.append(line)

    @property
    def output(self):
        return "".join(self.lines)

    def saying(self, text):
        return [line for line in self.lines if text in line]

    def wait_for(self, text):
        wait_until(
            lambda: self.saying(text) or not self._reader.is_alive(), explain=lambda: self.output
        )
        assert self.saying(text), self.output
        return self.saying(text)[0]

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def node(self, name):
        """Return the running process of one of the launched nodes, if there is one."""
        for child in self.children():
            with suppress(psutil.Error):
                if any(word.endswith(f"/{name}") for word in child.cmdline()[:2]):
                    return child
        return None

    def ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def finish(self, timeout_s=2 * PATIENCE_S):
        status = self.process.wait(timeout_s)
        self._reader.join(PATIENCE_S)
        return status

    def close(self):
        with suppress(ProcessLookupError):
            self.ctrl_c()
            with suppress(subprocess.TimeoutExpired):
                self.finish(10)
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(self.output)  # pytest shows it if the test fails


class Ros:
    """One DDS domain, with a node in this process. Callbacks run while a test waits."""

    def __init__(self, env, folder):
        self.env, self.folder = env, folder
        self._programs = []
        self._context = rclpy.Context()
        rclpy.init(
            args=[],
            context=self._context,
            domain_id=int(env["ROS_DOMAIN_ID"]),
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self.node = rclpy.create_node("tester", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._diagnostics = self.listen(DiagnosticArray, "/diagnostics")

    def close(self):
        for program in self._programs:
            program.close()
        self._executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)

    def start(self, *command):
        self._programs.append(Program(command, self.env, self.folder))
        return self._programs[-1]

    def launch(self, **arguments):
        words = [f"{name}:={value}" for name, value in arguments.items()]
        return self.start("ros2", "launch", "uavdet_ros", "detect.launch.py", *words)

    def spin(self, timeout_s=0.02):
        self._executor.spin_once(timeout_s)

    def spin_for(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.spin(min(0.02, seconds))

    def until(self, condition, meanwhile=None):
        return wait_until(condition, meanwhile or self.spin, lambda: str(self._diagnostics[-1:]))

    def listen(self, message_type, topic, profile=qos.EVERY_FRAME):
        heard = []
        self.node.create_subscription(message_type, topic, heard.append, profile)
        return heard

    def status(self, wanted=lambda status: True, name="/uavdet/detector", meanwhile=None):
        """Wait for a report, made from now on, that is `wanted`. It gains a `figures` dict."""
        since_ns = time.time_ns()

        def found():
            for message in self._diagnostics:
                stamp = message.header.stamp
                status = Status(message.status[0])
                # Simulated stamps are far in the past.
                fresh = stamp.sec * 10**9 + stamp.nanosec > since_ns or stamp.sec < 10**6
                if fresh and status.name == name and wanted(status):
                    return status
            return None

        self._diagnostics.clear()
        return self.until(found, meanwhile)

    def call(self, service_type, name, **fields):
        client = self.node.create_client(service_type, name)
        try:
            self.until(client.service_is_ready)
            # The server may not know this client yet, and its reply would then be lost.
            self.spin_for(0.2)
            future = client.call_async(service_type.Request(**fields))
            self.until(future.done)
            return future.result()
        finally:
            self.node.destroy_client(client)

    def set(self, name, value, node="/uavdet/detector"):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results[0]

    def get(self, *names, node="/uavdet/detector"):
        values = self.call(GetParameters, f"{node}/get_parameters", names=names).values
        return [parameter_value_to_python(value) for value in values]

    def transition(self, number):
        transition = type(ChangeState.Request().transition)(id=number)
        return self.call(
            ChangeState, "/uavdet/detector/change_state", transition=transition
        ).success


class Status:
    def __init__(self, status):
        self.name, self.level, self.message = status.name, status.level, status.message
        self.figures = {each.key: each.value for each in status.values}


def header_of(message):
    return Header(message.header.stamp.sec, message.header.stamp.nanosec, message.header.frame_id)


def now_header(frame_id="caméra"):
    return Header(*divmod(time.time_ns(), 10**9), frame_id)


class Camera:
    """Publishes frames, and collects the detector's answers."""

    def __init__(
        self,
        ros,
        topic="/camera/image_raw",
        namespace="/uavdet",
        reliable=True,
        compressed=False,
        depth=1,
    ):
        self._ros, self._compressed, self._reliable = ros, compressed, reliable
        self.answers = []
        self._subscription = ros.node.create_subscription(
            Detection2DArray, f"{namespace}/detections", self.answers.append, qos.EVERY_FRAME
        )
        message_type = CompressedImage if compressed else Image
        self.publisher = ros.node.create_publisher(message_type, topic, qos.camera(reliable, depth))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ros.node.destroy_publisher(self.publisher)
        self._ros.node.destroy_subscription(self._subscription)

    def send(self, picture, header=None):
        """`picture` is a BGR array, or an image file's bytes."""
        header = header or now_header()
        if self._compressed:
            self.publisher.publish(write_compressed_image(header, picture))
        else:
            self.publisher.publish(write_image(header, Frame(picture)))
        return header

    def ask(self, picture, header=None):
        """Return the answer to a frame, repeating it in case the detector was not yet listening."""
        headers, due_s = [], 0

        def keep_sending():
            nonlocal due_s
            if time.monotonic() > due_s and self.publisher.get_subscription_count():
                headers.append(self.send(picture, header))
                due_s = time.monotonic() + (5 if self._reliable else 0.2)
            self._ros.spin()

        def answer():
            return next((each for each in self.answers if header_of(each) in headers), None)

        self.answers.clear()
        return self._ros.until(answer, keep_sending)

    def stream(self, picture, period_s=0.05):
        """Return a `meanwhile` that keeps frames coming."""

        def send_one():
            self.send(picture)
            self._ros.spin_for(period_s)

        return send_one


def boxes_of(message):
    """Return (class, score, x1, y1, x2, y2) for each detection."""
    rows = []
    for detection in message.detections:
        box, (result,) = detection.bbox, detection.results
        x, y = box.center.position.x, box.center.position.y
        corners = (x - box.size_x / 2, y - box.size_y / 2, x + box.size_x / 2, y + box.size_y / 2)
        rows.append((result.hypothesis.class_id, result.hypothesis.score, *corners))
    return rows
