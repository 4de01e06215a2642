"""An aircraft to do harm to: a stream, a launch, a disk and a radio link, in private namespaces.

Run as a program, this is the ground station at the far end of the link.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import rclpy
from common import ROOT
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import CompressedImage
from vision_msgs.msg import Detection2DArray

from uavdet_ros.nodes.common import qos, topics

sys.path.append(str(ROOT / "test/helpers"))
from stream_cameras import MEDIAMTX, RtspServer, Sender, encode

NODES = ("detector", "file_camera", "targets", "overlay", "recorder")
CAMERA_HZ = 10
_DISK_MB = 512
_INSIDE = "UAVDET_FAULTS_INSIDE"
_DDS_SETTINGS = ("FASTRTPS_", "FASTDDS_", "CYCLONEDDS_", "ROS_LOCALHOST", "ROS_STATIC", "ROS_DISCO")


def enter_namespaces() -> None:
    """Start this program again with a network and mounts of its own, which end with it."""
    if not MEDIAMTX.exists():
        sys.exit("mediamtx is missing; `./run test test/media` installs it")
    if missing := [name for name in ("unshare", "nsenter", "ip", "tc") if not shutil.which(name)]:
        sys.exit(f"{', '.join(missing)} not found; install util-linux and iproute2")
    if _INSIDE not in os.environ:
        kept = {key: text for key, text in os.environ.items() if not key.startswith(_DDS_SETTINGS)}
        # Nothing leads out of the namespace, so DDS can have the defaults that it flies with.
        kept |= {_INSIDE: "1", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
        user = ["--user", "--map-root-user"] if os.geteuid() else []
        os.execvpe("unshare", ["unshare", *user, "--net", "--mount", *sys.orig_argv], kept)


def _run(*commands: str, prefix: Sequence[str] = ()) -> None:
    for command in commands:
        subprocess.run([*prefix, *command.split()], check=True)


@contextmanager
def _running(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Aircraft:
    """Everything that it starts ends with `stack`."""

    def __init__(self, stack: ExitStack, folder: Path, images: list[Any]) -> None:
        self._stack, self._folder = stack, folder
        self.disk, self.log = folder / "disk", folder / "launch.log"
        self.disk.mkdir()
        for mount, size_mb in ((self.disk, _DISK_MB), ("/dev/shm", 1024)):
            subprocess.run(["mount", "-t", "tmpfs", f"-osize={size_mb}m", "x", mount], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", self.disk], check=False)
        self._start_ground_station()
        self._server = stack.enter_context(RtspServer(folder))
        stack.enter_context(Sender(encode(images, rate_hz=CAMERA_HZ), self._server.url, "rtsp"))

    def launch(self, arguments: Sequence[str]) -> None:
        command = ["ros2", "launch", "uavdet_ros", "detect.launch.py", "input_size:=320"]
        command += ["targets:=true", "overlay:=true", "record:=true", f"record_dir:={self.disk}"]
        command += [f"source:={self._server.url}", f"objects_dir:={self._folder}", *arguments]
        with self.log.open("wb") as log:
            environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
            running = _running(command, stdout=log, stderr=log, env=environment)
            self.process = self._stack.enter_context(running)

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(20)

    def nodes(self) -> dict[str, psutil.Process]:
        found = {}
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.process.pid).children():
                with suppress(psutil.Error):
                    names = {Path(word).name for word in child.cmdline()[:2]}
                    found.update(dict.fromkeys(names.intersection(NODES), child))
        return found

    def memory_mb(self) -> dict[str, float]:
        """Return each process's own resident memory, and what is in shared memory."""
        processes = {"launch": psutil.Process(self.process.pid), **self.nodes()}
        own = {name: each.memory_info() for name, each in processes.items()}
        sizes = {name: (each.rss - each.shared) / 1e6 for name, each in own.items()}
        sizes["/dev/shm"] = shutil.disk_usage("/dev/shm").used / 1e6
        return {"all": sum(sizes.values())} | {name: sizes[name] for name in sorted(sizes)}

    def drop_stream(self, seconds: float) -> None:
        self._server.stop()
        time.sleep(seconds)
        self._server.start()

    def throttle_link(self, seconds: float) -> None:
        # 500 kbit/s behind Linux's usual queue of 1000 packets
        _run("tc qdisc add dev air root tbf rate 500kbit burst 16kb limit 1500000")
        time.sleep(seconds)
        _run("tc qdisc del dev air root")

    def fill_disk(self, seconds: float) -> None:
        filler = self.disk / "filler"
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            while file.write(bytes(2**20)):
                time.sleep(0.002)  # leaves the processor to the nodes
        time.sleep(seconds)
        filler.unlink()

    def frames_on_the_ground(self) -> int:
        return (self._folder / "station.log").stat().st_size

    def _start_ground_station(self) -> None:
        far = self._stack.enter_context(_running(["unshare", "--net", "sleep", "infinity"]))
        while psutil.Process(far.pid).name() != "sleep":
            time.sleep(0.01)
        there = ["nsenter", "--net", "--target", str(far.pid)]
        _run(f"ip link add air type veth peer name ground netns {far.pid}")
        for prefix, device, host in (((), "air", 1), (there, "ground", 2)):
            _run(
                "ip link set lo up",
                f"ip address add 192.0.2.{host}/24 dev {device}",
                f"ip link set {device} up",
                f"ip route add 224.0.0.0/4 dev {device}",
                prefix=prefix,
            )
        with (self._folder / "station.log").open("wb") as log:
            self._stack.enter_context(_running([*there, sys.executable, __file__], stdout=log))


def ground_station() -> None:
    """Subscribe reliably to what an operator watches, and print a dot for each annotated frame."""
    rclpy.init()
    node = rclpy.create_node("ground_station", namespace=topics.NAMESPACE)
    for kind, topic in (
        (Detection2DArray, topics.DETECTIONS),
        (Detection2DArray, topics.TRACKS),
        (DiagnosticArray, topics.DIAGNOSTICS),
    ):
        node.create_subscription(kind, topic, lambda _: None, qos.RESULTS, raw=True)
    node.create_subscription(
        CompressedImage, topics.ANNOTATED, lambda _: os.write(1, b"."), qos.IMAGES, raw=True
    )
    rclpy.spin(node)


if __name__ == "__main__":
    ground_station()
